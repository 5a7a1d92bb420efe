"""Whether what a search says of its regions can be believed: `python -m benchmarks.calibration`.

The parts are recorded maps, each judged by networks that have not seen its sample; blank samples;
the rule that stops a campaign once `unfound()` is low; grains in spaces of each kind; and the
region of interest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from unittest.mock import patch

import numpy as np
import pandas as pd

from labscout.search import Search
from labscout.search.regions import networks

from .grains import NOISES, Grains, space_of, usual_sd
from .problems import GROUPS, Problem, features, listed
from .runs import BUDGET, ours, picks_of
from .training import fit_real
from .trials import kept, options, table
from .verdicts import Mapped, missing

CHECKS = (50, 150)
STOP, LONGEST = 0.05, 400
"""The rule stops below this chance, and is judged at every tenth step up to this one."""
SPACES = [
    *(("grid", inputs) for inputs in (1, 2, 3, 4)),
    *(("box", inputs) for inputs in (1, 2, 4, 6)),
    ("fine", 2),
    ("sum", 3),
]


def replayed(name: str, problem: Problem, seed: int, steps: tuple[int, ...]) -> Iterator[Search]:
    """A default search of a map, after each of these numbers of measurements."""
    search = Search(Mapped(problem).space, "discover", seed, BUDGET)
    picks = picks_of("discover", partial(ours, "discover"), name, seed, max(CHECKS))
    for count in steps:
        for index in picks[search.steps : count]:
            search.tell(problem.points[index], problem.values[index])
        yield search


def statements(sample: Mapped | Grains, search: Search) -> dict[str, object]:
    """What a search says, beside what is true."""
    regions, checks = search.regions(), search.checks()
    peaks = np.reshape([region.peak for region in regions], (-1, len(search.space.names)))
    (low, high), exact = (
        np.reshape([one.interval for one in regions], (-1, 2)).T,
        sample.exact(peaks),
    )
    return {
        "steps": search.steps,
        "stated": [region.probability for region in regions],
        "real": sample.claims(peaks) >= 0,
        "covered": (low <= exact) & (exact <= high),
        "regions": len(sample.widths),
        "unfound": search.unfound(),
        "missing": missing(
            sample, search.evidence().points, checks.coverage.grain if checks else 0
        ),
    }


def _share(values: pd.Series) -> str:
    return f"{values.astype(float).mean():.0%}" if len(values) else ""


HEADS = ["reported", "stated", "real", "stated 90% or more", "of them real", "true ones reported"]
HEADS += ["intervals held", "unfound: stated", "true"]


def _summary(runs: pd.DataFrame) -> list[str]:
    regions = runs.explode(["stated", "real", "covered"]).dropna()
    sure = regions[regions["stated"] >= 0.9]
    return [
        *(str(len(regions)), _share(regions["stated"]), _share(regions["real"])),
        *(str(len(sure)), _share(sure["real"])),
        f"{regions['real'].astype(int).sum()} of {runs['regions'].sum()}",
        *(_share(regions["covered"]), _share(runs["unfound"]), _share(runs["missing"])),
    ]


@contextmanager
def _never_having_seen(group: str) -> Iterator[None]:
    """Judge peaks by a network that is trained as the package's is, but without this sample."""
    network, load = fit_real(without=group), networks.load
    with patch.object(networks, "load", lambda n, i: network if n == "real" else load(n, i)):
        yield


def recorded(seeds: range) -> None:
    """Print how stated chances came true on the recorded maps, and how well all is predicted."""
    runs = []
    for name, make in GROUPS["real"].items():
        with _never_having_seen(listed()[features("real")[name][0]]["group"]):
            for seed in seeds:
                for search in replayed(name, problem := make(seed), seed, CHECKS):
                    mean, sd = search.predict(problem.points)
                    held = np.mean(np.abs(problem.values - mean) <= 1.96 * sd)
                    runs.append(statements(Mapped(problem), search) | {"pixels": held})
    parts = pd.DataFrame(runs).groupby("steps")
    rows = {str(steps): [*_summary(part), _share(part["pixels"])] for steps, part in parts}
    table(["measurements", *HEADS, "pixels within 1.96 sd"], rows)


