"""Trains the network that tells a scouting search where to spend a full exposure.

`python -m benchmarks.landings`, after changing its inputs. It learns from simulated samples and
from crops of the development maps.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from labscout.search import Pool, Search
from labscout.search.regions.networks import Inputs, Network
from labscout.search.scouting.landings import Landscape
from labscout.search.strategies.discover import Skewed

from .crops import crop
from .problems import Problem
from .samples import sample
from .training import fit

FIRST, ROUNDS = 50_000, (30, 200)
"""The first sample trained on, and how many each round searches with the last one's network."""
SHORT, HASTE, ROWS = 1 / 8, 6, 64
"""The short exposure; the results for each further point taken at once; the rows kept a moment."""


class Hasty(Skewed):
    """The model of `discover`, seldom refitted."""

    def gap(self, rows: int) -> int:
        return max(10, rows)


def moments(seed: int, policy: Network | None) -> Iterator[tuple[Landscape, Problem]]:
    """A hasty scouting search, of a random noise and eagerness to take full exposures."""
    rng = np.random.default_rng([seed, 4])
    problem = sample(seed) if seed % 3 == 0 else crop(seed)[0]
    truth, unit, scout = problem.truth, problem.unit, {"full": 1, "shortest": SHORT}
    search = Search(Pool(problem.points), seed=seed, model={"fit": Hasty()}, scout=scout)
    noise = (truth.values.max() - np.median(truth.values)) * 10 ** rng.uniform(-1.8, -0.55)
    sure, in_full = rng.uniform(0.2, 0.6), rng.choice([0, 0.5], p=[0.9, 0.1])

    def measure(index: int, full: bool = False) -> None:
        value = problem.values[index] + (not full) * noise * rng.standard_normal()
        search.tell(problem.points[index], value, exposure=1 if full else SHORT)

    for index in 2 * [search.ask().index for _ in range(search.initial)] + [0, 0]:
        measure(index)
    while search.steps < min(rng.choice([200, 300, 450]), 0.7 * len(unit)):
        choice = search._cache.choice(problem.points[:0])
        view, where = choice.view, choice.shortlist
        gains, landscape = search.strategy.score(view, where) + 1e-30, Landscape.of(view)
        yield landscape, problem
        if len(high := landscape.promising(rng)):
            inputs = landscape.inputs(high).table
            chances = expit(policy(inputs)[:, 0]) if policy else landscape.rough(high)
            for left, least, full in (
                (chances.copy(), sure / (1 + search.steps / 150), True),
                (chances * view.open[high], sure / 3, False),
            ):
                for index in _apart(unit, high, left, least, 1 + search.steps // 40):
                    measure(index, full)
        for index in _apart(unit, where, gains, 0, 1 + len(view.evidence) // HASTE):
            measure(index, rng.random() < in_full)
        if truth.caps[:, landscape.fulls].any(axis=1).all() and rng.random() < 0.3:
            return


def _apart(
    unit: np.ndarray, where: np.ndarray, gains: np.ndarray, least: float, most: int
) -> Iterator[int]:
    """The best candidates of `where` with more than the `least` gain, none near another."""
    for _ in range(most):
        if gains.max() > least:
            yield (index := where[gains.argmax()])
            gains[np.linalg.norm(unit[where] - unit[index], axis=1) < 0.08] = 0


def examples(
    landscape: Landscape, problem: Problem, rng: np.random.Generator
) -> Iterator[tuple[Inputs, np.ndarray]]:
    """ROWS of inputs, the likelier more often; and whether each would be a first landing."""
    if len(where := landscape.promising(rng)):
        odds = landscape.rough(where) + 0.02
        where = rng.choice(where, ROWS, p=odds / odds.sum())
        caps = problem.truth.caps
        waiting = caps[~caps[:, landscape.fulls].any(axis=1)]
        yield landscape.inputs(where), waiting[:, where].any(axis=0)


def loss(odds: Tensor, landed: Tensor) -> Tensor:
    """The cross entropy of the first landings."""
    return cross_entropy(odds[..., 0], landed)


def trained(rows: list[tuple[Inputs, np.ndarray]]) -> Network:
    """The network that fits these examples."""
    table = np.vstack([inputs.table for inputs, _ in rows])
    landed = np.concatenate([landed for _, landed in rows])
    return fit(rows[0][0].names, table, landed, loss, [24, 1], len(table) // 200, 512)


def main() -> None:
    """Train it in rounds."""
    policy, rows, first, rng = None, [], FIRST, np.random.default_rng(0)
    for count in ROUNDS:
        for seed in range(first, first := first + count):
            rows += [row for moment in moments(seed, policy) for row in examples(*moment, rng)]
        (policy := trained(rows)).save("landing")


if __name__ == "__main__":
    main()
