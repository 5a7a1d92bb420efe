"""Hyperparameters at the maximum of their posterior density."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from ..posterior import Data, cholesky, noise_of
from ..priors import Prior, Stationary
from .base import Arrays, Fitter

if TYPE_CHECKING:
    from ..problem import Problem

GROUP = 256
"""The likelihood treats groups of at most this many nearby rows as independent."""


def log_likelihood(prior: Prior, data: Data) -> Tensor:
    """Each sample's log marginal likelihood, (S,), less its constant. Differentiable once."""
    features = prior.embed(data.x)
    gram = prior.covariance(features, features) + torch.diag_embed(noise_of(prior, data))
    residuals = data.y - prior.mean(data.x)
    with torch.no_grad():
        factor = cholesky(gram)
        inverse = torch.cholesky_inverse(factor)
        alpha = (inverse @ residuals[..., None])[..., 0]
        value = -0.5 * (alpha * residuals).sum(1) - factor.diagonal(dim1=1, dim2=2).log().sum(1)
        slope = 0.5 * (alpha[:, :, None] * alpha[:, None] - inverse)
    # This has the likelihood's gradient, and spares differentiating through the factorisation.
    tangent = (slope * gram).sum((1, 2)) - (alpha * residuals).sum(1)
    return value + (tangent - tangent.detach())


def groups(data: Data) -> list[Data]:
    """Halve the data along their widest input until each part is small."""
    if len(data) <= GROUP:
        return [data]
    order = data.x[:, data.x.std(0).argmax()].argsort(stable=True)
    return [group for half in order.chunk(2) for group in groups(data[half])]


def maximise(
    build: Callable[[Tensor], Prior],
    centre: np.ndarray,
    spread: np.ndarray,
    data: Data,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """The most probable `theta`, (1, p), for `build(theta)` under independent normal priors."""
    parts = groups(data)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            tensor = data.y.new_tensor(theta[None]).requires_grad_()
            prior = build(tensor)
            fit = torch.stack([log_likelihood(prior, part) for part in parts]).sum()
            (slope,) = torch.autograd.grad(fit, tensor)
        z = (theta - centre) / spread
        return float(z @ z) / 2 - fit.item(), z / spread - slope[0].cpu().numpy()

    bounds = np.column_stack([centre - 5 * spread, centre + 5 * spread])
    options = {"maxiter": 40, "ftol": 1e-4, "gtol": 0.05}
    first = centre if start is None else start.ravel()
    return minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x[
        None
    ]


class Map(Fitter):
    """The single most probable set of hyperparameters."""

    kind: Literal["map"] = "map"
    """Selects this fitter."""

    def fit(
        self, problem: "Problem", data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        kernel, trend = problem.model.kernel, problem.model.trend
        centre, spread = Stationary.hyperprior(data.x.shape[1], trend)
        return {"theta": maximise(lambda t: Stationary(t, kernel, trend), centre, spread, data)}
