"""Any number of axes over Channel Access, moved together or in order."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from ..changes import Calibration
from ..errors import Fault, Held, Refusal, Unreachable, try_all
from ..locks import Claims
from ..settings import InstrumentSettings
from ..waiting import pause, wait_for
from .motor import Motor
from .positioner import Move, Positioner, Values
from .setpoint import Setpoint
from .values import Value

if TYPE_CHECKING:
    from .client import Client

LOOK_EVERY = 0.25
"""Seconds between looks at a move whose put has not completed."""


class EpicsStage:
    """The `Stage` of real or simulated hardware."""

    def __init__(self, settings: InstrumentSettings, client: "Client", claims: Claims) -> None:
        self._client, self._claims = client, claims
        self.axes = {
            name: (Motor if axis.motor else Setpoint)(name, axis, client, claims)
            for name, axis in settings.axes.items()
        }
        first = list(dict.fromkeys(settings.order))
        self._groups = [*([name] for name in first), [n for n in self.axes if n not in first]]
        self._known: dict[str, Value] = {}

    def pvs(self) -> list[str]:
        """Every PV that the axes need."""
        return [pv for axis in self.axes.values() for pv in (*axis.state_pvs, *axis.setup_pvs)]

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Keep an eye on the axes, for as long as they are ours."""
        for axis in self.axes.values():
            axis.watch()
        try:
            yield
        finally:
            for axis in self.axes.values():
                axis.notebook.close()

    def speeds(self) -> tuple[float, ...] | None:
        values = self._look(list(self.axes.values()))
        speeds = tuple(speed for axis in self.axes.values() if (speed := axis.speed(values)))
        return speeds if len(speeds) == len(self.axes) else None

    def position(self) -> dict[str, float]:
        values = self._client.get([axis.readback for axis in self.axes.values()])
        return {name: axis.position(values) for name, axis in self.axes.items()}

    def calibration(self) -> Calibration:
        values = self._look(list(self.axes.values()))
        return {name: axis.calibration(values) for name, axis in self.axes.items()}

    def expect(self, calibration: Calibration) -> None:
        for name, axis in self.axes.items():
            axis.expected = calibration.get(name, {})

    def move(self, target: Mapping[str, float]) -> None:
        with self._noting_losses():
            for group in filter(None, self._groups):
                values = self._prepare(target)  # Much may change while an earlier group moves.
                goals = {self.axes[name]: target[name] for name in group if name in target}
                self._travel({a: g for a, g in goals.items() if not a.is_at(values, g)}, values)

    @contextmanager
    def standing_at(self, target: Mapping[str, float]) -> Iterator[dict[str, float]]:
        axes = list(self.axes.values())
        with self._noting_losses():
            values = self._review()
            for axis in axes:
                axis.aim(target[axis.name], axis.sighting(values).tolerance)
            since = time.monotonic()
            yield self._verify(values, target, since)
            fresh = self._client.get([pv for axis in axes for pv in axis.place_pvs])
            self._verify({**values, **fresh}, target, since)

    def stop(self) -> None:
        notes = {axis: axis.notebook.read() for axis in self.axes.values()}
        aims = {a: note.target for a, note in notes.items() if note and note.phase == "moving"}
        silent = self._client.missing([axis.stop_pv for axis in aims], 0.5)
        answering_first = sorted(aims, key=lambda axis: axis.stop_pv in silent)
        try_all(partial(self._stop, axis, aims[axis]) for axis in answering_first)

    def _stop(self, axis: Positioner, aim: float) -> None:
        """Stop an axis that is still on its way to `aim`, but nobody else's move."""
        try:
            with self._halting([axis]):
                now = axis.sighting(self._look([axis]))
            under_way = now.near(now.demand, aim) and (now.busy or not now.near(now.position, aim))
            if under_way and not axis.halt():
                raise Fault("the stop could not be sent")
            with suppress(Held):  # The hold is on record; there is nothing more to stop.
                axis.review(self._look([axis]))  # Its answer shows that the stop has arrived.
        except Fault as fault:
            raise type(fault)(f"{axis} may still be on its way to {aim:g}: {fault}") from None

    def _prove(self, values: Values) -> None:
        """Hold the stage if any axis has been recalibrated."""
        changes = {axis: axis.recalibration(values) for axis in self.axes.values()}
        if changed := [(axis, change) for axis, change in changes.items() if change]:
            (first, change), *others = changed
            error = first.recalibrated("; ".join([change, *(f"{a}: {c}" for a, c in others)]))
            self.expect({})
            raise error
        for axis in changes:
            axis.accept(values)

    def _look(self, axes: Sequence[Positioner], *, setup: bool = True) -> Values:
        """Fresh values. Without `setup`, the PVs that seldom change are as last seen."""
        pvs = [pv for axis in axes for pv in axis.state_pvs]
        optional = []
        if setup:
            pvs += [pv for axis in axes for pv in axis.setup_pvs]
            optional = [pv for axis in axes for pv in axis.optional_pvs]
        self._client.reach([*pvs, *(axis.stop_pv for axis in axes)])
        self._known.update(self._client.get(pvs, optional=optional))
        return dict(self._known)

    def _review(self) -> Values:
        """See that the axes are as we left them, waiting for any move of ours to end."""
        axes, began = list(self.axes.values()), time.monotonic()
        allowed: dict[Positioner, float] = {}
        while True:
            values = self._look(axes, setup=not self._known.keys() >= set(self.pvs()))
            unfinished = {axis: note for axis in axes if (note := axis.review(values))}
            with self._halting(unfinished):
                self._claims.refuse_if_held()
                busy = [axis for axis in axes if axis.sighting(values).busy]
                if not busy:
                    return values
                for axis in busy:
                    if axis not in unfinished:
                        raise Fault(f"{axis} is moving, and not at labscout's request")
                    allowed.setdefault(axis, axis.time_allowed(values, unfinished[axis].target))
                    if time.monotonic() - began > allowed[axis]:
                        raise Fault(f"{axis} has not come to rest since its last move")
                pause(0.05)

    def _prepare(self, target: Mapping[str, float]) -> Values:
        """Check every axis before any moves."""

        def problems(values: Values) -> list[Exception]:
            return [p for n, a in self.axes.items() for p in a.problems(values, target.get(n))]

        values = self._review()
        if target:
            self._prove(values)
        if problems(values):  # Limits may have been widened since they were last read.
            values = self._look(list(self.axes.values()))
            if found := problems(values):
                kind = Refusal if any(isinstance(p, Refusal) for p in found) else Fault
                raise kind("; ".join(map(str, found)))
        return values

    def _travel(self, goals: Mapping[Positioner, float], values: Values) -> None:
        moves: dict[Positioner, Move] = {}
        with self._halting(goals):
            for axis, goal in goals.items():
                self._claims.refuse_if_held()
                moves[axis] = axis.begin(values, goal)
            while moves:
                if open_puts := [m.put for m in moves.values() if not m.put.done.is_set()]:
                    wait_for(open_puts[0].done, LOOK_EVERY, self._claims.refuse_if_held)
                else:
                    pause(0.01 if any(move.completed for move in moves.values()) else 0)
                moves = self._still_under_way(moves)

    def _still_under_way(self, moves: dict[Positioner, Move]) -> dict[Positioner, Move]:
        for axis, move in moves.items():
            move.completed = self._client.finished(axis.pv, move.put)
        values, left = self._look(list(moves)), {}
        self._claims.refuse_if_held()
        for axis, move in moves.items():
            if axis.arrived(values, move):
                axis.notebook.rest_at(axis.position(values))
            elif time.monotonic() - move.began > move.allowed:
                raise Fault(
                    f"{axis} did not reach {move.target:g} in {move.allowed:.3g} s: "
                    f"it reads {axis.position(values):g}"
                )
            else:
                left[axis] = move
        return left

    def _verify(
        self, values: Values, target: Mapping[str, float], since: float
    ) -> dict[str, float]:
        self._prove(values)
        for name, axis in self.axes.items():
            now = axis.sighting(values)
            if not now.near(now.position, target[name]):
                raise Fault(f"{axis} is at {now.position:g}, not at {target[name]:g}")
            if trouble := axis.trouble(values):
                raise Fault(trouble)
            if now.busy or axis.strayed > since:
                raise Fault(f"{axis} moved during the exposure")
        return {name: axis.position(values) for name, axis in self.axes.items()}

    @contextmanager
    def _halting(self, axes: Collection[Positioner]) -> Iterator[None]:
        """Whatever goes wrong, and on a cancel, stop these axes."""
        try:
            yield
        except BaseException:
            for axis in axes:
                with suppress(OSError):
                    axis.halt()
            self._client.peek([axis.readback for axis in axes], 0.5)  # Sees the stops out.
            raise

    @contextmanager
    def _noting_losses(self) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            self._known.clear()
            for axis in self.axes.values():
                axis.notebook.mark_lost()
            raise
