"""Waits made of short slices, so that a cancellation reaches the waiting thread at once."""

import threading
import time
from collections.abc import Callable

SLICE = 0.05


def wait_for(
    event: threading.Event, timeout: float, meanwhile: Callable[[], object] = lambda: None
) -> bool:
    """Whether `event` was set in time. `meanwhile` runs between slices and may raise."""
    deadline = time.monotonic() + timeout
    while not event.wait(min(SLICE, max(deadline - time.monotonic(), 0))):
        if time.monotonic() >= deadline:
            return event.is_set()
        meanwhile()
    return True


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    """Whether `condition` came true in time. It is asked often at first, then every slice."""
    deadline = time.monotonic() + timeout
    interval = 0.002
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(interval)
        interval = min(1.5 * interval, SLICE)
    return True


def pause(seconds: float) -> None:
    """Sleep."""
    if seconds > 0:
        wait_for(threading.Event(), seconds)
