"""Simple regret on the BALLET paper's problems: `python -m benchmarks.regret`.

Every method gets the same ten random starts, and then the paper's number of steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from labscout.search import Grid, Pool, Search
from labscout.search.model.fitters import Deep
from labscout.spectra import read_table, split_sequences

from .problems import DATA
from .trials import cell, kept, options, picks, table

STARTS = 10


@dataclass(frozen=True)
class Task:
    """Candidates, their values, and the steps after the starts."""

    pool: Pool
    values: np.ndarray
    steps: int
    relative: bool = False
    """Whether regret is given as a share of that of the starts."""


def oscillating(seed: int) -> Task:
    """sin(64 x⁴) − (x − 0.2)² on [−1, 1]."""
    x = np.linspace(-1, 1, 1000)
    return Task(Pool(x), np.sin(64 * x**4) - (x - 0.2) ** 2, 40)


def additive(seed: int) -> Task:
    """The sum of exp(xᵢ) over 200 normal inputs."""
    x = np.random.default_rng([seed, 1]).standard_normal((10_000, 200))
    return Task(Pool(x), np.exp(x).sum(axis=1), 40, relative=True)


@cache
def recorded(file: str, objective: str, *dropped: str) -> Task:
    """A pool of designs with their results. Designs that are then the same are averaged."""
    frame = split_sequences(read_table(DATA / "pools" / file)).drop(columns=list(dropped))
    values = frame.groupby([name for name in frame if name != objective])[objective].mean()
    return Task(Pool.from_frame(values.index.to_frame(index=False)), values.to_numpy(), 90)


TASKS: dict[str, Callable[[int], Task]] = {
    "1-D": oscillating,
    "200 inputs": additive,
    "nanophotonics": lambda seed: recorded("nanophotonics.csv", "figure_of_merit"),
    "without x6": lambda seed: recorded("nanophotonics.csv", "figure_of_merit", "x6"),
    "GB1": lambda seed: recorded("gb1.csv.gz", "fitness"),
}
PAPER = {"kind": "ballet", "paper": True}
METHODS = {
    "optimize": ("optimize", None),
    "ballet": ("ballet", None),
    "ballet, paper": (PAPER, None),
    "ballet, paper, linear": (PAPER, {"fit": Deep(latent=1, linear=True)}),
    "DKBO-AE": ("ucb", {"kernel": "rbf", "fit": Deep(latent=1)}),
}


def trial(problem: str, method: str, seed: int) -> list[float]:
    """The regret; the shares of steps whose region held the optimum, and of the pool it held."""
    task, (strategy, model) = TASKS[problem](seed), METHODS[method]
    values, optimum = task.values, task.pool.points[task.values.argmax()]
    starts = np.random.default_rng(seed).choice(len(values), STARTS, replace=False)
    search = Search(task.pool, strategy, seed, STARTS + task.steps, STARTS, model=model)
    regret, regions = np.inf, []
    for step, index in enumerate(picks(search, values, starts)):
        regret = min(regret, values.max() - values[index])
        if method.startswith("ballet") and step >= STARTS and step % 10 == 9:
            sample = task.pool.points[:: 1 + len(values) // 1000]
            inside = search.view(np.vstack([optimum, sample]))["interest"]
            regions.append([inside[0], inside[1:].mean()])
    scale = (values.max() - values[starts].max() or 1) if task.relative else 1
    return [regret / scale, *(100 * np.mean(regions, axis=0) if regions else [])]


def hill(method: str, seed: int) -> list[float]:
    """The measurements until the top of one smooth hill on a 30 × 30 grid; 61 if 60 miss it."""
    grid, rng = Grid([np.linspace(0, 1, 30)] * 2), np.random.default_rng([seed, 1])
    distances = np.linalg.norm(grid.points - rng.uniform(0.1, 0.9, 2), axis=1)
    values = np.exp(-0.5 * np.square(distances / rng.uniform(0.08, 0.25)))
    strategy, model = METHODS[method]
    rows = picks(Search(grid, strategy, seed, 60, model=model), values)
    return [next((count for count, row in enumerate(rows, 1) if row == values.argmax()), 61)]


def main() -> None:
    """Print the regrets, what BALLET's region of interest held, and the waits on one hill."""
    chosen = options(__doc__, 10, problems=TASKS, methods=METHODS)
    runs = {
        method: [
            kept(f"regret/{method}/{problem}", partial(trial, problem, method), chosen.seeds)
            for problem in chosen.problems
        ]
        for method in chosen.methods
    }
    for column, title in enumerate(["regret", "region holds the optimum (%)", "region's size (%)"]):
        rows = {
            m: [cell(r[:, column]) for r in rs] for m, rs in runs.items() if len(rs[0].T) > column
        }
        if rows:
            table([title, *chosen.problems], rows)
    waits = {m: kept(f"regret/{m}/hill", partial(hill, m), range(20))[:, 0] for m in chosen.methods}
    rows = {method: [str((wait <= 60).sum()), cell(wait)] for method, wait in waits.items()}
    table(["one hill", "top found, of 20", "measurements"], rows)


if __name__ == "__main__":
    main()
