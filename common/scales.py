"""Whether an input is searched on a linear or a log scale, and where its values lie on it."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

Scale = Literal["linear", "log"]

RANGE_RATIO, SERIES_RATIO = 1000, 25
"""The least ratios of highest to lowest that may call for a log scale: of a range, of a series."""
FEW, EVENER_IF_FEW, EVENER = 24, 1.5, 5
"""How many times more evenly a series must lie on a log scale than on a linear one. A few values
were chosen by someone; many may be the traces in a mixture, which look geometric but are not."""


def range_scale(name: str, low: float, high: float, wish: Scale | None) -> Scale:
    """The scale of a range: the one wished for, or else `log` if it spans three decades."""
    _check(name, wish)
    if wish == "log" and low <= 0:
        raise ValueError(
            f"{name} has a log scale, so its range must start above 0. Start it at the lowest "
            "value worth trying, or list its values."
        )
    return wish or ("log" if low > 0 and high / low >= RANGE_RATIO * (1 - 1e-9) else "linear")


def series_scale(name: str, values: ArrayLike, wish: Scale | None) -> tuple[Scale, float]:
    """The scale of listed values, and the offset that puts a zero a decade below the next one."""
    _check(name, wish)
    levels = np.unique(values)
    positive = levels[levels > 0]
    if wish == "log" and (levels[0] < 0 or not len(positive)):
        raise ValueError(f"{name} goes down to {levels[0]:g}, so it cannot have a log scale.")
    if (wish or ("log" if levels[0] >= 0 and _is_geometric(positive) else "linear")) == "linear":
        return "linear", 0.0
    return "log", float(positive[0] / 9) if levels[0] == 0 else 0.0


def decades(values: np.ndarray, offset: ArrayLike, low: ArrayLike) -> np.ndarray:
    """The places of values on a log scale. One that has no logarithm lies a decade below `low`."""
    shifted = values + np.asarray(offset)
    return np.log10(np.where(shifted <= 0, np.add(low, offset) / 10, shifted))


def _is_geometric(levels: np.ndarray) -> bool:
    if len(levels) < 3 or levels[-1] < SERIES_RATIO * levels[0]:
        return False
    linear, log = _unevenness(levels), _unevenness(np.log(levels))
    crowded = levels[(len(levels) - 1) // 2] <= levels[-1] / 100
    return linear > (1 if crowded else EVENER_IF_FEW if len(levels) <= FEW else EVENER) * log


def _unevenness(levels: np.ndarray) -> float:
    """How far sorted values lie from evenly spaced ones, on average, as a share of their span."""
    even = np.linspace(levels[0], levels[-1], len(levels))
    return float(np.abs(levels - even).mean() / np.ptp(levels))


def _check(name: str, wish: object) -> None:
    if wish not in (None, "linear", "log"):
        raise ValueError(f"The scale of {name} is 'linear' or 'log', not {wish!r}.")
