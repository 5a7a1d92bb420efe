"""The findings in words, which the terminal, the page and Prefect's cards share."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ...common.axis import Axis, describe
from ...common.numbers import number, percent
from .findings import Best, Findings, FoundRegion, TradeOff


class Estimate(NamedTuple):
    """A region's numbers, as they are printed."""

    value: str
    interval: str
    probability: str


def estimate(region: FoundRegion) -> Estimate:
    """With as many digits as tell the interval's ends apart. A saturated one has no upper end."""
    low, high = region.interval
    digits = int(np.clip(2 + np.ceil(np.log10(abs(region.value) / (high - low or 1) or 1)), 4, 10))
    upper = "or more" if region.lower_bound else f"to {number(high, digits)}"
    return Estimate(
        number(region.value, digits, at_least=region.lower_bound),
        f"{number(low, digits)} {upper}",
        percent(region.probability),
    )


def best_line(inputs: list[Axis], best: Best) -> str:
    value, where = number(best.value, at_least=best.lower_bound), describe(inputs, best.point)
    return f"Best measured {best.feature}: {value} at {where} (step {best.step})"


def trade_off_values(one: TradeOff) -> list[str]:
    """The value of each objective."""
    return [number(value, at_least=name in one.lower_bounds) for name, value in one.values.items()]


def rejected_line(findings: Findings) -> str:
    """How many measurements do not count, and why; empty if all do."""
    counts = Counter(findings.rejected.values()).most_common()
    return f"Not counted: {', '.join(f'{n} {why}' for why, n in counts)}" if counts else ""


def built_at(findings: Findings) -> str:
    """When the findings were built, by this machine's clock."""
    return f"{findings.built.astimezone():%Y-%m-%d %H:%M %Z}"
