"""How well `explore` predicts the whole cube of the recorded maps, and finds a rare species.

Run with `python -m benchmarks.cube`. Errors are given over that of a regular grid of 320 with
linear interpolation, so under 1 is better than that.
"""

import resource
import time
from functools import cache, partial

import numpy as np
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator, griddata
from scipy.stats import gmean, pearsonr

from labscout.search import Grid, Pool, Search, Survey

from . import images
from .problems import DEVELOPMENT, HALVES, arrays, listed
from .trials import cell, kept, options, table

BUDGET = 200
LEADING, SMOOTHING = 5, 0.7
GRAIN, STRENGTH, MOST = 0.02, 0.7, 12


def maps(half: str) -> list[str]:
    """The recorded maps of one half."""
    wanted = half == "development"
    return [name for name, one in listed().items() if (one["group"] in DEVELOPMENT) == wanted]


@cache
def cube(name: str) -> np.ndarray:
    """A map's spectra, (rows, columns, channels), with the channel's mean in place of NaN."""
    spectra = arrays(name)["spectra"]
    spectra = np.where(np.isfinite(spectra), spectra, np.nanmean(spectra, axis=0))
    return spectra.reshape(*arrays(name)["grid_shape"], -1)


@cache
def leading(name: str) -> np.ndarray:
    """The map's leading principal directions, (channels, LEADING)."""
    covariance = np.cov(cube(name).reshape(-1, cube(name).shape[2]), rowvar=False)
    return np.linalg.eigh(covariance)[1][:, : -LEADING - 1 : -1]


def smoothed(scores: np.ndarray, pixels: float) -> np.ndarray:
    return ndimage.gaussian_filter(scores, pixels, mode="nearest", axes=(0, 1))


def error(name: str, scores: np.ndarray) -> float:
    """The error of predicted leading scores against the map's own, smoothed, over their spread."""
    truth = smoothed(cube(name) @ leading(name), SMOOTHING)
    return np.sqrt(np.square(scores.reshape(truth.shape) - truth).mean() / truth.var((0, 1)).mean())


def lattice(shape: tuple[int, ...], count: int, inset: float = 0) -> list[np.ndarray]:
    """The rows and columns of a grid of about `count` points, `inset` steps in from the rim."""
    rows = min(shape[0], round(np.sqrt(count * shape[0] / shape[1])))
    sides = zip(shape, (rows, min(shape[1], round(count / rows))), strict=False)
    shares = ((size, (np.arange(n) + inset) / (n - 1 + 2 * inset)) for size, n in sides)
    return [np.unique(np.round((size - 1) * share).astype(int)) for size, share in shares]


def linear(name: str, count: int, pixels: float = 0) -> float:
    """The error of a regular grid with linear interpolation, then smoothed by `pixels`."""
    scores = cube(name) @ leading(name)
    lines = lattice(scores.shape, count)
    everywhere = np.moveaxis(np.indices(scores.shape[:2]), 0, -1)
    between = RegularGridInterpolator(lines, scores[np.ix_(*lines)])(everywhere)
    return error(name, smoothed(between, pixels))


def start(spectra: np.ndarray, seed: int, survey: Survey | None = None) -> Search:
    rows, columns = spectra.shape[:2]
    grid = Grid({"x": np.arange(columns), "y": np.arange(rows)})
    return Search(grid, "explore", seed, BUDGET, survey=survey)


def explored(spectra: np.ndarray, seed: int, survey: Survey | None = None) -> Search:
    """A search that has explored a cube until its budget is spent."""
    search = start(spectra, seed, survey)
    for _ in range(BUDGET):
        pick = search.ask()
        search.tell(pick, spectrum=spectra[int(pick.point[1]), int(pick.point[0])])
    return search


def predicted(name: str, search: Search) -> float:
    """The error of a search's cube."""
    return error(name, search.reconstruct(search.space.points) @ leading(name))


def on_lattice(spectra: np.ndarray) -> Search:
    """A search that was told a regular grid of the same budget."""
    search, (rows, columns) = start(spectra, 0), lattice(spectra.shape, BUDGET, 0.3)
    for row in rows:
        for column in columns:
            search.tell([column, row], spectrum=spectra[row, column])
    return search


