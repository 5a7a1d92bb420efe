"""The simulator's PVs over PVAccess, as an IOC with QSRV serves its records."""

import asyncio
import time
from functools import partial
from typing import Any

import numpy as np
from caproto import ChannelEnum
from p4p.nt import NTEnum, NTNDArray, NTScalar
from p4p.server import Server
from p4p.server.asyncio import Handler, SharedPV

from .records import REJECTED, WITH_COMPLETION, Field
from .world import World


class Mirror(Handler):
    """One field. As in QSRV, a put waits for the record only if it asks to `block`."""

    def __init__(self, field: Field) -> None:
        self._field, value = field, field.value
        if isinstance(field, ChannelEnum):
            self._type = NTEnum.buildType()
        elif isinstance(value, str):
            self._type = NTScalar.buildType("s")
        else:
            code = "i" if np.asarray(value).dtype.kind == "i" else "d"
            self._type = NTScalar.buildType("a" * np.ndim(value) + code, display=True, control=True)
        self.pv = SharedPV(handler=self, initial=self._now())
        field.mirrors.append(lambda: self.pv.post(self._now()))

    def _now(self) -> Any:
        field: Any = self._field
        now = self._type()
        if "value.choices" in now:
            choices = list(field.enum_strings)
            now["value"] = {"index": choices.index(field.value), "choices": choices}
        else:
            now["value"] = field.value
        if "control" in now:
            now["display.units"] = field.units
            now["control.limitLow"] = field.lower_ctrl_limit
            now["control.limitHigh"] = field.upper_ctrl_limit
        now["alarm.severity"] = int(field.alarm.severity)
        return _stamped(now, field.timestamp)

    async def put(self, pv: SharedPV, op: Any) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Serve a write."""
        field, value = self._field, op.value()["value"]
        if isinstance(field, ChannelEnum):
            value = field.enum_strings[value["index"]]
        blocks = op.pvRequest().get("record._options.block") == "true"
        WITH_COMPLETION.set(blocks)
        serving = field.record.spawn(field.serve_put(partial(field.write, value)))
        await asyncio.wait([serving], timeout=None if blocks else 0.005)
        refused = serving.done() and serving.result() == REJECTED
        op.done(error="Put Disabled" if refused else None)


def _stamped(value: Any, moment: float) -> Any:
    value["timeStamp"] = {"secondsPastEpoch": int(moment), "nanoseconds": int(moment % 1 * 1e9)}
    return value


def serve_pva(world: World, port: int) -> Server:
    """Serve every field and image on loopback, answering searches at `port`."""
    mirrors = {field: Mirror(field) for field in set(world.database.values())}
    pvs = {name: mirrors[field].pv for name, field in world.database.items()}
    images = NTNDArray()

    def show(pv: SharedPV, frame: np.ndarray, number: int) -> None:
        value = images.wrap(frame)
        value["uniqueId"] = number
        pv.post(_stamped(value, time.time()))

    for name, viewers in world.images.items():
        pvs[name] = SharedPV(initial=images.type())
        viewers.append(partial(show, pvs[name]))
    settings = {
        "EPICS_PVAS_INTF_ADDR_LIST": "127.0.0.1",
        "EPICS_PVAS_AUTO_BEACON_ADDR_LIST": "NO",
        "EPICS_PVAS_BEACON_ADDR_LIST": "127.0.0.1",
        "EPICS_PVAS_SERVER_PORT": "0",
        "EPICS_PVAS_BROADCAST_PORT": str(port),
    }
    return Server([pvs], conf=settings, useenv=False)
