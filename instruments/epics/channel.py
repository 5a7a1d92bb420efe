"""One Channel Access channel, on pyepics' bindings to libca.

pyepics' own calls drop a put's completion status and poll while they wait, so requests go
through libca's callbacks here. The caller must have attached the channel's context.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import epicscorelibs  # noqa: F401  (pyepics then uses its libca, which every platform has)
import numpy as np
from epics import ca, dbr

from .requests import LIMITS, NORMAL, NUMBERS, RECORD_TYPE, TEXT, BaseChannel, Request, Watcher
from .values import Value

BITS = {dbr.CHAR: 8, dbr.INT: 16, dbr.ENUM: 16, dbr.LONG: 32}
LONG_TEXT = dbr.TIME_CHAR
ARRAY_FORMS = {
    dbr.CHAR: dbr.TIME_INT,  # Channel Access has no signed byte.
    dbr.INT: dbr.TIME_INT,
    dbr.LONG: dbr.TIME_LONG,
    dbr.FLOAT: dbr.TIME_FLOAT,
}
"""By native type, the smallest form that keeps an array's numbers."""


def _answered(args: Any) -> None:
    request: Request = args.usr
    value = _decode(args) if args.status == NORMAL and args.raw_dbr else None
    request.answer(args.status, value)


def _decode(args: Any) -> Value:
    if args.type == RECORD_TYPE:
        return Value(np.empty(0), _text(ctypes.string_at(args.raw_dbr, 40)))
    parts: Any = dbr.cast_args(args)
    head, body = parts
    if args.type == LIMITS:
        limits = (head.lower_ctrl_limit, head.upper_ctrl_limit)
        return Value(np.array(limits), head.units.decode(errors="replace"))
    stamp = (head.stamp.secs, head.stamp.nsec)
    if args.type in (TEXT, LONG_TEXT):
        return Value(np.empty(0), _text(bytes(body)), head.severity, stamp)
    return Value(np.array(body, dtype=float), "", head.severity, stamp)


def _text(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode(errors="replace")


_ANSWERED = dbr.make_callback(_answered, dbr.event_handler_args)


def library() -> Any:
    """libca, loaded at first use."""
    if ca.libca is None:
        ca.AUTO_CLEANUP = False  # It hangs at exit for 30 s if an IOC is frozen.
        ca.initialize_libca()
    return ca.libca


class Channel(BaseChannel):
    """A connection to one PV."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._hearing_long_text: set[Watcher] = set()
        self._requests: list[Request] = []  # libca holds bare pointers to these.
        self._id: Any = ca.create_channel(name, callback=self._connection_changed)

    @property
    def capacity(self) -> int:
        """How many elements the PV can hold."""
        return library().ca_element_count(self._id)

    @property
    def native_type(self) -> int:
        """The PV's own DBR type."""
        return ctypes.c_short(library().ca_field_type(self._id)).value

    @property
    def holds_long_text(self) -> bool:
        """Whether it is an array of characters, which an IOC would spell out as numbers."""
        return self.native_type == dbr.CHAR and self.capacity > 1

    @property
    def bits(self) -> int | None:
        """The bits of each element, if they are integers."""
        return BITS.get(self.native_type)

    @property
    def room(self) -> int:
        """How many bytes of text it holds."""
        return self.capacity - 1 if self.holds_long_text else 39

    @property
    def writable(self) -> bool:
        """Whether access security lets this account write."""
        return bool(library().ca_write_access(self._id))

    def watch(self, watcher: Watcher) -> None:
        """Subscribe, for as long as the channel lasts."""

        def heard(value: Value | None) -> None:
            if not (watcher.form == TEXT and self.holds_long_text):  # `get` subscribes to that.
                watcher.listener(value)

        self.watchers.append(watcher)
        self._subscribe(Request(heard), watcher.form)

    def get(self, form: int, count: int = 0) -> Request:
        """Ask for a fresh value.

        An IOC answers a get ahead of the updates it has queued. So a watched PV is asked by a
        new subscription, whose first value comes behind them: by then, all have been heard.
        """
        watchers = [watcher for watcher in self.watchers if watcher.form == form]
        if form == TEXT and self.holds_long_text:
            form = LONG_TEXT
            for watcher in set(watchers) - self._hearing_long_text:
                self._subscribe(Request(watcher.listener), form)
                self._hearing_long_text.add(watcher)
        if watchers:
            return self._subscribe(Request(*(watcher.listener for watcher in watchers)), form)
        request = Request()
        if form == NUMBERS and self.native_type == dbr.STRING:
            form = TEXT
        elif form == NUMBERS and self.capacity > 1:
            form = ARRAY_FORMS.get(self.native_type, form)
        return self._issue(
            request,
            library().ca_array_get_callback,
            *(*self._shape(form, count), _ANSWERED, ctypes.py_object(request)),
        )

    def forget(self, request: Request) -> None:
        """End the subscription behind a get, if there is one."""
        if request.subscription:
            library().ca_clear_subscription(request.subscription)
            request.subscription = ctypes.c_void_p()
            request.done.set()

    def put(self, value: float | str, *, completion: bool) -> Request:
        """Write. With `completion`, the request is done when the record has finished."""
        if not isinstance(value, str) and self.native_type == dbr.STRING:
            value = f"{value:.15g}"  # The IOC would round it to the record's precision.
        if not isinstance(value, str):
            form, count, data = dbr.DOUBLE, 1, ctypes.c_double(value)
        elif self.holds_long_text:
            data = ctypes.create_string_buffer(value.encode())
            form, count = dbr.CHAR, len(data)
        else:
            form, count, data = dbr.STRING, 1, ctypes.create_string_buffer(value.encode(), 40)
        request, arguments = Request(), (*self._shape(form, count), ctypes.byref(data))
        if not completion:
            request.status = library().ca_array_put(*arguments)
            request.done.set()
            return request
        self.last_put = request
        call = library().ca_array_put_callback
        return self._issue(request, call, *arguments, _ANSWERED, ctypes.py_object(request))

    def close(self) -> None:
        """Clear the channel. Whoever still waits on it is told that it is disconnected."""
        ca.clear_channel(self._id)
        for request in self._requests:
            request.subscription = ctypes.c_void_p()
            request.done.set()

    def _shape(self, form: int, count: int) -> tuple[Any, ...]:
        return ctypes.c_long(form), ctypes.c_ulong(count), self._id

    def _subscribe(self, request: Request, form: int) -> Request:
        mask = ctypes.c_long(dbr.DBE_VALUE | dbr.DBE_ALARM)
        count = 0 if form == LONG_TEXT else 1
        return self._issue(
            request,
            library().ca_create_subscription,
            *(*self._shape(form, count), mask, _ANSWERED, ctypes.py_object(request)),
            ctypes.byref(request.subscription),
        )

    def _issue(self, request: Request, call: Callable[..., int], *arguments: Any) -> Request:
        self._requests = [r for r in self._requests if r.subscription or not r.done.is_set()]
        self._requests.append(request)
        if (status := call(*arguments)) != NORMAL:
            request.status = status
            request.done.set()
        return request

    def _connection_changed(self, conn: bool, **_: Any) -> None:
        if conn:
            self.connected.set()
        else:
            self._lost()
