"""Whether reported regions are real, and their probabilities honest.

`python -m benchmarks.calibration` runs `discover` on the benchmark's maps and on simulated
samples that were not trained on, and checks `regions()` and `unfound()` against the truth.
"""

import argparse
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from labscout.search import Pool, Search

from .problems import GROUPS, Problem
from .runs import BUDGET, drive
from .samples import sample

CHECKS = (25, 50, 100, BUDGET)


def checks(problem: Problem, seed: int) -> Iterator[dict[str, object]]:
    """What a search reports at each of `CHECKS`, beside what is true."""
    search, truth = Search(Pool(problem.points), "discover", seed, BUDGET), problem.truth
    picks: list[int] = []
    run = drive(search, problem)
    for steps in CHECKS:
        picks += islice(run, steps - len(picks))
        regions = search.regions()
        peaks = [region.peak for region in regions]
        low, high = np.reshape([region.interval for region in regions], (-1, 2)).T
        exact = (truth.values if problem.exact is None else problem.exact)[truth.nearest(peaks)]
        real, found = truth.claims(peaks) >= 0, truth.caps[:, picks].any(axis=1)
        yield {
            "steps": steps,
            "probability": [region.probability for region in regions],
            "real": real,
            "covered": (low <= exact) & (exact <= high),
            "reported": len(real),
            "hits": real.sum(),
            "recall": real.sum() / len(found),
            "found": found.mean(),
            "unfound": search.unfound(),
            "missing": not found.all(),
        }


def _share(values: pd.Series) -> str:
    return f"{100 * values.astype(float).mean():.0f} ± {100 * values.astype(float).sem():.0f}%"


def precision(seeds: int) -> None:
    """Print how many of the regions reported on each map are real, and how many are reported."""
    print("| map | reported | of them real | true ones reported | true ones found |")
    print("|---" * 5 + "|")
    for group, makers in GROUPS.items():
        rows = [
            {"map": name, **list(checks(make(seed), seed))[-1]}
            for name, make in makers.items()
            for seed in range(seeds)
        ]
        table = pd.DataFrame(rows).eval("precision = hits / reported")
        for name, part in [*table.groupby("map", sort=False), (f"**{group}**", table)]:
            shares = " | ".join(_share(part[column]) for column in ("precision", "recall", "found"))
            print(f"| {name} | {part['reported'].mean():.1f} | {shares} |", flush=True)


def honesty(samples: int) -> None:
    """Print how often stated probabilities came true on simulated samples."""
    table = pd.DataFrame([row for seed in range(samples) for row in checks(sample(seed), seed)])
    regions = table.explode(["probability", "real", "covered"]).dropna()
    print("\n| statement | stated | cases | mean stated | came true |\n" + "|---" * 5 + "|")
    for title, cases, stated, outcome, edges in (
        ("a region is real", regions, "probability", "real", [0, 0.6, 0.8, 0.95, 1]),
        ("a region is unfound", table, "unfound", "missing", [0, 0.1, 0.3, 0.6, 0.9, 1]),
    ):
        for band, part in cases.groupby(pd.cut(cases[stated].astype(float), edges), observed=True):
            mean = f"{part[stated].mean():.0%}"
            print(f"| {title} | {band} | {len(part)} | {mean} | {_share(part[outcome])} |")
    print(
        f"| the interval holds the value | | {len(regions)} | 95% | {_share(regions['covered'])} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--samples", type=int, default=100)
    options = parser.parse_args()
    precision(options.seeds)
    honesty(options.samples)
