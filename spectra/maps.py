"""A recorded map: one spectrum at each of many positions, kept as a plain `.npz` file."""

import zipfile
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class SpectralMap:
    """Spectra with the positions they were taken at.

    `positions` is (n, inputs), `spectra` is (n, channels) and `axis` is (channels,). `image` is an
    optional survey image of the same area, such as the topography: its corner pixels lie at the
    ends of the positions, with the lowest first. `source` says which part of a file was read.
    """

    positions: np.ndarray
    position_names: tuple[str, ...]
    position_units: tuple[str, ...]
    spectra: np.ndarray
    axis: np.ndarray
    axis_name: str = "channel"
    axis_units: str = ""
    image: np.ndarray | None = None
    source: str = ""

    def __post_init__(self) -> None:
        count, inputs = len(self.positions), len(self.position_names)
        if self.positions.shape != (count, inputs) or len(self.position_units) != inputs:
            raise ValueError(
                f"positions of shape {self.positions.shape} need one name and one unit for each "
                f"column, not {list(self.position_names)} and {list(self.position_units)}"
            )
        if len(set(self.position_names)) != inputs:
            raise ValueError(f"the position names {list(self.position_names)} must all differ")
        if self.axis.ndim != 1 or self.spectra.shape != (count, self.axis.size):
            raise ValueError(
                f"{count} positions and an axis of shape {self.axis.shape} need spectra of shape "
                f"{(count, self.axis.size)}, not {self.spectra.shape}"
            )
        if not self.spectra.size:
            raise ValueError("the map holds no spectra")
        if not np.isfinite(self.positions).all():
            raise ValueError("every position must be a finite number")

    @property
    def grid_shape(self) -> tuple[int, int] | None:
        """(rows, columns) if the positions fill a two-dimensional grid, with x varying fastest."""
        if len(self.position_names) != 2:
            return None
        x, y = (np.unique(column) for column in self.positions.T)
        if x.size * y.size != len(self.positions):
            return None
        grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        return (y.size, x.size) if np.array_equal(grid, self.positions) else None

    def describe(self) -> str:
        """What was read, in words, so that a misreading shows."""
        count = len(self.spectra)
        ranges = [(self.axis_name, self.axis_units, self.axis)]
        ranges.append(("values", "", self.spectra[np.isfinite(self.spectra)]))
        if count > 1:
            ranges += zip(self.position_names, self.position_units, self.positions.T, strict=True)
        parts = [f"{count} spectra" if count > 1 else "one spectrum", f"of {self.axis.size} points"]
        parts += [f"from {self.source}"] if self.source else []
        spans = (f"{n} {v.min():g} to {v.max():g} {unit}" for n, unit, v in ranges if v.size)
        return "; ".join([" ".join(parts), *map(str.strip, spans)])

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a map written by `save` or by `labscout import`."""
        with Path(path).open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise ValueError(
                    f"{path} is not a map (.npz). If it is an instrument's export, convert it "
                    f"first: labscout import {path} --out map.npz"
                )
        try:
            with np.load(path, allow_pickle=False) as arrays:
                needed = [field.name for field in fields(cls) if field.default is MISSING]
                if missing := [name for name in needed if name not in arrays]:
                    raise ValueError(f"it lacks the arrays {', '.join(missing)}")
                return cls(
                    positions=arrays["positions"].astype(float),
                    position_names=tuple(arrays["position_names"].tolist()),
                    position_units=tuple(arrays["position_units"].tolist()),
                    spectra=arrays["spectra"],
                    axis=arrays["axis"].astype(float),
                    axis_name=str(arrays.get("axis_name", cls.axis_name)),
                    axis_units=str(arrays.get("axis_units", cls.axis_units)),
                    image=arrays.get("image"),
                    source=str(arrays.get("source", "")),
                )
        except (ValueError, TypeError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a usable map: {error}") from error

    def save(self, path: str | Path) -> None:
        """Write the map to exactly `path`, as plain arrays that `numpy.load` opens."""
        arrays = {**vars(self), "grid_shape": self.grid_shape}
        present = {name: np.asarray(value) for name, value in arrays.items() if value is not None}
        with Path(path).open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **present)
