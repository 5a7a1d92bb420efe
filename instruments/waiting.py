"""Waits made of short slices, so that a cancellation reaches the waiting thread at once."""

import threading
import time
from collections.abc import Callable

from .errors import Fault

SLICE = 0.05
EARLY = 0.9
"""A frame that comes before this share of the exposure has passed is not the one we asked for."""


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
        time.sleep(min(interval, max(deadline - time.monotonic(), 0)))
        interval = min(1.5 * interval, SLICE)
    return True


def refuse_early(what: str, took: float, exposure: float | None) -> None:
    """Raise Fault if an exposure cannot have run its time in `took` seconds."""
    if exposure and took < EARLY * exposure:
        raise Fault(f"{what} ended after {took:.3g} s of a {exposure:g} s exposure")


def pause(seconds: float) -> None:
    """Sleep."""
    if seconds > 0:
        wait_for(threading.Event(), seconds)
