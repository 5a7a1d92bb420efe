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


def _snap(unit: np.ndarray, targets: np.ndarray) -> Iterator[int]:
    """The nearest point not yet taken to each target."""
    taken = np.zeros(len(unit))
    for target in targets[: len(unit)]:
        index = int(np.argmin(np.square(unit - target).sum(axis=1) + taken))
        taken[index] = np.inf
        yield index


def _starts(unit: np.ndarray, seed: int) -> list[int]:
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
    unit, picks, fitted = problem.unit, list(starts) or _starts(problem.unit, seed), 0
    score = make(unit.shape[1])
    yield from list(picks)
    while len(free := np.setdiff1d(np.arange(len(unit)), picks)):
        refit = len(picks) >= 1.1 * fitted
        fitted = len(picks) if refit else fitted
        y = problem.values[picks]
        scores = score(unit[picks], (y - y.mean()) / (y.std(ddof=1) or 1), unit[free], refit)
        picks.append(int(free[np.argmax(scores)]))
        yield picks[-1]


def _tuned(inputs: int, length: float = 0.15, doubt: float = 0.5, noise: float = 0.02) -> Scorer:
    """EI on a Matérn-5/2 GP with a log-normal length-scale prior around `length` of the map."""
    centre = np.log([length] * inputs + [1.0, noise])
    spread = np.array([doubt] * inputs + [1.0, 2.0])
    theta = centre.copy()

    def kernel(a: np.ndarray, b: np.ndarray, theta: np.ndarray) -> np.ndarray:
        r = 5**0.5 * cdist(a / np.exp(theta[:-2]), b / np.exp(theta[:-2]))
        return np.exp(theta[-2] - r) * (1 + r + r * r / 3)

    def factor(x: np.ndarray, theta: np.ndarray) -> np.ndarray:
        noise = (np.exp(theta[-1]) + 1e-6) * np.eye(len(x))
        return np.linalg.cholesky(kernel(x, x, theta) + noise)

    def loss(theta: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
        root = factor(x, theta)
        white = np.append(linalg.solve_triangular(root, y, lower=True), (theta - centre) / spread)
        return 0.5 * white @ white + np.log(root.diagonal()).sum()

    def score(x: np.ndarray, y: np.ndarray, candidates: np.ndarray, refit: bool) -> np.ndarray:
        if refit:
            bounds = optimize.Bounds(centre - 5 * spread, centre + 5 * spread)
            theta[:] = optimize.minimize(loss, theta, (x, y), bounds=bounds, tol=1e-5).x
        inverse = linalg.solve_triangular(factor(x, theta), np.eye(len(x)), lower=True)
        cross = inverse @ kernel(x, candidates, theta)
        sd = np.sqrt(np.maximum(np.exp(theta[-2]) - np.einsum("ij,ij->j", cross, cross), 1e-12))
        z = (inverse @ y @ cross - y.max()) / sd
        return sd * (z * special.ndtr(z) + np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi))

    return score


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

    unit, picks = problem.unit, _starts(problem.unit, seed)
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
    "tuned_ei": partial(_greedy, _tuned),
    "short_ei": partial(_greedy, partial(_tuned, length=0.1, doubt=0.28, noise=0.002)),
    "botorch": partial(_greedy, _botorch),
    "xopt": partial(_greedy, _xopt),
    "gpcam": partial(_greedy, _gpcam),
    "ax": ax,
}
