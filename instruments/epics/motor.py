"""An axis behind a motor record, whose puts complete alike whether or not it got there."""

import numpy as np

from ..errors import Fault, Refusal
from ..protocols import AxisListener, AxisState, Detail
from ..waiting import wait_until
from .axis import EpicsAxis, believed
from .values import Value

CALIBRATION = {
    "offset": "OFF",
    "direction": "DIR",
    "resolution": "MRES",
    "encoder resolution": "ERES",
    "use of the encoder": "UEIP",
}
PLACE = ("RBV", "DMOV", "MSTA")
DEMAND = (*PLACE, "VAL", "RRBV", "SET", "SPMG")
READINESS = (*DEMAND, "DISP")
ALL = (
    *(*READINESS, *CALIBRATION.values(), "HLM", "LLM", "DHLM", "DLLM", "BDST", "RDBD"),
    *("EGU", "VELO", "ACCL", "BVEL", "BACC", "DLY", "RTRY", "MOVN", "HLS", "LLS", "LVIO"),
)
GO = 3
DITHER = 3
"""Counts by which a resting read-back may wander. The deadbands bind only as a move ends."""
PAUSED = "has been set to Stop, Pause or Move: set its SPMG to Go"
TROUBLE = {6: "a stall", 9: "a problem", 12: "a communication error"}
"""Bits of MSTA."""


class Motor(EpicsAxis):
    """A motor record."""

    _fields: dict[str, float]
    _own_stops = 0
    _stop_was = np.nan

    def name_pvs(self) -> None:
        self.readback, self.stop_pv = f"{self.pv}.RBV", f"{self.pv}.STOP"
        fields = zip(Detail, (PLACE, DEMAND, READINESS, ALL), strict=True)
        self.pvs = {detail: [f"{self.pv}.{name}" for name in names] for detail, names in fields}
        self.optional_pvs = [f"{self.pv}.SPDB"]  # Older records have none.

    def state(self) -> AxisState:
        f = self._fields = {pv.rpartition(".")[2]: v.number for pv, v in self.values.items()}
        found = [words for bit, words in TROUBLE.items() if int(f["MSTA"]) >> bit & 1]
        return AxisState(
            position=believed(self.values[self.readback]),
            demand=f["VAL"],
            tolerance=self._tolerance(),
            busy=not f["DMOV"],
            zeroed=f["RRBV"] == 0,
            overshoot=abs(f["BDST"]),
            speed=f["VELO"] or None,
            at_limit=bool(f["HLS"] or f["LLS"]),
            calibration={name: f[field] for name, field in CALIBRATION.items()},
            set_mode=bool(f["SET"]),
            paused=None if f["SPMG"] == GO else PAUSED,
            trouble=f"the controller of {self} reports {' and '.join(found)}" if found else None,
        )

    def units(self) -> str:
        return self.values[f"{self.pv}.EGU"].text

    def problems(self, target: float | None) -> list[Exception]:
        f, tolerance, step = self._fields, self._tolerance(), self.settings.step
        problems = super().problems(target)
        if step and tolerance > step * (1 + 1e-6):
            problems.append(
                Refusal(
                    f"{self} counts {tolerance:g} from its target as arrived, which is more "
                    f"than the step of {step:g}: raise `step`, or lower its RDBD"
                )
            )
        if f["SET"]:
            problems.append(Refusal(f"{self} is in Set mode, and would not move: put 0 to its SET"))
        if target is not None and (f["DHLM"] or f["DLLM"]):
            backlash = f["BDST"] * (-1 if f["DIR"] else 1)
            if not all(f["LLM"] <= place <= f["HLM"] for place in (target, target - backlash)):
                problems.append(self._beyond_limits(target))
        if f["DISP"]:
            problems.append(Fault(f"{self} is interlocked: its DISP is set"))
        return problems

    def failure(self, target: float) -> Exception | None:
        f = self._fields
        if f["LVIO"]:
            return self._beyond_limits(target)
        if f["HLS"] or f["LLS"]:
            return Refusal(f"{self} hit a limit switch at {f['RBV']:g}, going to {target:g}")
        return None

    def time_allowed(self, target: float) -> float:
        """What its speeds allow, but at least the file's `timeout`: a soft motor ignores VELO."""
        f = self._fields
        distance = abs(target - f["RBV"]) + abs(f["BDST"])
        travel = distance / f["VELO"] if f["VELO"] > 0 else self.settings.timeout
        backlash = abs(f["BDST"]) / f["BVEL"] + 2 * f["BACC"] if f["BDST"] and f["BVEL"] else 0
        each_try = 2 * f["ACCL"] + backlash + f["DLY"]
        by_speeds = 2 * travel + (1 + f["RTRY"]) * each_try + self.client.timeout
        return max(by_speeds, self.settings.timeout)

    def start(self, target: float) -> None:
        # The latest values came behind any update, so each STOP of ours has been heard by now.
        self._own_stops = 0
        super().start(target)

    def stop(self, start: float, target: float) -> bool:
        self._own_stops += 1
        return self.client.send(self.stop_pv, 1)

    def await_braking(self) -> None:
        """Wait out a pause's braking: the record ignores STOP then, and would go on at Go."""
        movn = f"{self.pv}.MOVN"
        wait_until(lambda: not self.client.get([movn])[movn].number, self._fields["ACCL"] + 1)

    def watch(self, listener: AxisListener) -> None:
        def done_changed(value: Value | None) -> None:
            if value is None or not value.number:
                listener.heard_motion()

        def set_changed(value: Value | None) -> None:
            if value and value.number:
                listener.heard_set_mode()

        def stop_changed(value: Value | None) -> None:
            # The first value of a connection is no press: a disabled record keeps an old STOP.
            pressed = value is not None and value.number == 1 and not np.isnan(self._stop_was)
            self._stop_was = np.nan if value is None else value.number
            if pressed and self._own_stops:
                self._own_stops -= 1
            elif pressed:
                listener.heard_stop()

        def calibration_changed(_: Value | None) -> None:
            self.outdated = True

        super().watch(listener)
        self.client.watch(f"{self.pv}.DMOV", done_changed)
        self.client.watch(self.stop_pv, stop_changed)
        self.client.watch(f"{self.pv}.SET", set_changed)
        for field in CALIBRATION.values():  # As text, so that a get of the number is not news.
            self.client.watch(f"{self.pv}.{field}", calibration_changed, text=True)

    def _tolerance(self) -> float:
        f = self._fields
        deadband = max(f["RDBD"], abs(f["MRES"]), f.get("SPDB", 0))
        count = max(abs(f["MRES"]), abs(f["ERES"]) if f["UEIP"] else 0)
        with_dither = min(deadband + DITHER * count, (self.settings.step or np.inf) / 2)
        return self.settings.tolerance or max(deadband, with_dither)

    def _beyond_limits(self, target: float) -> Refusal:
        f = self._fields
        backlash = f", with a backlash of {abs(f['BDST']):g}," if f["BDST"] else ""
        return Refusal(
            f"{target:g}{backlash} is beyond the soft limits of {self}, "
            f"{f['LLM']:g} to {f['HLM']:g}: narrow the axis's `range`"
        )
