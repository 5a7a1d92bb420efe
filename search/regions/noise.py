"""Whether results hold more than noise, by tests that assume nothing of the noise's shape."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, ndtri

BLOCK = 400
"""Results are tested in blocks of at most this many, in the order measured."""
REACHES = (0.02, 0.06, 0.2, 0.6)
"""How far results may be alike, as shares of the mean distance between them."""
PATTERNS = ((0.5, -np.inf), (0.9, -np.inf), (0.9, 1.0))
"""How alike close results may be, and from which normal score on. The last is a few grains on a
bare substrate."""
CONVINCING = np.log(8)
"""Something stands out once the log of the Bayes factor reaches this."""
LONE = 30.0
"""A result this many times further above the median than the rest is no noise. Even Cauchy noise
gives one only once in as many runs."""


def structure(unit: np.ndarray, values: np.ndarray) -> float:
    """The log of a Bayes factor for "close results are alike" over "all are independent noise".

    `unit` (n, d) and `values` (n,) are in the order measured. Each result's rank among those before
    it is predicted from the three nearest of them. Noise makes every rank as likely as any other,
    wherever the search chose to look.
    """
    blocks = np.array_split(np.arange(len(values)), -(-len(values) // BLOCK))
    factors = np.array([_log_factors(unit[rows], values[rows]) for rows in blocks])
    return float(np.asarray(logsumexp(factors)) - np.log(factors.size))


def _log_factors(unit: np.ndarray, values: np.ndarray) -> list[float]:
    count = len(values)
    if count < 4:
        return [0.0]
    below = np.cumsum((values[:, None] < values) + (values[:, None] == values) / 2, axis=0)
    shares = (below / np.arange(1, count + 1)[:, None]).clip(1e-6, 1 - 1e-6)
    scores = ndtri(shares).astype(np.float32)  # [i, j]: of result j among the first i + 1
    known, distances = np.tri(count, dtype=bool)[3:], cdist(unit, unit)
    earlier = np.where(np.tri(count, k=-1, dtype=bool), distances, np.inf)[3:]
    nearest = np.argpartition(earlier, 2, axis=1)[:, :3]
    apart = np.take_along_axis(earlier, nearest, axis=1) / (distances.mean() or 1)
    beside, scores = np.take_along_axis(scores[2:-1], nearest, axis=1), scores[3:]
    factors = []
    for reach in REACHES:
        for likeness, least in PATTERNS:
            weights = np.exp(-apart / reach) * (beside > least)
            mean = likeness * (weights * beside).sum(axis=1) / weights.sum(axis=1).clip(min=1)
            variance = 1 - np.square(likeness * weights.max(axis=1))
            mean, variance = (one[:, None].astype(np.float32) for one in (mean, variance))
            odds = known * np.exp((np.square(scores) - np.square(scores - mean) / variance) / 2)
            bets = odds.diagonal(3) * known.sum(axis=1) / odds.sum(axis=1)
            factors.append(float(np.log(0.02 + 0.98 * bets).sum()))
    return factors


def lone(values: np.ndarray) -> np.ndarray:
    """The rows of the few results, if any, that lie far above all the others; highest first."""
    if len(values) < 10:
        return np.empty(0, dtype=int)
    order = np.argsort(-values, kind="stable")[: 2 + len(values) // 10]
    rises, fall = values[order] - np.median(values), np.median(values) - values.min()
    one_count = float((values == values.round()).all())
    rest = np.maximum(rises[1:], max(fall / 3, one_count))
    gaps = np.flatnonzero(rises[:-1] / LONE > rest)
    return order[: gaps[-1] + 1 if len(gaps) else 0]
