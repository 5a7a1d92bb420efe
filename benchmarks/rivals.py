"""Other ways to choose the next point of a map, each given its best shot.

A rival is a generator of indices into the map. The model-based ones start from ten
Latin-hypercube points, score every unmeasured point rather than trusting a local optimiser, and
condition on each new value. All but Ax refit their hyperparameters whenever the data have grown
by a tenth; Ax decides for itself.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy import linalg, optimize, special
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from .problems import Problem

Method = Callable[[Problem, int], Iterator[int]]
Scorer = Callable[[np.ndarray, np.ndarray, np.ndarray, bool], np.ndarray]
"""Scores candidates, given measured points, standardised values, and whether to refit."""
STARTS = 10
REFITTED = 250
"""Beyond this many values, `TunedEi` keeps its hyperparameters."""


def _snap(unit: np.ndarray, targets: np.ndarray) -> Iterator[int]:
    """The nearest point not yet taken to each target."""
    taken = np.zeros(len(unit))
    for target in targets[: len(unit)]:
        index = int(np.argmin(np.square(unit - target).sum(axis=1) + taken))
        taken[index] = np.inf
        yield index


def first_points(unit: np.ndarray, seed: int) -> list[int]:
    """The Latin-hypercube points that model-based rivals start from."""
    return list(_snap(unit, qmc.LatinHypercube(unit.shape[1], rng=seed).random(STARTS)))


def sobol(problem: Problem, seed: int) -> Iterator[int]:
    """A scrambled Sobol sequence."""
    return _snap(problem.unit, qmc.Sobol(problem.unit.shape[1], rng=seed).random(1024))


def raster(problem: Problem, seed: int) -> Iterator[int]:
    """Every point, line by line; the seed chooses the corner and the fast axis."""
    rng, inputs = np.random.default_rng(seed), problem.unit.shape[1]
    keys = (problem.unit * rng.choice([-1, 1], inputs)).T[rng.permutation(inputs)]
    return iter(np.lexsort(keys).tolist())


def _greedy(
    make: Callable[[int], Scorer], problem: Problem, seed: int, starts: Sequence[int] = ()
) -> Iterator[int]:
    unit, picks, fitted = problem.unit, list(starts) or first_points(problem.unit, seed), 0
    score = make(unit.shape[1])
    yield from list(picks)
    while len(free := np.setdiff1d(np.arange(len(unit)), picks)):
        refit = len(picks) >= 1.1 * fitted
        fitted = len(picks) if refit else fitted
        y = problem.values[picks]
        scores = score(unit[picks], (y - y.mean()) / (y.std(ddof=1) or 1), unit[free], refit)
        picks.append(int(free[np.argmax(scores)]))
        yield picks[-1]


class TunedEi:
    """EI on a Matérn-5/2 GP with a log-normal length-scale prior around `length` of the map.

    A value may come with a known variance on top of the learned noise. Between refits, each value
    adds one row to the factor, so that long runs are affordable.
    """

    def __init__(
        self, unit: np.ndarray, length: float = 0.15, doubt: float = 0.5, noise: float = 0.02
    ) -> None:
        self._unit, self._fitted = unit, 0
        self._centre = np.log([length] * unit.shape[1] + [1.0, noise])
        self._spread = np.array([doubt] * unit.shape[1] + [1.0, 2.0])
        self._theta, self._scale = self._centre.copy(), 1.0
        self._told: list[tuple[int, float, float]] = []
        self._cross, self._white, self._rows = np.empty((0, len(unit))), np.empty((0, 2)), 0
        self._sums, self._variance = np.zeros((2, len(unit))), np.ones(len(unit))

    def _kernel(self, a: np.ndarray, b: np.ndarray, theta: np.ndarray) -> np.ndarray:
        r = 5**0.5 * cdist(a / np.exp(theta[:-2]), b / np.exp(theta[:-2]))
        return np.exp(theta[-2] - r) * (1 + r + r * r / 3)

    def _factor(self, x: np.ndarray, extra: np.ndarray, theta: np.ndarray) -> np.ndarray:
        noise = np.exp(theta[-1]) + 1e-6 + extra / self._scale**2
        return np.linalg.cholesky(self._kernel(x, x, theta) + np.diag(noise))

    def _refit(self, x: np.ndarray, values: np.ndarray, extra: np.ndarray) -> None:
        self._scale = values.std(ddof=1) or 1
        y = (values - values.mean()) / self._scale

        def loss(theta: np.ndarray) -> float:
            root = self._factor(x, extra, theta)
            white = linalg.solve_triangular(root, y, lower=True)
            white = np.append(white, (theta - self._centre) / self._spread)
            return 0.5 * white @ white + np.log(root.diagonal()).sum()

        bounds = optimize.Bounds(self._centre - 5 * self._spread, self._centre + 5 * self._spread)
        self._theta = optimize.minimize(loss, self._theta, bounds=bounds, tol=1e-5).x
        root = self._factor(x, extra, self._theta)
        inverse = linalg.solve_triangular(root, np.eye(len(x)), lower=True)
        self._cross = inverse @ self._kernel(x, self._unit, self._theta)
        self._white = inverse @ np.column_stack([values, np.ones(len(x))])
        self._sums = self._white.T @ self._cross
        self._variance = np.exp(self._theta[-2]) - np.einsum("ij,ij->j", self._cross, self._cross)
        self._fitted = self._rows = len(x)

    def _append(self, index: int, value: float, extra: float) -> None:
        n, noise = self._rows, np.exp(self._theta[-1]) + 1e-6 + extra / self._scale**2
        if n == len(self._cross):
            self._cross = np.pad(self._cross, [(0, 1 + n // 4), (0, 0)])
        row, pivot = self._cross[:n, index].copy(), np.sqrt(max(self._variance[index], 0) + noise)
        near = self._kernel(self._unit[[index]], self._unit, self._theta)[0]
        self._cross[n] = cross = (near - row @ self._cross[:n]) / pivot
        self._white = np.vstack([self._white, ([value, 1] - row @ self._white) / pivot])
        self._sums += np.outer(self._white[-1], cross)
        self._variance, self._rows = self._variance - cross**2, n + 1

    def tell(self, index: int, value: float, extra: float = 0.0) -> None:
        """Take the value at a point of the map, with any known variance."""
        self._told.append((index, value, extra))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation at every point of the map, in measured units."""
        picks, values, extra = map(np.array, zip(*self._told, strict=True))
        if 1.1 * self._fitted <= len(picks) <= REFITTED:
            self._refit(self._unit[picks], values, extra)
        for told in self._told[self._rows :]:
            self._append(*told)
        mean = self._sums[0] + values.mean() * (1 - self._sums[1])
        return mean, (values.std(ddof=1) or 1) * np.sqrt(np.maximum(self._variance, 1e-12))

    def ask(self) -> int:
        """The unmeasured point of most promise. Of a noisier value, the mean is the one to beat."""
        picks, values, extra = map(np.array, zip(*self._told, strict=True))
        mean, sd = self.moments()
        z = (mean - np.where(extra > 0, mean[picks], values).max()) / sd
        gain = sd * (z * special.ndtr(z) + np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi))
        gain[picks] = -np.inf
        return int(gain.argmax())

    def picks(self, first: Sequence[int]) -> Iterator[int]:
        """These points, then its own choices. The caller tells it each before taking the next."""
        yield from first
        while len(self._told) < len(self._unit):
            yield self.ask()


