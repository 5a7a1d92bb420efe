"""Just enough of an EPICS record on top of caproto: shared alarms, and puts that take time."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
from caproto import (
    ChannelAlarm,
    ChannelData,
    ChannelDouble,
    ChannelEnum,
    ChannelInteger,
    ChannelString,
)

from .faults import STICKY

WITH_COMPLETION: ContextVar[bool] = ContextVar("with_completion", default=False)
"""Whether the put being served asked for completion."""

UNPOSTED: ContextVar[bool] = ContextVar("unposted", default=False)
"""Whether changes go unposted, as they do within a monitor deadband."""

REJECTED = 160

Action = Callable[[Any], Coroutine[Any, Any, None]]


class Field(ChannelData):
    """A channel whose puts run an action, and complete when it returns."""

    record: "Record"
    action: Action | None = None
    mirrors: list[Callable[[], None]]
    """Called at each change of its value or alarm, for other protocols to show."""

    async def auth_write(self, *args: Any, **kwargs: Any) -> Any:
        return await self.serve_put(partial(super().auth_write, *args, **kwargs))

    async def serve_put(self, write: Callable[[], Awaitable[Any]]) -> Any:
        """Have `write` store a client's value, unless the record rejects it, and act on it."""
        if await self.record.rejects(self):
            return REJECTED
        # A record serves puts with completion one at a time.
        async with self.record.turn if WITH_COMPLETION.get() else nullcontext():
            await write()
            if self.action:
                await asyncio.shield(self.record.spawn(self.action(self.value)))
        return None

    async def publish(self, flags: Any) -> None:
        for mirror in self.mirrors:
            mirror()
        await super().publish(flags)


class _Number(Field, ChannelDouble):
    async def verify_value(self, data: Any) -> Any:
        """Clamp as DRVH and DRVL do, where caproto would refuse, and leave the alarm alone."""
        low, high = self.lower_ctrl_limit, self.upper_ctrl_limit
        return float(np.clip(data, low, high)) if low < high else data


class _Integer(Field, ChannelInteger):
    async def verify_value(self, data: Any) -> Any:
        return data


class _Text(Field, ChannelString):
    pass


class _Choice(Field, ChannelEnum):
    pass


class Record:
    """PVs whose names share a prefix. A tuple of names makes an enum, which starts at the first."""

    def __init__(self, database: dict[str, Field], prefix: str, /, **values: Any) -> None:
        self.database, self.prefix = database, prefix
        self.fields: dict[str, Field] = {}
        self.turn = asyncio.Lock()
        self._alarm = ChannelAlarm()
        self._tasks: set[asyncio.Task[None]] = set()
        for name, value in values.items():
            self.add(name, value)

    def __getitem__(self, name: str) -> Any:
        return self.fields[name].value

    def add(self, name: str, value: Any, action: Action | None = None, **options: Any) -> Field:
        """Make a field, of the type that suits its first value."""
        if isinstance(value, tuple):
            kind, value, options = _Choice, value[0], {"enum_strings": value}
        else:
            kind = {"i": _Integer, "U": _Text}.get(np.asarray(value).dtype.kind, _Number)
        if len(options.get("units", "").encode()) > 7:  # Channel Access would cut them short.
            del options["units"]
        field = kind(value=value, alarm=self._alarm, string_encoding="utf-8", **options)
        field.record, field.action, field.mirrors = self, action, []
        self.fields[name] = self.database[self.prefix + name] = field
        return field

    def add_setting(self, name: str, value: Any) -> None:
        """Make a field and its `_RBV`, which follows it."""
        self.add(f"{name}_RBV", value)
        self.add(name, value, lambda new: self.set(**{f"{name}_RBV": new}))

    async def rejects(self, field: Field) -> bool:
        """Whether a put to this field is refused."""
        return False

    async def set(self, **values: Any) -> None:
        """Change fields, and post those that changed. An array always counts as new."""
        for name, value in values.items():
            if isinstance(value, np.ndarray) or value != self[name]:
                await self.fields[name].write(value, verify_value=False)

    async def alarm(self, severity: int = 0, status: int = 0) -> None:
        """Set the record's alarm."""
        if (severity, status) != (self._alarm.severity, self._alarm.status):
            await self._alarm.write(severity=severity, status=status)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        """Carry on with something, whatever becomes of the client that asked for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


class Switches(Record):
    """The fault PVs."""

    async def strikes(self, *names: str) -> str | None:
        """The first of these faults that is switched on, which is thereby used once."""
        name = next((name for name in names if self[name]), None)
        if name and self[name] != STICKY:
            await self.set(**{name: self[name] - 1})
        return name
