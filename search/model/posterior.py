"""Exact Gaussian-process inference: the likelihood of data, and means, variances and draws."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from .priors import NOISE_FLOOR, Prior

if TYPE_CHECKING:
    from botorch.models.model import Model

BLOCK = 60_000
"""Covariances are computed in blocks of about this many numbers, which stay in the cache."""
GROUP = 256
"""The likelihood treats groups of at most this many nearby rows as independent."""


@dataclass(frozen=True)
class Data:
    """Float64 training data: inputs (n, d), warped values (n,), and noise variances (n,).

    A noise variance of NaN means the prior's learned noise. Values of shape (n, k) are k
    independent outputs with the same prior and noise.
    """

    x: Tensor
    y: Tensor
    noise: Tensor
    extra: Tensor | None = None
    """Variances (n,) on top of that noise, which short exposures add."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Data":
        extra = None if self.extra is None else self.extra[rows]
        return Data(self.x[rows], self.y[rows], self.noise[rows], extra)


def noise_of(prior: Prior, data: Data) -> Tensor:
    """Each measurement's noise variance, (S, n)."""
    noise = torch.where(data.noise.isnan(), prior.noise(data.x), data.noise) + NOISE_FLOOR
    return noise if data.extra is None else noise + data.extra


def _residuals_of(prior: Prior, data: Data) -> Tensor:
    """Each output's values less the trend, (S, n, k)."""
    return data.y.reshape(len(data), -1) - prior.mean(data.x)[..., None]


def cholesky(matrix: Tensor) -> Tensor:
    """The lower factor, with the least jitter that rounding makes necessary."""
    factor, failed = torch.linalg.cholesky_ex(matrix)
    for power in range(-9, 1):
        if not failed.any():
            break
        jitter = 10.0**power * matrix.diagonal(dim1=-2, dim2=-1).detach().abs().add(NOISE_FLOOR)
        factor, failed = torch.linalg.cholesky_ex(matrix + torch.diag_embed(jitter))
    return factor


def log_likelihood(prior: Prior, data: Data) -> Tensor:
    """Each sample's log marginal likelihood, (S,), less its constant, summed over the outputs.

    It can be differentiated once.
    """
    features = prior.embed(data.x)
    gram = prior.covariance(features, features) + torch.diag_embed(noise_of(prior, data))
    residuals = _residuals_of(prior, data)
    outputs = residuals.shape[2]
    with torch.no_grad():
        factor = cholesky(gram)
        inverse = torch.cholesky_inverse(factor)
        alpha = inverse @ residuals
        volume = outputs * factor.diagonal(dim1=1, dim2=2).log().sum(1)
        value = -0.5 * (alpha * residuals).sum((1, 2)) - volume
        slope = 0.5 * (alpha @ alpha.mT - outputs * inverse)
    # This has the likelihood's gradient, and spares differentiating through the factorisation.
    tangent = (slope * gram).sum((1, 2)) - (alpha * residuals).sum((1, 2))
    return value + (tangent - tangent.detach())


def groups(data: Data) -> list[Data]:
    """Halve the data along their widest input until each part is small."""
    if len(data) <= GROUP:
        return [data]
    order = data.x[:, data.x.std(0).argmax()].argsort(stable=True)
    return [group for half in order.chunk(2) for group in groups(data[half])]


