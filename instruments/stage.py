"""Any number of axes, moved together or in order, and proved to stand still."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from .changes import Calibration
from .errors import Fault, Held, Refusal, Unreachable, try_all
from .locks import LockFiles
from .protocols import Detail
from .tracked_axis import Move, TrackedAxis
from .waiting import pause, wait_until

LOOK_EVERY = 0.25
"""Seconds between looks at a move that its driver has not finished."""


def read_axes(axes: Collection[TrackedAxis], detail: Detail = Detail.ALL) -> None:
    """Give these axes a fresh `state`, reading together those whose drivers can."""
    for read in dict.fromkeys(axis.driver.read_together for axis in axes):
        alike = [axis for axis in axes if axis.driver.read_together is read]
        for axis, state in zip(alike, read([a.driver for a in alike], detail), strict=True):
            axis.state = state


class Stage:
    """Named axes that can be sent somewhere, and can prove that they are there."""

    def __init__(self, axes: Sequence[TrackedAxis], order: Sequence[str], files: LockFiles) -> None:
        self.axes, self._files = {axis.name: axis for axis in axes}, files
        first = list(dict.fromkeys(order))
        self._groups = [*([name] for name in first), [n for n in self.axes if n not in first]]
        self._in_touch = False

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Listen to the axes, for as long as they are ours."""
        for axis in self.axes.values():
            axis.driver.watch(axis)
        try:
            yield
        finally:
            for axis in self.axes.values():
                axis.notes.close()

    def speeds(self) -> tuple[float, ...] | None:
        """The speed of each axis that follows no other, in units per second, if all are known."""
        read_axes(self.axes.values())
        leading = [axis for axis in self.axes.values() if not axis.settings.follows]
        speeds = tuple(axis.state.speed for axis in leading if axis.state.speed)
        return speeds if len(speeds) == len(leading) else None

    def position(self) -> dict[str, float]:
        """A fresh read-back of every axis."""
        read_axes(self.axes.values(), Detail.PLACE)
        return {name: axis.now.position for name, axis in self.axes.items()}

    def calibration(self) -> Calibration:
        """What gives each axis's position its meaning, read afresh."""
        read_axes(self.axes.values())
        return {name: dict(axis.state.calibration) for name, axis in self.axes.items()}

    def expect(self, calibration: Calibration) -> None:
        """Raise Recalibrated at any other from now on. An axis left out keeps the next it shows."""
        for name, axis in self.axes.items():
            axis.expected = calibration.get(name, {})

    def move(self, target: Mapping[str, float]) -> None:
        """Return once these axes have arrived. Whatever is raised, they have been stopped."""
        with self._noting_losses():
            for group in filter(None, self._groups):
                self._prepare(target)  # Much may change while an earlier group moves.
                goals = {self.axes[name]: target[name] for name in group if name in target}
                self._travel({axis: goal for axis, goal in goals.items() if not axis.is_at(goal)})

    @contextmanager
    def standing_at(self, target: Mapping[str, float]) -> Iterator[dict[str, float]]:
        """Give the read-back; raise Fault unless the stage is at `target` from entry to exit."""
        with self._noting_losses():
            self._review(Detail.DEMAND)
            for name, axis in self.axes.items():
                axis.belongs_at(target[name])
            since = time.monotonic()
            yield self._prove_still(target, since)
            read_axes(self.axes.values(), Detail.PLACE)
            self._prove_still(target, since)

    def stop(self) -> None:
        """Stop each move that labscout, in any process, left under way. Raises if it cannot."""
        notes = {axis: axis.notes.read() for axis in self.axes.values()}
        moving = {a: note.target for a, note in notes.items() if note and note.phase == "moving"}
        wait_until(lambda: sum(axis.driver.answers() for axis in moving) == len(moving), 0.5)
        answering_first = sorted(moving, key=lambda axis: not axis.driver.answers())
        try_all(partial(self._stop, axis, moving[axis]) for axis in answering_first)

    def _stop(self, axis: TrackedAxis, target: float) -> None:
        """Stop an axis that is still on its way to `target`, but nobody else's move."""
        try:
            with self._halting([axis]):
                read_axes([axis])
                now = axis.now
            short = now.busy or not now.near(now.position, target)
            if now.near(now.demand, target) and short and not axis.halt():
                raise Fault("the stop could not be sent")
            read_axes([axis])  # Its answer shows that the stop has arrived.
            with suppress(Held):  # The hold is on record; there is nothing more to stop.
                axis.review()
        except Fault as fault:
            raise type(fault)(f"{axis} may still be on its way to {target:g}: {fault}") from None

    def _prove_calibration(self) -> None:
        """Hold the stage if any axis has been recalibrated."""
        changes = {axis: axis.recalibration() for axis in self.axes.values()}
        if changed := [(axis, change) for axis, change in changes.items() if change]:
            (first, change), *others = changed
            error = first.recalibrated("; ".join([change, *(f"{a}: {c}" for a, c in others)]))
            self.expect({})
            raise error
        for axis in changes:
            axis.accept()

    def _review(self, detail: Detail) -> None:
        """See that the axes are as we left them, waiting for any move of ours to end."""
        axes, began = self.axes.values(), time.monotonic()
        allowed: dict[TrackedAxis, float] = {}
        while True:
            read_axes(axes, detail if self._in_touch else Detail.ALL)
            self._in_touch = True
            for axis in axes:
                if record := axis.driver.record():
                    self._files.include(axis.driver.lock_name, record)
            unfinished = {axis: note for axis in axes if (note := axis.review())}
            with self._halting(unfinished):
                self._files.refuse_if_held()
                if not (busy := [axis for axis in axes if axis.now.busy]):
                    return
                for axis in busy:
                    if axis not in unfinished:
                        raise Fault(f"{axis} is moving, and not at labscout's request")
                    allowed.setdefault(axis, axis.time_allowed(unfinished[axis].target))
                    if time.monotonic() - began > allowed[axis]:
                        raise Fault(f"{axis} has not come to rest since its last move")
                pause(0.05)

    def _prepare(self, target: Mapping[str, float]) -> None:
        """Check every axis before any moves."""

        def problems() -> list[Exception]:
            return [p for name, axis in self.axes.items() for p in axis.problems(target.get(name))]

        self._review(Detail.READINESS)
        if target:
            self._prove_calibration()
        if problems():  # Limits may have been widened since they were last read.
            read_axes(self.axes.values())
            if found := problems():
                kind = Refusal if any(isinstance(p, Refusal) for p in found) else Fault
                raise kind("; ".join(map(str, found)))

    def _travel(self, goals: Mapping[TrackedAxis, float]) -> None:
        moves: dict[TrackedAxis, Move] = {}
        with self._halting(goals):
            for axis, goal in goals.items():
                self._files.refuse_if_held()
                moves[axis] = axis.begin(goal)
            interval = 0.0
            while moves:
                if not any(a.driver.wait(LOOK_EVERY, self._files.refuse_if_held) for a in moves):
                    pause(interval)
                    interval = 0.01
                moves = self._still_under_way(moves)

    def _still_under_way(self, moves: dict[TrackedAxis, Move]) -> dict[TrackedAxis, Move]:
        for axis, move in moves.items():
            move.completed = axis.driver.finished()
        read_axes(moves)
        self._files.refuse_if_held()
        left = {axis: move for axis, move in moves.items() if not axis.arrived(move)}
        for axis, move in left.items():
            if time.monotonic() - move.began > move.allowed:
                raise Fault(
                    f"{axis} did not reach {move.target:g} in {move.allowed:.3g} s: "
                    f"it reads {axis.now.position:g}. If it is only slow, raise its `timeout`"
                )
        return left

    def _prove_still(self, target: Mapping[str, float], since: float) -> dict[str, float]:
        self._prove_calibration()
        for name, axis in self.axes.items():
            now = axis.now
            if not now.near(now.position, target[name]):
                how_far = axis.beyond_tolerance(abs(now.position - target[name]))
                raise Fault(f"{axis} is at {now.position:g}, not at {target[name]:g}: {how_far}")
            if now.trouble:
                raise Fault(now.trouble)
            if now.busy or axis.strayed > since:
                how_far = f": {axis.beyond_tolerance(axis.excursion)}"
                seen = not now.near(axis.excursion, 0)
                raise Fault(f"{axis} moved during the exposure{how_far if seen else ''}")
        return {name: axis.now.position for name, axis in self.axes.items()}

    @contextmanager
    def _halting(self, axes: Collection[TrackedAxis]) -> Iterator[None]:
        """Stop these axes whatever goes wrong, and on a cancel."""
        try:
            yield
        except BaseException:
            for axis in axes:
                with suppress(OSError):
                    axis.halt()
            for axis in axes:
                axis.driver.flush()
            raise

    @contextmanager
    def _noting_losses(self) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            self._in_touch = False
            for axis in self.axes.values():
                axis.notes.mark_lost()
            raise
