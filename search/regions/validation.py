"""How well the model predicts each result from the others."""

from dataclasses import dataclass

import numpy as np
import torch

from ..model.posterior import cholesky, mix, noise_of
from ..view import View

MOST = 500
"""Of more results than this, an even sample is checked, each against the rest of that sample."""


@dataclass(frozen=True)
class Validation:
    """Results beside what the model predicts when each is left out, in the user's units."""

    steps: np.ndarray
    """Earlier results have negative steps."""
    measured: np.ndarray
    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """With `low`, the 95% interval of a measurement there."""
    noise: float
    """The standard deviation of a typical measurement, detail too fine for the model included."""
    held: float
    """The share of the intervals that hold their measurement."""


def validate(view: View) -> Validation:
    """Check the first objective's model. Its hyperparameters stay those fitted to all results."""
    belief, sign = view.belief, next(iter(view.problem.objectives.values()))
    some = np.unique(np.linspace(0, len(belief.rows) - 1, MOST).round().astype(int))
    prior, data, rows = belief.posterior.prior, belief.posterior.data[some], belief.rows[some]
    features, noise = prior.embed(data.x), noise_of(prior, data)
    gram = prior.covariance(features, features) + torch.diag_embed(noise)
    precision = torch.cholesky_inverse(cholesky(gram))
    variances = 1 / precision.diagonal(dim1=1, dim2=2)
    misses = (precision @ (data.y - prior.mean(data.x))[..., None])[..., 0] * variances
    mean, variance = (one.cpu().numpy() for one in mix(data.y - misses, variances))
    levels = sign * belief.warp.inverse(mean + np.outer([-1.96, 0, 1.96], np.sqrt(variance)))
    (low, predicted, high), measured = np.sort(levels, axis=0), sign * view.evidence.values[rows, 0]
    typical = np.median(belief.values) + np.array([-1, 1]) * float(noise.median().sqrt())
    sd = float(np.ptp(belief.warp.inverse(typical))) / 2
    held = float(np.mean((low <= measured) & (measured <= high)))
    return Validation(rows - view.evidence.warm, measured, predicted, low, high, sd, held)