def mix(means: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of an equal mixture of the S samples."""
    if len(means) == 1:
        return means[0], variances[0]
    mean = means.mean(0)
    return mean, (variances + (means - mean).square()).mean(0).clamp_min(1e-12)


class Posterior:
    """An exact Gaussian process for each of a prior's S samples.

    It keeps its whitened cross-covariances with the `tracked` inputs, so that one more
    measurement costs one row of the factor, and one pass over those. `spare` rows are reserved.

    With values of shape (n, k), all k outputs share the factor and the cross-covariances, and
    means, variances and draws gain a last dimension of k.
    """

    def __init__(
        self, prior: Prior, data: Data, tracked: Tensor | None = None, spare: int = 0
    ) -> None:
        self.prior, self.data = prior, data
        tracked = data.x[:0] if tracked is None else tracked
        self._features, self._tracked = prior.embed(data.x), prior.embed(tracked)
        self._trend = prior.mean(tracked)
        self.samples, n = len(self._features), len(data)
        gram = self._gram(self._features)
        gram.diagonal(dim1=1, dim2=2).add_(noise_of(prior, data))
        # Rows added later go into `_tail`, so that the large factor is never copied.
        self._factor, self._tail = cholesky(gram), gram.new_empty(self.samples, 0, n)
        del gram
        self._cross = data.y.new_empty(self.samples, n + spare, len(tracked))
        self._variance = prior.variance(self._tracked).clone()
        for start in range(0, len(tracked), self._block):
            block = slice(start, start + self._block)
            self._cross[:, :n, block] = cross = self._whiten(self._tracked[:, block])
            self._variance[:, block] -= cross.square_().sum(1)

    @property
    def _block(self) -> int:
        return max(256, BLOCK // (self.samples * len(self.data)))

    def _solve(self, right: Tensor) -> Tensor:
        n = self._factor.shape[1]
        top = torch.linalg.solve_triangular(self._factor, right[:, :n], upper=False)
        if n == right.shape[1]:
            return top
        rest = right[:, n:] - self._tail[:, :, :n] @ top
        rest = torch.linalg.solve_triangular(self._tail[:, :, n:], rest, upper=False)
        return torch.cat([top, rest], dim=1)

    def _gram(self, features: Tensor) -> Tensor:
        gram = features.new_empty(self.samples, features.shape[1], features.shape[1])
        for start in range(0, features.shape[1], self._block):
            block = slice(start, start + self._block)
            gram[:, block] = self.prior.covariance(features[:, block], features)
        return gram

    def _whiten(self, features: Tensor) -> Tensor:
        return self._solve(self.prior.covariance(features, self._features).mT)

    def _residuals(self) -> Tensor:
        """The whitened residuals, (S, k, n)."""
        return self._solve(_residuals_of(self.prior, self.data)).mT

    def _mean(self, trend: Tensor, shift: Tensor) -> Tensor:
        """The trend (S, m) plus each output's shift (S, k, m), with outputs as in the data."""
        return trend + shift[:, 0] if self.data.y.ndim == 1 else trend[..., None] + shift.mT

    def _with_variance(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The means, and in their shape the variance (S, m) that all outputs share."""
        variance = variance.clamp_min(1e-12)
        return mean, variance if mean.ndim == 2 else variance[..., None].expand_as(mean)

    def given(self, data: Data) -> Self:
        """The posterior for `data`: this one's inputs, with any values, and perhaps more rows.

        This one stays valid, but shares its spare rows: of two extensions, only the later holds.
        """
        new = copy.copy(self)
        for row in range(len(self.data), len(data)):
            new._append(data[row : row + 1], row)
        new.data = data
        return new

    def _append(self, one: Data, n: int) -> None:
        features, noise = self.prior.embed(one.x), noise_of(self.prior, one)
        row = self._whiten(features).mT
        pivot = ((self.prior.variance(features) - row.square().sum(2)).clamp_min(0) + noise).sqrt()
        self._tail = torch.nn.functional.pad(self._tail, (0, 1, 0, 1))
        self._tail[:, -1, :n], self._tail[:, -1, n:] = row[:, 0], pivot
        self._features = torch.cat([self._features, features], dim=1)
        if n == self._cross.shape[1]:
            self._cross = torch.nn.functional.pad(self._cross, (0, 0, 0, 16))
        cross = self.prior.covariance(features, self._tracked) - row @ self._cross[:, :n]
        self._cross[:, n] = cross = cross[:, 0] / pivot
        self._variance = self._variance - cross.square()

    def expecting(self, x: Tensor) -> Self:
        """The posterior once inputs `x` have been measured and gave just what was expected."""
        y, data = mix(*self.moments(x))[0], self.data
        noise = torch.cat([data.noise, data.noise.nanmedian().expand(len(x))])
        if (extra := data.extra) is not None:
            extra = torch.cat([extra, extra.median().expand(len(x))])
        return self.given(Data(torch.cat([data.x, x]), torch.cat([data.y, y]), noise, extra))

    def without_extra(self) -> Tensor:
        """What each value is expected to have been without its `extra` noise."""
        if self.data.extra is None:
            return self.data.y
        white, n = self._residuals().mT, self._factor.shape[1]
        rest = torch.linalg.solve_triangular(self._tail[:, :, n:].mT, white[:, n:], upper=True)
        top = white[:, :n] - self._tail[:, :, :n].mT @ rest
        top = torch.linalg.solve_triangular(self._factor.mT, top, upper=True)
        noise = self.data.extra[:, None] * torch.cat([top, rest], dim=1).mean(0)
        return self.data.y - noise.view_as(self.data.y)

    def tracked_moments(self) -> tuple[Tensor, Tensor]:
        """Each sample's mean and variance at the tracked inputs, (S, m) each."""
        shift = self._residuals() @ self._cross[:, : len(self.data)]
        return self._with_variance(self._mean(self._trend, shift), self._variance)

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each sample's mean and variance at any inputs, (S, m) each."""
        residuals, means, variances = self._residuals(), [], []
        for block in x.split(self._block):
            features = self.prior.embed(block)
            cross = self._whiten(features)
            means.append(self._mean(self.prior.mean(block), residuals @ cross))
            variances.append(self.prior.variance(features) - cross.square().sum(1))
        return self._with_variance(torch.cat(means, dim=1), torch.cat(variances, dim=1))

    def joint(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each sample's mean (S, m) and covariance (S, m, m), which all outputs share."""
        features = self.prior.embed(x)
        cross = self._whiten(features)
        mean = self._mean(self.prior.mean(x), self._residuals() @ cross)
        return mean, torch.baddbmm(self._gram(features), cross.mT, cross, alpha=-1)

    def draw(self, x: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """Exact joint draws, (count, m), taking the samples in turn. The cost grows as m cubed."""
        mean, covariance = self.joint(x)
        covariance.diagonal(dim1=1, dim2=2).add_(1e-9)
        shape = (self.samples, -(-count // self.samples), *mean.shape[2:], len(x))
        normal = mean.new_tensor(rng.standard_normal(shape)).flatten(1, -2)
        draws = mean[:, None] + (normal @ cholesky(covariance).mT).view(shape).movedim(-1, 2)
        return draws.transpose(0, 1).flatten(0, 1)[:count]

    def as_botorch(self) -> "Model":
        """This posterior as a BoTorch model, for BoTorch's acquisition functions."""
        from .botorch_model import BotorchModel

        if self.data.y.ndim > 1:
            raise ValueError("A BoTorch model takes one output. Give values of shape (n,).")
        return BotorchModel(lambda x: mix(*self.moments(x)), self.joint, self.prior.noise)
