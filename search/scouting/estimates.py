"""A steadier estimate of a short exposure's value, from its whole spectrum.

A feature reads few channels, while the others often rise and fall with it. So a value is split in
two: what the spectra's leading components predict, which is hardly noisy, and the rest, which is
believed only as far as it stands above its noise.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

FEWEST, MOST = 10, 256
"""The limits on the number of spectra that components are taken from."""
EDGE = 1.25
"""A component counts if its variance is this many times the most that noise alone would give."""
SURPRISE = 2.5
"""What the rest has beyond this many standard deviations is kept: it may be a rare species."""


@dataclass(frozen=True)
class Components:
    """The leading components of some spectra, and the scores of each on them."""

    centre: np.ndarray
    axes: np.ndarray
    """(k, channels): the weights that turn a centred spectrum into its scores."""
    noise: np.ndarray
    """The variance of each channel at the full exposure."""
    scores: np.ndarray
    """(n, k), orthonormal once each row is multiplied by its weight."""
    weights: np.ndarray

    @classmethod
    def of(cls, spectra: np.ndarray, growth: np.ndarray, pairs: np.ndarray) -> Self | None:
        """Those that stand above the noise, which the `pairs` of rows at one point reveal."""
        weights = 1 / np.sqrt(np.maximum(growth, np.median(growth)))
        centre = np.average(spectra, axis=0, weights=weights**2)
        squares = np.square(spectra[pairs[:, 0]] - spectra[pairs[:, 1]])
        seen = (squares / growth[pairs].sum(axis=1)[:, None]).mean(axis=0)
        if not (usual := seen.mean()) > 0:
            return None
        # Read noise is the same in every channel, and shot noise follows the signal.
        terms = np.column_stack(
            [np.ones(len(centre)), (centre - centre.min()) / (np.ptp(centre) or 1)]
        )
        noise = usual * np.maximum(terms @ nnls(terms, seen / usual)[0], 0.05)
        white = weights[:, None] * (spectra - centre) / np.sqrt(noise)
        count, channels = white.shape
        sizes, scores = (part[..., ::-1] for part in np.linalg.eigh(white @ white.T))
        edge = EDGE * np.mean(weights**2 * growth) * (count**0.5 + channels**0.5) ** 2
        kept = np.flatnonzero((sizes > edge) & (np.square(scores).max(axis=0) < 0.7))[: count // 4]
        if not len(kept):
            return None
        axes = (scores[:, kept] / sizes[kept]).T @ white / np.sqrt(noise)
        return cls(centre, axes, noise, scores[:, kept] / weights[:, None], weights)


@dataclass(frozen=True)
class Estimator:
    """Estimates one outcome. Variances are in units of `size` squared, at the full exposure."""

    mean: float
    size: float
    centre: np.ndarray
    slopes: np.ndarray
    """The prediction, less `mean` and over `size`, is these times the centred spectrum."""
    signal: tuple[float, float]
    """The variance over the sample of the prediction, and of the rest."""
    noise: tuple[float, float]
    """The variance of the noise in each of the two."""
    _predicted: list[float] = field(default_factory=list)

    @classmethod
    def learned(
        cls, components: Components, values: np.ndarray, growth: np.ndarray, pairs: np.ndarray
    ) -> Self | None:
        """The estimator for the values of the components' spectra; None if they predict nothing."""
        weights, scores = components.weights**2, components.scores
        mean, size = float(np.average(values, weights=weights)), float(np.ptp(values))
        if not size:
            return None
        values = (values - mean) / size
        slopes = scores.T @ (weights * values)
        doubt = np.sum(weights * (values - scores @ slopes) ** 2) / (len(values) - len(slopes) - 1)
        trust = np.maximum(1 - doubt / (slopes**2 + 1e-300), 0)
        if not trust.any():
            return None
        own = (weights * (scores**2 @ trust) + weights / weights.sum()).clip(max=0.8)
        predicted = scores @ (trust * slopes)
        rest = values - predicted
        slopes = (trust * slopes) @ components.axes
        noise = float(slopes**2 @ components.noise)
        spread = np.average(predicted**2, weights=weights)
        signal = max(spread - noise * np.average(growth - 1, weights=weights), spread / 10)
        left, left_noise = _split(rest / np.sqrt(1 - own), rest, growth, pairs)
        return cls(mean, size, components.centre, slopes, (signal, left), (noise, left_noise))

    def _weighed(self, excess: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weight of the prediction and of the rest, and the variance that then is added."""
        (first, rest), (noise, rest_noise) = self.signal, self.noise
        kept = rest / (rest + rest_noise * excess**2)
        gain = (first + rest) / (first + kept * rest)
        return gain, gain * kept, gain**2 * (first + kept * rest + noise * excess**2) - first - rest

    def extra(self, excess: np.ndarray) -> np.ndarray:
        """The error (sd) of estimates whose exposures add `excess` times a full one's noise."""
        return self.size * np.sqrt(np.maximum(self._weighed(excess)[2], 0)) * (excess > 0)

    def predicted(self, spectra: list[np.ndarray | None]) -> np.ndarray:
        """The prediction for each of a growing list of spectra; NaN for one that is not alike."""
        for spectrum in spectra[len(self._predicted) :]:
            alike = spectrum is not None and len(spectrum) == len(self.centre)
            gaps = spectrum - self.centre if alike else None
            self._predicted.append(np.nan if gaps is None else np.nansum(gaps * self.slopes))
        return np.array(self._predicted[: len(spectra)])

    def estimates(
        self, values: np.ndarray, predicted: np.ndarray, excess: np.ndarray
    ) -> np.ndarray:
        """What full exposures are expected to have given."""
        (gain, kept, _), rest = self._weighed(excess), (values - self.mean) / self.size - predicted
        limit = SURPRISE * np.sqrt(self.signal[1] + self.noise[1] * excess**2)
        usual = rest.clip(-limit, limit)
        return self.mean + self.size * (gain * predicted + kept * usual + rest - usual)


def _split(
    rest: np.ndarray, repeated: np.ndarray, growth: np.ndarray, pairs: np.ndarray
) -> tuple[float, float]:
    """How much of the rest's variance is the sample's, and how much a full exposure's noise."""
    squares, excess = np.square(rest), np.maximum(growth - 1, 0)
    gaps = np.square(repeated[pairs[:, 0]] - repeated[pairs[:, 1]]) / growth[pairs].sum(axis=1)
    total = np.average(squares, weights=1 / growth) + 1e-12
    signals = total * np.geomspace(0.01, 2, 16)[:, None, None]
    noises = (np.mean(squares / growth) + 1e-12) * np.geomspace(0.01, 2, 24)[:, None]
    variances = signals + noises * excess
    logs = (np.log(variances) + squares / variances).sum(axis=2)
    chances = softmax(-0.5 * (logs + (np.log(noises) + gaps / noises).sum(axis=1)))
    return float(np.sum(chances * signals[..., 0])), float(np.sum(chances * noises[:, 0]))