short_ei = partial(TunedEi, length=0.1, doubt=0.28, noise=0.002)


def _tuned(
    make: Callable[[np.ndarray], TunedEi], problem: Problem, seed: int, starts: Sequence[int] = ()
) -> Iterator[int]:
    model = make(problem.unit)
    for index in model.picks(list(starts) or first_points(problem.unit, seed)):
        yield index
        model.tell(index, problem.values[index])


def _botorch(inputs: int) -> Scorer:
    """BoTorch's default SingleTaskGP with LogEI."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    state: dict[str, torch.Tensor] = {}

    def score(x: np.ndarray, y: np.ndarray, candidates: np.ndarray, refit: bool) -> np.ndarray:
        model = SingleTaskGP(torch.tensor(x), torch.tensor(y)[:, None], outcome_transform=None)
        if refit:
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            state.update(model.state_dict())
        model.load_state_dict(state)
        return _log_ei(model, y.max(), candidates)

    return score


def _log_ei(model: object, best: float, candidates: np.ndarray) -> np.ndarray:
    """BoTorch's LogEI of a model's marginals, which is far quicker than a batch per candidate."""
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.utils.testing import MockModel, MockPosterior

    points = torch.tensor(candidates)
    with torch.no_grad():
        parts = [model.posterior(chunk) for chunk in points.split(320)]
        mean = torch.cat([part.mean for part in parts])[:, None]
        variance = torch.cat([part.variance for part in parts])[:, None]
        marginals = MockModel(MockPosterior(mean=mean, variance=variance))
        return LogExpectedImprovement(marginals, best)(points[:, None]).numpy()


def _xopt(inputs: int) -> Scorer:
    """The model of Xopt's ExpectedImprovementGenerator, with noise allowed for, under LogEI."""
    import pandas as pd
    from xopt import VOCS
    from xopt.generators.bayesian import ExpectedImprovementGenerator

    names = [f"x{i}" for i in range(inputs)]
    vocs = VOCS(variables={name: [0, 1] for name in names}, objectives={"y": "MAXIMIZE"})
    generator = ExpectedImprovementGenerator(vocs=vocs)
    generator.gp_constructor.use_low_noise_prior = False

    def score(x: np.ndarray, y: np.ndarray, candidates: np.ndarray, refit: bool) -> np.ndarray:
        generator.gp_constructor.train_model = refit
        generator.gp_constructor.use_cached_hyperparameters = not refit
        model = generator.train_model(pd.DataFrame(x, columns=names).assign(y=y))
        return _log_ei(model, y.max(), candidates)

    return score


