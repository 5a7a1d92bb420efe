"""Gaussian-process priors: what a fitter's hyperparameter samples mean."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

NOISE_FLOOR = 1e-6
"""The least noise variance, which keeps repeated points from making the factor singular."""


def distance(a: Tensor, b: Tensor) -> Tensor:
    """Euclidean distances between (..., m, e) and (..., k, e), differentiable at zero too."""
    ones = a.new_ones(a.shape[-1])  # A product sums short rows far faster than `sum` does.
    own = a.square() @ ones
    squares, others = (-2 * a @ b.mT).add_(own.unsqueeze(-1)), own if b is a else b.square() @ ones
    return squares.add_(others.unsqueeze(-2)).clamp_min_(1e-30).sqrt_()


def rbf(r: Tensor) -> Tensor:
    """The squared-exponential correlation at distance `r`, in length scales."""
    return r.square().mul_(-0.5).clamp_min_(-100).exp_()


def matern52(r: Tensor) -> Tensor:
    """The Matérn-5/2 correlation."""
    s = r * -math.sqrt(5)
    return (1 - s).addcmul_(s, s, value=1 / 3).mul_(torch.exp(s))


def matern32(r: Tensor) -> Tensor:
    """The Matérn-3/2 correlation."""
    s = r * -math.sqrt(3)
    return (1 - s) * torch.exp(s)


KERNELS: dict[str, Callable[[Tensor], Tensor]] = {
    "matern52": matern52,
    "matern32": matern32,
    "rbf": rbf,
}
TRENDS = {"constant": 0, "linear": 1, "quadratic": 2}


class Prior(ABC):
    """S samples of a Gaussian process, on inputs `x` of shape (m, d).

    Only `embed` sees the inputs' meaning: its result is cached, so it may be a costly map.
    """

    @abstractmethod
    def embed(self, x: Tensor) -> Tensor:
        """The features that `covariance` and `variance` read, (S, m, e)."""

    def place(self, x: Tensor) -> Tensor:
        """The features between which distances count as length scales, (S, m, e)."""
        return self.embed(x)

    @abstractmethod
    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        """(S, m, k), from features (S, m, e) and (S, k, e)."""

    @abstractmethod
    def variance(self, a: Tensor) -> Tensor:
        """The diagonal of `covariance(a, a)`, (S, m)."""

    @abstractmethod
    def mean(self, x: Tensor) -> Tensor:
        """The trend, (S, m)."""

    @abstractmethod
    def noise(self, x: Tensor) -> Tensor:
        """The variance of a measurement's noise, (S, m)."""


class Stationary(Prior):
    """A polynomial trend, and a kernel with one length scale per input.

    A row of `theta` holds the logarithms of the signal variance, the noise variance and the d
    length scales, then the trend's constant and d coefficients for each power.
    """

    def __init__(self, theta: Tensor, kernel: str = "matern52", trend: str = "constant") -> None:
        self._correlation, self._degree = KERNELS[kernel], TRENDS[trend]
        inputs = (theta.shape[1] - 3) // (1 + self._degree)
        scales = theta[:, : 2 + inputs].exp()
        self.signal, self.nugget, self.lengths = scales.split([1, 1, inputs], dim=1)
        self.coefficients = theta[:, 2 + inputs :]

    @staticmethod
    def hyperprior(inputs: int, trend: str = "constant") -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread of independent normal priors on `theta`.

        Length scales start at 0.15 of a map's width, and grow with the number of inputs.
        """
        length = 0.15 * max(inputs / 2, 1) * min(1, math.sqrt(10 / inputs))
        terms = 1 + inputs * TRENDS[trend]
        centre = [0, math.log(0.02), *[math.log(length)] * inputs, *[0] * terms]
        spread = [1, 2.5, *[0.7 if inputs <= 3 else 1] * inputs, *[1] * terms]
        return np.array(centre, dtype=float), np.array(spread, dtype=float)

    def embed(self, x: Tensor) -> Tensor:
        return (x - 0.5) / self.lengths[:, None]

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        return self.signal[:, None] * self._correlation(distance(a, b))

    def variance(self, a: Tensor) -> Tensor:
        return self.signal.expand(-1, a.shape[1])

    def mean(self, x: Tensor) -> Tensor:
        powers = [(2 * x - 1) ** power for power in range(1, self._degree + 1)]
        return self.coefficients @ torch.cat([x.new_ones(len(x), 1), *powers], dim=1).T

    def noise(self, x: Tensor) -> Tensor:
        return self.nugget.expand(-1, len(x))


class TwoScales(Stationary):
    """A process of small features on a smooth background, which a map may have at a slant.

    A row of `theta` is that of `Stationary`, then the logarithm of the background's variance, then
    the shear that turns the length scales off the axes. Only two inputs are sheared.
    """

    BROADER = 4.5
    """The background's length scales, over those of the features."""

    def __init__(self, theta: Tensor, kernel: str = "matern52", trend: str = "constant") -> None:
        super().__init__(theta[:, :-2], kernel, trend)
        self._log_background, shear = theta[:, -2:, None].split(1, dim=1)
        self.background = self._log_background[:, 0].exp()
        self._stretch = torch.diag_embed(1 / self.lengths)
        if self.lengths.shape[1] == 2:
            self._stretch = self._stretch * shear.cosh() + self._stretch.flip(2) * shear.sinh()

    @staticmethod
    def hyperprior(inputs: int, trend: str = "constant") -> tuple[np.ndarray, np.ndarray]:
        """It expects small features, of similar size on each axis, and some noise."""
        centre, spread = Stationary.hyperprior(inputs, trend)
        centre[:2], spread[:2] = (-0.5, math.log(0.03)), (0.7, 1.5)
        centre[2 : 2 + inputs] += math.log(0.55)
        spread[2 : 2 + inputs] *= 0.45
        return np.r_[centre, -1.2, 0], np.r_[spread, 1.0, 0.25]

    def embed(self, x: Tensor) -> Tensor:
        return (x - 0.5) @ self._stretch

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        apart = distance(a, b)
        return (self.signal[:, None] * self._correlation(apart)).add_(self._broad(apart))

    def _broad(self, apart: Tensor) -> Tensor:
        exponent = torch.addcmul(self._log_background, apart, apart, value=-0.5 / self.BROADER**2)
        return exponent.clamp_min_(-100).exp_()

    def variance(self, a: Tensor) -> Tensor:
        return (self.signal + self.background).expand(-1, a.shape[1])
