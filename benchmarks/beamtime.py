"""How long, by the clock, until each region of a recorded map has had a full exposure.

`python -m benchmarks.beamtime` runs whatever is missing from `benchmarks/results/beamtime`.
Delete a method's folder there to run it afresh. Times are in full exposures.
"""

import copy
import itertools
from collections.abc import Iterable, Iterator
from functools import cache, partial

import numpy as np
from scipy.stats import sem

from labscout.instruments.standins.exposures import ExposureModel
from labscout.search import Pool, Search
from labscout.search.model.terrain import HEIGHT, PROMINENCE, Hills

from .problems import HALVES, Problem, _band, arrays, features, listed, recorded
from .rivals import RIVALS, Method, first_points, short_ei
from .runs import BUDGET, ours
from .trials import kept, options, table

OVERHEADS = (0.1, 0.02, 1.0)
SHORTEST = 1 / 64
LEAST_NOISE = 0.005
"""The least noise of a feature at the full exposure, as a share of its range."""
FIXED = (1 / 64, 1 / 16, 1 / 4)
"""The exposures that the rival may scout at."""
PAUSES = (18, 25, 35, 50, 71, 100, 141, 200, 283, 400, 566, 800)
"""After these numbers of short exposures the rival may measure its peaks in full. After the last,
all its exposures are full."""
SCHEDULES = [PAUSES[first::stride] for first in range(8) for stride in (1, 2)]
PILOT = 3
"""The rival's exposure for a map is the best on this many seeds."""

Steps = Iterator[tuple[int, float]]
"""The point and the exposure of each measurement."""


