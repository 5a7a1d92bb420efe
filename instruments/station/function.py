"""In a station's process: call a plain function for each measurement."""

import inspect
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from ...common.signals import SPECTRUM
from ..errors import Refusal
from .messages import Channel, Message, failure
from .values import as_signal


def serve(channel: Channel, module: ModuleType, setup: Message) -> None:
    """Answer requests until labscout ends them."""
    name = setup["name"]
    function = getattr(module, name)
    try:
        inspect.signature(function).bind({}, None)
    except TypeError:
        raise Refusal(f"{name} must be a function of `(point, exposure)`") from None
    if inspect.iscoroutinefunction(function):
        raise Refusal(f"{name} must be a plain function: call `asyncio.run` inside one")
    channel.send({})
    while (request := channel.receive())["do"] != "end":
        try:
            returned = function(request["point"], request["exposure"])
            reply = {"signals": _signals(name, returned, setup["signals"])}
        except (Exception, SystemExit) as error:
            reply = failure(error, setup["folder"])
        channel.send(reply)


def _signals(function: str, returned: Any, expected: Mapping[str, Message]) -> Message:
    named = returned if isinstance(returned, Mapping) else {SPECTRUM: returned}
    if named.keys() != expected.keys():
        raise Refusal(
            f"{function} returned {', '.join(map(str, named)) or 'nothing'}, but the campaign file "
            f"expects {', '.join(expected)}: list each signal that it returns under `detectors`"
        )
    signals = {}
    for name, given in named.items():
        is_pair = isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[1]) > 0
        dimensions = expected[name]["dimensions"]
        axis, values = given if is_pair and np.ndim(given[1]) == dimensions else (None, given)
        signals[name] = as_signal(name, dimensions, values, axis)
    return signals