def _gpcam(inputs: int) -> Scorer:
    """gpCAM's default kernel and training, with its expected improvement."""
    from gpcam import GPOptimizer

    theta = np.array([1.0] + [0.15] * inputs)
    bounds = np.array([[0.1, 10]] + [[0.03, 1]] * inputs)

    def score(x: np.ndarray, y: np.ndarray, candidates: np.ndarray, refit: bool) -> np.ndarray:
        gp = GPOptimizer(x, y, init_hyperparameters=theta, noise_variances=np.full(len(y), 0.02))
        if refit:
            theta[:] = gp.train(hyperparameter_bounds=bounds, n_restarts=1)
        gain = partial(
            gp.evaluate_acquisition_function, acquisition_function="expected improvement"
        )
        return np.concatenate([gain(chunk) for chunk in np.array_split(candidates, 10)])

    return score


def ax(problem: Problem, seed: int) -> Iterator[int]:
    """Ax's Client with its default generation strategy, as Blop drives it."""
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig

    unit, picks = problem.unit, first_points(problem.unit, seed)
    names = [f"x{i}" for i in range(unit.shape[1])]
    client = Client(random_seed=seed)
    client.configure_experiment([RangeParameterConfig(n, (0.0, 1.0), "float") for n in names])
    client.configure_optimization(objective="y")
    client.configure_generation_strategy(initialization_budget=STARTS, initialize_with_center=False)
    for step in range(len(unit)):
        if step >= STARTS:
            ((trial, wanted),) = client.get_next_trials(1).items()
            client.mark_trial_abandoned(trial)
            distance = np.square(unit - [wanted[name] for name in names]).sum(axis=1)
            distance[picks] = np.inf
            picks.append(int(np.argmin(distance)))
        yield picks[step]
        trial = client.attach_trial(dict(zip(names, unit[picks[step]].tolist(), strict=True)))
        client.complete_trial(trial, {"y": problem.values[picks[step]] / problem.values.std()})


RIVALS: dict[str, Method] = {
    "raster": raster,
    "sobol": sobol,
    "tuned_ei": partial(_tuned, TunedEi),
    "short_ei": partial(_tuned, short_ei),
    "botorch": partial(_greedy, _botorch),
    "xopt": partial(_greedy, _xopt),
    "gpcam": partial(_greedy, _gpcam),
    "ax": ax,
}
