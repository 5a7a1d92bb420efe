"""Fresh gets, verified puts and watches. Every failure raises; nothing is cached."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..errors import Fault, Refusal, Unreachable
from ..waiting import wait_for
from .channel import Channel
from .context import Context
from .names import is_pva
from .pva import PvaChannel, pva_context
from .requests import (
    COMPRESSED,
    DISCONNECTED,
    LIMITS,
    NO_WRITE_ACCESS,
    NORMAL,
    NUMBERS,
    RECORD_TYPE,
    SEARCH,
    TEXT,
    TOO_LARGE,
    Listener,
    Request,
    Watcher,
)
from .values import Value


class Client:
    """An EPICS client that any thread may use. IOCs get `timeout` seconds to answer."""

    def __init__(self, addresses: Sequence[str] = (), timeout: float = 5) -> None:
        self.timeout = timeout
        self._context = Context(addresses)
        self._addresses = addresses
        self._pva: Any = None
        self._channels: dict[str, Channel | PvaChannel] = {}

    def close(self) -> None:
        """Disconnect."""
        with self._context.attached():
            while self._channels:
                self._channels.popitem()[1].close()
        self._context.close()
        if self._pva:
            self._pva.close()

    def missing(self, pvs: Iterable[str], timeout: float | None = None) -> list[str]:
        """Search for PVs, and give those that are not found in time."""
        deadline = time.monotonic() + (self.timeout if timeout is None else timeout)
        known = self._channels
        pvs = [pv for pv in pvs if not ((old := known.get(pv)) and old.connected.is_set())]
        while pvs:
            with self._context.attached():
                channels = {pv: self._channel(pv) for pv in pvs}
            pvs = [pv for pv, channel in channels.items() if not channel.connected.is_set()]
            if not pvs or time.monotonic() >= deadline:
                return pvs
            wait_for(channels[pvs[0]].connected, min(deadline - time.monotonic(), 0.25))
        return []

    def reach(self, pvs: Iterable[str]) -> None:
        """Connect, or raise one error that names all that could not be found."""
        if missing := self.missing(pvs):
            raise unreachable(missing)

    def get(
        self, pvs: Collection[str], *, optional: Collection[str] = (), text: bool = False
    ) -> dict[str, Value]:
        """Fresh values, in one round trip. `optional` PVs are left out unless connected."""
        if not (pvs or optional):
            return {}
        self.missing(optional, timeout=0)
        self.reach(pvs)
        return self._complete(pvs, self._ask([*pvs, *optional], TEXT if text else NUMBERS))

    def numbers(self, pvs: Collection[str]) -> dict[str, float]:
        """Fresh numbers, in one round trip."""
        return {pv: value.number for pv, value in self.get(pvs).items()}

    def peek(self, pvs: Collection[str], timeout: float, *, text: bool = False) -> dict[str, Value]:
        """Fresh values of those PVs that are connected and answer in time."""
        answers = self._ask(pvs, TEXT if text else NUMBERS, timeout=timeout)
        return {pv: answer.value for pv, answer in answers.items() if answer.value}

    def stamp(self, pv: str) -> tuple[int, int]:
        """An array's timestamp, without fetching the array."""
        return self.stamps([pv])[pv]

    def stamps(self, pvs: Collection[str]) -> dict[str, tuple[int, int]]:
        """Timestamps, in one round trip."""
        self.reach(pvs)
        values = self._complete(pvs, self._ask(pvs, NUMBERS, count=1))
        return {pv: value.stamp for pv, value in values.items()}

    def record_types(self, pvs: Collection[str]) -> dict[str, str]:
        """What their servers call the records of the PVs that answer. Empty if it will not say."""
        answers = self._ask(pvs, RECORD_TYPE, count=1).items()
        return {
            pv: answer.value.text if answer.value else ""
            for pv, answer in answers
            if answer.status != DISCONNECTED
        }

    def limits(self, pv: str) -> tuple[float, float, str]:
        """A PV's control limits and units."""
        self.reach([pv])
        value = self._complete([pv], self._ask([pv], LIMITS, count=1))[pv]
        return float(value.array[0]), float(value.array[1]), value.text

    def connection(self, pv: str) -> object:
        """Something that is the same only for as long as the connection to a PV is unbroken."""
        self.reach([pv])
        with self._context.attached():
            channel = self._channels[pv]
        return channel, channel.losses

    def describe(self, pv: str) -> tuple[int, int | None, bool]:
        """How many elements a PV holds, their bits if integers, and whether we may write it."""
        self.reach([pv])
        with self._context.attached():
            channel = self._channels[pv]
            if isinstance(channel, Channel):
                if not (capacity := channel.capacity):
                    raise Unreachable(f"lost the connection to {pv}")
                return capacity, channel.bits, channel.writable
        if not channel.capacity:  # PVAccess does not say, but an array's record may.
            self.get([pv])
            field = f"{pv.partition('.')[0]}.NELM"
            unknown = channel.length is None or self.missing([field], SEARCH)
            channel.capacity = 1 if unknown else int(self.numbers([field])[field])
        return max(channel.capacity, channel.length or 0), channel.bits, channel.writable

    def watch(self, pv: str, listener: Listener, *, text: bool = False) -> None:
        """Call `listener`, in another thread, with each update, and with None on disconnection."""
        with self._context.attached():
            self._channel(pv).watch(Watcher(listener, TEXT if text else NUMBERS))

    def send(self, pv: str, value: float | str) -> bool:
        """Write without completion, so as not to queue behind a move. False if disconnected."""
        with self._context.attached():
            return self._channel(pv).put(value, completion=False).status == NORMAL

    def begin(self, pv: str, value: float | str) -> Request:
        """Write with completion, which `finished` reports."""
        with self._context.attached():
            earlier = self._channel(pv).last_put
            if earlier and not earlier.done.is_set():
                self._renew([pv])  # An IOC stalls a client that has two puts open on one channel.
        self.reach([pv])
        with self._context.attached():
            channel = self._channels[pv]
            if isinstance(value, str) and (room := channel.room) and len(value.encode()) > room:
                raise Refusal(f"{value!r} is too long for {pv}, which holds {room} bytes")
            return channel.put(value, completion=True)

    def finished(self, pv: str, put: Request) -> bool:
        """Whether a put has completed. Raises if it ended in any other way."""
        if not put.done.is_set():
            return False
        if put.status == DISCONNECTED:
            raise Unreachable(f"lost the connection to {pv} during a write")
        if put.status == NO_WRITE_ACCESS:
            raise Refusal(f"this account or machine has no write access to {pv}")
        if put.status != NORMAL:
            why = f": {put.reason}" if put.reason else f" (status {put.status}): is DISP set?"
            raise Fault(f"the IOC rejected a write to {pv}{why}")
        return True

    def put(self, pv: str, value: float | str, timeout: float | None = None) -> None:
        """Write, and wait for the record to finish."""
        put, timeout = self.begin(pv, value), timeout or self.timeout
        wait_for(put.done, timeout)
        if not self.finished(pv, put):
            self.stamp(pv)
            raise Fault(f"writing {value} to {pv} did not complete in {timeout:g} s, and yet may")

    def _ask(
        self, pvs: Iterable[str], form: int, *, count: int = 0, timeout: float | None = None
    ) -> dict[str, Request]:
        deadline = time.monotonic() + (self.timeout if timeout is None else timeout)
        asked: dict[str, tuple[Channel | PvaChannel, Request]] = {}
        try:
            with self._context.attached():
                for pv in dict.fromkeys(pvs):
                    if (channel := self._channel(pv)).connected.is_set():
                        asked[pv] = channel, channel.get(form, count)
            for _, request in reversed(asked.values()):
                wait_for(request.done, deadline - time.monotonic())
        finally:
            with self._context.attached():
                for channel, request in asked.values():
                    channel.forget(request)
        return {pv: request for pv, (_, request) in asked.items()}

    def _complete(self, pvs: Iterable[str], answers: dict[str, Request]) -> dict[str, Value]:
        values = {pv: answer.value for pv, answer in answers.items() if answer.value}
        failed = [pv for pv in pvs if pv not in values]
        if silent := [p for p in failed if p not in answers or answers[p].status == DISCONNECTED]:
            raise Unreachable(f"no answer from {_listed(silent)}: the IOC is frozen or gone")
        if large := [pv for pv in failed if answers[pv].status == TOO_LARGE]:
            raise Refusal(
                f"{_listed(large)} is more than its IOC or gateway will send: "
                "raise EPICS_CA_MAX_ARRAY_BYTES there"
            )
        for pv in (pv for pv in failed if answers[pv].status == COMPRESSED):
            raise Refusal(
                f"{pv} holds frames compressed by {answers[pv].reason}: feed its plugin from a "
                "port before the codec, or from one that decompresses them"
            )
        if failed:
            raise Fault(f"the IOC could not give a value of {_listed(failed)}: is it a number?")
        return values

    def _channel(self, pv: str) -> Channel | PvaChannel:
        if pv not in self._channels:
            self._renew([pv])
        elif self._channels[pv].given_up:
            # All at once, so that libca drops their old circuit, which may be in any state.
            self._renew([name for name, channel in self._channels.items() if channel.given_up])
        return self._channels[pv]

    def _renew(self, pvs: list[str]) -> None:
        old = {pv: self._channels.pop(pv) for pv in pvs if pv in self._channels}
        for channel in old.values():
            channel.close()
        for pv in pvs:
            if is_pva(pv):
                self._pva = self._pva or pva_context(self._addresses, pv)
            self._channels[pv] = (
                PvaChannel(self._pva, pv) if is_pva(pv) else self._context.channel(pv)
            )
            for watcher in old[pv].watchers if pv in old else ():
                self._channels[pv].watch(watcher)


def unreachable(pvs: Iterable[str]) -> Unreachable:
    """The error for PVs that were not found."""
    pvs = list(pvs)
    lists = dict.fromkeys(f"EPICS_{'PVA' if is_pva(pv) else 'CA'}_ADDR_LIST" for pv in pvs)
    return Unreachable(
        f"cannot reach {_listed(pvs)}: check the name, that the IOC is running, "
        f"and `addresses` or {' and '.join(lists)}"
    )


def _listed(pvs: Iterable[str]) -> str:
    """PV names, with several fields of one record named once."""
    records: dict[str, list[str]] = {}
    for pv in pvs:
        records.setdefault(pv.partition(".")[0], []).append(pv)
    return ", ".join(name if len(fields) > 1 else fields[0] for name, fields in records.items())
