"""How much a measurement would teach about the whole spectrum, from the spectra around it."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..spaces import Candidates
from ..spaces.space import sobol
from ..view import View
from .axes import above_noise, channel_noise
from .cleaning import Table, cleaned, usable_rows
from .places import Places
from .unmixing import FAINT

PROBES = 3100
"""The most candidates at which the error of the predicted cube is summed."""
TRIED = 80
NEIGHBOURS = 5
POWER = 2.5
"""The error at a place grows as this power of its distance from the nearest measurement."""
CALM = 0.25
"""The least roughness, against the average: an area that looks even may still hold something."""
CHANNELS, RANK = 256, 16
"""Longer spectra are summed to this many channels, and compared in this many directions."""
UNLIKE, FOLLOW = 0.12, 10.0
"""A spectrum is unlike the others if its leverage exceeds the first. Its edge then counts as up to
the second times the average roughness."""
FOLLOWED = 0.5
"""All such edges together count as at most this share of all the roughness."""
UNSEEN = 8
"""Noise is counted in this many more directions than are known, as it may hide a species."""
IMAGE, HUNCH = 2.0, 0.05
"""In typical gaps, the distance that a standard deviation of the survey image's brightness adds
if the image explains all; and the share that it is taken to explain besides what it has."""


def probes(candidates: Candidates, among: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of the candidates at the positions `among`, at most `PROBES`, evenly spread."""
    if len(among) <= PROBES:
        return among
    unit = candidates.unit
    low, span = unit.min(axis=0), np.ptp(unit, axis=0)
    if np.count_nonzero(span) <= 3:
        spread = candidates.closest(low + span * sobol(PROBES, len(span), rng), 1)
        if len(found := np.intersect1d(spread, among)) > PROBES // 4:
            return found
    return np.sort(rng.choice(among, PROBES, replace=False))


class Gain:
    """The spectra so far, and what they say about where to measure next."""

    def __init__(self, view: View) -> None:
        self._view, self._places = view, Places(view.problem)
        rows = usable_rows(view.evidence, view.rejected)
        self._points = view.evidence.points[rows]
        self._scores, self._unlike = np.zeros((len(rows), 0)), np.zeros(len(rows))
        self._tree = KDTree(self._places(self._points))
        self._gap = max(len(rows), 1) ** (-1 / self._tree.m)
        if len(rows) > NEIGHBOURS:
            self._compare(cleaned(view.evidence, rows, self._tree.data))

    def _compare(self, table: Table) -> None:
        values = table.values
        if (width := -(-values.shape[1] // CHANNELS)) > 1:
            values = np.add.reduceat(values, np.arange(0, values.shape[1], width), 1) / width**0.5
        noise = channel_noise(values, self._tree.data).astype(values.dtype)
        centred = (values - values.mean(axis=0)) / noise
        axes, own_noise = above_noise(centred, RANK)
        if not len(axes):
            return
        scores = centred @ axes.T
        self._scores = scores @ np.linalg.qr((axes * noise).T).R.T * table.size
        power = np.square(scores).sum(axis=0)
        least = (2 * FAINT) ** 2 * power.sum() / len(scores) + 25 * np.square(own_noise)[:, None]
        leverage = (np.square(scores) / (power + least)).sum(axis=1)
        usual = max(UNLIKE, 3 * float(np.median(leverage)))
        self._unlike = np.clip(leverage / usual - 1, 0, 1)

    def around(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How much the spectra around each point differ, and how far it is at an unlike one's edge.

        The first is a variance, and the second runs from 0 to 1.
        """
        if not self._scores.size:
            return np.zeros(len(points)), np.zeros(len(points))
        distances, near = self._tree.query(self._places(points), NEIGHBOURS)
        weights = (distances + self._gap) ** -2.0
        weights /= weights.sum(axis=1, keepdims=True)

        def variance(values: np.ndarray) -> np.ndarray:
            mean = np.einsum("pk,pkc->pc", weights, values[near])
            squares = (weights * np.square(values).sum(axis=1)[near]).sum(axis=1)
            return np.maximum(squares - np.square(mean).sum(axis=1), 0)

        return variance(self._scores), 4 * variance(self._unlike[:, None])

    def noisiness(self, point: np.ndarray, channel_sd: float) -> float:
        """The variance that this noise gives the scores, over that of the spectra near a point."""
        usual = self.around(self._points[-PROBES // 10 :])[0]
        if not usual.any():
            return 1.0
        unknown = self.around(point[None])[0][0] + CALM * usual.mean()
        return channel_sd**2 * (self._scores.shape[1] + UNSEEN) / unknown

    @cached_property
    def _image_weight(self) -> float:
        explained = self._places.explained(self._points, self._scores, (0, 0))
        return IMAGE * self._gap * (HUNCH + explained) ** 0.5

    def _seen(self, points: np.ndarray) -> np.ndarray:
        """Places, between which a difference in the survey image counts as distance."""
        if self._view.problem.survey is None:
            return self._places(points)
        brightness = self._image_weight * self._places.image(points)[:, :1]
        return np.hstack([self._places(points), brightness])

    def at(self, where: np.ndarray) -> np.ndarray:
        """The fall in the summed error from measuring each candidate; 0 for those not tried."""
        view, gain = self._view, np.zeros(len(where))
        chosen = probes(view.candidates, where, view.rng())
        points = view.candidates.points[chosen]
        rough, edge = self.around(points)
        follow = FOLLOW / max(1, FOLLOW * edge.mean() / FOLLOWED)
        weight = (CALM + rough / (rough.mean() or 1) + follow * edge) * view.chance[chosen]
        seen, taken = self._seen(points), np.vstack([view.evidence.points, view.pending])
        gaps = KDTree(self._seen(taken)).query(seen)[0] if len(taken) else np.ones(len(seen))
        tried = np.argsort(-weight * gaps ** (2 + POWER), kind="stable")[:TRIED]
        distances = cdist(seen[tried], seen)
        which, nearer = np.nonzero(distances < gaps)
        falls = weight[nearer] * (gaps[nearer] ** POWER - distances[which, nearer] ** POWER)
        gain[where.searchsorted(chosen[tried])] = np.bincount(which, falls, len(tried))
        return gain
