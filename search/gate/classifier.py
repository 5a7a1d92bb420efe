"""Learns from votes which spectra are bad.

Votes are few, so the model is small: a defect is one descriptor passing one level. Every such rule
is weighed by how well it explains the votes and by the margin it leaves, against the chance that
none does. Bad votes that it leaves unexplained are put down to a further defect.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, softmax

from .descriptors import describe, shapes

REJECTED, TRUSTED = 0.25, 0.05
"""Levels of the chance that a spectrum is bad. They are low: a bad one that is kept often becomes
the optimum, while a good one that is lost costs one measurement."""
MOST_DEFECTS = 3
NO_RULE = 0.2
"""The prior chance that the votes follow no rule."""
FEW_GOOD, STAND_INS = 3, 30
"""With fewer good votes than this, at least so many unvoted spectra stand in, less trusted."""
# Beta priors on the share of bad votes past a rule's level, and short of it.
PAST, PAST_WITH_STAND_INS, SHORT = (8, 0.3), (2, 1), (0.3, 4)

Spectra = Sequence[np.ndarray | None]


def _log_marginal(bad: np.ndarray, total: np.ndarray, prior: tuple[float, float]) -> np.ndarray:
    return betaln(prior[0] + bad, prior[1] + total - bad) - betaln(*prior)


class Rules:
    """The rules "descriptor j exceeds a level between two examples", with their probabilities."""

    def __init__(
        self, table: np.ndarray, prior: np.ndarray, bad: np.ndarray, past: tuple[float, float]
    ) -> None:
        order = np.argsort(table, axis=0, kind="stable")
        levels = np.take_along_axis(table, order, axis=0)
        gaps = np.diff(levels, axis=0)
        short, bad_short = np.arange(1, len(bad))[:, None], np.cumsum(bad[order], axis=0)[:-1]
        fit = _log_marginal(bad_short, short, SHORT)
        fit += _log_marginal(bad.sum() - bad_short, len(bad) - short, past)
        share = prior * gaps / np.maximum(gaps.sum(axis=0), 1e-300)
        rules = fit + np.log(np.maximum((1 - NO_RULE) * share, 1e-300))
        nothing = np.log(NO_RULE) + _log_marginal(bad.sum(), np.array(len(bad)), (1, 1))
        weights = softmax(np.append(rules, nothing))[:-1].reshape(rules.shape)
        self._levels = levels.T
        self._passed = np.vstack([np.zeros(table.shape[1]), weights.cumsum(axis=0)]).T

    def chance(self, table: np.ndarray) -> np.ndarray:
        """The probability that each row of descriptors shows this defect."""
        columns = zip(table.T, self._levels, self._passed, strict=True)
        return np.sum([np.interp(*column) for column in columns], axis=0)


def examples(votes: np.ndarray) -> np.ndarray:
    """The votes that a classifier learns from: up to the last one, and any stand-ins after it."""
    count = int(np.flatnonzero(votes).max(initial=-1)) + 1
    return votes[: count if (votes > 0).sum() >= FEW_GOOD else max(count, STAND_INS)]


class Classifier:
    """Gives the chance that each of a growing list of spectra is bad, from one set of votes."""

    def __init__(self, spectra: Spectra, votes: np.ndarray) -> None:
        self._defects: list[Rules] = []
        self._chances: list[float] = []
        sizes = np.array([0 if s is None else len(s) for s in spectra[: len(votes)]])
        self._channels = sizes[votes < 0].max(initial=0)
        stand_ins = (votes > 0).sum() < FEW_GOOD
        rows = np.flatnonzero((sizes == self._channels) & ((votes != 0) | stand_ins))
        bad = votes[rows] < 0
        if self._channels < 3 or bad.all():
            return
        known = np.array([spectra[row] for row in rows.tolist()], dtype=float)
        self._typical = shapes(known[~bad]).mean(axis=0)
        table, prior = self._describe(known)
        while bad.any() and len(self._defects) < MOST_DEFECTS:
            rules = Rules(table, prior, bad, PAST_WITH_STAND_INS if stand_ins else PAST)
            left = ~bad | (rules.chance(table) <= 0.5)
            if left.all():
                break
            self._defects.append(rules)
            table, bad = table[left], bad[left]

    def _describe(self, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The descriptors and their negatives, and a prior that favours neither kind."""
        tables = [sign * table for table in describe(spectra, self._typical) for sign in (1, -1)]
        prior = [np.full(table.shape[1], 1 / len(tables) / table.shape[1]) for table in tables]
        return np.hstack(tables), np.concatenate(prior)

    def chances(self, spectra: Spectra) -> np.ndarray:
        """The chance that each spectrum shows a defect; 0 if it is missing or of another length."""
        for spectrum in spectra[len(self._chances) :]:
            chance = 0.0
            if self._defects and spectrum is not None and len(spectrum) == self._channels:
                table, _ = self._describe(spectrum[None].astype(float))
                chance = max(float(rules.chance(table)[0]) for rules in self._defects)
            self._chances.append(chance)
        return np.array(self._chances[: len(spectra)])
