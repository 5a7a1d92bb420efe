"""An axis behind a motor record, whose puts complete alike whether or not it got there."""

import time
from typing import TYPE_CHECKING

import numpy as np

from ..errors import Fault, Recalibrated, Refusal
from ..locks import Claims
from ..options import AxisSettings
from ..waiting import wait_until
from .notes import Sighting
from .positioner import Move, Positioner, Values
from .values import Value

if TYPE_CHECKING:
    from .client import Client

CALIBRATION = {
    "offset": "OFF",
    "direction": "DIR",
    "resolution": "MRES",
    "encoder resolution": "ERES",
    "use of the encoder": "UEIP",
}
PLACE = ("RBV", "DMOV", "MSTA", *CALIBRATION.values())
STATE = ("VAL", "RRBV", "SET", "SPMG", "DISP", "DISA", "DISV")
SETUP = (
    *("HLM", "LLM", "DHLM", "DLLM", "BDST", "RDBD"),
    *("EGU", "VELO", "ACCL", "BVEL", "BACC", "DLY", "RTRY", "MOVN", "HLS", "LLS", "LVIO"),
)
GO = 3
TROUBLE = {6: "a stall", 9: "a problem", 12: "a communication error"}
"""Bits of MSTA."""


class Motor(Positioner):
    """A motor record."""

    def __init__(self, name: str, settings: AxisSettings, client: "Client", claims: Claims) -> None:
        super().__init__(name, settings, client, claims)
        self.readback, self.stop_pv = f"{self.pv}.RBV", f"{self.pv}.STOP"
        self.place_pvs = [f"{self.pv}.{field}" for field in PLACE]
        self.state_pvs = [*self.place_pvs, *(f"{self.pv}.{field}" for field in STATE)]
        self.setup_pvs = [f"{self.pv}.{field}" for field in SETUP]
        self.optional_pvs = [f"{self.pv}.SPDB"]  # Older records have none.
        self._own_stops = 0
        self._stop_was = np.nan
        self._was_in_set_mode = False
        self._last_position = np.nan

    def watch(self) -> None:
        super().watch()
        self.client.watch(f"{self.pv}.DMOV", self._done_changed)
        self.client.watch(self.stop_pv, self._stop_changed)
        self.client.watch(f"{self.pv}.SET", self._set_changed)

    def sighting(self, values: Values) -> Sighting:
        f = self._fields(values)
        deadband = max(f["RDBD"], abs(f["MRES"]), f.get("SPDB", 0))
        tolerance = self.settings.tolerance or deadband
        position, busy = self.position(values), not f["DMOV"]
        return Sighting(position, f["VAL"], tolerance, busy, f["RRBV"] == 0, abs(f["BDST"]))

    def speed(self, values: Values) -> float | None:
        return self._fields(values)["VELO"] or None

    def problems(self, values: Values, target: float | None) -> list[Exception]:
        f, now, step = self._fields(values), self.sighting(values), self.settings.step
        problems = self.misfits(target, values[f"{self.pv}.EGU"].text)
        if step and now.tolerance > step * (1 + 1e-6):
            problems.append(
                Refusal(
                    f"{self} counts {now.tolerance:g} from its target as arrived, which is more "
                    f"than the step of {step:g}: raise `step`, or lower its RDBD"
                )
            )
        if f["SET"]:
            problems.append(Refusal(f"{self} is in Set mode, and would not move: put 0 to its SET"))
        if target is not None and np.isfinite(target) and (f["DHLM"] or f["DLLM"]):
            backlash = f["BDST"] * (-1 if f["DIR"] else 1)
            if not all(f["LLM"] <= place <= f["HLM"] for place in (target, target - backlash)):
                problems.append(self._beyond_limits(f, target))
        if f["DISP"]:
            problems.append(Fault(f"{self} is interlocked: its DISP is set"))
        if f["DISA"] == f["DISV"]:
            problems.append(Fault(f"{self} is disabled"))
        return problems

    def paused(self, values: Values) -> str | None:
        if self._fields(values)["SPMG"] != GO:
            return "has been set to Stop, Pause or Move: set its SPMG to Go"
        return None

    def trouble(self, values: Values) -> str | None:
        status = int(self._fields(values)["MSTA"])
        found = [words for bit, words in TROUBLE.items() if status >> bit & 1]
        return f"the controller of {self} reports {' and '.join(found)}" if found else None

    def calibration(self, values: Values) -> dict[str, float]:
        return {name: values[f"{self.pv}.{field}"].number for name, field in CALIBRATION.items()}

    def recalibration(self, values: Values) -> str | None:
        if change := super().recalibration(values):
            return change
        # With FOFF frozen, SET changes the dial and leaves no trace in the calibration.
        if self.expected and self._was_in_set_mode:
            now, was = self.sighting(values), self._last_position
            if abs(now.position - was) > now.tolerance:
                return f"it read {was:g} and, after Set mode, reads {now.position:g}"
        return None

    def accept(self, values: Values) -> None:
        super().accept(values)
        self._was_in_set_mode = bool(self._fields(values)["SET"])
        self._last_position = self.position(values)

    def recalibrated(self, change: str) -> Recalibrated:
        self._last_position = np.nan
        return super().recalibrated(change)

    def time_allowed(self, values: Values, target: float) -> float:
        f = self._fields(values)
        distance = abs(target - f["RBV"]) + abs(f["BDST"])
        travel = distance / f["VELO"] if f["VELO"] > 0 else self.settings.timeout
        backlash = abs(f["BDST"]) / f["BVEL"] + 2 * f["BACC"] if f["BDST"] and f["BVEL"] else 0
        each_try = 2 * f["ACCL"] + backlash + f["DLY"]
        return 2 * travel + (1 + f["RTRY"]) * each_try + self.client.timeout

    def begin(self, values: Values, target: float) -> Move:
        # These values came behind any update, so each STOP of ours has been heard by now.
        self._own_stops = 0
        return super().begin(values, target)

    def arrived(self, values: Values, move: Move) -> bool:
        f, target = self._fields(values), move.target
        if reason := self.paused(values):
            held, movn = self.hold(reason), f"{self.pv}.MOVN"
            # A record ignores STOP while it brakes for a pause, and would go on at the next Go.
            wait_until(lambda: not self.client.get([movn])[movn].number, f["ACCL"] + 1)
            raise held
        if change := self.recalibration(values) or (f["SET"] and "it was put in Set mode"):
            raise self.recalibrated(f"in mid-move, {change}")
        if trouble := self.trouble(values):
            if not move.completed:  # The bit may be left from before, until the controller moves.
                return False
            raise Fault(trouble)
        now, switch = self.sighting(values), f["HLS"] or f["LLS"]
        redirected = not now.near(now.demand, target)
        if not move.completed or now.busy:
            if redirected and not switch and not now.near(now.demand, now.position):
                raise self.taken_over(f"was sent to {now.demand:g} by someone else")
            return False
        if now.near(now.position, target) and not redirected:
            self.accept(values)
            return True
        if f["LVIO"]:
            raise self._beyond_limits(f, target)
        if switch:
            raise Refusal(f"{self} hit a limit switch at {now.position:g}, going to {target:g}")
        if redirected and not now.near(now.position, target):
            raise self.taken_over(f"was stopped or sent elsewhere by someone, at {now.position:g}")
        raise Fault(f"{self} ended at {now.position:g}, not {target:g} ± {now.tolerance:g}")

    def send_stop(self) -> bool:
        self._own_stops += 1
        return self.client.send(self.stop_pv, 1)

    def _fields(self, values: Values) -> dict[str, float]:
        pvs = (pv for pv in (*self.state_pvs, *self.setup_pvs, *self.optional_pvs) if pv in values)
        return {pv.rpartition(".")[2]: values[pv].number for pv in pvs}

    def _beyond_limits(self, f: dict[str, float], target: float) -> Refusal:
        backlash = f", with a backlash of {abs(f['BDST']):g}," if f["BDST"] else ""
        return Refusal(
            f"{target:g}{backlash} is beyond the soft limits of {self}, "
            f"{f['LLM']:g} to {f['HLM']:g}: narrow the axis's `range`"
        )

    def _done_changed(self, value: Value | None) -> None:
        if value is None or not value.number:
            self.strayed = time.monotonic()

    def _set_changed(self, value: Value | None) -> None:
        if value and value.number:
            self._was_in_set_mode = True

    def _stop_changed(self, value: Value | None) -> None:
        # The first value of a connection is no press: a disabled record keeps an old STOP.
        pressed = value is not None and value.number == 1 and not np.isnan(self._stop_was)
        self._stop_was = np.nan if value is None else value.number
        if pressed and self._own_stops:
            self._own_stops -= 1
        elif pressed:
            self.hold("was stopped by someone")
