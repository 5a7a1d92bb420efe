"""The best whole map for the budget."""

from typing import ClassVar, Literal

import numpy as np

from ..model.belief import Belief
from ..spaces import Candidates
from ..view import View
from .base import Strategy

TRIED, PROBES = 96, 384
"""How many candidates are weighed at each step, and at how many places their effect is summed."""
NEIGHBOURS = 3
CALM = 0.25
"""The least roughness, against the average: an area that looks flat may still hold something."""


class WholeMap(Strategy):
    """Measures where that most reduces the error of the whole predicted map."""

    kind: Literal["map"] = "map"
    """Selects this strategy."""

    several: ClassVar[bool] = True

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        rng = view.rng()
        errors = [_roughness(view, belief) * belief.sd**2 for belief in view.beliefs]
        # A draw that leans hard towards large errors, yet is not all from the one worst spot.
        odds = 4 * np.log(np.sum(errors, axis=0)[where] * view.chance[where] + 1e-300)
        tried = np.argsort(-(odds + rng.gumbel(size=len(where))))[:TRIED]
        gain = np.zeros(len(where))
        for belief, error in zip(view.beliefs, errors, strict=True):
            gain[tried] += _error_removed(belief, where[tried], error, rng)
        return gain

    def reason(self, view: View, position: int) -> str:
        return "largest expected fall in the error of the whole map"


def _roughness(view: View, belief: Belief) -> np.ndarray:
    """How sharply the values change around each candidate, against the average.

    The model takes the map to be equally rough everywhere, so by itself it would only fill space.
    """
    measured = Candidates(view.problem.space, view.evidence.points[belief.rows])
    values, unit = belief.values[: len(measured)], measured.unit
    near = measured.closest(unit, NEIGHBOURS + 1)
    distance = np.linalg.norm(unit[near] - unit[:, None], axis=2).sum(axis=1)
    change = np.square(values[near] - values[:, None]).sum(axis=1)
    rough = np.divide(change, distance, out=np.zeros_like(change), where=distance > 0)
    rough /= rough.mean() or 1.0
    return CALM + rough[measured.closest(view.candidates.unit, NEIGHBOURS)].mean(axis=1)


def _error_removed(
    belief: Belief, tried: np.ndarray, error: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """How much of the summed `error` one measurement at each tried candidate would remove."""
    marks = (np.arange(PROBES) + rng.random()) / PROBES * error.sum()
    probes, hits = np.unique(np.cumsum(error)[:-1].searchsorted(marks), return_counts=True)
    inputs = belief.inputs[np.concatenate([tried, probes])]
    covariance = belief.posterior.joint(inputs)[1][:, : len(tried), len(tried) :].mean(0)
    noise = belief.posterior.prior.noise(inputs[: len(tried)]).mean(0).cpu().numpy()
    explained = np.square(covariance.cpu().numpy() / belief.sd[probes]) @ hits / PROBES
    return error.sum() * explained / (belief.sd[tried] ** 2 + noise)