def exploring(name: str, kind: str, seed: int) -> list[float]:
    """The error of `explore` with a kind of survey image, and whether it names an absent grain."""
    survey = None
    if kind != "none":
        image = images.KINDS[kind](name, 0, np.random.default_rng([seed, *name.encode()]))
        rows, columns = cube(name).shape[:2]
        survey = Survey(image, {"x": (-0.5, columns - 0.5), "y": (-0.5, rows - 0.5)})
    search = explored(cube(name), seed, survey)
    return [predicted(name, search), named(with_grain(name, seed)[1], search)]


def with_grain(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The map with a round grain that has one more line, at random places; and the grain's mask."""
    spectra, rng = cube(name).copy(), np.random.default_rng([seed, 15, *name.encode()])
    *shape, channels = spectra.shape
    radius = np.sqrt(GRAIN * np.prod(shape) / np.pi)
    centre = rng.uniform(radius, np.array(shape) - 1 - radius)
    grain = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=2) <= radius
    offsets = np.arange(channels) - rng.uniform(0.05, 0.95) * (channels - 1)
    line = np.exp(-0.5 * np.square(offsets / max(0.7, channels * rng.uniform(0.003, 0.015))))
    typical = np.median(np.linalg.norm(spectra - spectra.mean(axis=(0, 1)), axis=2))
    spectra[grain] += STRENGTH * typical * line / np.linalg.norm(line)
    return spectra, grain


def inside(grain: np.ndarray, points: np.ndarray) -> np.ndarray:
    return grain[tuple(points.astype(int).T[::-1])]


def named(grain: np.ndarray, search: Search) -> bool:
    """Whether one of the components peaks in the grain."""
    return inside(grain, np.array([one.peak for one in search.components()[:MOST]])).any()


def rare(name: str, seed: int) -> list[float]:
    """Whether the grain is named and how many measurements it gets, by explore and by a lattice."""
    spectra, grain = with_grain(name, seed)
    return [
        figure
        for search in (explored(spectra, seed), on_lattice(spectra))
        for figure in (named(grain, search), inside(grain, search.evidence().points).sum())
    ]


def errors(half: str, seeds: range, kinds: list[str]) -> None:
    names = maps(half)
    base = np.array([linear(name, 320) for name in names])
    columns = {
        "grid of 200": np.array([[linear(name, 200) for name in names]]),
        "grid of 500": np.array([[linear(name, 500) for name in names]]),
        "grid of 320, smoothed": np.array([[linear(name, 320, 0.5) for name in names]]),
        "lattice of 200, our model": np.array(
            [[predicted(name, on_lattice(cube(name))) for name in names]]
        ),
    }
    for kind in kinds:
        runs = [
            kept(f"cube/{name}-{kind}", partial(exploring, name, kind), seeds)[:, 0]
            if images.has(kind, name)
            else np.full(len(seeds), np.nan)
            for name in names
        ]
        columns["explore" + f", image: {kind}" * (kind != "none")] = np.transpose(runs)
    rows = {
        name: [f"{base[i]:.3f}", *(f"{one[:, i].mean() / base[i]:.2f}" for one in columns.values())]
        for i, name in enumerate(names)
    }
    means = [gmean(one / base, axis=1, nan_policy="omit") for one in columns.values()]
    last = [cell(mean) if len(mean) > 1 else f"{mean[0]:.3f}" for mean in means]
    rows["geometric mean"] = [f"{gmean(base):.3f}", *last]
    medians = (np.nanmedian(one.mean(axis=0) / base) for one in columns.values())
    rows["median"] = [f"{one:.2f}" for one in (np.median(base), *medians)]
    table([half, "error of 320", *columns], rows)


def rare_species(half: str, seeds: range) -> None:
    def figures(name: str) -> np.ndarray:
        plain = kept(f"cube/{name}-none", partial(exploring, name, "none"), seeds)
        return np.hstack([kept(f"cube/{name}-rare", partial(rare, name), seeds), plain[:, 1:]])

    runs = {name: figures(name) for name in maps(half)}
    runs["all"] = np.vstack(list(runs.values()))
    rows = {
        name: [
            f"{one[:, 0].sum():.0f} of {len(one)}",
            cell(one[:, 1]),
            f"{one[:, 2].sum():.0f}",
            cell(one[:, 3]),
            f"{one[:, 4].sum():.0f}",
        ]
        for name, one in runs.items()
    }
    table([half, "named", "measurements in it", "by a lattice", "in it", "by chance"], rows)


