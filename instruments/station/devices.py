"""In a station's process: the ophyd or ophyd-async devices that a campaign file names."""

import asyncio
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from types import ModuleType
from typing import Any

import numpy as np
from bluesky.protocols import Locatable, Movable, Readable

from ..errors import Fault, Refusal
from .messages import Message, in_words
from .values import KINDS, as_signal


class Devices:
    """Finds the devices and reads them. Its methods must not be called from the event loop."""

    def __init__(self, module: ModuleType, setup: Message, loop: asyncio.AbstractEventLoop) -> None:
        """Raises Refusal, naming every device that is missing or unfit."""
        self._module, self._setup, self._loop = module, setup, loop
        self._problems: list[str] = []
        self.axes: dict[str, Any] = {}
        self.detectors: dict[str, Any] = {}
        self.timers: list[Any] = []
        """The signals that set the exposure."""
        self._fields: dict[str, str] = {}
        self._units: dict[str, str] = {}
        for name in setup["axes"]:
            with self._noting(f"axis {name}"):
                self.axes[name] = self._find(name, Movable, Readable)
                self._position(name)
        for name, options in setup["signals"].items():
            with self._noting(f"detector {name}"):
                self._add_detector(name, options)
        if self._problems:
            raise Refusal("\n".join(self._problems))

    def where(self) -> Message:
        """Each axis, read afresh."""
        return {
            name: {
                "position": self._position(name),
                "busy": bool(getattr(axis, "moving", False) is True),
                "limits": [float(end) for end in getattr(axis, "limits", ())],
                "units": self._units[name],
                "record": _moved_pv(axis),
            }
            for name, axis in self.axes.items()
        }

    def arrays(self) -> list[Any]:
        """The detectors that give a spectrum or a frame, which must be new at each reading."""
        signals = self._setup["signals"]
        return [one for name, one in self.detectors.items() if signals[name]["dimensions"]]

    def signals(self, event: Mapping[str, Any], before: Mapping[str, Any]) -> Message:
        """The campaign's signals in an event document. `before` was read ahead of the trigger."""
        signals, data = {}, event["data"]
        for name, options in self._setup["signals"].items():
            key, axis = self._fields[name], options["axis_field"]
            signals[name] = as_signal(name, options["dimensions"], data[key], axis and data[axis])
            old = before.get(key) if options["dimensions"] else None
            is_as_old = old and old["timestamp"] == event["timestamps"][key]
            if old and is_as_old and np.array_equal(old["value"], data[key], equal_nan=True):
                raise Fault(
                    f"{name} still holds its last data: its `trigger` must not finish until "
                    f"{key} is new"
                )
        return signals

    def value_of(self, signal: Any) -> Any:
        """A signal's value, from its IOC rather than from a monitor that may lag."""
        if isinstance(signal, Locatable):
            return self._called(signal.locate)["readback"]
        signal = getattr(signal, "user_readback", getattr(signal, "readback", signal))
        if hasattr(signal, "pvname"):
            return signal.get(use_monitor=False)
        if hasattr(signal, "position"):
            return signal.position
        return next(iter(self._called(signal.read).values()))["value"]

    def _position(self, name: str) -> float:
        axis = self.axes[name]
        if name not in self._units:
            units = self._called(axis.describe).get(axis.name, {}).get("units")
            self._units[name] = str(units or "")
        return float(self.value_of(axis))

    def _add_detector(self, name: str, options: Message) -> None:
        device = self.detectors[name] = self._find(options["device"] or name, Readable)
        keys, dimensions = self._called(device.describe), options["dimensions"]
        for key in filter(None, [options["field"], options["axis_field"]]):
            if key not in keys:
                raise Refusal(f"it reads no {key!r}, only {', '.join(keys)}")
        fitting = [
            key
            for key, about in keys.items()
            if len(about["shape"]) == dimensions and key != options["axis_field"]
        ]
        chosen = [options["field"]] if options["field"] else fitting
        if len(chosen) != 1 or chosen[0] not in fitting:
            raise Refusal(
                f"give the `field` that holds its {KINDS[dimensions]}; of that kind it reads "
                f"{', '.join(fitting) or 'none'}"
            )
        if keys[chosen[0]].get("external"):
            raise Refusal(f"{chosen[0]} is written to a file: name a `field` that is in its events")
        self._fields[name] = chosen[0]
        if path := options["exposure_signal"]:
            self.timers.append(self._find(path, Movable, Readable))

    def _find(self, path: str, *protocols: Any) -> Any:
        try:
            device = attrgetter(path)(self._module)
        except AttributeError:
            raise Refusal(f"the module defines no {path!r}") from None
        for protocol in protocols:
            if not isinstance(device, protocol):
                raise Refusal(f"{path} is not a {protocol.__name__.lower()} device")
        if hasattr(device, "wait_for_connection"):
            device.wait_for_connection(timeout=self._setup["timeout"])
        return device

    def _called(self, method: Callable[[], Any]) -> Any:
        """The result of a device's method, whether it is ophyd's or ophyd-async's."""
        if not inspect.isawaitable(result := method()):
            return result

        async def awaited() -> Any:
            return await result

        return asyncio.run_coroutine_threadsafe(awaited(), self._loop).result()

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            words = " ".join(in_words(error, self._setup["folder"]).split())
            self._problems.append(f"{what}: {words}")


def _moved_pv(axis: Any) -> str | None:
    """The PV that an ophyd or ophyd-async axis writes its targets to, if it is an EPICS device."""
    signal = getattr(axis, "user_setpoint", getattr(axis, "setpoint", axis))
    source = re.fullmatch(r"(?:ca|pva)://(.+)", str(getattr(signal, "source", "")))
    pv = source[1] if source else getattr(signal, "setpoint_pvname", None)
    return pv.removesuffix(".VAL") if isinstance(pv, str) else None
