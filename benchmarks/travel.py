"""Whether counting travel finds regions sooner: `python -m benchmarks.travel`.

The clock is the simulated motors': both axes move at once, a move takes distance / speed plus the
time to accelerate, and the exposure follows. Both searches get the same time, that in which the
one ignoring travel makes its measurements. A region not found by then counts as found then.
"""

import argparse

import numpy as np
from scipy.stats import sem

from labscout.search import DEFAULT_STRATEGY, Exhausted, Pool, Search, Travel

from .problems import GROUPS, PROBLEMS, Problem

EXPOSURE, ACCELERATION, BUDGET = 1.0, 0.1, 150
CROSSINGS = {"fast": 0.2, "medium": 5.0, "slow": 30.0}
"""Seconds that each stage takes to cross the map."""


def stage(problem: Problem, crossing: float) -> Travel:
    """A stage that crosses the map along either axis in this time."""
    speeds = np.ptp(problem.points, axis=0) / crossing
    return Travel(speeds=tuple(speeds), exposure=EXPOSURE + ACCELERATION)


def clock(problem: Problem, picks: list[int], travel: Travel) -> np.ndarray:
    """When each measurement ends, the stage starting in a corner."""
    path = np.vstack([problem.points.min(axis=0), problem.points[picks]])
    return np.cumsum(travel.moving(path[:-1], path[1:]) + travel.exposure)


def run(
    problem: Problem, strategy: str, seed: int, travel: Travel | None, until: float
) -> list[int]:
    """The picks until the time is up or all is found; without `travel`, the whole budget."""
    search = Search(Pool(problem.points), strategy, seed, BUDGET, travel=travel)
    picks: list[int] = []
    while len(picks) < (4 * BUDGET if travel else BUDGET):
        try:
            pick = search.ask()
        except Exhausted:
            break
        picks.append(pick.index)
        search.tell(pick, problem.values[pick.index])
        found = problem.truth.caps[:, picks].any(axis=1).all()
        if travel and (found or clock(problem, picks, travel)[-1] > until):
            break
    return picks


def wait(problem: Problem, picks: list[int], travel: Travel, until: float) -> float:
    """The mean time at which a region was found."""
    times = np.append(clock(problem, picks, travel), until)
    return float(np.minimum(times[problem.truth.waits(picks, len(picks)) - 1], until).mean())


def compare(problem: Problem, strategy: str, seed: int) -> list[list[float]]:
    """For each stage, the wait when travel is ignored and when it is counted."""
    blind, waits = run(problem, strategy, seed, None, np.inf), []
    for crossing in CROSSINGS.values():
        travel = stage(problem, crossing)
        until = clock(problem, blind, travel)[-1]
        aware = run(problem, strategy, seed, travel, until)
        waits.append([wait(problem, picks, travel, until) for picks in (blind, aware)])
    return waits


def main() -> None:
    """Print the waits in seconds for each map and stage, and how much sooner regions are found."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 110), metavar=("FROM", "TO"))
    parser.add_argument("--strategy", default=DEFAULT_STRATEGY)
    parser.add_argument("--maps", nargs="+", default=[*GROUPS["real"], *GROUPS["synthetic"]])
    options = parser.parse_args()
    print("| map |", " | ".join(f"{s}: ignored | counted" for s in CROSSINGS), "|")
    print("|---" * (1 + 2 * len(CROSSINGS)) + "|")
    logs, errors = [], []
    for name in options.maps:
        seeds = range(*options.seeds)
        waits = np.array([compare(PROBLEMS[name](seed), options.strategy, seed) for seed in seeds])
        mean = waits.mean(axis=0)
        cells = [
            f"{m:.0f} ± {e:.0f}" for m, e in zip(mean.ravel(), sem(waits).ravel(), strict=True)
        ]
        print("|", " | ".join([name, *cells]), "|", flush=True)
        logs.append(np.log(mean[:, 0] / mean[:, 1]))
        errors.append(sem(np.diff(waits / mean)[..., 0]))
    ratios = np.exp(np.mean(logs, axis=0))
    spreads = ratios * np.linalg.norm(errors, axis=0) / len(logs)
    cells = [f"| {ratio:.2f}x ± {error:.2f}" for ratio, error in zip(ratios, spreads, strict=True)]
    print("| sooner, geometric mean |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
