"""One PVAccess channel, on p4p, which answers as a Channel Access channel does."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import Refusal
from ..extras import needing
from ..waiting import wait_for
from .names import PVA, search_settings
from .requests import (
    COMPRESSED,
    LIMITS,
    NO_WRITE_ACCESS,
    NORMAL,
    RECORD_TYPE,
    REJECTED,
    TEXT,
    BaseChannel,
    Request,
    Watcher,
)
from .values import Value

STAMP_ONLY = "field(alarm,timeStamp)"
UPDATES = "record[queueSize=64]field()"
"""A server merges the updates that its queue has no room for, which could hide a brief dip."""


def pva_context(addresses: Sequence[str], pv: str) -> Any:
    """A p4p context that searches `addresses`, or else where the environment says."""
    with needing("pva", pv, Refusal):
        from p4p.client.raw import Context
    return Context("pva", conf=search_settings(addresses, "PVA"), useenv=True, nt=False)


class Subscription:
    """Hands on each update, or exception, in the order in which they came."""

    def __init__(self, context: Any, name: str, request: str, heard: Callable[[Any], None]) -> None:
        self._heard, self._lock, self._queue = heard, threading.Lock(), None
        self._queue = context.monitor(name, self._drain, request=request)
        self._drain()  # The first update may have come already.

    def _drain(self) -> None:
        with self._lock:
            while (queue := self._queue) and (update := queue.pop()) is not None:
                self._heard(update)

    def close(self) -> None:
        """Hear no more."""
        queue, self._queue = self._queue, None
        if queue:
            queue.close()


class PvaChannel(BaseChannel):
    """A connection to one PV. Only a subscription shows whether it stands."""

    writable = True
    """PVAccess does not say until a write is tried."""
    room = None

    def __init__(self, context: Any, name: str) -> None:
        super().__init__()
        self._context, self._name = context, name.removeprefix(PVA)
        self.capacity = 0
        """How many elements it can hold, once the client has found that out."""
        self.length: int | None = None
        """How many it held when it was last read, if it is an array."""
        self.bits: int | None = None
        self._operations: dict[Request, Any] = {}
        self._has_stamp = True
        self._sent: Request | None = None
        self._subscriptions = [Subscription(context, self._name, STAMP_ONLY, self._heard)]

    def watch(self, watcher: Watcher) -> None:
        """Subscribe, for as long as the channel lasts."""

        def heard(update: Any) -> None:
            if not isinstance(update, Exception):
                watcher.listener(decode(update, watcher.form))

        self.watchers.append(watcher)
        self._subscriptions.append(Subscription(self._context, self._name, UPDATES, heard))

    def get(self, form: int, count: int = 0) -> Request:
        """Ask for a fresh value. With a `count`, an array may be left out."""
        request = Request(
            *(one.listener for one in self.watchers if one.form == form and not count)
        )

        def answered(answer: Any) -> None:
            if isinstance(answer, Exception):
                return self._failed(request, answer)
            if not count and (codec := answer.get("codec.name")):
                request.reason = codec
                return request.answer(COMPRESSED)
            if not count and isinstance(data := answer.get("value"), np.ndarray):
                self.length = len(data)
                self.bits = 8 * data.itemsize if data.dtype.kind in "iu" else None
            value = decode(answer, form, whole=not count)
            return request.answer(NORMAL if value else REJECTED, value)

        if form == RECORD_TYPE:
            request.answer(NORMAL, Value(np.empty(0)))
            return request
        fields = STAMP_ONLY if count and form != LIMITS and self._has_stamp else None
        return self._track(request, self._context.get(self._name, answered, request=fields))

    def forget(self, request: Request) -> None:
        """Give up a get, if it is still open."""
        if operation := self._operations.pop(request, None):
            operation.close()

    def put(self, value: float | str, *, completion: bool) -> Request:
        """Write. With `completion`, the request is done when the record has finished."""
        request, losses = Request(), self.losses

        def fill(sent: Any) -> None:
            if self.losses != losses:  # p4p would send it once the server is back.
                raise ConnectionError
            encode(sent, value)

        def answered(answer: Any) -> None:
            if isinstance(answer, Exception):
                self._failed(request, answer)
            else:
                request.answer(NORMAL)

        if not self.connected.is_set():
            request.done.set()
            return request
        options = f"field()record[block={str(completion).lower()},process=passive]"
        by_name = isinstance(value, str)  # A state's number is found among its choices.
        self._track(request, self._context.put(self._name, answered, fill, options, get=by_name))
        if completion:
            self.last_put = request
            return request
        self._sent, sent = request, Request()
        sent.answer(NORMAL)
        return sent

    def close(self) -> None:
        """Clear the channel. Whoever still waits on it is told that it is disconnected."""
        if self._sent:  # A write takes two round trips, and this one may be a stop.
            wait_for(self._sent.done, 0.5)
        for subscription in self._subscriptions:
            subscription.close()
        for request in list(self._operations):
            self.forget(request)
            request.done.set()
        self._context.disconnect(self._name)

    def _track(self, request: Request, operation: Any) -> Request:
        """Keep an operation until it ends: p4p cancels one that nothing refers to."""
        for ended in [one for one in self._operations if one.done.is_set()]:
            self.forget(ended)
        self._operations[request] = operation
        return request

    def _failed(self, request: Request, error: Exception) -> None:
        from p4p.client.raw import Cancelled

        words = request.reason = str(error)
        if isinstance(error, Cancelled | ConnectionError) or "disconnect" in words.lower():
            request.done.set()
        else:
            denied = any(word in words.lower() for word in ("not permitted", "denied"))
            request.answer(NO_WRITE_ACCESS if denied else REJECTED)

    def _heard(self, update: Any) -> None:
        from p4p.client.raw import RemoteError

        self._has_stamp = not isinstance(update, RemoteError)  # It may have neither field.
        if isinstance(update, RemoteError) or not isinstance(update, Exception):
            self.connected.set()
        elif self.connected.is_set():
            self._lost()
            for request in list(self._operations):
                request.done.set()


def decode(given: Any, form: int, *, whole: bool = True) -> Value | None:
    """An NTScalar, NTScalarArray, NTEnum or NTNDArray as a Value. None if it is none of them."""
    if form == LIMITS:
        limits = [given.get(f"control.limit{end}") or 0 for end in ("Low", "High")]
        return Value(np.array(limits, float), given.get("display.units") or "")
    stamp = given.get("timeStamp.secondsPastEpoch", 0), given.get("timeStamp.nanoseconds", 0)
    about = min(given.get("alarm.severity", 0), 3), stamp
    data: Any = given.get("value") if whole else np.empty(0)
    if whole and "value.choices" in given:
        data, choices = given["value.index"], given["value.choices"] or []
        data = choices[data] if form == TEXT and 0 <= data < len(choices) else data
    if whole and "dimension" in given:
        shape = tuple(one["size"] for one in reversed(given["dimension"] or []))
        pixels = np.empty(0) if data is None else np.asarray(data)
        return Value(pixels, "", *about, shape=shape, frame=given.get("uniqueId"))
    if data is None and "value" in given:  # p4p gives an empty array so.
        data = np.empty(0, np.int8)
    if isinstance(data, str):
        return Value(np.empty(0), data, *about)
    if not isinstance(data, np.ndarray | int | float):
        return None
    if form != TEXT:
        return Value(np.array(data, float, ndmin=1), "", *about)
    if isinstance(data, np.ndarray) and data.itemsize == 1:
        text = data.tobytes().partition(b"\0")[0].decode(errors="replace")
    else:
        text = " ".join(f"{number:.15g}" for number in np.ravel(data)[:1])
    return Value(np.empty(0), text, *about)


def encode(sent: Any, value: float | str) -> None:
    """Put a number or text into a structure of the PV's own type."""
    kind = sent.type()["value"]
    sent.unmark()
    if "value.choices" in sent:
        choices = sent["value.choices"] or []
        if isinstance(value, str) and value not in choices:
            raise ValueError(f"its states are {', '.join(choices)}")
        sent["value.index"] = choices.index(value) if isinstance(value, str) else int(value)
    elif kind == "s":
        sent["value"] = value if isinstance(value, str) else f"{value:.15g}"
    elif kind in ("ab", "aB") and isinstance(value, str):
        sent["value"] = np.frombuffer(value.encode() + b"\0", kind[1])
    else:
        number = float(value) if kind[-1] in "fd" else int(float(value))
        sent["value"] = np.array([number]) if kind[0] == "a" else number
