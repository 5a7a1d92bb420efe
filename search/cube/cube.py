"""What the measured spectra say of the whole sample. Each part is worked out on first use."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import ndtr

from ...common.mixture import Mixture
from ..history import Evidence
from ..problem import Problem
from .axes import above_noise, principal_axes
from .background import drift
from .cleaning import Table, cleaned
from .fields import CROWDED, Fields
from .lines import strongest_lines
from .places import Places
from .unmixing import Unmixing, unmix

FEWEST_AXES, MOST_AXES = 8, 24
CLOSE = 6
"""A map is closely measured if it has a measurement for each square of this many pixels a side."""
AREA = 1024
"""The number of evenly spread points over which shares are averaged."""

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Component:
    """A distinct species or phase."""

    spectrum: np.ndarray
    """Its spectrum at its purest, with less noise than any one measurement."""
    share: float
    """Its share of the signal, averaged over the sample. The shares add up to 1."""
    peak: np.ndarray
    """Its purest measured point."""
    step: int
    """The step that measured that point."""
    shifts: bool
    """Whether its lines move from place to place, as with strain or composition."""
    lines: np.ndarray
    """The channels of its peaks, the strongest first."""


@dataclass(frozen=True, eq=False)
class Misfit:
    """A measured spectrum that no mixture of the components gives."""

    step: int
    point: np.ndarray
    size: float
    """What is left unexplained, over the most that is put down to noise or variety: above 1."""


def _working(method: Method) -> Method:
    @wraps(method)
    def inside(self: "Cube", *arguments: Any) -> Any:
        with self._context():
            return method(self, *arguments)

    return inside  # pyright: ignore[reportReturnType]


class Cube:
    """The components of the spectra at some `rows` of the evidence, and the spectrum anywhere.

    The predicted spectrum is `max(floor, mean + scores @ basis)`. A point's prediction does not
    depend on which others are asked for with it, so a large cube can be made in pieces.
    """

    def __init__(
        self,
        problem: Problem,
        evidence: Evidence,
        rows: np.ndarray,
        count: int | None,
        context: Callable[[], AbstractContextManager[Any]],
    ) -> None:
        """`count` is the number of components, if it is set. All work is done inside `context`."""
        self._problem, self._evidence, self._rows = problem, evidence, rows
        self._count, self._context = count, context
        self.steps = rows - evidence.warm
        """The steps whose spectra count."""

    @cached_property
    def _places(self) -> Places:
        return Places(self._problem)

    @cached_property
    @_working
    def _steadied(self) -> tuple[Table, np.ndarray]:
        """The spectra less their drift, and the drift."""
        places = self._places(self._evidence.points[self._rows])
        table = cleaned(self._evidence, self._rows, places)
        drifting = drift(table.values, places, self._rows)
        return replace(table, values=table.values - drifting), drifting

    @property
    def _table(self) -> Table:
        return self._steadied[0]

    @property
    def floor(self) -> float:
        """The least value that is predicted: 0 if none below it was measured, else -inf."""
        return 0.0 if self._table.non_negative else -np.inf

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean measured spectrum, (channels,)."""
        return self._table.values.mean(axis=0, dtype=float) * self._table.size

    @cached_property
    @_working
    def basis(self) -> np.ndarray:
        """The orthonormal directions in which spectra differ, (r, channels)."""
        centred = self._table.values - self._table.values.mean(axis=0)
        axes = above_noise(centred, MOST_AXES)[0]
        return axes if len(axes) >= FEWEST_AXES else principal_axes(centred, FEWEST_AXES)

    @cached_property
    def _measured_scores(self) -> np.ndarray:
        return (self._table.values - self.mean / self._table.size) @ self.basis.T

    @cached_property
    @_working
    def leftover(self) -> np.ndarray:
        """The standard deviation in each channel of what the basis leaves out, mostly noise."""
        table = self._table
        return (table.values - self._measured_scores @ self.basis).std(axis=0) * table.size

    @cached_property
    def _scores(self) -> Fields:
        if len(self._rows) > CROWDED:
            return self._both.only(slice(len(self.basis)))
        return self._fields(self._measured_scores)

    @cached_property
    def _both(self) -> Fields:
        """For a crowded map, one model of the scores and the amounts, which takes half the time."""
        return self._fields(np.hstack([self._measured_scores, self.measured_amounts]))

    @cached_property
    def _shift(self) -> tuple[int, ...]:
        return self._places.alignment(self._evidence.points[self._rows], self._measured_scores)

    def _at(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        table = self._problem.space.check(points)
        return self._places(table), self._places.image(table, self._shift)

    def _fields(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> Fields:
        """The model of values measured at `steps`, or at those `among` them."""
        rows = self._rows[among]
        places, image = self._at(self._evidence.points[rows])
        shares = self._evidence.shares[rows]
        return Fields(places, values, image, np.clip(np.median(shares) / shares, 1 / 4, 16))

    def _over_pixels(self, points: ArrayLike, *, with_sd: bool) -> np.ndarray:
        """The scores' means and standard deviations, (2, m, r), averaged over each pixel's corners.

        On a closely measured map, what changes from one pixel to the next is mostly noise.
        """
        (places, image), pixel = self._at(points), self._places.pixel
        corners = [0.0]
        if len(self._rows) * (CLOSE * pixel) ** 2 > 1:
            corners = pixel / 2 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        total = sum(np.array(self._scores(places + to, image, with_sd=with_sd)) for to in corners)
        return np.asarray(total) * (self._table.size / len(corners))

    @_working
    def scores(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation along each direction of the basis, (m, r) each."""
        mean, sd = self._over_pixels(points, with_sd=True)
        return mean, sd

    @_working
    def reconstruct(self, points: ArrayLike) -> np.ndarray:
        """The predicted spectrum at each point, (m, channels), as float32."""
        scores = self._over_pixels(points, with_sd=False)[0]
        spectra = scores.astype(np.float32) @ self.basis.astype(np.float32)
        spectra += self.mean.astype(np.float32)
        return np.maximum(spectra, np.float32(self.floor), out=spectra)

    @_working
    def interpolate(self, values: ArrayLike, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation, (m, k) each, of quantities given by step, (steps, k).

        Only the steps that count are read. A quantity that is NaN at all of them is NaN.
        """
        known, (places, image) = np.asarray(values, dtype=float)[self.steps], self._at(points)
        mean, sd = np.full((2, len(places), known.shape[1]), np.nan)
        finite = np.isfinite(known)
        for rows in {column.tobytes(): column for column in finite.T if column.any()}.values():
            columns = (rows == finite.T).all(axis=1)
            fields = self._fields(known[rows][:, columns], rows)
            mean[:, columns], sd[:, columns] = fields(places, image)
        return mean, sd

    @cached_property
    @_working
    def _unmixed(self) -> tuple[Unmixing, np.ndarray]:
        """The components from the largest share to the smallest, and their shares."""
        found = unmix(*self._steadied, self._count)
        signal = found.amounts * found.mixture.strengths + 1e-300
        area = self._places(self._problem.space.spread(AREA, np.random.default_rng(0)))
        nearest = KDTree(self._table.places).query(area)[1]
        shares = (signal / signal.sum(axis=1, keepdims=True))[nearest].mean(axis=0)
        order = np.argsort(-shares, kind="stable")
        ordered = replace(
            found,
            mixture=replace(found.mixture, owners=order.argsort()[found.mixture.owners]),
            purest=found.purest[order],
            spectra=found.spectra[order],
            amounts=found.amounts[:, order],
        )
        return ordered, shares[order]

    @cached_property
    def mixture(self) -> Mixture:
        """The components in a form that gives their amounts in any other spectrum."""
        own, size = self._unmixed[0].mixture, self._table.size
        return replace(own, spectra=own.spectra * size, blank=own.blank * size)

    @cached_property
    def components(self) -> list[Component]:
        """The distinct species or phases, the largest share first."""
        found, shares = self._unmixed
        spectra, shifts = found.spectra * self._table.size, np.bincount(found.mixture.owners) > 1
        return [
            Component(
                spectrum=spectra[number],
                share=float(shares[number]),
                peak=self._point(row),
                step=int(self.steps[row]),
                shifts=bool(shifts[number]),
                lines=strongest_lines(spectra[number], np.ptp(spectra, axis=1).max()),
            )
            for number, row in enumerate(found.purest)
        ]

    @cached_property
    def misfits(self) -> list[Misfit]:
        """The spectra that fit no mixture of the components, the worst first."""
        sizes = self._unmixed[0].misfit
        return [
            Misfit(int(self.steps[row]), self._point(row), float(sizes[row]))
            for row in np.argsort(-sizes, kind="stable")[: (sizes > 1).sum()]
        ]

    def _point(self, row: int) -> np.ndarray:
        return self._evidence.points[self._rows[row]].copy()

    @property
    def measured_amounts(self) -> np.ndarray:
        """How much of each component each of `steps` holds, (n, components)."""
        return self._unmixed[0].amounts

    @cached_property
    def _amounts(self) -> Fields:
        if len(self._rows) > CROWDED:
            return self._both.only(slice(len(self.basis), None))
        return self._fields(self.measured_amounts)

    @_working
    def amounts(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Each component's predicted amount and its standard deviation, (m, components) each.

        An amount of 1 is as much as the component's own spectrum holds.
        """
        mean, sd = self._amounts(*self._at(points))
        return np.maximum(mean, 0), sd

    def phases(
        self, points: ArrayLike, amounts: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The component with the most signal at each point, and the chance that another has.

        Giving the `amounts` at these points spares working them out again.
        """
        mean, sd = (one * self.mixture.strengths for one in amounts or self.amounts(points))
        phase = mean.argmax(axis=1)
        own = np.arange(len(phase)), phase
        # Where one component rises another falls, so their errors add up rather than cancel.
        leads = ndtr((mean[own][:, None] - mean) / (sd[own][:, None] + sd + 1e-300))
        leads[own] = 1
        return phase, 1 - leads.prod(axis=1)