class Sample:
    """A feature of a recorded map, which can be measured at any share of its exposure."""

    def __init__(self, name: str, number: int) -> None:
        self.problem: Problem = recorded(name, number)
        self.spectra, entry = arrays(name)["spectra"], listed()[name]
        self._feature = partial(_band, axis=arrays(name)["axis"], feature=entry["features"][number])
        weight = np.linalg.norm(self._feature(np.eye(self.spectra.shape[1])))
        least = LEAST_NOISE * np.ptp(self.problem.values) / weight
        self._model = ExposureModel(self.spectra, counts=entry["raw_counts"], least=least)

    def measure(
        self, index: int, share: float, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """The value and the spectrum, both scaled to the full exposure."""
        spectrum = self._model.expose(self.spectra[index], share, rng) / share
        return float(self._feature(spectrum[None])[0]), spectrum

    def variance(self, share: float) -> float:
        """What this exposure adds to the variance of a value, on average over the map."""
        rng, exact = np.random.default_rng(0), self.problem.values
        rows = rng.integers(len(exact), size=300)
        return float(np.mean([(self.measure(i, share, rng)[0] - exact[i]) ** 2 for i in rows]))


sample = cache(Sample)


def wait(one: Sample, steps: Iterable[tuple[int, float]], overhead: float) -> float:
    """The mean time until a full exposure lands in a region's cap; one more if none ever does."""
    caps, clock = one.problem.truth.caps, 0.0
    waits = np.full(len(caps), never := (BUDGET + 1) * (1 + overhead))
    for index, share in steps:
        if (clock := clock + share + overhead) > BUDGET * (1 + overhead) + 1e-6:
            break
        if share == 1:
            waits[caps[:, index] & (waits == never)] = clock
            if waits.max() < never:
                break
    return float(waits.mean())


def scouting(one: Sample, overhead: float, seed: int) -> Steps:
    """`discover`, choosing its own exposures."""
    scout = {"full": 1, "shortest": SHORTEST, "overhead": overhead}
    search = Search(
        Pool(one.problem.points), seed=seed, budget=BUDGET * (1 + overhead), scout=scout
    )
    rng = np.random.default_rng([seed, 3])
    while True:
        pick = search.ask()
        yield pick.index, pick.exposure
        search.tell(pick, *one.measure(pick.index, pick.exposure, rng))


def _rival_run(one: Sample, share: float, seed: int) -> Iterator[tuple[int, float, np.ndarray]]:
    """The rival at one exposure, told its true noise; with its peaks, best first, at each pause."""
    unit, rng = one.problem.unit, np.random.default_rng([seed, 3])
    model, extra = short_ei(unit), one.variance(share)
    neighbours, peaks = Pool(one.problem.points).candidates.neighbours, np.empty(0, int)
    for count, index in enumerate(model.picks(first_points(unit, seed)), 1):
        short = count <= PAUSES[-1]
        model.tell(index, one.measure(index, share if short else 1, rng)[0], extra * short)
        if count in PAUSES:
            mean = model.moments()[0]
            mean = (mean + mean[neighbours].sum(axis=1)) / (1 + neighbours.shape[1])
            mean -= np.median(mean)
            hills = Hills(mean / (mean.max() or 1), neighbours)
            high = (hills.values[hills.peaks] >= HEIGHT) & (hills.prominence >= PROMINENCE)
            peaks = hills.peaks[high]
        yield index, share if short else 1, peaks


def _with_peaks(run: Iterable[tuple[int, float, np.ndarray]], pauses: tuple[int, ...]) -> Steps:
    done: set[int] = set()
    for count, (index, share, peaks) in enumerate(run, 1):
        yield index, share
        if count in pauses:
            yield from ((peak, 1) for peak in peaks.tolist() if peak not in done)
            done.update(peaks.tolist())


def fixed_exposure(one: Sample, share: float, seed: int) -> list[float]:
    """The rival's wait at each overhead, under each schedule of full exposures."""
    (run,) = itertools.tee(_rival_run(one, share, seed), 1)
    return [
        wait(one, _with_peaks(copy.copy(run), pauses), overhead)
        for overhead in OVERHEADS
        for pauses in SCHEDULES
    ]


def waits(key: str, one: Sample, overhead: float, seeds: range) -> dict[str, np.ndarray]:
    """Each method's wait on one feature, by seed."""

    def in_full(name: str, method: Method) -> np.ndarray:
        def trial(seed: int) -> list[float]:
            return [wait(one, ((index, 1) for index in method(one.problem, seed)), 0)]

        return kept(f"beamtime/{name}/{key}", trial, seeds)[:, 0] * (1 + overhead)

    def fixed(share: float, seeds: range) -> np.ndarray:
        found = kept(
            f"beamtime/fixed/{key}-{share:.3f}", partial(fixed_exposure, one, share), seeds
        )
        found = found.reshape(len(seeds), len(OVERHEADS), -1)[:, OVERHEADS.index(overhead)]
        return found[:, found.mean(axis=0).argmin()]

    def trial(seed: int) -> list[float]:
        return [wait(one, scouting(one, overhead, seed), overhead)]

    rival = in_full("short_ei", RIVALS["short_ei"])
    share = min(FIXED, key=lambda share: fixed(share, seeds[:PILOT]).mean())
    return {
        "scouting": kept(f"beamtime/scouting/{key}-{overhead}", trial, seeds)[:, 0],
        "EI": rival,
        "EI, best fixed exposure": min(rival, fixed(share, seeds), key=np.mean),
        "discover": in_full("discover", partial(ours, "discover")),
    }


def gain(results: list[dict[str, np.ndarray]], rival: str) -> str:
    """The geometric mean of a rival's wait over that of scouting, and its standard error."""
    runs = np.array([[result[name] for result in results] for name in (rival, "scouting")])
    means = runs.mean(axis=2)
    ratio = np.exp(np.log(means[0] / means[1]).mean())
    return f"{ratio:.2f} ± {ratio * np.linalg.norm(sem(runs, axis=2) / means) / len(results):.2f}"


def main() -> None:
    """Print the waits on each feature, and then the gains."""
    chosen = options(__doc__, 10, maps=HALVES, overheads=[*map(str, OVERHEADS)])
    gains = {}
    for half, overhead in itertools.product(chosen.maps, map(float, chosen.overheads)):
        results = {
            key: waits(key, sample(*which), overhead, chosen.seeds)
            for key, which in features(half).items()
        }
        names = list(next(iter(results.values())))
        rows = {
            key: [f"{runs.mean():.0f} ± {sem(runs):.0f}" for runs in result.values()]
            for key, result in results.items()
        }
        table([f"{half}, overhead {overhead:g}", *names], rows)
        gains[f"{half}, {overhead:g}"] = [gain([*results.values()], name) for name in names[1:]]
    table(["maps, overhead", *(f"{name} / scouting" for name in names[1:])], gains)


if __name__ == "__main__":
    main()
