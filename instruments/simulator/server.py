"""caproto's server, brought closer to a real IOC."""

import asyncio
import socket
from itertools import chain
from typing import Any

from caproto import ClearChannelRequest, EventCancelRequest, WriteNotifyRequest
from caproto.asyncio.server import Context, VirtualCircuit

from .records import UNPOSTED, WITH_COMPLETION, Field


class Commands(asyncio.Queue[Any]):
    """A client's requests, looked at on their way to being served."""

    def __init__(self, circuit: VirtualCircuit) -> None:
        super().__init__()
        self._circuit = circuit
        self._postponed: ClearChannelRequest | None = None

    async def get(self) -> Any:
        command = self._postponed or await super().get()
        self._postponed = None
        if isinstance(command, ClearChannelRequest):  # caproto would go on posting to it, and fail.
            for sub in chain.from_iterable(self._circuit.subscriptions.values()):
                if sub.channel.sid == command.sid:
                    self._postponed = command
                    command = EventCancelRequest(sub.data_type, command.sid, sub.subscriptionid)
                    break
        if isinstance(command, EventCancelRequest):  # caproto would keep its updates for ever.
            self._circuit.unexpired_updates.pop(command.subscriptionid, None)
        WITH_COMPLETION.set(isinstance(command, WriteNotifyRequest))
        return command


class Updates(asyncio.Queue[Any]):
    """Changes on their way to subscribers."""

    async def put(self, item: Any) -> None:
        if not UNPOSTED.get():
            await super().put(item)


class Circuit(VirtualCircuit):
    """Tells the records which puts ask for completion."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.command_queue = Commands(self)


class Server(Context):
    """Listens on loopback, and answers without Nagle's delay of 40 ms."""

    CircuitClass = Circuit

    def __init__(self, database: dict[str, Field]) -> None:
        super().__init__(database, ["127.0.0.1"])
        self.subscription_queue = Updates()

    async def server_accept_loop(self, sock: socket.socket) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await super().server_accept_loop(sock)
