"""The grains and flakes under the summits: which candidates each covers, its outline and area."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..scoring import cap
from ..spaces import Candidates

RASTER = 96
"""Off a grid, outlines are traced on this many pixels a side."""
LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
"""The shares of a summit's height at which its outline is tried."""


def plateaus(
    values: np.ndarray, viable: np.ndarray, neighbours: np.ndarray, summits: list[int]
) -> tuple[list[int], np.ndarray]:
    """The plateau of each of the `summits` (best first), and of each candidate; -1 for none.

    A plateau has the number of its best summit. It is the connected area above half that summit's
    height over the lowest quarter of the values, or above more if it would run into a better one.
    """
    owner, ground = np.full(len(values), -1), np.quantile(values, 0.25)
    for number, summit in enumerate(summits):
        if owner[summit] >= 0:
            continue
        area, height = np.array([summit]), max(values[summit] - ground, 0)
        for level in LEVELS:
            tried = cap(
                viable & (values > values[summit] - (1 - level) * height), neighbours, summit
            )
            if (owner[tried] < 0).all():
                area = tried
                break
        owner[area] = number
    return owner[summits].tolist(), owner


@dataclass(frozen=True)
class Tracer:
    """Draws sets of candidates of a space with two numeric inputs."""

    candidates: Candidates

    @cached_property
    def _raster(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The pixels' centres along each input, a rim included, and each pixel's candidate."""
        candidates, cells = self.candidates, self.candidates.lattice
        if cells is None:
            ticks = [(np.arange(RASTER) + 0.5) / RASTER] * 2
            unit = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, 2)
            nearest = candidates.closest(unit, 1)[:, 0]
            gaps = np.linalg.norm(unit - candidates.unit[nearest], axis=1)
            shown = np.where(gaps < 2 / len(candidates) ** 0.5, nearest, -1).reshape(RASTER, -1)
        else:
            firsts = [np.unique(column, return_index=True)[1] for column in cells.T]
            ticks = [column[rows] for column, rows in zip(candidates.unit.T, firsts, strict=True)]
            shown = np.full(cells.max(axis=0) + 1, -1)
            shown[tuple(cells.T)] = np.arange(len(cells))
        rimmed = [np.pad(one, 1, "reflect", reflect_type="odd") for one in ticks]
        return rimmed, np.pad(shown, 1, constant_values=-1)

    def trace(self, members: np.ndarray) -> tuple[list[np.ndarray], float]:
        """The closed rings, each (k, 2), around a mask of the candidates, and the area inside."""
        from contourpy import contour_generator

        (ticks, shown), space = self._raster, self.candidates.space
        inside = np.append(members, False)[shown].astype(float)
        if self.candidates.lattice is None:
            rounded = ndimage.gaussian_filter(inside[1:-1, 1:-1], 1, mode="nearest") > 0.5
            inside = np.pad(rounded, 1).astype(float) if rounded.any() else inside
        rings = contour_generator(ticks[0], ticks[1], inside.T, line_type="Separate").lines(0.5)
        across, down = (
            np.gradient(space.from_unit(np.column_stack([one, one]))[:, axis])
            for axis, one in enumerate(ticks)
        )
        return [space.from_unit(np.asarray(ring)) for ring in rings], float(across @ inside @ down)
