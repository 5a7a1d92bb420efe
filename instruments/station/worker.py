"""A station's process: the only place where its code is imported."""

import importlib.util
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

from ..errors import Refusal
from . import function
from .messages import Channel, Message, in_words


def main(link: int, lock: int) -> None:
    """Load the station that labscout names, and serve it until labscout ends or interrupts it."""
    signal.signal(signal.SIGTERM, _interrupt)
    for descriptor in (link, lock):
        os.set_inheritable(descriptor, False)
    channel = Channel(link)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        setup = channel.receive()
        try:
            _serve(channel, setup)
            channel.send({})
        except (Exception, SystemExit) as error:
            if not isinstance(error, EOFError) or not channel.poll():
                channel.send({"ended": in_words(error, setup["folder"])})
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The module's `atexit` handlers run next.


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The code's clean-up is not interrupted again.
    raise KeyboardInterrupt


def _bluesky() -> Callable[[Channel, ModuleType, Message], None]:
    if not importlib.util.find_spec("bluesky"):
        raise Refusal("this needs the `bluesky` extra: pip install '.[bluesky]'")
    from .engine import serve

    return serve


def _serve(channel: Channel, setup: Message) -> None:
    serve = _bluesky() if setup["bluesky"] else function.serve
    name = setup["module"]
    sys.path.insert(0, setup["folder"])
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise Refusal(f"there is no {name}.py in {setup['folder']}, and none installed") from None
    if not hasattr(module, setup["name"]):
        raise Refusal(f"{module.__file__} defines no {setup['name']!r}")
    serve(channel, module, setup)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