def on_library(count: int, seed: int) -> list[float]:
    """The errors on a library: of an even spread, linearly and by our model, and of explore."""
    points, spectra = (arrays("xrd_fegapd")[key].astype(float) for key in ("positions", "spectra"))
    even, ours = (Search(Pool(points), "explore", seed, count, initial=n) for n in (count, None))
    for search in (even, ours):
        for _ in range(count):
            search.tell(pick := search.ask(), spectrum=spectra[pick.index])
    known = even.evidence().points, np.array(even.evidence().spectra)
    between = griddata(*known, points)
    between = np.where(np.isnan(between), griddata(*known, points, "nearest"), between)
    axes = np.linalg.svd(spectra - spectra.mean(axis=0), full_matrices=False)[2][:LEADING].T
    spread = (spectra @ axes).var(axis=0).mean()
    cubes = between, even.reconstruct(points), ours.reconstruct(points)
    return [np.sqrt(np.square((one - spectra) @ axes).mean() / spread) for one in cubes]


def library(seeds: range) -> None:
    runs = {n: kept(f"cube/library-{n}", partial(on_library, n), seeds) for n in (60, 100, 160)}
    heads = ["measurements", "even, linear", "even, our model", "explore"]
    table(heads, {str(count): map(cell, one.T) for count, one in runs.items()})


def against_full_map(name: str, seed: int) -> list[float]:
    """The number of components, their shares' largest error, and how well their maps agree.

    The truth is the amounts of the same components in every spectrum of the map.
    """
    points, spectra = (arrays(name)[key].astype(float) for key in ("positions", "spectra"))
    search = Search(Pool(points), "explore", seed)
    for _ in range(min(BUDGET, len(points) // 3)):
        search.tell(pick := search.ask(), spectrum=spectra[pick.index])
    found = search.cube()
    assert found
    truth, mapped = found.mixture.amounts(spectra), found.amounts(points)[0]
    signal = truth * found.mixture.strengths
    shares = (signal / signal.sum(axis=1, keepdims=True)).mean(axis=0)
    return [
        len(shares),
        100 * np.abs(shares - [one.share for one in found.components]).max(),
        pearsonr(truth, mapped).statistic.min(),
        100 * np.mean(found.phases(points)[0] == signal.argmax(axis=1)),
    ]


def samples(seeds: range) -> None:
    names = "raman_emulsion", "eds_chevkinite", "stxm_plume_a", "xrd_fegapd"
    runs = {one: kept(f"cube/{one}-full", partial(against_full_map, one), seeds) for one in names}
    heads = ["", "components", "worst share, points", "worst correlation", "phase right, %"]
    table(heads, {name: map(cell, one.T) for name, one in runs.items()})


def speed() -> None:
    """The time of a decision, and the time and memory for a cube of a million points."""
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 1000)
    lines = np.exp(-np.square((axis - rng.random((4, 1))) / 0.01))
    for side in (100, 1000):
        search, times = start(np.empty((side, side, 0)), 0), []
        for _ in range(BUDGET + 10):
            began = time.process_time()
            pick = search.ask()
            amounts = 1 + np.tanh(4 * np.sin(pick.point @ [[9, 2, -5, 7], [3, 8, 6, -9]] / side))
            search.tell(pick, spectrum=rng.poisson(20 + 200 * amounts @ lines))
            times.append(time.process_time() - began)
        print(f"{side} x {side}: a decision takes {1000 * np.mean(times[-20:]):.1f} ms")
    began = time.process_time()
    for piece in np.array_split(search.space.points, 100):
        search.reconstruct(piece)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Its cube, in 100 pieces: {time.process_time() - began:.0f} s and {peak:.2f} GB at most")


def main() -> None:
    parts, kinds = (
        ("speed", "library", "samples", "errors", "rare"),
        ("none", "own", "total", "useless"),
    )
    chosen = options(__doc__, 10, parts=parts, halves=HALVES, images=kinds)
    if "speed" in chosen.parts:
        speed()
    if "library" in chosen.parts:
        library(chosen.seeds)
    if "samples" in chosen.parts:
        samples(chosen.seeds)
    for half in chosen.halves:
        if "errors" in chosen.parts:
            errors(half, chosen.seeds, chosen.images)
        if "rare" in chosen.parts:
            rare_species(half, chosen.seeds)


if __name__ == "__main__":
    main()
