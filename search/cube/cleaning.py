"""The spectra that count, as one table without gaps, rays or faulty channels."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..history import Evidence

FEWEST_CHANNELS = 16
"""With fewer, a channel's neighbours say nothing about it."""
WIDEST_GLITCH = 3
"""Channels that a ray or a dropout may cover."""
FEWEST_SPECTRA = 12
"""With fewer, a faulty channel cannot be told from a narrow line."""
WILD = 20.0
"""A spectrum is pulled in if it lies this many times as far out as all but two others."""


@dataclass(frozen=True)
class Table:
    """Spectra, (n, channels), in units of `size`, with their rows in the evidence."""

    rows: np.ndarray
    places: np.ndarray
    """Where each was measured, as the models see it."""
    values: np.ndarray
    size: float
    non_negative: bool
    """Whether no value that was told is below zero."""


def usable_rows(evidence: Evidence, rejected: np.ndarray) -> np.ndarray:
    """The rows with a spectrum of the usual length, less any struck, rejected or voted bad."""
    counts = ~(evidence.struck | rejected | (evidence.votes < 0))
    lengths = np.array([0 if one is None else len(one) for one in evidence.spectra], dtype=int)
    usual = Counter(lengths[counts & (lengths > 0)].tolist()).most_common(1)
    return np.flatnonzero(counts & (lengths == (usual[0][0] if usual else -1)))


def cleaned(evidence: Evidence, rows: np.ndarray, places: np.ndarray) -> Table:
    """The table of these rows, at least one, measured at `places`."""
    values = np.stack([evidence.spectra[row] for row in rows.tolist()])  # pyright: ignore
    _bridge(values, ~np.isfinite(values))
    low, high = float(values.min()), float(values.max())
    size = max(-low, high) or 1.0
    values /= size
    if values.shape[1] >= FEWEST_CHANNELS and len(rows) > 3:
        _remove_glitches(values, places)
        if len(rows) >= FEWEST_SPECTRA and (faulty := _faulty_channels(values, places)).any():
            _bridge(values, np.broadcast_to(faulty, values.shape))
    _pull_in_wild(values)
    remaining = float(np.abs(values).max()) or 1.0
    return Table(rows, places, values / remaining, size * remaining, low >= 0)


def nearest_others(places: np.ndarray, count: int) -> np.ndarray:
    """The positions of each place's nearest other places, (n, at most `count`); or its own."""
    ranks = list(range(2, min(count + 1, len(places)) + 1))
    return KDTree(places).query(places, ranks or [1])[1]  # pyright: ignore


def _bridge(values: np.ndarray, gaps: np.ndarray) -> None:
    """Draw a straight line over each gap, in place."""
    for row in np.flatnonzero(gaps.any(axis=1)):
        missing, known = np.flatnonzero(gaps[row]), np.flatnonzero(~gaps[row])
        values[row, missing] = np.interp(missing, known, values[row, known])


def _remove_glitches(values: np.ndarray, places: np.ndarray) -> None:
    """Bridge each spike or dip that has no shoulders, and that hardly any other spectrum has.

    A spike that a neighbour has too, as high and as wide, is the narrow line of a small grain.
    """
    steps = np.abs(np.diff(values, axis=1))
    rank = len(values) - 3 - len(values) // 100
    shared = np.partition(steps, rank, axis=0)[rank]
    some = steps[:: 1 + len(steps) // 16]
    photon = np.median(some[some > 0]) if some.any() else 0  # Among sparse counts, one is no ray.
    odd = steps > 2.5 * np.maximum(shared, max(np.median(shared), 2 * photon))
    gaps = np.zeros(values.shape, dtype=bool)
    for row in np.flatnonzero(odd.any(axis=1)):
        own, usual = steps[row], 5 * (steps[row] * ~odd[row]).mean()
        for at in np.flatnonzero(odd[row] & (own > usual)).tolist():
            start = max(0, at - WIDEST_GLITCH - 2)
            near = own[start : at + WIDEST_GLITCH + 3]
            large = start + np.flatnonzero(near > np.maximum(near.max() / 10, shared[at]))
            first, last = large[0], large[-1]
            if last - first <= WIDEST_GLITCH:
                first = -1 if first == last < WIDEST_GLITCH else first
                last = len(own) if first == last >= len(own) - WIDEST_GLITCH else last
                gaps[row, first + 1 : last + 1] = True
    if not len(rows := np.flatnonzero(gaps.any(axis=1))):
        return
    before = values[rows]
    _bridge(values, gaps)
    heights = np.zeros_like(values)
    heights[rows] = before - values[rows]
    row, channel = np.nonzero(heights > 0)
    around = np.clip(channel + np.arange(-2, 3)[:, None], 0, values.shape[1] - 1)
    own, beside = heights[row, around], heights[nearest_others(places, 4)[row].T[:, None], around]
    larger = np.maximum(np.abs(own), np.abs(beside)).sum(axis=1)
    lines = (np.abs(beside - own).sum(axis=1) < larger / 3).any(axis=0)
    values[row[lines], channel[lines]] += heights[row[lines], channel[lines]]


def _faulty_channels(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The channels that vary on their own, and in no pattern on the sample: a line has one."""
    padded = np.pad(values - values.mean(axis=0), ((0, 0), (2, 2)), mode="reflect")
    left, own, right = padded[:, 1:-3], padded[:, 2:-2], padded[:, 3:-1]
    alone = own - np.clip(own, np.minimum(left, right), np.maximum(left, right))
    power = np.einsum("nc,nc->c", alone, alone)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(power, 4, mode="reflect"), 9)
    faulty = power > 25 * np.maximum(np.median(around, axis=1), np.median(power))
    wide = (own - padded[:, :-4])[:, faulty], (own - padded[:, 4:])[:, faulty]
    faulty[faulty] = power[faulty] > (wide[0] * wide[1]).sum(axis=0) / 2  # no smooth line's top
    if faulty.any():
        suspect = alone[:, faulty] - alone[:, faulty].mean(axis=0)
        beside = suspect[nearest_others(places, 3)].mean(axis=1)
        pattern = (suspect * beside).sum(axis=0) / (np.square(suspect).sum(axis=0) + 1e-30)
        faulty[faulty] = pattern < max(0.2, 2.6 / np.sqrt(len(values)))
    return faulty


def _pull_in_wild(values: np.ndarray) -> None:
    if len(values) < FEWEST_SPECTRA:
        return
    sizes = np.abs(values).max(axis=1)
    limit = WILD * np.sort(sizes)[-3]
    if limit > 0 and (wild := sizes > limit).any():
        values[wild] *= (limit / sizes[wild])[:, None]
