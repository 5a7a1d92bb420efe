"""The process of labscout's own Prefect server. Arguments: a listening socket, and its folder."""

import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app

from ...report.origins import SameOrigin
from .connection import has_users

LINGER = 20
"""Seconds between looks for users; a run that is killed and started again finds the server warm."""


def _end_when_unused(folder: Path) -> None:
    while True:
        time.sleep(LINGER)
        if not folder.is_dir():
            os._exit(0)
        with FileLock(folder / "lock"):
            if not has_users(folder):
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(LINGER)  # The lock keeps new users from a server that is ending.
                os._exit(0)


def main(descriptor: str, folder: str) -> None:
    os.nice(5)  # The experiment's decisions come before the record of them.
    threading.Thread(target=_end_when_unused, args=[Path(folder)], daemon=True).start()
    app = SameOrigin(create_app(final=True))
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
