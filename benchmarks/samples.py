"""Simulated samples of many kinds, on which `discover` is trained and its probabilities checked.

A sample is one to three random structures (hills, inclusions, grains, cracks, wells), added or
multiplied, seen through noise that may be heavy-tailed, grow with the signal, or hold outliers.
"""

import numpy as np
from scipy.spatial.distance import cdist

from labscout.search import Survey
from labscout.search.scoring import Truth

from .problems import Problem

Rng = np.random.Generator


def _between(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _stretch(rng: Rng, inputs: int, strength: float) -> np.ndarray:
    """A random linear map that keeps volume, along the axes or at an angle."""
    logs = strength * rng.standard_normal(inputs)
    turn = np.linalg.qr(rng.standard_normal((inputs, inputs)))[0]
    return (turn if rng.random() < 0.7 else np.eye(inputs)) * np.exp(logs - logs.mean())


def _field(x: np.ndarray, rng: Rng, length: float, smoothness: float = 30) -> np.ndarray:
    """A Matérn random field of unit variance, from random waves."""
    waves = rng.standard_normal((x.shape[1], 128)) / np.sqrt(rng.gamma(smoothness, 1, 128))
    waves = _stretch(rng, x.shape[1], rng.choice([0.15, 0.6])) @ waves * smoothness**0.5 / length
    return np.cos((x @ waves + rng.uniform(0, 2 * np.pi, 128)).astype(np.float32)).sum(axis=1) / 8


def _hills(x: np.ndarray, rng: Rng, size: float) -> np.ndarray:
    field = _field(x, rng, 1.8 * size, rng.choice([0.7, 1.5, 2.5, 30]))
    skew = rng.uniform(-0.4, 0.7)
    return np.expm1(skew * field) / skew


def _inclusions(x: np.ndarray, rng: Rng, size: float) -> np.ndarray:
    inputs, power = x.shape[1], rng.choice([1, 2, 2, 2, 2, 4])
    strength, margin = rng.choice([0, 0, 0.25, 0.6]), rng.uniform(-0.05, 0.12)
    spread, parts = rng.uniform(0.1, 0.45), []
    for centre in rng.uniform(margin, 1 - margin, (rng.integers(2, 12), inputs)):
        offset = (x - centre) @ _stretch(rng, inputs, strength)
        radius = np.linalg.norm(offset, axis=1) / (size * rng.lognormal(0, spread))
        parts.append(rng.uniform(0.35, 1) * np.exp(-0.5 * radius**power))
    return np.sum(parts, axis=0) if rng.random() < 0.5 else np.max(parts, axis=0)


def _grains(x: np.ndarray, rng: Rng, size: float) -> np.ndarray:
    count = rng.integers(4, 30)
    distance = cdist(x @ (t := _stretch(rng, x.shape[1], 0.6)), rng.random((count, x.shape[1])) @ t)
    first, second = np.partition(distance, 1, axis=1)[:, :2].T
    rim = rng.choice([0, 0.5]) * np.exp(-2 * (second - first) / size)
    level = rng.random(count) ** rng.uniform(1, 3)
    return level[distance.argmin(axis=1)] * (1 + rim + 0.15 * _field(x, rng, 2 * size, 1.5))


def _cracks(x: np.ndarray, rng: Rng, size: float) -> np.ndarray:
    lines = np.exp(-np.square(_field(x, rng, 3 * size) / rng.uniform(0.1, 0.35)))
    return lines * np.exp(0.7 * _field(x, rng, 3 * size, 2.5))


def _wells(x: np.ndarray, rng: Rng, size: float) -> np.ndarray:
    """A misfit: best where several smooth conditions hold at once."""
    misfit = sum(np.square(_field(x, rng, 4.5 * size)) for _ in range(min(x.shape[1], 3)))
    misfit += rng.choice([0, 1, 4]) * np.square(4 * np.square(x - 0.5).mean(axis=1))
    return -np.log1p(misfit * _between(rng, 1, 30))


STRUCTURES = (
    _hills,
    _hills,
    _hills,
    _inclusions,
    _inclusions,
    _inclusions,
    _grains,
    _cracks,
    _wells,
)


def _drift(x: np.ndarray, rng: Rng) -> np.ndarray:
    """What an instrument adds: a tilt, a bowl, or a change from one scan line to the next."""
    line = x[:, [rng.integers(x.shape[1])]]
    parts = [
        (x - 0.5) @ rng.standard_normal(x.shape[1]),
        np.square(2 * x - 1) @ rng.standard_normal(x.shape[1]) / 2,
        _field(line, rng, _between(rng, 0.05, 0.4), 1.0) / 3,
    ]
    return (rng.random(3) < 0.5) @ np.array(parts)


def _positions(rng: Rng) -> np.ndarray:
    inputs = rng.choice([1, 2, 3, 5], p=[0.03, 0.85, 0.09, 0.03])
    count = _between(rng, 100, 1000) if inputs == 1 else _between(rng, 350, 4500)
    if inputs > 3 or rng.random() < 0.1:
        return rng.random((int(count), inputs))
    shape = count ** (1 / inputs) * rng.lognormal(0, 0.12, inputs)
    axes = np.meshgrid(*(np.linspace(0, 1, int(size)) for size in shape), indexing="ij")
    return np.column_stack([axis.ravel() for axis in axes])


def sample(seed: int) -> Problem:
    """The simulated sample with this number."""
    rng = np.random.default_rng([seed, 2])
    x = _positions(rng)
    pixel = len(x) ** (-1 / x.shape[1])
    size = max(_between(rng, 0.03, 0.12) * (x.shape[1] / 2) ** 1.4, pixel)
    exact = np.zeros(len(x))
    for weight in [1, rng.uniform(-0.5, 0.9), rng.uniform(-0.3, 0.5)][
        : rng.choice([1, 1, 2, 2, 3])
    ]:
        part = STRUCTURES[rng.integers(len(STRUCTURES))](x, rng, size)
        part = (part - part.min()) / np.ptp(part)
        exact += weight * part * (2 * exact if weight < 1 and rng.random() < 0.2 else 1)
        size *= _between(rng, 0.4, 2.5)
    rough = rng.random() < 0.6
    if rough:
        exact += rng.uniform(0, 3) * exact.std() * _drift(x, rng)
    span = exact.max() - np.median(exact)
    noise = span * _between(rng, 0.01, 0.13) * rng.standard_normal(len(x))
    if rough:
        grain = 0.7 * _field(x, rng, pixel, 1.5) + 0.7 * rng.standard_normal(len(x))
        exact += (exact - exact.min() + 0.1 * span) * np.expm1(_between(rng, 0.015, 0.7) * grain)
        spikes = rng.random(len(x)) < rng.choice([0, 0, 0.003])
        noise += spikes * span * rng.normal(0, 1.5, len(x))
    truth = Truth.of(x, exact + noise if rough else exact, smooth=rough)
    return Problem(x, exact + noise, truth, exact=exact)


def image_of(problem: Problem, rng: Rng) -> Survey:
    """An image of a sample with two inputs: out of line, and partly hidden by other things."""
    x, values = problem.unit, problem.truth.values
    other = STRUCTURES[rng.integers(len(STRUCTURES))](x, rng, _between(rng, 0.03, 0.12))
    hidden = rng.choice([0.1, 0.5, 1, 10]) * other / (other.std() or 1)
    shown = rng.choice([1, 1, 1, -1]) * values / values.std() + hidden
    shift = rng.normal(0, 0.7, 2) * len(x) ** -0.5 * np.ptp(problem.points, axis=0)
    return Survey.from_points(problem.points + shift, shown, ["x0", "x1"])
