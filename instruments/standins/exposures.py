"""What a recorded spectrum would have been at another exposure.

Raw counts are thinned, which is exact. For any other map it is a model: white noise, of which a
fifth of the variance is read noise at the recorded exposure, and the rest shot noise.
"""

from functools import cached_property

import numpy as np

READ_NOISE = 0.2
"""The share of a full exposure's variance that a shorter exposure does not lessen."""
LEAST_NOISE = 0.005
"""No map counts as cleaner than this share of a typical channel's range, outliers aside."""
SAMPLED = 2000
"""How many spectra are enough to judge a map by."""


class ExposureModel:
    """Simulates other exposures of one map's spectra, (points, channels).

    `counts` says whether they are raw counts, and `least` is the lowest noise to assume in a
    channel. By default both are judged from the spectra.
    """

    def __init__(
        self, spectra: np.ndarray, *, counts: bool | None = None, least: float | None = None
    ) -> None:
        self._sample = spectra[:: len(spectra) // SAMPLED + 1].astype(float)
        self._counts, self._least = counts, least

    @cached_property
    def holds_counts(self) -> bool:
        """Whether the spectra are raw counts: whole numbers that come down to about zero."""
        if self._counts is not None:
            return self._counts
        values = self._sample[np.isfinite(self._sample)]
        is_whole = values.size and np.array_equal(values, values.round())
        return bool(is_whole and 0 <= values.min() <= 0.01 * values.mean())

    @cached_property
    def noise(self) -> float:
        """A channel's standard deviation in the recording, from second differences."""
        bends = np.abs(np.diff(self._sample, 2, axis=1))
        bends = bends[np.isfinite(bends)]
        seen = float(np.median(bends)) / 0.6745 / 6**0.5 if bends.size else 0.0
        if self._least is not None:
            return max(seen, self._least)
        low, high = np.quantile(np.nan_to_num(self._sample), [0.05, 0.95], axis=0)
        return max(seen, LEAST_NOISE * float(np.median(high - low)))

    def expose(self, spectrum: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
        """What the detector would read in this share of the recorded exposure, not scaled back.

        A longer exposure is only larger, since a recording's noise cannot be taken out.
        """
        spectrum = np.asarray(spectrum, dtype=float)
        if share >= 1:
            return share * spectrum
        if self.holds_counts:
            counts = np.nan_to_num(spectrum, posinf=0).clip(0).round().astype(np.int64)
            return np.where(np.isfinite(spectrum), rng.binomial(counts, share), spectrum)
        added = self.noise * np.sqrt((1 - READ_NOISE) / share + READ_NOISE / share**2 - 1)
        return share * (spectrum + rng.normal(0, added, spectrum.shape))
