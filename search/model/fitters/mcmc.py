"""Hyperparameter samples from Pyro's NUTS, by one chain that goes on from refit to refit."""

import threading
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from ..fitter import Arrays, FitProblem, Fitter, maximise
from ..posterior import Data, groups, log_likelihood
from ..priors import Stationary

Potential = Callable[[Tensor], Tensor]
SETTLE = 3
"""The transitions that a warm chain discards at each refit, to adjust to the new results."""
_PYRO = threading.Lock()
"""Pyro draws from torch's global generator, so chains in different threads take turns."""


def whitening(potential: Potential, mode: Tensor) -> Tensor:
    """The matrix that makes the posterior round near its mode. It is never wider than the prior."""

    def slope(z: Tensor) -> Tensor:
        z = z.clone().requires_grad_()
        return torch.autograd.grad(potential(z), z)[0]

    shifts = 0.01 * torch.eye(len(mode), dtype=mode.dtype)
    hessian = (torch.stack([slope(mode + shift) for shift in shifts]) - slope(mode)) / 0.01
    curvatures, axes = torch.linalg.eigh((hessian + hessian.T) / 2)
    return (axes * curvatures.clamp_min(1).rsqrt()) @ axes.T


def chain(potential: Potential, start: Tensor, step: float, length: int, seed: int) -> Tensor:
    """The positions after each of `length` transitions of NUTS."""
    from pyro.infer import NUTS

    kernel = NUTS(
        potential_fn=lambda sites: potential(sites["z"]),
        step_size=step,  # pyright: ignore[reportArgumentType]
        adapt_step_size=False,
        adapt_mass_matrix=False,
        max_tree_depth=5,
    )
    kernel.initial_params = sites = {"z": start}
    with _PYRO, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        kernel.setup(0)
        return torch.stack([(sites := kernel.sample(sites))["z"].detach() for _ in range(length)])


class Mcmc(Fitter):
    """Averages over hyperparameters drawn by NUTS, which is safer when results are few."""

    warm: ClassVar[bool] = True

    kind: Literal["mcmc"] = "mcmc"
    """Selects this fitter."""
    samples: int = Field(default=8, ge=1, le=512)
    """The number of draws that the model averages over."""
    thinning: PositiveInt = 1
    """The number of transitions for each draw kept."""
    warmup: NonNegativeInt = 30
    """The transitions discarded at the first fit. Later fits continue the same chain."""

    def fit(
        self, problem: FitProblem, data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        def build(theta: Tensor) -> Stationary:
            return Stationary(theta, problem.model.kernel, problem.model.trend)

        centre, spread = Stationary.hyperprior(data.x.shape[1], problem.model.trend)
        mode = maximise(build, centre, spread, data, previous["mode"] if previous else None)
        parts, origin, scale = groups(data), torch.tensor(centre), torch.tensor(spread)

        def potential(z: Tensor) -> Tensor:
            """The negative log density at `z`, in units of the prior. It is kept on the CPU."""
            prior = build((origin + scale * z.clamp(-6, 6)).to(data.y)[None])
            fit = torch.cat([log_likelihood(prior, part) for part in parts]).sum()
            return 0.5 * z @ z - fit.cpu()

        last = previous or {"theta": mode, "step": np.array([1.2 * len(centre) ** -0.25])}
        discarded = SETTLE if previous else self.warmup
        with torch.enable_grad():
            axes = whitening(potential, (torch.tensor(mode[0]) - origin) / scale)
            path = chain(
                lambda u: potential(axes @ u),
                torch.linalg.solve(axes, (torch.tensor(last["theta"][-1]) - origin) / scale),
                last["step"].item(),
                discarded + self.samples * self.thinning,
                int(rng.integers(2**63)),
            )
        kept = path[discarded:][self.thinning - 1 :: self.thinning] @ axes.T
        stuck = int((path[1:] == path[:-1]).all(dim=1).sum()) / len(path)
        step = np.minimum(last["step"] * np.exp(0.1 - stuck), 1.0)
        return {"theta": (origin + scale * kept).numpy(), "mode": mode, "step": step}
