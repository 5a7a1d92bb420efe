"""Small neural networks that read a terrain, and their named inputs.

Every input is free of units, so that networks trained on simulated samples can read any map.
`python -m benchmarks.training` makes the weights.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..model.terrain import Terrain

FOLDER = Path(__file__).parent / "weights"
NEAREST = 8
"""How many of the measurements around a place its inputs describe."""

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Inputs:
    """A table for a network, (places, inputs), with the name of each column."""

    names: tuple[str, ...]
    table: np.ndarray

    @staticmethod
    def of(columns: Mapping[str, Any], squash: Callable[..., Any], dtype: type = float) -> "Inputs":
        """Named columns, or single numbers, brought to a small range by `squash`."""
        table = squash(np.array(list(columns.values()), dtype=dtype)).T
        return Inputs(tuple(columns), np.atleast_2d(table))

    def __add__(self, other: "Inputs") -> "Inputs":
        """The columns of both. A single row on the right is repeated."""
        right = np.broadcast_to(other.table, (len(self.table), len(other.names)))
        return Inputs(self.names + other.names, np.hstack([self.table, right], dtype=np.float32))


@dataclass(frozen=True)
class Network:
    """Rectified linear layers, each a matrix whose last row is its bias."""

    names: tuple[str, ...]
    """The inputs that it was trained on, in order."""
    limits: np.ndarray
    """(2, inputs): the range met in training. Inputs are held to it, so none is extrapolated."""
    layers: list[np.ndarray]

    def __call__(self, table: np.ndarray) -> np.ndarray:
        """(m, outputs) from (m, inputs)."""
        signal = table.clip(*self.limits)
        for layer in self.layers[:-1]:
            signal = np.maximum(signal @ layer[:-1] + layer[-1], 0)
        return (signal @ self.layers[-1][:-1] + self.layers[-1][-1]).astype(float)

    def save(self, name: str) -> None:
        """Store it as the package's network of this name."""
        np.savez(FOLDER / f"{name}.npz", *self.layers, names=self.names, limits=self.limits)
        load.cache_clear()


@cache
def load(name: str, inputs: tuple[str, ...]) -> Network:
    """One of the package's networks. It is refused unless it was trained on these inputs."""
    with np.load(FOLDER / f"{name}.npz") as file:
        arrays = dict(file)
    network = Network(tuple(arrays.pop("names").tolist()), arrays.pop("limits"), [*arrays.values()])
    if network.names != inputs:
        raise ValueError(
            f"The {name!r} network was trained on other inputs; these differ: "
            f"{sorted({*network.names} ^ {*inputs}) or 'their order'}. "
            "Retrain it with `python -m benchmarks.training`."
        )
    return network


def evaluate(name: str, inputs: Inputs) -> np.ndarray:
    """The outputs of the package's network of this name, (places, outputs)."""
    return load(name, inputs.names)(inputs.table)


