"""In a station's process: make labscout's moves and readings through the station's RunEngine.

One plan lasts as long as the process, since suspenders act only while a plan runs. It takes a
checkpoint before each move and each reading, so that a suspension repeats whichever it cut short.
"""

import asyncio
import copy
import queue
import signal
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from types import ModuleType
from typing import Any

from bluesky import Msg, RunEngine
from bluesky import plan_stubs as stubs
from bluesky import preprocessors as wrappers
from bluesky.protocols import Stoppable
from bluesky.utils import FailedStatus, RunEngineControlException, RunEngineInterrupted

from ..errors import Fault, Refusal
from ..waiting import wait_until
from .devices import Devices
from .keeper import GRACE
from .messages import Channel, Message, failure

Plan = Generator[Msg, Any, Any]
BEAT = 0.2
"""Seconds between the messages that tell labscout of a suspension."""


def serve(channel: Channel, module: ModuleType, setup: Message) -> None:
    """Answer requests until labscout ends them."""
    engine = getattr(module, setup["name"])
    if not isinstance(engine, RunEngine):
        raise Refusal(f"{setup['name']} is not a RunEngine")
    Server(channel, engine, Devices(module, setup, engine.loop), setup).run()


class Server:
    """The plan, and a thread beside it that answers questions even while it is suspended."""

    def __init__(self, channel: Channel, engine: Any, devices: Devices, setup: Message) -> None:
        self._channel, self._engine, self._devices, self._setup = channel, engine, devices, setup
        self._requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._arrived, self._ending = threading.Event(), threading.Event()
        self._idle = Msg("wait_for", None, [lambda: asyncio.to_thread(self._arrived.wait, BEAT)])
        self._is_busy = self._is_suspended = False
        self._stream: str | None = None
        self._event: Message = {}
        self._exposure: float | None = None
        self._own_exposures = [(timer, devices.value_of(timer)) for timer in devices.timers]

    def run(self) -> None:
        """Run the plan until labscout stops or aborts it."""
        own_hook = self._engine.msg_hook

        def hook(message: Msg) -> None:
            self._is_suspended = message.command == "wait_for" and message is not self._idle
            if own_hook:
                own_hook(message)

        self._engine.msg_hook = hook
        signal.signal(signal.SIGTERM, lambda *_: self._end(self._engine.abort))
        threading.Thread(target=self._listen, daemon=True).start()
        self._channel.send({})
        try:
            self._engine(wrappers.finalize_wrapper(self._plan(), self._restore), self._note)
        except RunEngineInterrupted:
            if not self._ending.is_set():
                raise Fault("the RunEngine was paused or aborted by its own code") from None

    def _end(self, how: Callable[[], object]) -> None:
        def end() -> None:
            if wait_until(lambda: self._engine.state == "running", GRACE):
                how()

        if not self._ending.is_set():
            self._ending.set()
            threading.Thread(target=end, daemon=True).start()

    def _listen(self) -> None:
        with suppress(EOFError, ConnectionError):
            while True:
                if self._channel.poll(BEAT):
                    self._take(self._channel.receive())
                elif self._is_busy and self._is_suspended:
                    self._channel.send({"alive": True})
        self._end(self._engine.abort if self._is_busy else self._engine.stop)

    def _take(self, request: Message) -> None:
        if request["do"] in ("move", "measure"):
            self._is_busy = True
            self._requests.put(request)
            self._arrived.set()
            return
        if request["do"] == "end":
            self._end(self._engine.stop)
            return
        try:
            reply = self._devices.where() if request["do"] == "where" else self._suspension()
            self._channel.send({"answer": reply})
        except Exception as error:
            self._channel.send(failure(error, self._setup["folder"]))

    def _suspension(self) -> str | None:
        tripped = [type(one).__name__ for one in self._engine.suspenders if one.tripped]
        if tripped or self._is_suspended:
            return f"the RunEngine is suspended ({', '.join(tripped) or 'about to go on'})"
        return None

    def _note(self, kind: str, document: Message) -> None:
        """Keep the last primary event. A replayed reading reaches subscribers, but not the plan."""
        if kind == "descriptor" and document.get("name") == "primary":
            self._stream = document["uid"]
        elif kind == "event" and document["descriptor"] == self._stream:
            self._event = document

    def _plan(self) -> Plan:
        """A run opens at the first reading, so that looking the station over emits nothing."""
        while (request := (yield from self._next()))["do"] == "move":
            yield from self._answer(request)

        def measuring(request: Message) -> Plan:
            while True:
                yield from self._answer(request)
                request = yield from self._next()

        devices = self._devices
        metadata = {
            "plan_name": "labscout",
            "motors": [axis.name for axis in devices.axes.values()],
            "detectors": list(dict.fromkeys(one.name for one in devices.detectors.values())),
        }
        run = wrappers.run_wrapper(measuring(request), md=metadata)
        yield from wrappers.stage_wrapper(run, self._readables())

    def _readables(self) -> list[Any]:
        return [*self._devices.detectors.values(), *self._devices.axes.values()]

    def _next(self) -> Plan:
        while True:
            self._arrived.clear()
            if not self._requests.empty():
                return self._requests.get()
            yield from stubs.checkpoint()
            yield self._idle

    def _answer(self, request: Message) -> Plan:
        yield from stubs.checkpoint()
        try:
            reply = yield from (self._move if request["do"] == "move" else self._measure)(request)
        except RunEngineControlException:
            raise
        except Exception as error:
            cause = error.__cause__ if isinstance(error, FailedStatus) else None
            reply = failure(cause or error, self._setup["folder"])
        yield from stubs.checkpoint()
        self._is_busy = False
        self._channel.send(reply)

    def _move(self, request: Message) -> Plan:
        targets = [(self._devices.axes[name], to) for name, to in request["targets"].items()]
        try:
            yield from _set(targets)
        except Exception:  # At once, and not after the subscribers have closed the run.
            for axis, _ in targets:
                if isinstance(axis, Stoppable):
                    yield from stubs.stop(axis)
            raise
        return {}

    def _measure(self, request: Message) -> Plan:
        if (exposure := request["exposure"]) not in (None, self._exposure):
            self._exposure = float("nan")  # Until every signal has taken it.
            yield from _set([(timer, exposure) for timer in self._devices.timers])
            self._exposure = exposure
        self._event, before = {}, {}
        for detector in self._devices.arrays():
            before |= copy.deepcopy((yield Msg("read", detector))) or {}  # None if suspended.
        yield from stubs.trigger_and_read(self._readables())
        yield from stubs.checkpoint()
        if not self._event:
            raise Fault("the reading gave no event")
        return {"signals": self._devices.signals(self._event, before)}

    def _restore(self) -> Plan:
        if self._exposure is not None:
            yield from _set(self._own_exposures)


def _set(targets: list[tuple[Any, Any]]) -> Plan:
    yield from stubs.mv(*(part for pair in targets for part in pair))
