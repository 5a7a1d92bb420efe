"""The Prefect server to use: the one configured, or else a private one of labscout's own.

An account's labscout commands share one private server. It ends when the last of them has.
"""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from prefect import get_client, settings
from pydantic import BaseModel

from ...campaign.store.durable import write_bytes
from ...campaign.store.state import Process

USUAL_PORT = 4200
STARTUP = 180
"""Seconds that our own server may take to start; the first time, it builds its database."""
CLIENT = {
    "PREFECT_CLIENT_MAX_RETRIES": "2",
    "PREFECT_API_REQUEST_TIMEOUT": "10",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
}
"""With Prefect's own patience, an outage holds up the end of a run for five minutes."""

logger = logging.getLogger(__name__)


def home() -> Path:
    """The private folder of the server's secret and database, and of runs under way."""
    folder = settings.get_current_settings().home / "labscout"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def why_no_answer() -> str | None:
    """What keeps the current server from answering, or from accepting our credentials."""
    try:
        with get_client(sync_client=True) as client:
            client.hello().raise_for_status()
    except Exception as error:
        return repr(error)
    return None


def is_answering() -> bool:
    if why := why_no_answer():
        logger.info("The Prefect server does not answer: %s", why)
    return not why


class Server:
    """A server that somebody else runs."""

    login = ""
    """How to get into the UI, if that is ours to say."""

    def __init__(self) -> None:
        current = settings.get_current_settings()
        self.ui, self.variables = str(current.ui_url or current.api.url), dict(CLIENT)

    def selected(self) -> AbstractContextManager[Any]:
        """Point Prefect's clients at where it now listens, and processes started from now on."""
        os.environ.update(self.variables)
        updates: dict[Any, str] = {getattr(settings, k): v for k, v in self.variables.items()}
        return settings.temporary_settings(updates)

    def start(self) -> None:
        """See that it runs, as far as that is up to us."""

    def restart(self) -> None:
        """Replace one that hangs, as far as that is up to us."""

    def wait(self) -> bool:
        """Whether it answers, once it has had the time to start."""
        return is_answering()

    def leave(self) -> None:
        """Say that this process no longer needs it."""


class Listing(BaseModel):
    """Where our own server listens."""

    port: int
    process: Process


class OwnServer(Server):
    """labscout's private server: on loopback, behind a secret, and closed to other origins."""

    def __init__(self) -> None:
        self.folder = home()
        secret_file = self.folder / "secret"
        self.login = f"Its password is in {secret_file}"
        self._lock = FileLock(self.folder / "lock")
        self._lease = self.folder / "users" / f"{os.getpid()}.json"
        self._child: subprocess.Popen[bytes] | None = None
        with self._lock:
            if not secret_file.exists():
                write_bytes(secret_file, f"labscout:{secrets.token_urlsafe(24)}".encode())
                secret_file.chmod(0o600)
            self._secret = secret_file.read_text().strip()
            self._note_port(USUAL_PORT)
            write_bytes(self._lease, Process.of().model_dump_json().encode())
            self.start()

    def _note_port(self, port: int) -> None:
        """Take up the server's port, which changes if its own was taken at a restart."""
        self.port, self.ui = port, f"http://127.0.0.1:{port}"
        self.variables = CLIENT | {
            "PREFECT_API_URL": f"{self.ui}/api",
            "PREFECT_UI_URL": self.ui,
            "PREFECT_API_AUTH_STRING": self._secret,
        }

    def _running(self) -> Process | None:
        if self._child:
            self._child.poll()
        with suppress(FileNotFoundError, ValueError):
            listing = Listing.model_validate_json((self.folder / "server.json").read_bytes())
            self._note_port(listing.port)
            return listing.process if listing.process.is_alive() else None
        return None

    def start(self) -> None:
        with self._lock:
            if self._running():
                return
            with _listen(self.port) as listener, (self.folder / "server.log").open("wb") as log:
                self._note_port(listener.getsockname()[1])
                command = ["-P", "-m", "labscout.flows.server.process", str(listener.fileno())]
                self._child = subprocess.Popen(
                    [sys.executable, *command, str(self.folder)],
                    env=os.environ | self._server_variables(),
                    pass_fds=[listener.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            listing = Listing(port=self.port, process=Process.of(self._child.pid))
            write_bytes(self.folder / "server.json", listing.model_dump_json().encode())

    def _server_variables(self) -> dict[str, str]:
        return {
            "PREFECT_HOME": str(self.folder),
            "PREFECT_API_URL": f"{self.ui}/api",
            "PREFECT_SERVER_API_AUTH_STRING": self._secret,
            "PREFECT_API_AUTH_STRING": self._secret,
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.ui,
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_ENABLED": "true",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.folder / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
            "DO_NOT_TRACK": "1",
        }

    def restart(self) -> None:
        with self._lock:
            self._end(signal.SIGKILL)
            self.start()

    def wait(self) -> bool:
        deadline = time.monotonic() + STARTUP
        while not is_answering():
            if not self._running() or time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True

    def leave(self) -> None:
        with self._lock:
            self._lease.unlink(missing_ok=True)
            if not has_users(self.folder):
                self._end(signal.SIGTERM)
                self._end(signal.SIGKILL)

    def _end(self, how: signal.Signals) -> None:
        if process := self._running():
            with suppress(ProcessLookupError):
                os.kill(process.pid, how)
        deadline = time.monotonic() + 15
        while self._running() and time.monotonic() < deadline:
            time.sleep(0.05)


def has_users(folder: Path) -> bool:
    """Whether any living process still needs our own server."""
    for lease in (folder / "users").glob("*.json"):
        with suppress(FileNotFoundError):
            if Process.model_validate_json(lease.read_bytes()).is_alive():
                return True
            lease.unlink()
    return False


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


@contextmanager
def prefect_server() -> Iterator[Server]:
    """Point this process, and those it starts, at a server, which may still be starting."""
    server = Server() if settings.get_current_settings().api.url else OwnServer()
    direct = ",".join(filter(None, [os.environ.get("no_proxy"), os.environ.get("NO_PROXY")]))
    before = dict(os.environ)
    os.environ.update(no_proxy=f"127.0.0.1,{direct}".rstrip(","))
    try:
        with server.selected():
            yield server
    finally:
        os.environ.clear()
        os.environ.update(before)
        server.leave()
