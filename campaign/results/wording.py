"""The findings in words, which the terminal, the page and Prefect's cards share."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ...common.axis import Axis, describe, written, written_columns
from ...common.numbers import number, percent
from .components import FoundComponent
from .findings import Best, Findings, FoundRegion, Summit, TradeOff
from .follow_ups import Spot
from .recipes import Prediction, Result


class Estimate(NamedTuple):
    """A region's numbers, as they are printed."""

    value: str
    interval: str
    probability: str


class Listing(NamedTuple):
    """A table in words."""

    title: str
    heads: list[str]
    rows: list[list[str]]


def _digits(value: float, width: float, least: int) -> int:
    return int(np.clip(2 + np.ceil(np.log10(abs(value) / (width or 1) or 1)), least, 10))


def estimate(region: Summit) -> Estimate:
    """With as many digits as tell the interval's ends apart. A saturated one has no upper end."""
    low, high = region.interval
    digits = _digits(region.value, high - low, least=4)
    upper = "or more" if region.lower_bound else f"to {number(high, digits)}"
    return Estimate(
        number(region.value, digits, at_least=region.lower_bound),
        f"{number(low, digits)} {upper}",
        percent(region.probability),
    )


def size(inputs: list[Axis], region: FoundRegion) -> str:
    """Its area, or else its share of the space, and how many summits it has if several."""
    if region.area is None:
        text = f"{number(100 * region.share, 2)}% of the space" if region.share else "tiny"
    else:
        first, second = (axis.units for axis in inputs)
        units = f"{first}²" if first and first == second else f"{first} {second}".strip()
        text = f"{number(region.area, 3)} {units}".rstrip()
    return f"{text}, {1 + len(region.summits)} summits" if region.summits else text


def best_line(inputs: list[Axis], best: Best) -> str:
    value, where = number(best.value, at_least=best.lower_bound), describe(inputs, best.point)
    return f"Best measured {best.feature}: {value} at {where} (step {best.step})"


def trade_off_values(one: TradeOff) -> list[str]:
    """The value of each objective."""
    return [number(value, at_least=name in one.lower_bounds) for name, value in one.values.items()]


def _heads(inputs: list[Axis]) -> list[str]:
    units = {axis.name: f" ({axis.units})" for axis in inputs if axis.units}
    return [name + units.get(name, "") for name in written_columns(inputs)]


def _listing(title: str, heads: list[str], rows: list[list[str]]) -> Listing:
    """Without the columns that are empty."""
    kept = [column for column in range(len(heads)) if any(row[column] for row in rows)]
    return Listing(title, [heads[n] for n in kept], [[row[n] for n in kept] for row in rows])


def ranked(findings: Findings, inputs: list[Axis]) -> Listing:
    """Every result of a campaign of recipes, the best first."""
    names, columns = (
        next((list(one.values) for one in findings.ranked), []),
        written_columns(inputs),
    )

    def cells(one: Result) -> list[str]:
        first, *others = (
            "" if value is None else number(value, at_least=name in one.lower_bounds)
            for name, value in one.values.items()
        )
        twins = "" if one.mean is None else f"{number(one.mean, 4)} of {len(one.replicates)}"
        recipe = [one.inputs.get(name, "?") for name in columns]
        rank = str(one.rank or "-")
        numbers = [str(one.suggestion or ""), str(one.step)]
        return [rank, first, *others, *recipe, twins, *numbers, one.not_counted, one.note]

    heads = ["rank", *names, *_heads(inputs), "replicates' mean", "id", "step"]
    heads += ["not counted", "note"]
    return _listing("Results, best first", heads, [cells(one) for one in findings.ranked])


def prediction(one: Prediction) -> list[str]:
    """The value, and its interval."""
    low, high = one.interval
    digits = _digits(one.value, high - low, least=3)
    return [number(one.value, digits), f"{number(low, digits)} to {number(high, digits)}"]


