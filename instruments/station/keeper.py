"""Run a station's process, and end it when labscout closes our input or dies.

This is a script, apart from both, so that it acts even if labscout is killed while the station's
code is stuck in a library. Both inherit the station's lock, which is held until both have gone.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

GRACE = 3
"""Seconds that interrupted code has for its `finally` blocks, before it is killed."""


def keep(channel: int, lock: int, command: list[str]) -> int:
    """Run `command` until it ends or must be ended. Gives its exit status, as a shell would."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # A service manager signals every process.
    worker = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, pass_fds=[channel, lock], process_group=0
    )
    os.close(channel)
    while worker.poll() is None and not select.select([sys.stdin], [], [], 0.05)[0]:
        pass
    worker.terminate()
    with suppress(subprocess.TimeoutExpired):
        worker.wait(GRACE)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, signal.SIGKILL)
    status = worker.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(keep(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
