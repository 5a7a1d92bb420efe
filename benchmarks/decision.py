"""The time of `tell` plus `ask`, beside Optuna and BoTorch: `python -m benchmarks.decision`.

Two inputs and 10,000 candidates, on a function with several peaks and noise. Nothing is prepared
ahead. Our mean is over 20 steps or as many more as hold a refit, so that one always counts. With
one thread the time is CPU time, which other work on the machine changes little.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.stats import sem
from threadpoolctl import threadpool_limits

from labscout.search import Grid, Search

GRID = Grid([np.linspace(0, 1, 100)] * 2)
Loop = Callable[[np.ndarray, np.random.Generator], Iterator[None]]
"""Given the points measured so far, makes one decision each time it is advanced."""


def measure(point: np.ndarray, rng: np.random.Generator) -> float:
    """Six peaks of different heights, with noise."""
    x, y = point
    return float(np.sin(14 * x) * np.sin(9 * y) * (1 + x + y / 2) + 0.05 * rng.standard_normal())


def labscout(points: np.ndarray, rng: np.random.Generator) -> Iterator[None]:
    """The default strategy."""
    search = Search(GRID, seed=int(rng.integers(1000)), budget=2 * len(points))
    for point in points:
        search.tell(point, measure(point, rng))
    while True:
        pick = search.ask()
        yield
        search.tell(pick, measure(pick.point, rng))


def optuna(points: np.ndarray, rng: np.random.Generator) -> Iterator[None]:
    """Optuna's GPSampler, with continuous inputs, on which it is quickest."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ranges = {name: optuna.distributions.FloatDistribution(0, 1) for name in "xy"}
    sampler = optuna.samplers.GPSampler(seed=int(rng.integers(1000)))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point in points:
        params, value = dict(zip("xy", point.tolist(), strict=True)), measure(point, rng)
        study.add_trial(optuna.create_trial(params=params, distributions=ranges, value=value))
    while True:
        trial = study.ask(ranges)
        yield
        study.tell(trial, measure(np.array([trial.params[name] for name in "xy"]), rng))


def botorch(points: np.ndarray, rng: np.random.Generator) -> Iterator[None]:
    """SingleTaskGP, refitted from its last hyperparameters, and LogEI by its own optimiser."""
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    x, y = torch.tensor(points), torch.tensor([[measure(p, rng)] for p in points]).double()
    bounds, state = torch.tensor([[0.0, 0.0], [1.0, 1.0]]).double(), {}
    while True:
        model = SingleTaskGP(x, y)
        model.load_state_dict(state, strict=False)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        state = dict(model.named_parameters())
        gain = LogExpectedImprovement(model, y.max())
        point, _ = optimize_acqf(gain, bounds, q=1, num_restarts=4, raw_samples=512)
        yield
        value = measure(point[0].numpy(), rng)
        x, y = torch.cat([x, point]), torch.cat([y, y.new_tensor([[value]])])


def seconds(loop: Loop, measured: int, steps: int, seed: int) -> float:
    """The mean time of a decision. The first, which starts from nothing, is left out."""
    rng = np.random.default_rng(seed)
    decisions = loop(GRID.spread(measured, rng), rng)
    next(decisions)
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    for _ in range(steps):
        next(decisions)
    return (clock() - start) / steps


def main() -> None:
    """Print a row for each number of threads and of points measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rival-steps", type=int, nargs=3, default=(10, 5, 2), metavar="N")
    parser.add_argument("--threads", type=int, nargs="+", default=(1, 2))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    gap = Search(GRID).problem.model.fit.gap
    print("| threads | points | labscout (ms) | Optuna (ms) | BoTorch (ms) | against the faster |")
    print("|---" * 6 + "|")
    for threads in options.threads:
        torch.set_num_threads(threads)
        for measured, few in zip((50, 200, 1000), options.rival_steps, strict=True):
            plan = {labscout: max(20, gap(measured)), optuna: few, botorch: few}
            with threadpool_limits(threads):
                times = [
                    [1e3 * seconds(loop, measured, steps, seed) for seed in range(options.seeds)]
                    for loop, steps in plan.items()
                ]
            cells = " | ".join(f"{np.mean(t):.1f} ± {sem(t):.1f}" for t in times)
            ours, *rivals = np.mean(times, axis=1)
            print(f"| {threads} | {measured} | {cells} | {min(rivals) / ours:.0f}x |", flush=True)


if __name__ == "__main__":
    main()
