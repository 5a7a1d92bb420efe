"""Stages, detectors and guards: over EPICS, simulated, or replayed from a recorded map."""

from ..common.axis import Axis
from .changes import Calibration, axis_change
from .connection import check, connect, current_hold, describe, spectral_axis
from .errors import Fault, Held, Interrupted, Recalibrated, Refusal, Unreachable
from .instrument import Instrument
from .layout import Layout
from .locks import Claims
from .options import AxisSettings, DetectorSettings, GuardSettings, Write, Writes
from .protocols import Detector, Frame, Guard, SpectralAxis, Stage
from .reading import Reading
from .settings import DETECTORS, InstrumentSettings
from .standins.synthetic import synthetic_sample

__all__ = [
    "DETECTORS",
    "Axis",
    "AxisSettings",
    "Calibration",
    "Claims",
    "Detector",
    "DetectorSettings",
    "Fault",
    "Frame",
    "Guard",
    "GuardSettings",
    "Held",
    "Instrument",
    "InstrumentSettings",
    "Interrupted",
    "Layout",
    "Reading",
    "Recalibrated",
    "Refusal",
    "SpectralAxis",
    "Stage",
    "Unreachable",
    "Write",
    "Writes",
    "axis_change",
    "check",
    "connect",
    "current_hold",
    "describe",
    "spectral_axis",
    "synthetic_sample",
]