def sample_inputs(terrain: Terrain) -> Inputs:
    """One row about the sample as a whole."""
    (length, pixel), values, height = terrain.scales, terrain.belief.values, terrain.height
    some = slice(None, None, 1 + len(height) // 500)
    raw = terrain.linear((values - terrain.floor) / terrain.span)
    raw = (raw - raw.mean()) / (raw.std() or 1)
    sizes = {
        "results": len(values),
        "length_scale": length,
        "length_scale_in_pixels": length / pixel,
        "noise": terrain.noise + 1e-3,
        "span": terrain.span,
        "axes": max(terrain.axes.sum(), 1),
        "mean_sd": terrain.sd[some].mean(),
        "high_summits": 1 + (height[terrain.hills.peaks] > 0.4).sum(),
    }
    shapes = {
        "skewness": np.mean(raw**3),
        "lowest_height": height[some].min(),
        "high_share": np.mean(height[some] > 0.4),
    }
    return Inputs.of(sizes, np.log) + Inputs.of(shapes, np.arcsinh)


def place_inputs(terrain: Terrain, where: np.ndarray) -> Inputs:
    """A row for each candidate of `where`: its hill, the results near it, edges and the sample."""
    columns = _hill(terrain, where) | _results(terrain, where) | _edges(terrain, where)
    return Inputs.of(columns, np.arcsinh, np.float32) + sample_inputs(terrain)


def _numbered(name: str, rows: np.ndarray) -> Columns:
    return {f"{name}_{number}": row for number, row in enumerate(rows, 1)}


def _hill(terrain: Terrain, where: np.ndarray) -> Columns:
    hills, height, sd = terrain.hills, terrain.height[where], terrain.sd[where]
    hill, visited = hills.hill[where], hills.hill[terrain.measured]
    summits, reached = terrain.height[hills.peaks], terrain.reached[hill]
    closeness = np.exp(10 * (terrain.height[terrain.measured] - summits[visited]))
    mean = (terrain.belief.mean[where] - terrain.floor) / terrain.span
    linear = 2 * terrain.linear(np.array([height, summits[hill], mean + sd, mean + 2.5 * sd]))
    return {
        "height": height,
        "summit": summits[hill],
        "linear_height": linear[0],
        "linear_summit": linear[1],
        **_numbered("linear_upper_bound", linear[2:]),
        "sharpness": 10 * (mean - height),
        "curvature": 20 * (terrain.around(terrain.height, where) - height),
        "slope": 40 * (terrain.height[terrain.neighbours[where]].max(axis=1) - height),
        "below_summit": 10 * (summits[hill] - height),
        "summit_above_reached": 10 * (summits[hill] - reached),
        "sds_above_reached": (height - reached) / sd,
        "sds_above_high": (height - 0.4) / sd,
        "results_near_summit": 3 * np.bincount(visited, closeness, len(summits))[hill],
        "sd": 20 * sd,
        "share_of_largest_sd": sd / terrain.sd.max(),
        "sd_curvature": 10 * (terrain.around(terrain.sd, where) / sd - 1),
    }


def _results(terrain: Terrain, where: np.ndarray) -> Columns:
    belief, height = terrain.belief, terrain.height[where]
    lengths = terrain.lengths(belief.inputs[where], belief.posterior.data.x)
    nearest = lengths.topk(min(NEAREST, lengths.shape[1]), largest=False)
    padded = np.minimum(np.arange(NEAREST), lengths.shape[1] - 1)
    far, rows = (part.cpu().numpy().T[padded] for part in nearest)
    seen = (belief.values - terrain.floor) / terrain.span
    raw, seen, level = (
        terrain.linear(seen)[rows],
        seen[rows],
        terrain.height[terrain.measured][rows],
    )
    weights = 1 / np.square(far + 0.3)
    weights /= weights.sum(axis=0)
    unit = terrain.candidates.unit
    offsets = unit[terrain.measured].take(rows, axis=0) - unit.take(where, axis=0)
    gaps = np.sqrt(np.einsum("kmd,kmd->km", offsets, offsets)) + 1e-9
    aside = np.einsum("km,kmd->md", weights / gaps, offsets)
    return {
        **{f"lengths_to_result_{i + 1}": 4 * far[i] for i in (0, 1, 2, 4, NEAREST - 1)},
        **_numbered("result", 2 * seen[:3]),
        **_numbered("rise_to_result", 5 * (level[:3] - height)),
        "residual_1": 5 * (seen[0] - level[0]),
        "highest_result": 2 * seen.max(axis=0),
        "lowest_result": 2 * seen.min(axis=0),
        "mean_result": 2 * seen.mean(axis=0),
        "highest_linear_result": 2 * raw.max(axis=0),
        "weighted_linear_result": 2 * (weights * raw).sum(axis=0),
        "weighted_result_above_height": 10 * ((weights * seen).sum(axis=0) - height),
        "weighted_residual": 20 * (weights * np.abs(seen - level)).sum(axis=0),
        "sds_above_results": (height - (level - far / 4).max(axis=0)) / terrain.sd[where],
        "results_as_high": 3 * np.exp(10 * np.minimum(level - height, 0) - far * far).sum(axis=0),
        **_numbered("pixels_to_result", np.minimum(gaps[:2] / terrain.scales[1], 5)),
        "one_sidedness": np.linalg.norm(aside, axis=1),
    }


def _edges(terrain: Terrain, where: np.ndarray) -> Columns:
    space, (length, pixel) = terrain.candidates.space, terrain.scales
    unit = space.unit(terrain.candidates.points[where])[:, terrain.axes]
    inside = np.hstack([np.minimum(unit, 1 - unit), np.full((len(where), 2), 0.5)])
    inside = np.sort(inside, axis=1)[:, :2].T
    lengths, pixels = np.minimum(2 * inside / length, 4), np.minimum(2 * inside / pixel, 4)
    return _numbered("lengths_to_edge", lengths) | _numbered("pixels_to_edge", pixels)
