"""What the page shows of the whole spectrum: components, phases, and the predicted cube.

Values by point follow a canvas's points, and those by step have a gap where a step does not count.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..campaign.results import wording
from ..campaign.results.findings import Findings
from ..campaign.store.reader import StoreReader
from .packing import pack_axis, pack_values

if TYPE_CHECKING:
    from ..search.cube.cube import Cube

HUES = [
    *["#3b75af", "#ef8636", "#519e3e", "#c53a32", "#8d69b8", "#20b2c4"],
    *["#d57dbe", "#84584e", "#b5b52f", "#24356b", "#0e6b5c", "#6f6f6f"],
]
"""The colours that tell components, or spectra, apart."""


def pack_maps(mean: np.ndarray, sd: np.ndarray) -> list[Any]:
    """Of each column, (points, k), its means and its standard deviations."""
    return [list(map(pack_values, pair)) for pair in zip(mean.T, sd.T, strict=True)]


def describe_cube(
    cube: "Cube", findings: Findings, reader: StoreReader, points: np.ndarray
) -> dict[str, Any]:
    """Enough for the page to work out the spectrum at any of the points, and any band's map."""
    measured = np.full((reader.count, len(cube.components)), np.nan)
    measured[cube.steps] = cube.measured_amounts
    maps = pack_maps(*(amounts := cube.amounts(points)))
    return {
        "cube": {
            "axis": pack_axis(reader),
            "mean": pack_values(cube.mean),
            "basis": list(map(pack_values, cube.basis)),
            "leftover": pack_values(cube.leftover),
            "floor": cube.floor,
            "scores": pack_maps(*cube.scores(points)),
            "points": len(points),
            "places": points if points.shape[1] <= 2 else None,
        },
        "components": [
            dict(found)
            | {
                "label": str(number + 1),
                "lines": wording.lines(found),
                "share": wording.share(found.share),
                "spectrum": pack_values(cube.components[number].spectrum),
                "map": maps[number],
                "measured": pack_values(measured[:, number]),
            }
            for number, found in enumerate(findings.components)
        ],
        "misfits": [dict(one) for one in findings.misfits],
        "phases": _phases(cube, cube.phases(points, amounts), measured) if maps[1:] else None,
    }


def main_components(cube: "Cube", amounts: np.ndarray) -> np.ndarray:
    """The component with the most signal in each row of amounts; NaN where they are unknown."""
    return np.where(np.isnan(amounts[:, 0]), np.nan, (amounts * cube.mixture.strengths).argmax(1))


def _phases(
    cube: "Cube", phases: tuple[np.ndarray, np.ndarray], measured: np.ndarray
) -> dict[str, Any]:
    predicted, doubt = phases
    return {
        "predicted": pack_values(predicted.astype(float)),
        "doubt": pack_values(doubt),
        "measured": pack_values(main_components(cube, measured)),
    }
