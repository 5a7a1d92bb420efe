"""Whether a survey image shortens the wait for the regions of `sts_grid`.

Run with `python -m benchmarks.survey`. The image is the tip's height, recorded with the spectra.
"""

from functools import partial

import numpy as np

from labscout.search import Pool, Search, Survey

from .problems import DATA, recorded
from .runs import BUDGET
from .trials import cell, kept, options, picks, table

METHODS = {
    "discover": ("discover", None),
    "optimize": ("optimize", None),
    "ei": ("ei", None),
    "sane": ("sane", None),
    "sane, deep": ("sane", {"fit": "deep"}),
}


def trial(method: str, seen: bool, seed: int) -> list[float]:
    """The mean wait for a region, and the wait for the highest."""
    problem, (strategy, model) = recorded("sts_grid"), METHODS[method]
    pool, image = Pool(problem.points, ["x", "y"]), np.load(DATA / "maps" / "sts_grid.npz")["image"]
    first, last = problem.points[[0, -1]]
    half = (last - first) / (np.array(image.shape[::-1]) - 1) / 2
    extent = dict(zip(pool.names, zip(first - half, last + half, strict=True), strict=True))
    survey = Survey(image, extent) if seen else None
    search = Search(pool, strategy, seed, BUDGET, model=model, survey=survey)
    caps = problem.truth.caps
    waits = np.full(len(caps), BUDGET + 1)
    for count, index in enumerate(picks(search, problem.values), 1):
        waits[caps[:, index] & (waits > count)] = count
        if waits.max() <= BUDGET:
            break
    return [waits.mean(), waits[(caps * problem.values).max(axis=1).argmax()]]


def main() -> None:
    """Print the waits without and with the image."""
    chosen, rows = options(__doc__, 10, methods=METHODS), {}
    for method in chosen.methods:
        runs = [
            kept(f"survey/{method} {seen}", partial(trial, method, seen), chosen.seeds)
            for seen in (False, True)
        ]
        rows[method] = [cell(run[:, column]) for column in (0, 1) for run in runs]
    table(["wait", "all regions", "with the image", "the highest", "with the image"], rows)


if __name__ == "__main__":
    main()
