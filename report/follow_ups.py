"""What the page shows of follow-up stages: a map of each `around`, and the spectra of each `at`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..campaign.results import wording
from ..campaign.results.findings import Findings
from ..campaign.results.follow_ups import FollowUp, Spot
from ..campaign.store.reader import OK, StoreReader
from ..spectra.features.base import fill_gaps
from .cube import main_components
from .packing import pack_axis, pack_values

if TYPE_CHECKING:
    from ..search.cube.cube import Cube

SPECTRA_DRAWN, SPOTS_LISTED = 12, 200


def describe_follow_ups(
    findings: Findings, reader: StoreReader, cube: "Cube | None"
) -> list[dict[str, Any]]:
    """Each store of a stage that has a sound measurement."""
    described = []
    for one in findings.follow_ups:
        part = StoreReader(reader.path / one.path).first(one.measured)
        steps = np.setdiff1d(np.flatnonzero(part.status == OK), list(one.rejected))
        if not len(steps):
            continue
        points, which = np.unique(part.column("target")[steps], axis=0, return_inverse=True)
        spots = [one.best] if one.best else one.spots
        described.append(
            one.model_dump(include={"title", "kind", "follows", "planned", "measured", "failed"})
            | {
                "label": one.label,
                "points": points,
                "values": _mapped(part, steps, which, cube) if one.place else {},
                "spots": [_spot(spot, part) for spot in spots[:SPOTS_LISTED]],
                "unlisted": max(0, len(spots) - SPOTS_LISTED),
                "spectra": None if one.place else _spectra(one, part),
            }
        )
    return described


def _spot(spot: Spot, part: StoreReader) -> dict[str, Any]:
    values = {name: wording.spot_value(spot, name) for name in part.features}
    return {"place": spot.place, "point": spot.point, "repeats": len(spot.steps), "values": values}


def _mapped(
    part: StoreReader, steps: np.ndarray, which: np.ndarray, cube: "Cube | None"
) -> dict[str, Any]:
    """Each quantity's mean at each point, by the page's key. `which` gives a step's point."""

    def means(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        counts = np.bincount(which, known)
        return np.bincount(which, np.where(known, values, 0)) / np.where(counts, counts, np.nan)

    found = {f"feature {name}": means(part.column(name)[steps]) for name in part.features}
    if cube and (spectra := part.corrected_spectra()) is not None:
        amounts = np.column_stack(list(map(means, _amounts(cube, spectra[steps]).T)))
        found |= {f"component {number}": one for number, one in enumerate(amounts.T)}
        found["phases"] = main_components(cube, amounts)
    return {key: pack_values(values) for key, values in found.items()}


def _amounts(cube: "Cube", spectra: np.ndarray) -> np.ndarray:
    """How much of each component each spectrum holds, (n, components); NaN for a blank one."""
    amounts = np.full((len(spectra), len(cube.components)), np.nan)
    for row in np.flatnonzero(np.isfinite(spectra).any(axis=1)):
        amounts[row] = cube.mixture.amounts(fill_gaps(spectra[row])[None])[0]
    return amounts


def _spectra(one: FollowUp, part: StoreReader) -> dict[str, Any] | None:
    """The mean raw spectrum of each of the first spots."""
    if (axis := pack_axis(part)) is None:
        return None
    means = [
        np.mean([part.spectra(step, step + 1)[0] for step in spot.steps], axis=0)
        for spot in one.spots[:SPECTRA_DRAWN]
    ]
    return {"axis": axis, "rows": list(map(pack_values, means))}
