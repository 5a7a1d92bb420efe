"""How much a survey image shortens the wait for the regions of the recorded maps.

Run with `python -m benchmarks.survey`. `images.py` says what each kind of image is.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from labscout.search import Pool, Search

from .images import AXES, KINDS, has, survey
from .problems import HALVES, Problem, features, recorded
from .rivals import RIVALS
from .runs import BUDGET, drive, picks_of
from .trials import kept, options, table

CHECK = 50
"""The number of measurements after which the reported regions are checked."""


def _search(kind: str, name: str, feature: int, seed: int) -> Search:
    image = None if kind == "none" else survey(kind, name, feature, seed)
    pool = Pool(recorded(name, feature).points, AXES)
    return Search(pool, "discover", seed, BUDGET, survey=image)


def picks(kind: str, name: str, feature: int, seed: int) -> np.ndarray:
    """The picks of `discover` with this kind of image."""

    def method(problem: Problem, seed: int) -> Iterator[int]:
        return drive(_search(kind, name, feature, seed), problem)

    folder = "discover" if kind == "none" else f"discover_{kind}"
    return picks_of(folder, method, f"{name}.{feature}", seed, CHECK)


def trial(kind: str, name: str, feature: int, seed: int) -> list[float]:
    """The mean wait of `discover`, and how many regions it reports and how many are real."""
    problem, search = recorded(name, feature), _search(kind, name, feature, seed)
    measured = picks(kind, name, feature, seed)
    for index in measured[:CHECK]:
        search.tell(problem.points[index], problem.values[index])
    claims = problem.truth.claims([region.peak for region in search.regions()])
    return [problem.truth.waits(measured, BUDGET).mean(), len(claims), (claims >= 0).sum()]


def rival(key: str, name: str, feature: int, seeds: range) -> list[float]:
    """The mean wait of `short_ei`, which has no image, for each seed."""
    runs = (picks_of("short_ei", RIVALS["short_ei"], key, seed) for seed in seeds)
    return [recorded(name, feature).truth.waits(picks, BUDGET).mean() for picks in runs]


def gain(theirs: np.ndarray, ours: np.ndarray) -> str:
    """The geometric mean of the ratio of mean waits, (features, seeds), and its standard error."""
    both = np.array([theirs, ours])
    means = both.mean(axis=2)
    errors = both.std(axis=2, ddof=1) / means / both.shape[2] ** 0.5
    ratio = np.exp(np.log(means[0] / means[1]).mean())
    return f"{ratio:.2f} ± {ratio * np.linalg.norm(errors) / len(ours):.2f}"


def _real(runs: np.ndarray) -> str:
    reported, real = runs[..., 1:].sum(axis=(0, 1))
    return f"{real:.0f} of {reported:.0f} ({real / reported:.0%})"


def main() -> None:
    """Print the gains with each kind of image, and how many reported regions are real."""
    chosen = options(__doc__, 10, halves=HALVES, kinds=["none", *KINDS])

    def runs(kind: str, maps: dict[str, tuple[str, int]]) -> np.ndarray:
        trials = {f"survey/{kind} {key}": partial(trial, kind, *maps[key]) for key in maps}
        return np.array([kept(*named, chosen.seeds) for named in trials.items()])

    for half in chosen.halves:
        rows = {}
        for kind in chosen.kinds:
            maps = {key: which for key, which in features(half).items() if has(kind, which[0])}
            seen, blind = runs(kind, maps), runs("none", maps)
            theirs = np.array([rival(key, *maps[key], chosen.seeds) for key in maps])
            over_none = "" if kind == "none" else gain(blind[..., 0], seen[..., 0])
            gains = [gain(theirs, seen[..., 0]), over_none]
            rows[kind] = [str(len(maps)), *gains, _real(seen), _real(blind)]
        header = ["features", "over short_ei", "over no image", "real regions", "with no image"]
        table([f"image ({half})", *header], rows)


if __name__ == "__main__":
    main()