def interest(seeds: range) -> None:
    """Print the size of the region of interest, and what it keeps of the unfound caps."""
    rows = {}
    for group in ("real", "synthetic"):
        sizes, caps = [], []
        for name, make in GROUPS[group].items():
            for seed in seeds:
                for search in replayed(name, problem := make(seed), seed, (20, 40, 60, 100, 150)):
                    found = Mapped(problem).found(search.evidence().points)
                    inside = search.view(problem.points)["interest"]
                    caps += [inside[cap].mean() for cap in problem.truth.caps[~found]]
                    sizes.append(inside.mean())
        shares = [np.mean(sizes), np.mean(np.greater(caps, 0)), np.mean(caps)]
        rows[group] = [f"{share:.0%}" for share in shares]
    table(["maps", "share of the map", "unfound caps that it reaches", "their points in it"], rows)


def searching(sample: Grains, seed: int, **settings: object) -> Iterator[Search]:
    """A default search of a sample, after each measurement."""
    search, rng = Search(sample.space, seed=seed, **settings), np.random.default_rng([seed, 6])
    while True:
        search.tell(pick := search.ask(), sample.measure(pick.point, rng))
        yield search


def _blank(noise: str, seed: int) -> list[float]:
    figures = []
    for search in islice(searching(Grains.blank(space_of("grid", 2), noise), seed), 49, 200, 150):
        figures.append(any(region.probability >= 0.7 for region in search.regions()))
        figures.append((checks := search.checks()) is None or not checks.stands_out)
    return figures


def blank(seeds: range) -> None:
    """Print how often noise alone gets a likely region, and how often it is called noise."""
    seeds = range(2 * len(seeds))
    runs = {noise: kept(f"blank/{noise}", partial(_blank, noise), seeds) for noise in NOISES}
    rows = {noise: [f"{n:.0f} of {len(seeds)}" for n in one.sum(0)] for noise, one in runs.items()}
    table(["noise", "50: a region of 70%", "nothing stands out", "200: a region", "nothing"], rows)


def _stop(sd: float, seed: int) -> list[float]:
    rng = np.random.default_rng([seed, 7])
    sample = Grains.draw(space_of("grid", 2), rng, 3, sd, 0.01, tilt=0.15)
    for search in islice(searching(sample, seed), 9, LONGEST, 10):
        if search.unfound() < STOP:
            return [search.steps, sample.found(search.evidence().points).sum()]
    return [np.nan, np.nan]


def stopping(seeds: range) -> None:
    """Print when the rule stops a search of three small grains on a tilt."""
    rows = {}
    for sd in (0.02, 0.03, 0.05):
        steps, found = kept(f"stopping/{sd}", partial(_stop, sd), range(2 * len(seeds))).T
        counts = [
            len(steps),
            (found == 0).sum(),
            ((found > 0) & (found < 3)).sum(),
            (found == 3).sum(),
        ]
        rows[f"{sd}"] = [*map(str, counts), f"{np.nanmedian(steps):.0f}" if any(counts[1:]) else ""]
    heads = ["runs", "stopped with no grain", "with one or two", "with all", "median step"]
    table(["grains' sd", *heads], rows)


def spaces(seeds: range) -> None:
    """Print how stated chances came true for up to four grains, after 50 and 150 measurements."""
    rows = {}
    for kind, inputs in SPACES:
        limits = [{"sum": ["x0", "x1", "x2"], "below": 1.5}] if kind == "sum" else []
        space, runs = space_of("box" if limits else kind, inputs), []
        space = Search(space, constraints=limits).space
        for seed in seeds:
            sample = Grains.draw(space, np.random.default_rng([seed, 8]), 4, usual_sd(inputs), 0.02)
            moments = islice(searching(sample, seed, constraints=limits), 49, 150, 100)
            runs += [statements(sample, search) for search in moments]
        rows[f"{kind}, {inputs}"] = _summary(pd.DataFrame(runs))
    table(["space, inputs", *HEADS], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recorded, interest, blank, stopping, spaces)}
    chosen = options(__doc__, 10, parts=parts)
    for part in chosen.parts:
        parts[part](chosen.seeds)
