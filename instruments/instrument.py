"""One instrument, whatever its drivers: the rules that make a reading worth storing."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.signals import Description, Signal
from .changes import Calibration, axis_change, exposure_change
from .errors import Fault, Held, Interrupted, Refusal, Unreachable, try_all
from .layout import Layout, within
from .locks import Claims
from .options import DetectorSettings, Writes
from .protocols import Beamline, Detector, Frame, Guard, SpectralAxis, Stage
from .reading import Reading
from .settings import InstrumentSettings
from .waiting import pause

logger = logging.getLogger(__name__)


@dataclass
class Expected:
    """What the detector must show at every exposure. What is None is taken as next seen."""

    axis: np.ndarray | None = None
    exposure: float | None = None
    own_axis: np.ndarray | None = None
    """The detector's own axis, which shows a moved grating even under a file's `calibration`."""
    given: bool = False
    """Whether it comes from `expect`, and so outlasts a `start`."""


@dataclass
class Instrument:
    """Made by `connect`. Points are in the sample's coordinates, in the layout's order."""

    settings: InstrumentSettings
    layout: Layout
    stage: Stage
    detector: Detector
    guards: Sequence[Guard]
    beamline: Beamline
    claims: Claims
    origin: Mapping[str, float]
    sample_axis: SpectralAxis | None = None
    """A stand-in's spectral axis, which not every kind of detector can carry."""
    _expected: Expected = field(default_factory=Expected, init=False)
    _channels: int | None = field(default=None, init=False)
    _settings_changed: bool = field(default=False, init=False)

    @property
    def hold(self) -> str | None:
        """Why the instrument waits for a person, if it does."""
        return self.claims.hold

    @property
    def exposure(self) -> float | None:
        """Seconds per exposure."""
        return self.detector.exposure()

    @property
    def dwell(self) -> float:
        """Seconds spent standing at each point, as far as is known."""
        return (self.exposure or 0) * self._options.repeats + self.settings.settle

    @property
    def speeds(self) -> tuple[float, ...] | None:
        """Each axis's speed in its units per second, if all are known."""
        return self.stage.speeds()

    @property
    def together(self) -> bool:
        """Whether the axes move at the same time."""
        return not self.settings.order

    @property
    def spectral_axis(self) -> SpectralAxis:
        """The detector's axis, with the campaign file's calibration and names."""
        own, options = self.sample_axis or self.detector.axis(), self._options
        name, units = options.axis_name or own.name, options.axis_units or own.units
        return SpectralAxis(self._calibrated(own.values, self._channels), name, units)

    def calibration(self) -> Calibration:
        """By axis name, what gives a motor's position its meaning. Empty for other axes."""
        return self.stage.calibration()

    def describe(self) -> dict[str, Description]:
        """Each signal, as its detector shows it now."""
        axis = self.spectral_axis
        shape = None if axis.values is None else axis.values.shape
        description = Description(1, shape, "float64", axis, exposure=self.exposure)
        return dict.fromkeys(self.settings.signals, description)

    def expect(self, *given: Any) -> None:
        """Say what earlier rows were taken with. From now on, anything else places a hold."""
        if len(given) == 2:
            known = next(iter(given[0].values()), Description(1))
            given = (known.axis and known.axis.values, known.exposure, given[1])
        axis, exposure, calibration = given
        self._expected = Expected(axis, exposure, self._expected.own_axis, given=True)
        self.stage.expect(calibration)

    def start(self, load: Writes | None = None) -> None:
        """Make sure that everything answers, then make the `load` and `at_start` writes."""
        self.claims.refuse_if_held()
        self.beamline.reach()
        self._send({})
        with suppress(Refusal):  # It stays noted, and `finish` reports it.
            self.beamline.restore()
        self.write(load or {})
        self.write(self.settings.at_start)
        self._channels = None
        if not self._expected.given:
            self._expected = Expected()
            self.stage.expect(self.calibration())

    def shut(self) -> None:
        """Make every `at_end` write that can be made, even under a hold."""
        self._refuse_if_taken_over()
        self._write_at_end()

    def finish(self) -> None:
        """Leave the instrument safe, whichever process used it last.

        Stop labscout's moves, make the `at_end` writes, put back the detector's settings, and
        park unless held. Every part is tried, and all failures are raised as one.
        """
        self._refuse_if_taken_over()
        self._settings_changed = False
        with ThreadPoolExecutor(1, "stop") as beside:  # Neither stop nor shutter waits its turn.
            stopping = beside.submit(self.stage.stop)
            try_all([self._write_at_end, stopping.result, self.detector.close, self._park])

    def close(self) -> None:
        """Put back the detector's settings, if `finish` has not seen to them."""
        try:
            if self._settings_changed:
                self.detector.close()
        except (Fault, Refusal) as problem:
            logger.warning("%s. The next run will try again.", problem)

    def write(self, writes: Writes) -> None:
        """Write PVs in order, and see each take effect. They may move things, so a hold binds."""
        self.settings.refuse_writes(writes)
        for pv, value in writes.items():
            self.claims.refuse_if_held()
            self.beamline.confirm_lock()
            self.beamline.write(pv, value)

    def move(self, point: ArrayLike) -> None:
        """Go to a point within the declared range, and let the stage settle."""
        self._send(self._target(point))
        pause(self.settings.settle)

    def position(self) -> np.ndarray:
        """Where the stage is now."""
        return self._point(self.stage.position())

    def stop(self) -> None:
        """Stop any move that labscout began, in this process or a killed one."""
        self.stage.stop()

    def blocked(self) -> str | None:
        """Why the guards say to wait, if they do."""
        return self._objection(time.monotonic())

    def acquire(self, point: ArrayLike, exposure: float | None = None) -> Reading:
        """Measure where the stage stands, which must be `point`. After a Fault, move again."""
        if exposure is not None and exposure_change(self.exposure or 0, exposure):
            raise Refusal(f"the exposure cannot be set to {exposure:g} s")
        self.claims.refuse_if_held()
        began = time.monotonic()

        def verify(*, fresh: bool = False) -> None:
            if reason := self._objection(began, fresh=fresh):
                raise Interrupted(reason)

        verify(fresh=True)
        try:
            with self.stage.standing_at(self._place(point)) as place:
                self._prove_detector()
                started = time.time()
                frames = [self._expose(verify) for _ in range(self._options.repeats)]
                ended = time.time()
            monitor, logged = self.beamline.read()
        except Fault as fault:  # A lost beam or a changed setting may be what failed the detector.
            self.claims.refuse_if_held()
            answers = not isinstance(fault, Unreachable)
            verify(fresh=answers)
            if answers:
                with suppress(Fault):
                    self._prove_detector()
            raise
        verify(fresh=True)
        repeats = np.array([frame.pixels.sum(axis=0, dtype=float) for frame in frames])
        level = (self._options.saturation or np.inf) * (1 - 1e-6)  # It may come as a float32.
        saturated = np.any([(np.abs(f.pixels) >= level).any(axis=0) for f in frames], axis=0)
        lives = [frame.live for frame in frames if frame.live]
        named = self.spectral_axis
        signal = Signal(
            repeats.mean(axis=0),
            SpectralAxis(self._expected.axis, named.name, named.units),
            saturated=saturated,
            live=float(np.mean(lives)) if lives else None,
            repeats=repeats,
        )
        signals, had = dict.fromkeys(self.settings.signals, signal), self._expected.exposure
        return Reading(self._point(place), signals, had, started, ended, monitor, logged)

    @cached_property
    def _options(self) -> DetectorSettings:
        return next(iter(self.settings.signals.values()))

    def _objection(self, since: float, *, fresh: bool = True) -> str | None:
        for guard in self.guards:
            if fresh:
                guard.refresh()
            if reason := guard.objection(since):
                return reason
        return None

    def _send(self, target: Mapping[str, float]) -> None:
        self.claims.refuse_if_held()
        self.beamline.confirm_lock()
        self.stage.move(target)

    def _refuse_if_taken_over(self) -> None:
        """The shutter is not ours to close if a campaign on another machine has the lock."""
        with suppress(Fault):
            self.beamline.confirm_lock()

    def _write_at_end(self) -> None:
        try_all(partial(self.beamline.write, *write) for write in self.settings.at_end.items())

    def _park(self) -> None:
        if self.settings.park:
            with suppress(Held):
                self._send(self.settings.park)

    def _place(self, point: ArrayLike) -> dict[str, float]:
        """A point in the stage's coordinates."""
        values, names = np.asarray(point, dtype=float), self.layout.names
        if values.shape != (len(names),):
            raise Refusal(f"a point needs one number for each of {', '.join(names)}, not {point}")
        return {n: float(v) + self.origin.get(n, 0) for n, v in zip(names, values, strict=True)}

    def _point(self, place: Mapping[str, float]) -> np.ndarray:
        return np.array([place[name] - self.origin.get(name, 0) for name in self.layout.names])

    def _target(self, point: ArrayLike) -> dict[str, float]:
        place = self._place(point)
        for axis, value in zip(self.layout.axes, np.asarray(point, dtype=float), strict=True):
            if not within(value, axis.low, axis.high):
                raise Refusal(
                    f"{axis.name} = {value:g} is outside its range, "
                    f"{axis.low:g} to {axis.high:g} {axis.units}".strip()
                )
        return place

    def _expose(self, meanwhile: Callable[[], None]) -> Frame:
        """One frame, which ended under the expected spectral axis and exposure."""
        self._settings_changed = True
        frame = self.detector.expose(meanwhile)
        if not isinstance(frame, Frame):
            self._prove(None, self.exposure)
            frame = Frame(frame, self.detector.axis().values)
        if not np.isfinite(frame.pixels.sum(axis=0, dtype=float)).any():
            raise Fault("the detector gave an empty spectrum: no channel holds a number")
        own = self.sample_axis.values if self.sample_axis else frame.axis
        channels = frame.pixels.shape[1]
        if own is not None and len(own) != channels:
            raise Fault(f"the spectrum has {channels} channels, but its axis has {len(own)}")
        self._prove(own, channels=channels)
        self._channels = channels
        return frame

    def _calibrated(self, own: np.ndarray | None, channels: int | None) -> np.ndarray | None:
        """The axis to store. A detector that has none numbers its channels, once it knows them."""
        if own is None and channels:
            own = np.arange(float(channels))
        return None if own is None else self._options.calibrated(own)

    def _prove_detector(self) -> None:
        self._prove((self.sample_axis or self.detector.axis()).values, self.exposure)

    def _prove(
        self, own: np.ndarray | None, exposure: float | None = None, channels: int | None = None
    ) -> None:
        """Hold the instrument if any of these, where known, is not as expected."""
        expected, axis = self._expected, self._calibrated(own, channels)
        own = own if self._options.calibration else None
        changes = [
            axis_change(expected.axis, axis) or axis_change(expected.own_axis, own),
            exposure_change(expected.exposure, exposure),
        ]
        if any(changes):
            raise self.claims.place_hold(
                f"the detector has changed: {'; '.join(filter(None, changes))}. Change it back, "
                "or start afresh with --new"
            )
        for name, value in {"axis": axis, "own_axis": own, "exposure": exposure}.items():
            if getattr(expected, name) is None:
                setattr(expected, name, value)
