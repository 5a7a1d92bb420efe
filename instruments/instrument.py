"""One instrument, whatever its drivers: the rules that make a reading worth storing."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .claims import Claims
from .errors import Fault, Held, Interrupted, Refusal, Unreachable
from .layout import Layout, within
from .options import DetectorSettings, Writes
from .protocols import Beamline, Detector, Guard, SpectralAxis, Stage
from .settings import InstrumentSettings
from .waiting import pause


@dataclass(frozen=True)
class Reading:
    """A raw spectrum, with where (read back) and when (Unix seconds) it was taken."""

    position: np.ndarray
    spectrum: np.ndarray
    axis: np.ndarray
    saturated: np.ndarray
    started: float
    ended: float
    monitor: float | None = None
    logged: dict[str, float] = field(default_factory=dict)
    repeats: np.ndarray | None = None
    """The spectra of which `spectrum` is the mean, (repeats, channels)."""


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

    @property
    def hold(self) -> str | None:
        """Why the instrument waits for a person, if it does."""
        return self.claims.hold

    @cached_property
    def exposure(self) -> float | None:
        """Seconds per exposure."""
        return self.detector.exposure()

    @property
    def dwell(self) -> float:
        """Seconds spent standing at each point, as far as is known."""
        return (self.exposure or 0) * self._options.repeats + self.settings.settle

    @cached_property
    def speeds(self) -> tuple[float, ...] | None:
        """Each axis's speed in its units per second, if all are known."""
        return self.stage.speeds()

    @property
    def together(self) -> bool:
        """Whether the axes move at the same time."""
        return not self.settings.order

    @cached_property
    def spectral_axis(self) -> SpectralAxis:
        """The detector's axis, with the campaign file's calibration and names."""
        own, options = self.sample_axis or self.detector.axis(), self._options
        name = options.axis_name or own.name
        values = None if own.values is None else options.calibrated(own.values)
        return SpectralAxis(values, name, options.axis_units or own.units)

    def start(self) -> None:
        """Make sure that everything answers, then make the `at_start` writes."""
        self.claims.refuse_if_held()
        self.beamline.reach()
        self.stage.move({})
        self.write(self.settings.at_start)

    def finish(self) -> None:
        """Make every `at_end` write that can be made, then park unless the stage is held."""
        with suppress(Fault):  # The shutter is not ours to close if another has taken over.
            self.beamline.confirm_lock()
        problems = []
        for pv, value in self.settings.at_end.items():
            try:
                self.beamline.write(pv, value)
            except (Fault, Refusal) as problem:
                problems.append(problem)
        try:
            if self.settings.park:
                self._send(self.settings.park)
        except Held:
            pass
        except (Fault, Refusal) as problem:
            problems.append(problem)
        if problems:
            raise type(problems[0])("; ".join(map(str, problems)))

    def write(self, writes: Writes) -> None:
        """Write PVs in order, and see each take effect. They may move things, so a hold binds."""
        self.settings.refuse_axis_writes(writes)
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
        """Stop any move that labscout began."""
        self.stage.stop()

    def stop_if_heading_to(self, point: ArrayLike) -> None:
        """Stop a move to this point that a killed run left behind, but nobody else's."""
        self.stage.stop(self._place(point))

    def blocked(self) -> str | None:
        """Why the guards say to wait, if they do."""
        return self._objection(time.monotonic())

    def acquire(self, point: ArrayLike) -> Reading:
        """Measure where the stage stands, which must be `point`. After a Fault, move again."""
        self.claims.refuse_if_held()
        known, began = self.spectral_axis.values, time.monotonic()

        def verify(*, fresh: bool = False) -> None:
            if reason := self._objection(began, fresh=fresh):
                raise Interrupted(reason)

        verify(fresh=True)
        try:
            with self.stage.standing_at(self._place(point)) as place:
                started = time.time()
                repeats, saturated = self._expose(verify)
                ended = time.time()
            monitor, logged = self.beamline.read()
        except Fault as fault:  # Without beam a detector may well fail, by no fault of its own.
            self.claims.refuse_if_held()
            verify(fresh=not isinstance(fault, Unreachable))
            raise
        verify(fresh=True)
        spectrum = repeats.mean(axis=0)
        axis = self._options.calibrated(np.arange(len(spectrum)) * 1.0) if known is None else known
        if len(axis) != len(spectrum):
            raise Fault(f"the spectrum has {len(spectrum)} channels, but its axis has {len(axis)}")
        self.spectral_axis = SpectralAxis(axis, self.spectral_axis.name, self.spectral_axis.units)
        return Reading(
            self._point(place), spectrum, axis, saturated, started, ended, monitor, logged, repeats
        )

    @cached_property
    def _options(self) -> DetectorSettings:
        return self.settings.detector or DetectorSettings()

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

    def _expose(self, meanwhile: Callable[[], None]) -> tuple[np.ndarray, np.ndarray]:
        """The spectrum of each repeat, and the channels in which any pixel saturated."""
        level = (self._options.saturation or np.inf) * (1 - 1e-6)  # It may come as a float32.
        spectra, saturated = [], []
        for _ in range(self._options.repeats):
            frame = self.detector.expose(meanwhile)
            spectra.append(frame.sum(axis=0, dtype=float))
            saturated.append((np.abs(frame) >= level).any(axis=0))
            if not np.isfinite(spectra[-1]).any():
                raise Fault("the detector gave an empty spectrum: no channel holds a number")
            if len(spectra[-1]) != len(spectra[0]):
                raise Fault("the detector's frames changed size between repeats")
        return np.array(spectra), np.logical_or.reduce(saturated)
