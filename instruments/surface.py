"""Where an axis that follows the others belongs: on a plane, or on a map of heights."""

import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

MAX_HEIGHTS = 100_000
MAX_TABLE_BYTES = 20_000_000
THINNEST = 0.02
"""Points that spread less across than this share of their length lie on a line."""


class Plane:
    """The plane that fits some points best. `places` is (points, names)."""

    def __init__(self, names: Sequence[str], places: np.ndarray, heights: np.ndarray) -> None:
        self.names, self._centre = list(names), places.mean(axis=0)
        self._span = np.where(np.ptp(places, axis=0) > 0, np.ptp(places, axis=0), 1)
        self._known, self._level = self._scaled(places), heights.mean()
        self._slopes, _, _, spread = np.linalg.lstsq(self._known, heights - self._level)
        if len(places) <= len(names) or spread.min() <= THINNEST * spread.max():
            raise ValueError(
                f"these points fix no plane over {' and '.join(names)}: give {len(names) + 1} or "
                "more, well apart and not on one line"
            )
        self.misses = heights - Plane.at(self, places)
        """How far each point lies above the plane."""

    def _scaled(self, places: np.ndarray) -> np.ndarray:
        return (places - self._centre) / self._span

    def at(self, places: np.ndarray) -> np.ndarray:
        """The height at each place. NaN where it is not known."""
        return self._level + self._scaled(places) @ self._slopes


class HeightMap(Plane):
    """Joins measured heights by flat facets.

    Past its edge it keeps the overall tilt, for as far as its own points lie apart.
    """

    def at(self, places: np.ndarray) -> np.ndarray:
        scaled = self._scaled(places)
        misses = np.reshape(self._facets(scaled), len(places))
        if (beyond := np.isnan(misses)).any():
            distances, nearest = self._tree.query(scaled[beyond])
            misses[beyond] = np.where(distances <= self._spacing, self.misses[nearest], np.nan)
        return super().at(places) + misses

    @cached_property
    def _facets(self) -> Any:
        from scipy.interpolate import LinearNDInterpolator

        if len(self.names) > 1:
            return LinearNDInterpolator(self._known, self.misses)
        order = np.argsort(known := self._known[:, 0])
        return lambda places: np.interp(places, known[order], self.misses[order], np.nan, np.nan)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._known)

    @cached_property
    def _spacing(self) -> float:
        return float(np.median(self._tree.query(self._known, 2)[0][:, 1]))


def plane_through(points: Sequence[Mapping[str, float]], axis: str) -> Plane:
    """The plane of `axis` over the other axes that the points name."""
    names = [name for name in points[0] if name != axis]
    if not names or any(point.keys() != {axis, *names} for point in points):
        raise ValueError(f"each point must name {axis} and the same other axes")
    table = np.array([[point[name] for name in (*names, axis)] for point in points])
    return Plane(names, table[:, :-1], table[:, -1])


def _refuse_large(path: Path) -> None:
    """Raise ValueError for a height map that is missing, or too large to be worth reading."""
    if not path.is_file():
        raise ValueError(f"there is no height map {path}")
    if path.suffix.lower() in (".gz", ".npy"):
        raise ValueError(f"{path} must be a CSV or Excel table, with a name for each column")
    size, is_workbook = path.stat().st_size, zipfile.is_zipfile(path)
    if is_workbook:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as workbook:
            size = sum(part.file_size for part in workbook.infolist())
    if size > MAX_TABLE_BYTES or (
        not is_workbook and max(map(path.read_bytes().count, b"\n\r")) > 2 * MAX_HEIGHTS
    ):
        raise ValueError(
            f"{path} is too large: a height map may have {MAX_HEIGHTS:,} rows and "
            f"{MAX_TABLE_BYTES / 1e6:g} MB, unpacked. Keep fewer of its points"
        )


def read_height_map(path: Path, axis: str, inputs: Sequence[str]) -> HeightMap:
    """The heights in a table with a column for `axis`, and for one or two of the `inputs`."""
    from ..spectra import read_table

    _refuse_large(path)
    table = read_table(path)
    names = [name for name in inputs if name in table.columns]
    if axis not in table.columns or len(names) not in (1, 2) or len(names) < min(len(inputs), 2):
        raise ValueError(
            f"{path} needs a column {axis}, and one for each of the axes that it follows "
            f"({', '.join(inputs)}; at most two). It has {', '.join(map(str, table.columns))}"
        )
    if len(table) > MAX_HEIGHTS:
        raise ValueError(f"{path} has {len(table):,} heights, and the limit is {MAX_HEIGHTS:,}")
    numbers = table[[*names, axis]].select_dtypes("number")
    if numbers.shape[1] <= len(names):
        raise ValueError(f"{path} holds text where {', '.join([*names, axis])} must be numbers")
    known: Any = numbers.replace([np.inf, -np.inf], np.nan).dropna().groupby(names).mean()
    if known.empty:
        raise ValueError(f"{path} has no row with all of {', '.join([*names, axis])}")
    rows = known.reset_index().to_numpy(float)
    return HeightMap(names, rows[:, :-1], rows[:, -1])