def untried(findings: Findings, inputs: list[Axis]) -> Listing:
    """The best candidates that have no result, with what is predicted of them."""
    names = next((list(one.predicted) for one in findings.untried), [])
    heads = [head for name in names for head in (f"predicted {name}", "likely range")]
    rows = [
        [
            *(cell for predicted in one.predicted.values() for cell in prediction(predicted)),
            *one.inputs.values(),
            f"id {one.suggestion}" if one.suggestion else "",
            *one.remarks.values(),
        ]
        for one in findings.untried
    ]
    remarks = next((list(one.remarks) for one in findings.untried), [])
    heads += [*_heads(inputs), "suggested", *remarks]
    return _listing("Best untried candidates", heads, rows)


def effects(findings: Findings, inputs: list[Axis]) -> Listing:
    """How far each input moves the mean prediction, and where that is best."""
    units = {axis.name: axis.units for axis in inputs}
    rows = [
        [one.input, one.feature, number(one.size, 3), f"{one.best} {units[one.input]}".rstrip()]
        for one in findings.effects
    ]
    return Listing("Each input's effect", ["input", "moves", "by", "best on average at"], rows)


def trade_offs(findings: Findings, inputs: list[Axis]) -> Listing:
    """The Pareto front. Recipes have a column for each input."""
    names = next((list(one.values) for one in findings.front), [])

    def where(one: TradeOff) -> list[str]:
        if findings.recipes:
            return list(written(inputs, one.point).values())
        return [describe(inputs, one.point)]

    heads = ["step", *(_heads(inputs) if findings.recipes else ["point"]), *names]
    rows = [[str(one.step), *where(one), *trade_off_values(one)] for one in findings.front]
    return Listing("Best trade-offs", heads, rows)


def components(findings: Findings, inputs: list[Axis]) -> Listing:
    """The components of the spectra, each with the name under which it can be sought."""
    rows = [
        [str(rank), share(one.share), describe(inputs, one.peak), lines(one), one.name]
        for rank, one in enumerate(findings.components, 1)
    ]
    return _listing(
        "Components", ["", "share", "purest at", "peaks", "to find more, maximize"], rows
    )


def lines(component: FoundComponent) -> str:
    """Where a component's strongest peaks lie."""
    return ", ".join(number(line, 4) for line in component.lines) + " (shifting)" * component.shifts


def share(part: float) -> str:
    """A component's share, which may be small."""
    return f"{part:.0%}" if part >= 0.095 else f"{part:.1%}"


def misfits_line(findings: Findings, most: int = 5) -> str:
    """Which spectra fit no mixture of the components; empty if all do."""
    steps = [str(one.step) for one in findings.misfits]
    named = ", ".join(steps[:most]) + f" and {len(steps) - most} more" * (len(steps) > most)
    plural = "s" * (len(steps) > 1)
    return f"Unlike any mixture of the components: step{plural} {named}" if steps else ""


def spot_value(spot: Spot, feature: str) -> str:
    """A stage's mean at one point, with its standard error if it has one."""
    if feature not in spot.values:
        return ""
    value = number(spot.values[feature], 5, at_least=feature in spot.lower_bounds)
    return value + (f" ± {number(spot.errors[feature], 2)}" if feature in spot.errors else "")


def follow_ups(findings: Findings, inputs: list[Axis], features: list[str]) -> Listing:
    """Each point of an `at`, and the best point of each `around`."""
    rows = [
        [
            str(one.stage),
            f"{'best around ' * bool(one.place)}{one.follows} {spot.place}",
            describe(inputs, spot.point),
            *(spot_value(spot, name) for name in features),
            str(len(spot.steps)) if len(spot.steps) > 1 else "",
        ]
        for one in findings.follow_ups
        for spot in ([one.best] if one.best else one.spots)
    ]
    return _listing("Followed up", ["stage", "place", "point", *features, "mean of"], rows)


def rejected_line(findings: Findings) -> str:
    """How many measurements do not count, and why; empty if all do."""
    counts = Counter(findings.rejected.values()).most_common()
    return f"Not counted: {', '.join(f'{n} {why}' for why, n in counts)}" if counts else ""


def built_at(findings: Findings) -> str:
    """When the findings were built, by this machine's clock."""
    return f"{findings.built.astimezone():%Y-%m-%d %H:%M %Z}"
