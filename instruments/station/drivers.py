"""The drivers of a station whose own code measures all its signals in one go."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...common.signals import Description, Signal, SpectralAxis
from ..connections import Connections
from ..epics.names import search_settings
from ..options import DetectorSettings
from ..protocols import OWN, AxisDriver, DetectorDriver, DetectorState, Guard
from ..settings import InstrumentSettings
from ..standins.replay import ReplayAxis
from .axes import DeviceAxis, DeviceStage, Suspenders
from .messages import Message
from .process import StationProcess


@dataclass
class Measurement:
    """What the drivers of a station's signals share."""

    process: StationProcess
    point: Callable[[], dict[str, float]]
    signals: dict[str, Message] = field(default_factory=dict)
    """The latest, by name."""


class StationDetector(DetectorDriver):
    """One signal. One of them is `triggered`, and has the station measure them all."""

    timed = False

    def __init__(
        self, name: str, options: DetectorSettings, shared: Measurement, *, first: bool
    ) -> None:
        self._name, self._options, self._shared, self.triggered = name, options, shared, first
        self._exposure: float | None = None
        self._axis: SpectralAxis | None = None

    def describe(self) -> dict[str, Description]:
        options = self._options
        dtype = None if options.dimensions == 2 else "float64"
        return {OWN: Description(options.dimensions, None, dtype, self._axis, "", options.exposure)}

    def prepare(self, exposure: float | None) -> DetectorState:
        self._exposure = (exposure or self._options.exposure) if self.triggered else None
        return DetectorState(self._exposure)

    def wait(self, meanwhile: Callable[[], None]) -> None:
        """A spoilt exposure runs to its end, since only ending the process could abort it."""
        shared, seconds = self._shared, (self._exposure or 0) + self._options.timeout
        request = {"do": "measure", "point": shared.point(), "exposure": self._exposure}
        shared.signals = shared.process.ask(request, seconds)["signals"]

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        given = self._shared.signals[self._name]
        self._axis = SpectralAxis(given["axis"], "axis") if given["axis"] is not None else None
        return {OWN: Signal(given["values"], self._axis)}, DetectorState(self._exposure)

    def recover(self) -> None:
        """Forget the last axis, which a person may have put right during a hold."""
        self._axis = None

    def close(self) -> None:
        if self.triggered:
            self._shared.process.prove_ended()


def station_drivers(
    settings: InstrumentSettings, connections: Connections
) -> tuple[Mapping[str, AxisDriver], Mapping[str, DetectorDriver], list[Guard]]:
    """A station's axes, detectors and guards. Its code is not loaded until one of them needs it."""
    code, signals = settings.code, settings.named_detectors
    assert code
    first = max(signals, key=lambda name: signals[name].dimensions)
    setup = {
        "bluesky": bool(settings.bluesky),
        "axes": list(settings.axes),
        "timeout": settings.timeout,
        "signals": {
            name: one.model_dump(mode="json") | {"dimensions": one.dimensions}
            for name, one in signals.items()
        },
    }
    environment = search_settings(settings.addresses, "CA")
    environment |= search_settings(settings.addresses, "PVA")
    timeout = signals[first].timeout
    process = connections.shared(lambda _: StationProcess(code, setup, timeout, environment))
    if settings.bluesky:
        stage = DeviceStage(process, connections.files, timeout)
        axes = {name: DeviceAxis(name, axis, stage) for name, axis in settings.axes.items()}
    else:  # A function moves the stage itself, so its axes only remember where it is to measure.
        lows = {name: axis.as_axis(name).low for name, axis in settings.axes.items()}
        axes = {name: ReplayAxis(code.lock_name(name), low) for name, low in lows.items()}
    shared = Measurement(process, lambda: {name: float(a.position) for name, a in axes.items()})
    detectors = {
        name: StationDetector(name, options, shared, first=name == first)
        for name, options in signals.items()
    }
    return axes, detectors, [Suspenders(process, timeout)] if settings.bluesky else []
