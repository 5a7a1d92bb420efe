"""Stages, detectors and guards: over EPICS, simulated, or replayed from a recorded map."""

from ..common.axis import Axis
from ..common.signals import Description, Signal, SpectralAxis
from .axis_settings import AxisSettings
from .changes import Calibration, axis_change
from .connecting import connect
from .errors import Fault, Held, Interrupted, Recalibrated, Refusal, Unreachable
from .inspection import check, current_hold, describe, why_fixed_exposure
from .instrument import Instrument
from .kinds import DETECTORS
from .layout import Layout
from .locks import LockFiles
from .options import DetectorSettings, GuardSettings
from .protocols import Detector, DetectorDriver, DetectorState, Guard
from .reading import Reading
from .settings import InstrumentSettings
from .standins.synthetic import synthetic_sample
from .station.options import STATION_SIGNALS
from .writes import Write, Writes

__all__ = [
    "DETECTORS",
    "STATION_SIGNALS",
    "Axis",
    "AxisSettings",
    "Calibration",
    "Description",
    "Detector",
    "DetectorDriver",
    "DetectorSettings",
    "DetectorState",
    "Fault",
    "Guard",
    "GuardSettings",
    "Held",
    "Instrument",
    "InstrumentSettings",
    "Interrupted",
    "Layout",
    "LockFiles",
    "Reading",
    "Recalibrated",
    "Refusal",
    "Signal",
    "SpectralAxis",
    "Unreachable",
    "Write",
    "Writes",
    "axis_change",
    "check",
    "connect",
    "current_hold",
    "describe",
    "synthetic_sample",
    "why_fixed_exposure",
]
