"""One instrument, whatever its drivers: the rules that make a reading worth storing."""

import logging
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..common.axis import describe
from ..common.signals import Description
from .changes import Calibration
from .connections import Connections
from .errors import Fault, Held, Interrupted, Refusal, Unreachable, try_all
from .layout import Layout, within
from .parts import Parts
from .reading import Reading
from .settings import InstrumentSettings
from .shutter import Shutter
from .waiting import pause
from .writes import Writes

logger = logging.getLogger(__name__)


class Instrument:
    """The stage, detectors, guards and beamline as one. Made by `connect`.

    Points are in the sample's coordinates, in the layout's order.
    """

    def __init__(
        self,
        settings: InstrumentSettings,
        layout: Layout,
        parts: Parts,
        connections: Connections,
        origin: Mapping[str, float],
    ) -> None:
        self.settings, self.layout, self.origin = settings, layout, origin
        self.stage, self.detectors = parts.stage, parts.detectors
        self.guards, self.beamline = parts.guards, parts.beamline
        self.shutter, self._sample = Shutter(settings.shutter, self.beamline), parts.sample
        self.lock_files, self._connections = connections.files, connections
        self._expects_earlier_rows = False
        self._settings_changed = self._has_moved = False

    @property
    def hold(self) -> str | None:
        """Why the instrument waits for a person, if it does."""
        return self.lock_files.hold

    @property
    def exposure(self) -> float | None:
        """Seconds of a full exposure: that of the first detector that has one."""
        return next((one.exposure for one in self.describe().values() if one.exposure), None)

    @property
    def dwell(self) -> float:
        """Seconds spent standing at each point, as far as is known."""
        options, signals = self.settings.signals, self.describe()
        times = [(one.exposure or 0) * options[name].repeats for name, one in signals.items()]
        return max(times) + self.settings.settle

    @property
    def speeds(self) -> tuple[float, ...] | None:
        """Each axis's speed in its units per second, if all are known."""
        return self.stage.speeds()

    @property
    def together(self) -> bool:
        """Whether the axes move at the same time."""
        return not self.settings.order

    def reseed(self, step: int) -> None:
        """Have a replay draw its noise for this step, so that a resume reads the same."""
        if self._sample:
            self._sample.reseed(step)

    def calibration(self) -> Calibration:
        """What gives each motor's position its meaning, and each camera's pixels."""
        own = {f"detector {d.name}": dict(d.driver.calibration()) for d in self.detectors.members}
        return self.stage.calibration() | {key: found for key, found in own.items() if found}

    def describe(self) -> dict[str, Description]:
        """Each signal, as its detector shows it now."""
        return {n: d for one in self.detectors.members for n, d in one.describe().items()}

    def expect(self, signals: Mapping[str, Description], calibration: Calibration) -> None:
        """Say what earlier rows were taken with. From now on, anything else places a hold."""
        self._expects_earlier_rows = True
        for detector in self.detectors.members:
            detector.expect(signals)
            detector.calibration = calibration.get(f"detector {detector.name}", {})
        self.stage.expect(calibration)

    def start(self, load: Writes | None = None) -> None:
        """Make sure that everything answers, then make the `load` and `at_start` writes."""
        self.lock_files.refuse_if_held()
        self._connections.reach()
        self.shutter.may_be_open = True  # A person may have opened it during a pause.
        self._send({})
        for detector in self.detectors.members:
            with suppress(Refusal):  # It stays noted, and `finish` reports it.
                detector.driver.recover()
        self.write(load or {})
        self.write(self.settings.at_start)
        for detector in self.detectors.members:
            detector.start(keep_expected=self._expects_earlier_rows)
        if not self._expects_earlier_rows:
            self.stage.expect(self.stage.calibration())

    def shut(self) -> None:
        """Close the shutter and make every `at_end` write that can be made, even under a hold."""
        self._refuse_if_taken_over()
        self._write_at_end()

    def finish(self) -> None:
        """Leave the instrument safe, whichever process used it last.

        Stop labscout's moves, close the shutter, make the `at_end` writes, put back the detectors'
        settings, and park unless held. Every part is tried, and all failures are raised as one.
        """
        self._refuse_if_taken_over()
        self._settings_changed = False
        with ThreadPoolExecutor(1, "stop") as beside:  # Neither stop nor shutter waits its turn.
            stopping = beside.submit(self.stage.stop)
            try_all([self._write_at_end, stopping.result, self._restore_detectors, self._park])

    def close(self) -> None:
        """Put back the detectors' settings, if `finish` has not seen to them."""
        try:
            if self._settings_changed:
                self._restore_detectors()
        except (Fault, Refusal) as problem:
            logger.warning("%s. The next run will try again.", problem)

    def write(self, writes: Writes) -> None:
        """Write PVs in order, and see each take effect. They may move things, so a hold binds."""
        self.settings.refuse_writes(writes)
        for pv, value in writes.items():
            self.lock_files.refuse_if_held()
            self.beamline.confirm_lock()
            self.beamline.write(pv, value)

    def move(self, point: ArrayLike) -> None:
        """Go to a point within the declared range, and let the stage settle."""
        self._send(self._target(point))
        self._has_moved = True
        pause(self.settings.settle)

    def position(self) -> np.ndarray:
        """Where the stage is now."""
        return self._point(self.stage.position())

    def stop(self) -> None:
        """Stop any move that labscout began, in this process or a killed one."""
        self.stage.stop()

    def blocked(self) -> str | None:
        """Why the guards say to wait, if they do."""
        self._try_to_close_shutter()
        return self._objection(time.monotonic())

    def acquire(
        self,
        point: ArrayLike | None,
        exposure: float | None = None,
        *,
        repeats: int | None = None,
        dark: bool = False,
    ) -> Reading:
        """Measure where the stage stands, which must be `point` unless that is None.

        After a Fault, move again.
        `exposure` and `repeats` replace the full ones for this reading. Other detectors scale
        theirs with them. For a `dark` reading the shutter stays closed, and no monitor is read.
        """
        self.lock_files.refuse_if_held()
        if point is None and self.settings.python and self.settings.code and not self._has_moved:
            self.move(self.layout.middle())  # A function has to be told some point.
        began = time.monotonic()

        def verify(*, fresh: bool = False) -> None:
            if reason := self._objection(began, fresh=fresh):
                raise Interrupted(reason)

        verify(fresh=True)
        wanted = self.stage.position() if point is None else self._place(point)
        set_shutter = self.shutter.close if dark else self.shutter.open
        try:
            with self._closing_shutter():
                with self.stage.standing_at(wanted) as place:
                    self.detectors.prove_settings()
                    started, self._settings_changed = time.time(), True
                    signals = self.detectors.measure(exposure, verify, repeats, set_shutter)
                    ended = time.time()
                monitor, logged = (None, {}) if dark else self.beamline.read()
                self.shutter.prove(is_open=not dark)
            if not dark and (name := self.settings.monitor_signal):
                monitor = self.detectors.monitor(name, signals)
        except Fault as fault:  # A lost beam or a changed setting may be what failed the detector.
            self.lock_files.refuse_if_held()
            answers = not isinstance(fault, Unreachable)
            verify(fresh=answers)
            if answers:
                with suppress(Fault):
                    self.detectors.prove_settings()
            raise
        verify(fresh=True)
        logged |= {name: place[name] - self.origin.get(name, 0) for name in self.layout.followers}
        had, share = self.detectors.last_exposure, self.detectors.last_share
        return Reading(self._point(place), signals, had, started, ended, monitor, logged, share)

    @contextmanager
    def _closing_shutter(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._try_to_close_shutter()

    def _try_to_close_shutter(self) -> None:
        """A failure loses no reading. The next move tries again, and does not start without it."""
        if self.shutter.may_be_open:
            with suppress(Fault, Refusal):
                self.shutter.close()

    def _objection(self, since: float, *, fresh: bool = True) -> str | None:
        for guard in self.guards:
            if fresh:
                guard.refresh()
            if reason := guard.objection(since):
                return reason
        return None

    def _send(self, target: Mapping[str, float]) -> None:
        self.lock_files.refuse_if_held()
        self.beamline.confirm_lock()
        if self.shutter.may_be_open:
            self.shutter.close()
        self.stage.move(target)

    def _refuse_if_taken_over(self) -> None:
        """The shutter is not ours to close if another campaign has the motors."""
        self.lock_files.confirm()
        with suppress(Fault):
            self.beamline.confirm_lock()

    def _write_at_end(self) -> None:
        writes = (partial(self.beamline.write, *write) for write in self.settings.at_end.items())
        try_all([self.shutter.close, *writes])

    def _restore_detectors(self) -> None:
        try_all(detector.driver.close for detector in self.detectors.members)

    def _park(self) -> None:
        if self.settings.park:
            with suppress(Held):
                self._send(self.settings.park)

    def _place(self, point: ArrayLike) -> dict[str, float]:
        """A point in the stage's coordinates, with the axes that follow it."""
        values, names = np.asarray(point, dtype=float), self.layout.names
        if values.shape != (len(names),):
            raise Refusal(f"a point needs one number for each of {', '.join(names)}, not {point}")
        try:
            place = dict(zip(names, values.tolist(), strict=True)) | self.layout.following(values)
        except ValueError as problem:
            raise Refusal(str(problem)) from None
        return {name: value + self.origin.get(name, 0) for name, value in place.items()}

    def _point(self, place: Mapping[str, float]) -> np.ndarray:
        return np.array([place[name] - self.origin.get(name, 0) for name in self.layout.names])

    def _target(self, point: ArrayLike) -> dict[str, float]:
        place, layout, point = self._place(point), self.layout, np.asarray(point, dtype=float)
        if layout.area and not layout.area.holds(point[None], layout.names)[0]:
            raise Refusal(f"{describe(layout.axes, point)} is outside the `area`")
        for axis, value in zip(layout.axes, point, strict=True):
            if not within(value, axis.low, axis.high):
                raise Refusal(
                    f"{axis.name} = {value:g} is outside its range, "
                    f"{axis.low:g} to {axis.high:g} {axis.units}".strip()
                )
        return place
