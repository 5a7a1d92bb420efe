"""How much noisier a short exposure is than a full one, learned from points measured twice.

At a share f of the full exposure, a result scaled to the full exposure has the variance
sd² · ((1 - read) / f + read / f²), where `read` is the part of a full one's that is read noise.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from ..history import Evidence
from ..model.belief import Series
from .estimates import FEWEST, MOST, Components, Estimator

ODDS = np.linspace(-9, 3, 25)
"""The log odds of `read` that are weighed."""
USUAL, DOUBT = -2.0, 2.0
"""The centre and spread of the normal prior on those log odds."""
WORTH = 16
"""A pair of spectra counts as this many pairs of values at most: its noise varies with place."""
WILD = 30
"""A squared difference counts as at most this many times the median: it may hold a cosmic ray."""
PAIRS = 64
"""Only the earliest pairs of spectra are read."""


def growth(shares: ArrayLike, read: np.ndarray | float) -> np.ndarray:
    """The variance at these shares of the full exposure, over that at the full one."""
    shares = np.asarray(shares)
    return (1 - read) / shares + read / shares**2


@dataclass(frozen=True)
class Noise:
    """The detector's noise, as far as it is known. What is not known yet is zero."""

    sd: np.ndarray
    """Of each outcome, at the full exposure."""
    channel_sd: float
    """Of a typical channel of the spectrum, at the full exposure."""
    read: float
    pairs: int
    """The number of repeats behind these figures."""
    estimators: list[Estimator | None]
    """For each outcome that the spectra help to estimate."""

    @classmethod
    def learned(cls, evidence: Evidence, rejected: np.ndarray) -> Self:
        """The noise that best explains how results at one point differ."""
        sound = ~rejected & ~evidence.struck & ~evidence.lower_bound
        pairs = _repeats(evidence, sound)
        reads = expit(ODDS)[:, None]
        expected = growth(evidence.shares[pairs], reads[..., None]).sum(axis=2)
        gaps = [_value_gaps(column, pairs) for column in evidence.values.T]
        channel_gaps, channels = _spectrum_gaps(evidence, pairs)
        fits = [_fit(one, expected) for one in (*gaps, channel_gaps)]
        weights = [*[1] * len(gaps), min(channels, WORTH)]
        logs = sum(weight * log for weight, (_, log) in zip(weights, fits, strict=True))
        chances = softmax(logs - 0.5 * ((ODDS - USUAL) / DOUBT) ** 2)
        best = int(np.searchsorted(chances.cumsum(), 0.5))
        *sd, channel_sd = (float(sds[best]) for sds, _ in fits)
        read = float(reads[best, 0])
        return cls(np.array(sd), channel_sd, read, len(pairs), _estimators(evidence, sound, read))

    def excess(self, shares: ArrayLike) -> np.ndarray:
        """The noise that these exposures add to a full one's, in its standard deviations."""
        return np.sqrt(np.maximum(growth(shares, self.read) - 1, 0))

    def extra(self, outcome: int, shares: np.ndarray) -> np.ndarray:
        """The error (sd) that these exposures add to an outcome, for choosing among them.

        Half of the spectrum's help is counted on, since a rare species gets none of it.
        """
        excess, estimator = self.excess(shares), self.estimators[outcome]
        plain = self.sd[outcome] * excess
        return np.sqrt(plain * estimator.extra(excess)) if estimator else plain

    def usable(self, evidence: Evidence, outcome: int, rejected: np.ndarray) -> Series:
        """An outcome's usable values, each with the noise that its exposure adds."""
        series = evidence.usable(outcome, rejected)
        excess = self.excess(evidence.shares[series.rows]) * np.isnan(series.noise)
        values, extra = series.values, self.sd[outcome] * excess
        if estimator := self.estimators[outcome]:
            predicted = estimator.predicted(evidence.spectra)[series.rows]
            helped = np.isfinite(predicted) & (excess > 0) & ~evidence.full[series.rows]
            values = np.where(helped, estimator.estimates(values, predicted, excess), values)
            extra = np.where(helped, estimator.extra(excess), extra)
        return replace(series, values=values, extra=extra)


def _estimators(evidence: Evidence, sound: np.ndarray, read: float) -> list[Estimator | None]:
    """An estimator of each outcome, from whole results with spectra of the usual length."""
    none: list[Estimator | None] = [None] * evidence.values.shape[1]
    lengths = np.array([0 if one is None else len(one) for one in evidence.spectra], dtype=int)
    usual = np.bincount(lengths, lengths > 0, 1).argmax()
    sound = sound & (lengths == usual) & np.isfinite(evidence.values).all(axis=1)
    pairs, rows = _repeats(evidence, sound)[:PAIRS], np.flatnonzero(sound)
    if not (none and usual and len(pairs)) or len(rows) < FEWEST:
        return none
    rows = np.union1d(rows[:: 1 + len(rows) // MOST], pairs)
    spectra = np.array([evidence.spectra[row] for row in rows.tolist()], dtype=float)
    known = np.isfinite(spectra)
    means = np.sum(spectra, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    given = growth(evidence.shares[rows], read), np.searchsorted(rows, pairs)
    if (components := Components.of(np.where(known, spectra, means), *given)) is None:
        return none
    return [Estimator.learned(components, column, *given) for column in evidence.values[rows].T]


def _repeats(evidence: Evidence, sound: np.ndarray) -> np.ndarray:
    """(pairs, 2): each sound row, after the last such row at the same point."""
    rows = np.flatnonzero(sound[evidence.warm :]) + evidence.warm
    rows = rows[np.lexsort(evidence.planned[rows].T)]
    again = (evidence.planned[rows[1:]] == evidence.planned[rows[:-1]]).all(axis=1)
    pairs = np.column_stack([rows[:-1], rows[1:]])[again]
    return pairs[np.argsort(pairs[:, 1])]


def _value_gaps(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """How far apart each pair's values are. Counts that agree by chance differ by half a count."""
    gaps = np.abs(values[pairs[:, 0]] - values[pairs[:, 1]])
    if (gaps == 0).any() and len(steps := np.diff(np.unique(values[np.isfinite(values)]))):
        return np.where(gaps == 0, steps.min() / 2, gaps)
    return gaps


def _spectrum_gaps(evidence: Evidence, pairs: np.ndarray) -> tuple[np.ndarray, int]:
    """The RMS difference of each pair's spectra, bar the largest hundredth; and their length."""
    gaps, channels = np.full(len(pairs), np.nan), 0
    for number, pair in enumerate(pairs[:PAIRS].tolist()):
        first, second = (evidence.spectra[row] for row in pair)
        if first is not None and second is not None and len(first) == len(second):
            squares = np.square(first - second, dtype=float)
            if count := len(squares := np.sort(squares[np.isfinite(squares)])):
                gaps[number], channels = squares[: count - count // 100].mean() ** 0.5, count
    return gaps, channels


def _fit(gaps: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each `read`: the sd that explains these differences best, and its log likelihood."""
    known = gaps > 0
    if not known.any():
        return np.zeros(len(expected)), np.zeros(len(expected))
    size, expected = gaps[known].max(), expected[:, known]
    squares = np.square(gaps[known] / size) / expected
    if known.sum() > 3:
        squares = np.minimum(squares, WILD * np.median(squares, axis=1, keepdims=True))
    variance = squares.mean(axis=1)
    return size * np.sqrt(variance), -0.5 * np.log(variance[:, None] * expected).sum(axis=1)
