"""What stands behind a campaign's regions: the check of the model, and the sample's coverage."""

from collections.abc import Sequence

from pydantic import BaseModel

from ...common.axis import Axis
from ...common.numbers import number, percent

NOTHING = (
    "So far nothing stands out from the noise: results close together are no more alike than "
    "others."
)


class Evidence(BaseModel):
    """Results beside what the model predicts when each is left out, in measured units."""

    steps: list[int]
    """Earlier results have negative steps."""
    measured: list[float]
    predicted: list[float]
    low: list[float]
    high: list[float]
    """With `low`, the 95% interval of a measurement there."""
    noise: float
    """The standard deviation of a typical measurement, detail too fine for the model included."""
    held: float
    """The share of the intervals that hold their measurement."""

    def line(self) -> str:
        """The check in a sentence."""
        return (
            f"Of {len(self.steps)} results, each predicted from the others, {self.held:.0%} lay "
            f"within their 95% interval. The noise is about {number(self.noise, 2)}."
        )


def grain_width(inputs: Sequence[Axis], grain: float) -> str:
    """A share of each input's range as a width, in the inputs' units if they are all lengths."""
    units = {axis.units for axis in inputs}
    plain = all(not axis.categories and axis.scale != "log" for axis in inputs)
    if not plain or len(units) > 1 or len(inputs) > 3:
        return f"{number(100 * grain, 2)}% of each range"
    widths = [number(grain * (axis.high - axis.low), 2) for axis in inputs]
    return f"{' by '.join(widths[: 1 if len(set(widths)) == 1 else None])} {units.pop()}".rstrip()


def unfound_sentence(inputs: Sequence[Axis], chance: float, grain: float, unseen: float) -> str:
    """The chance that a region is unfound, with the size of region that it speaks of."""
    return (
        f"The chance that a region at least {grain_width(inputs, grain)} wide is still unfound is "
        f"{percent(chance)}; one that size could hide in {unseen:.0%} of the sample."
    )
