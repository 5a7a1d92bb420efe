"""Measurements until 80% of a materials pool's top 5% are found: `python -m benchmarks.pools`."""

import math
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice

import numpy as np
from scipy.stats import gmean

from labscout.search import Pool, Search
from labscout.search.scoring import Truth
from labscout.spectra import read_table

from .problems import DATA, Problem
from .rivals import RIVALS, STARTS, Method
from .trials import cell, kept, options, picks, table

SIGNS = {"crossed_barrel": 1, "agnp": -1, "p3ht": 1, "perovskite": -1, "autoam": 1}


@cache
def pool(name: str) -> Problem:
    """A pool with its replicates averaged, to be maximised."""
    frame = read_table(DATA / "pools" / f"{name}.csv")
    rows = frame.groupby(list(frame.columns[:-1]), as_index=False).mean().to_numpy(dtype=float)
    points, values = rows[:, :-1], SIGNS[name] * rows[:, -1]
    return Problem(points, values, Truth.of(points, values, smooth=False))


def optimize(problem: Problem, seed: int, shared: bool = False) -> Iterator[int]:
    """Our strategy, with its own initial design or from the rival's starts."""
    starts = list(islice(RIVALS["botorch"](problem, seed), STARTS)) if shared else []
    search = Search(
        Pool(problem.points), "optimize", seed, len(problem.points), len(starts) or None
    )
    return picks(search, problem.values, starts)


METHODS: dict[str, Method] = {
    "BoTorch LogEI": RIVALS["botorch"],
    "optimize": optimize,
    "optimize, same starts": partial(optimize, shared=True),
}


def trial(name: str, method: str, seed: int) -> list[float]:
    """The measurements until 80% of the top 5% are found, and until the very best is."""
    values = pool(name).values
    top = np.argsort(-values, kind="stable")[: math.ceil(0.05 * len(values))]
    needed, found = math.ceil(0.8 * len(top)), {}
    for count, index in enumerate(METHODS[method](pool(name), seed), 1):
        if index in top:
            found[index] = count
        if len(found) >= needed and top[0] in found:
            break
    return [sorted(found.values())[needed - 1], found[top[0]]]


def main() -> None:
    """Print both counts for each pool and method, and their geometric mean."""
    chosen = options(__doc__, 10, pools=SIGNS, methods=METHODS)
    for column, title in enumerate(["80% of the top 5%", "the best"]):
        rows = {}
        for method in chosen.methods:
            counts = [
                kept(f"pools/{method}/{name}", partial(trial, name, method), chosen.seeds)[
                    :, column
                ]
                for name in chosen.pools
            ]
            rows[method] = [*map(cell, counts), f"{gmean(np.mean(counts, axis=1)):.1f}"]
        table([title, *chosen.pools, "geometric mean"], rows)


if __name__ == "__main__":
    main()
