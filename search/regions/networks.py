"""Small neural networks that read a terrain, and their named inputs.

Every input is free of units, so that networks trained on other samples can read any map.
`python -m benchmarks.training` makes the weights.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ..model.surveyed import Surveyed
from ..model.terrain import Terrain, median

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
        signal = table.T.clip(*self.limits[..., None])
        for number, layer in enumerate(self.layers, 1):
            signal = layer[:-1].T @ signal
            signal += layer[-1][:, None]
            if number < len(self.layers):
                np.maximum(signal, 0, out=signal)
        return signal.T.astype(float)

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
    raw = (terrain.results - terrain.results.mean()) / (terrain.results.std() or 1)
    sizes = {
        "results": len(values),
        "length_scale": length,
        "length_scale_in_pixels": length / pixel,
        "noise": terrain.noise + 1e-3,
        "scatter_of_low_results": _scatter(terrain.results),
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
    columns |= _image(terrain, where)
    return Inputs.of(columns, np.arcsinh, np.float32) + sample_inputs(terrain)


def brief_inputs(terrain: Terrain) -> Inputs:
    """A few inputs for every candidate, cheap enough to work out at each step."""
    hills, height, gaps = terrain.hills, terrain.height.astype(np.float32), terrain.gaps
    summits, sd = height[hills.peaks], terrain.sd.astype(np.float32)
    columns = {
        "height": height,
        "root_below_summit": np.sqrt(summits.take(hills.hill) - height),
        "above_reached": height - terrain.reached.astype(np.float32).take(hills.hill),
        "sd": sd,
        "root_gap": np.sqrt(gaps / (gaps.max() + 1e-9)),
        "edges": terrain.on_edges,
        "results": np.log(len(terrain.measured)),
        "noise": np.log(terrain.noise + 1e-3),
        "mean_sd": np.log(sd.mean()),
    }
    table = np.empty((len(columns), len(height)), dtype=np.float32)
    for row, column in zip(table, columns.values(), strict=True):
        row[:] = column
    return Inputs(tuple(columns), table.T)


def _scatter(results: np.ndarray) -> float:
    """The spread of the lower results, which on a bare substrate is its noise."""
    ordered = np.sort(results)
    return float(ordered[len(results) // 2] - ordered[len(results) // 6]) + 2e-3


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
    raw, level = terrain.results, terrain.height[terrain.measured][rows]
    scatters = (raw - median(raw)) / _scatter(raw)
    raw, seen = raw[rows], seen[rows]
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
        "result_1_in_scatters": scatters[rows[0]],
        "highest_result_in_scatters": scatters[rows].max(axis=0),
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
        "share_of_widest_gap": 3 * terrain.gaps[where] / (terrain.gaps.max() + 1e-9),
        "one_sidedness": np.linalg.norm(aside, axis=1),
    }


def _edges(terrain: Terrain, where: np.ndarray) -> Columns:
    space, (length, pixel) = terrain.candidates.space, terrain.scales
    unit = space.unit(terrain.candidates.points[where])[:, terrain.axes]
    inside = np.hstack([np.minimum(unit, 1 - unit), np.full((len(where), 2), 0.5)])
    inside = np.sort(inside, axis=1)[:, :2].T
    lengths, pixels = np.minimum(2 * inside / length, 4), np.minimum(2 * inside / pixel, 4)
    return _numbered("lengths_to_edge", lengths) | _numbered("pixels_to_edge", pixels)


def _image(terrain: Terrain, where: np.ndarray) -> Columns:
    """The survey image's spots, seen the way up that the results favour; zeros without an image."""
    belief, prior = terrain.belief, terrain.belief.posterior.prior
    spots, agreement, follows, present = np.zeros((2, 4, len(where))), 0.0, 0.0, 0.0
    if isinstance(prior, Surveyed):
        layers, some = belief.problem.layers.spots, slice(None, None, 1 + len(terrain.sd) // 500)

        def read(inputs: Tensor) -> np.ndarray:
            pixels = (inputs[:, -2:] + prior.shift).round().cpu().numpy().astype(int)
            rows, columns = pixels.clip(0, np.subtract(layers.shape[2:], 1)).T
            return layers[:, :, rows, columns]

        agreement = _correlation(read(belief.posterior.data.x)[0, 0], belief.values)
        follows = abs(_correlation(read(belief.inputs[some])[0, 0], terrain.height[some]))
        spots, present = read(belief.inputs[where])[:: -1 if agreement < 0 else 1], 1.0
    whole = {
        "has_image": present,
        "image_agreement": 2 * agreement,
        "image_explains": -np.log(1.01 - agreement**2) * present,
        "mean_follows_image": 2 * follows,
    }
    spots = spots * np.array([2, 30, 10, 3])[:, None]
    return (
        _numbered("image_spot", spots[0])
        | _numbered("opposite_image_spot", spots[1, :3])
        | {name: np.full(len(where), value) for name, value in whole.items()}
    )


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-12))
