"""The components of a campaign's spectra, as its findings keep them."""

from typing import TYPE_CHECKING

from pydantic import BaseModel

from ...common.mixture import LIKE_STEP
from ...common.signals import SpectralAxis

if TYPE_CHECKING:
    from ...search import Search

LINES = 3


class FoundComponent(BaseModel):
    """A search's `Component`, without its spectrum."""

    name: str
    """The feature that is its amount, for `maximize`."""
    share: float
    peak: list[float]
    step: int
    lines: list[float] = []
    """Where its strongest peaks lie on the spectral axis, the strongest first."""
    shifts: bool = False


class FoundMisfit(BaseModel):
    """A search's `Misfit`."""

    step: int
    point: list[float]
    size: float


def found_components(
    search: "Search", axis: SpectralAxis | None
) -> tuple[list[FoundComponent], list[FoundMisfit]]:
    """A search's components, and the spectra that fit none."""
    if (cube := search.cube()) is None:
        return [], []
    values = axis.values if axis else None
    components = [
        FoundComponent(
            name=f"{LIKE_STEP}{one.step}",
            share=one.share,
            peak=one.peak.tolist(),
            step=one.step,
            lines=values[one.lines[:LINES]].tolist() if values is not None else [],
            shifts=one.shifts,
        )
        for one in cube.components
    ]
    misfits = [
        FoundMisfit(step=one.step, point=one.point.tolist(), size=one.size) for one in cube.misfits
    ]
    return components, misfits
