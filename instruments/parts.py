"""Choosing and opening the drivers that an `instrument:` block calls for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..common.signals import SpectralAxis
from .axis_settings import AxisSettings
from .checked_detector import CheckedDetector
from .connections import Connections
from .epics.beamline import EpicsBeamline
from .epics.guard import PvGuard
from .epics.motor import Motor
from .epics.setpoint import Setpoint
from .exposing import DetectorGroup
from .layout import Layout
from .locks import OwnNotes
from .protocols import AxisDriver, Beamline, DetectorDriver, Guard
from .settings import InstrumentSettings
from .stage import Stage
from .standins.replay import NoBeamline, RecordedSample, ReplayAxis, ReplayDetector
from .station.drivers import station_drivers
from .tracked_axis import TrackedAxis


@dataclass(frozen=True)
class Parts:
    """An instrument's drivers, each under its proofs. Opening them touches no hardware."""

    stage: Stage
    detectors: DetectorGroup
    guards: Sequence[Guard]
    beamline: Beamline
    sample: RecordedSample | None = None
    """What a replay looks its spectra up in."""


def hardware_parts(
    settings: InstrumentSettings, connections: Connections, sample_axis: SpectralAxis | None = None
) -> Parts:
    """The parts of real or simulated hardware. `sample_axis` is a simulated sample's own."""
    if settings.code:
        axes, detectors, guards = station_drivers(settings, connections)
    else:
        axes = {
            name: (Motor if axis.motor else Setpoint)(name, axis, connections)
            for name, axis in settings.axes.items()
        }
        detectors = {name: d.driver(connections) for name, d in settings.named_detectors.items()}
        guards = []
    return Parts(
        _stage(settings, axes, connections),
        _detectors(settings, detectors, connections, sample_axis),
        [*guards, *(PvGuard(guard, connections) for guard in settings.guards)],
        EpicsBeamline(settings, connections),
    )


def replay_parts(
    settings: InstrumentSettings, connections: Connections, layout: Layout, sample: RecordedSample
) -> Parts:
    """The parts that look spectra up in a recorded map."""
    speeds = {name: axis.speed for name, axis in settings.axes.items()}
    axes = {a.name: ReplayAxis(a.name, a.low, speeds.get(a.name)) for a in layout.axes}
    detectors = {
        name: ReplayDetector(sample, list(axes.values()), options.exposure)
        for name, options in settings.named_detectors.items()
    }
    stage = _stage(settings, axes, connections)
    group = _detectors(settings, detectors, connections, sample.axis)
    return Parts(stage, group, [], NoBeamline(), sample)


def _stage(
    settings: InstrumentSettings, drivers: Mapping[str, AxisDriver], connections: Connections
) -> Stage:
    # A station's moves end with its process, so a later run has none to look into.
    files = OwnNotes(connections.files) if settings.code else connections.files
    axes = [
        TrackedAxis(name, settings.axes.get(name) or AxisSettings(), driver, files)
        for name, driver in drivers.items()
    ]
    return Stage(axes, settings.order, connections.files)


def _detectors(
    settings: InstrumentSettings,
    drivers: Mapping[str, DetectorDriver],
    connections: Connections,
    sample_axis: SpectralAxis | None,
) -> DetectorGroup:
    return DetectorGroup(
        [
            CheckedDetector(
                name,
                options,
                drivers[name],
                connections.files,
                summed=bool(settings.detector or sample_axis or options.dimensions < 2),
                sample_axis=sample_axis,
            )
            for name, options in settings.named_detectors.items()
        ]
    )
