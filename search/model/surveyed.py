"""A Gaussian process that follows a survey image, as far as the results bear the image out."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from .priors import TwoScales, distance, rbf

HYPERPRIOR = {
    "row shift": (0.0, 1.0),
    "column shift": (0.0, 1.0),
    "curve": (-2.5, 1.5),
    "local curve": (-2.5, 1.5),
    "local line": (-3.0, 1.5),
    "curve's length": (0.3, 0.5),
    "line": (-1.5, 1.5),
    "line in the detail": (-1.6, 1.5),
    "line in the surroundings": (-1.6, 1.5),
}
"""The centre and spread of each normal prior. Shifts are in pixels; the rest are logarithms, of
a length scale in the image's level and of the variance of each part."""


class Surveyed(TwoScales):
    """A process over position, plus lines and curves in the image's level, local and overall.

    The last two inputs are a row and column of `levels` (see `Layers`), which is read at a learned
    shift from there. `theta` has one row: that of `TwoScales`, then the entries of `HYPERPRIOR`.
    """

    def __init__(self, theta: Tensor, levels: Tensor, kernel: str, trend: str) -> None:
        super().__init__(theta[:, : -len(HYPERPRIOR)], kernel, trend)
        own, self._channels = theta[0, -len(HYPERPRIOR) :], len(levels) - 2
        self.shift, self._levels = own[:2], levels[None]
        self._curve, self._local_curve, self._local_line, self._length = own[2:6].exp()
        self._slopes = (own[[6] * self._channels + [7, 8]] / 2).exp()
        self._pitch = 2 / (levels.new_tensor(levels.shape[1:]) - 1)

    @staticmethod
    def extended(centre: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A hyperprior of `TwoScales`, with the image's part. Position then explains less."""
        centres, spreads = np.transpose(list(HYPERPRIOR.values()))
        return np.r_[-0.9, centre[1:-2], -1.8, centre[-1], centres], np.r_[1.0, spread[1:], spreads]

    def place(self, x: Tensor) -> Tensor:
        return super().embed(x[:, :-2])

    def embed(self, x: Tensor) -> Tensor:
        at = ((x[:, -2:] + self.shift) * self._pitch - 1).flip(1)[None, None]
        levels = grid_sample(self._levels, at, padding_mode="border", align_corners=True)
        return torch.cat([self.place(x), levels[:, :, 0].mT], dim=2)

    def _parts(self, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of some features: the position, the image's channels, and what the lines multiply."""
        place, levels = a.tensor_split([self.lengths.shape[1]], dim=2)
        return place, levels[..., : self._channels], levels * self._slopes

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        (place_a, level_a, line_a), (place_b, level_b, line_b) = self._parts(a), self._parts(b)
        alike = rbf(distance(level_a / self._length, level_b / self._length))
        local = torch.baddbmm(self.signal, self._local_line * level_a, level_b.mT)
        overall = (line_a @ line_b.mT).addcmul_(alike, self._curve)
        apart, local = distance(place_a, place_b), local.addcmul_(alike, self._local_curve)
        return overall.add_(self._broad(apart)).addcmul_(self._correlation(apart), local)

    def variance(self, a: Tensor) -> Tensor:
        _, level, line = self._parts(a)
        lines = self._local_line * level.square().sum(2) + line.square().sum(2)
        return self.signal + self.background + self._curve + self._local_curve + lines

    def mean(self, x: Tensor) -> Tensor:
        return super().mean(x[:, :-2])


class IgnoringSurvey(TwoScales):
    """A process over position alone, on the same inputs as `Surveyed`."""

    def embed(self, x: Tensor) -> Tensor:
        return super().embed(x[:, :-2])

    def mean(self, x: Tensor) -> Tensor:
        return super().mean(x[:, :-2])
