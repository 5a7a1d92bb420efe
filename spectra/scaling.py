"""What makes spectra of different exposures comparable."""

from typing import NamedTuple

import numpy as np

from .artefacts import remove_cosmic_rays

SIGNIFICANCE = 4.0
"""Standard errors by which an offset must differ from nothing to be believed."""


class Scaling(NamedTuple):
    """How one raw spectrum differs from a full exposure under the campaign's own dark."""

    share: float = 1.0
    """Its exposure, over the full one."""
    offset: np.ndarray | float = 0.0
    """What the detector reads at no exposure at all. Only the rest grows with the exposure."""
    dark: np.ndarray | None = None
    """A full exposure in the dark, taken during the campaign."""

    def to_full(self, raw: np.ndarray) -> np.ndarray:
        """What a full exposure would have read."""
        return raw if self.share == 1 else self.offset + (raw - self.offset) / self.share


UNSCALED = Scaling()


def find_offset(short: np.ndarray, long: np.ndarray, ratio: float) -> np.ndarray:
    """The offset, from several short exposures, (exposures, channels), and a long one of the same.

    `ratio` is their length over its length. An error in the offset is magnified in every short
    exposure alike, so of its level and its pattern, only what stands out of the noise is kept.
    """
    offsets, variance = _by_channel(short, long, ratio)
    known = np.isfinite(offsets)
    if not known.any():
        return np.zeros_like(offsets)
    level, spread = offsets[known].mean(), offsets[known].var()
    has_pattern = spread > variance * (1.5 + SIGNIFICANCE * np.sqrt(2 / known.sum()))
    pattern = np.where(known, offsets - level, 0) * (1 - variance / spread if has_pattern else 0)
    has_level = abs(level) > SIGNIFICANCE * np.sqrt(variance / known.sum())
    return pattern + (level if has_level else 0)


def shows_no_growth(short: np.ndarray, long: np.ndarray, ratio: float) -> bool:
    """Whether a clear spectrum is about as strong in the short exposures as in the long one."""
    known = np.isfinite(short).all(axis=0) & np.isfinite(long)
    if known.sum() < 2:
        return False
    short, long = short[:, known], remove_cosmic_rays(long[known])
    noise = float(np.var(short, axis=0, ddof=1).mean())
    shared = np.cov(np.median(short, axis=0), long)[0, 1]
    return bool(shared > max((1 + ratio) / 2 * long.var(ddof=1), 2 * noise))


def _by_channel(short: np.ndarray, long: np.ndarray, ratio: float) -> tuple[np.ndarray, float]:
    """Each channel's offset, and the mean variance of that estimate."""
    short = without_rays(short)
    mean = short.mean(axis=0)
    long = long - _rays(long - mean)
    scatter = np.var(short, axis=0, ddof=1)
    noise = float(scatter[np.isfinite(scatter)].mean()) if np.isfinite(scatter).any() else 0.0
    return (mean - ratio * long) / (1 - ratio), noise * (1 / len(short) + ratio) / (1 - ratio) ** 2


def without_rays(exposures: np.ndarray) -> np.ndarray:
    """Several exposures of the same, (exposures, channels), less the spikes that few have."""
    typical = np.median(exposures, axis=0)
    return np.array([one - _rays(one - typical) for one in exposures])


def _rays(difference: np.ndarray) -> np.ndarray:
    """The spikes in the difference of two exposures, in which a hot pixel's offset cancels."""
    return np.nan_to_num(difference - remove_cosmic_rays(difference))
