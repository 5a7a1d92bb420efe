"""The few directions in which spectra differ, and how much of the rest is noise."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import svds

from .cleaning import FEWEST_CHANNELS, nearest_others

DENSE = 1100
"""Up to this many rows or columns, a dense decomposition is the quicker."""


def principal_axes(centred: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` orthonormal directions, (r, channels), from the largest variance down."""
    side = min(centred.shape)
    count = min(most, side)
    if not centred.any():
        return np.zeros((0, centred.shape[1]))
    if side > DENSE:
        _, sizes, axes = svds(centred, count, v0=np.cos(np.arange(side, dtype=centred.dtype)))
        axes = (np.asarray(axes) * sizes[:, None])[np.argsort(-sizes)]
    else:
        wide = centred.shape[1] > side
        gram = (centred @ centred.T if wide else centred.T @ centred).astype(float)
        power, vectors = eigh(gram, subset_by_index=(side - count, side - 1))
        axes = vectors.T @ centred if wide else (vectors * np.sqrt(np.abs(power))).T
        axes = axes[::-1]
    sizes = np.linalg.norm(axes := axes.astype(float), axis=1)
    axes = (axes / np.maximum(sizes, 1e-300)[:, None])[sizes > 1e-3 * sizes[0]]
    return axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]


def channel_noise(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each channel's noise against the others', (channels,), around 1.

    Bends along the spectrum overstate it at narrow lines, and differences between neighbouring
    places overstate it on a rough sample, so the smaller of the two is taken.
    """
    if values.shape[1] < FEWEST_CHANNELS or len(values) < 3:
        return np.ones(values.shape[1])
    rows = slice(None, None, 1 + len(values) // 500)
    bends = np.diff(values[rows] - values.mean(axis=0), 2, axis=1)
    along = np.pad(np.square(bends).mean(axis=0) / 6, 1, mode="edge")
    changes = values[rows] - values[nearest_others(places, 1)[rows, 0]]
    across = np.square(np.quantile(np.abs(changes), 0.8, axis=0) / 1.81)
    least = np.where(across > 0, np.minimum(along, across), along)  # Sparse counts seldom differ.
    variance = np.convolve(np.pad(least, 2, "edge"), np.ones(5) / 5, "valid")
    variance += variance.mean() / 4
    return np.sqrt(variance / variance.mean()) if variance.any() else np.ones(len(variance))


def above_noise(centred: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The directions that hold more than even noise would, and each row's noise along one."""
    count, channels = centred.shape
    weights, margin = np.ones(count), 1.3
    if channels >= FEWEST_CHANNELS:  # A few noisy rows would each be a direction of their own.
        bends = np.abs(np.diff(centred, 2, axis=1)[:, :: 1 + channels // 200])
        rough = np.maximum(np.median(bends, axis=1), bends.mean() / 4).astype(float)
        weights = np.minimum(1, (1.1 * np.median(rough) + 1e-30) / (rough + 1e-30))
        # The noisier rows set how far noise reaches, however quiet the rest are.
        levels = np.square(rough * weights) + 1e-60
        margin = max(margin, 1.1 * levels.max() / levels.mean())
    middle = np.average(centred, axis=0, weights=np.square(weights).astype(centred.dtype))
    weighted = (centred - middle) * weights[:, None].astype(centred.dtype)
    axes = principal_axes(weighted, most)
    scores = weighted @ axes.T
    power, total = np.square(scores).sum(axis=0), np.square(weighted, dtype=float).sum(axis=1)
    rank = len(axes)
    if channels >= FEWEST_CHANNELS:
        tried = np.arange(min(len(axes), min(count, channels) // 2))
        left = total.sum() - np.cumsum(power)[tried] + power[tried]
        noise = left / np.maximum((count - 1 - tried) * (channels - tried), 1)
        edge = margin * noise * (np.sqrt(count) + np.sqrt(channels)) ** 2
        stands_out = np.flatnonzero(power[tried] > edge)
        rank = int(stands_out[-1]) + 1 if len(stands_out) else 0
    rest = np.maximum(total - np.square(scores[:, :rank]).sum(axis=1), 0) / np.square(weights)
    rest *= count / max(count - 1 - rank, 1) / max(channels - rank, 1)
    return axes[:rank], np.sqrt(np.maximum(rest, np.median(rest)))
