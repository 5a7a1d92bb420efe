"""Measurements until 80% of a materials pool's top 5% are found: `python -m benchmarks.pools`.

It also compares the chances of a new best that `optimize` states with how often they come true.
"""

import math
import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice, pairwise

import numpy as np
from scipy.stats import gmean

from labscout.search import Pool, Search
from labscout.search.scoring import Truth
from labscout.spectra import read_table

from .problems import DATA, Problem
from .rivals import RIVALS, STARTS, Method
from .trials import cell, kept, options, picks, table

SIGNS = {"crossed_barrel": 1, "agnp": -1, "p3ht": 1, "perovskite": -1, "autoam": 1}
STATED = 60
"""The number of measurements over which stated chances are checked."""


@cache
def pool(name: str) -> Problem:
    """A pool with its replicates averaged, to be maximised."""
    frame = read_table(DATA / "pools" / f"{name}.csv")
    rows = frame.groupby(list(frame.columns[:-1]), as_index=False).mean().to_numpy(dtype=float)
    points, values = rows[:, :-1], SIGNS[name] * rows[:, -1]
    return Problem(points, values, Truth.of(points, values, smooth=False))


def optimize(problem: Problem, seed: int, starts: Sequence[int] = ()) -> Iterator[int]:
    """Our strategy, from these rows or else from its own initial design."""
    pool = Pool(problem.points)
    search = Search(pool, "optimize", seed, len(pool), len(starts) or None)
    return picks(search, problem.values, starts)


def started_like(other: Method, count: int, method: Callable[..., Iterator[int]]) -> Method:
    """`method`, starting from the first picks of `other`."""
    return lambda problem, seed: method(problem, seed, list(islice(other(problem, seed), count)))


BOTORCH = RIVALS["botorch"]
METHODS: dict[str, Method] = {
    "optimize, 5 random starts": optimize,
    "LogEI, 5 random starts": started_like(optimize, 5, BOTORCH),
    "optimize, 10 spread starts": started_like(BOTORCH, STARTS, optimize),
    "LogEI, 10 spread starts": BOTORCH,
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


def statements(name: str, batch: int, seed: int) -> list[float]:
    """The stated chance of a new best (%) and whether it came true, for each pick in turn."""
    problem, best, pairs = pool(name), -np.inf, []
    search = Search(Pool(problem.points), "optimize", seed, STATED)
    while search.steps < STATED:
        for pick in [search.ask() for _ in range(batch)]:
            value = problem.values[pick.index]
            if said := re.search(r"(under )?(\d+)% chance", pick.reason):
                pairs += [0.5 if said[1] else int(said[2]), value > best]
            search.tell(pick, value)
            best = max(best, value)
    return pairs


def chances(chosen: Namespace) -> None:
    """Print the stated and true rates of a new best, for single picks and batches of five."""
    runs = [
        kept(f"pools/chances/{name}/{batch}", partial(statements, name, batch), chosen.seeds)
        for name in chosen.pools
        for batch in (1, 5)
    ]
    stated, true = np.reshape(runs, (-1, 2)).T
    rows = {
        f"{low}-{high}%": [str(held.sum()), f"{stated[held].mean():.1f}", cell(100 * true[held])]
        for low, high in pairwise([0, 1, 5, 15, 30, 100])
        if (held := (stated >= low) & (stated < high)).any()
    }
    table(["chance of a new best", "picks", "mean stated (%)", "came true (%)"], rows)


def counts(chosen: Namespace) -> None:
    """Print both counts for each pool and method, and their geometric mean."""
    for column, title in enumerate(["80% of the top 5%", "the best"]):
        rows = {}
        for method in chosen.methods:
            runs = [
                kept(f"pools/{method}/{name}", partial(trial, name, method), chosen.seeds)[
                    :, column
                ]
                for name in chosen.pools
            ]
            rows[method] = [*map(cell, runs), f"{gmean(np.mean(runs, axis=1)):.1f}"]
        table([title, *chosen.pools, "geometric mean"], rows)


PARTS = {"counts": counts, "chances": chances}

if __name__ == "__main__":
    chosen = options(__doc__, 10, pools=SIGNS, methods=METHODS, parts=PARTS)
    for part in chosen.parts:
        PARTS[part](chosen)
