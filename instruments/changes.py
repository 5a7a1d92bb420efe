"""Whether what gives a spectrum its meaning is still what it was."""

import math
from collections.abc import Mapping

import numpy as np

Calibration = dict[str, dict[str, float]]
"""By axis, the numbers that turn a motor's steps into a position; by detector, such as a gain."""


def axis_change(stored: np.ndarray | None, now: np.ndarray | None) -> str | None:
    """How a spectral axis differs from an earlier one, if known, by half a channel or more."""
    if stored is None or now is None:
        return None
    if len(stored) != len(now):
        return f"the spectrum length was {len(stored)} and is now {len(now)}"
    channel = np.median(np.abs(np.diff(stored))) if len(stored) > 1 else np.inf
    if np.abs(stored - now).max() > channel / 2:
        return (
            f"the spectral axis ran from {stored[0]:g} to {stored[-1]:g} and now runs from "
            f"{now[0]:g} to {now[-1]:g}"
        )
    return None


def exposure_change(stored: float | None, now: float | None) -> str | None:
    """How an exposure differs from an earlier one, if known, by more than a detector rounds."""
    if stored is None or now is None or math.isclose(stored, now, rel_tol=1e-3):
        return None
    return f"the exposure was {stored:g} s and is now {now:g} s"


def frame_change(
    stored: tuple[tuple[int, ...], str] | None, now: tuple[tuple[int, ...], str] | None
) -> str | None:
    """How a frame's shape and pixel type differ from an earlier frame's, if known."""
    if stored is None or now is None or stored == now:
        return None
    was, has = (f"{' by '.join(map(str, shape))} pixels of {kind}" for shape, kind in (stored, now))
    return f"a frame was {was} and is now {has}"


def calibration_change(stored: Mapping[str, float], now: Mapping[str, float]) -> str | None:
    """How a calibration differs from an earlier one. A motor's offset may be half a step out."""

    def same(name: str) -> bool:
        slack = now.get("resolution", 0) / 2 if name == "offset" else 1e-6 * stored[name]
        return abs(stored[name] - now[name]) <= abs(slack)

    changed = [name for name in now if name in stored and not same(name)]
    words = (f"its {name} was {stored[name]:.9g} and is now {now[name]:.9g}" for name in changed)
    return ", ".join(words) or None
