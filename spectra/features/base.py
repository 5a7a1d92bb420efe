"""What every feature is, and what it is given."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...common.options import Options
from ..artefacts import Spike, find_spikes

QUIET = 48
"""The noise of a range is judged with this many channels on each side, and from no fewer."""


@dataclass(frozen=True)
class Spectrum:
    """A corrected spectrum, with NaN in its bad channels, and the features found in it so far."""

    axis: np.ndarray
    values: np.ndarray
    features: Mapping[str, float]
    rays: Sequence[Spike] | None = None
    """The cosmic rays in it, if known. Otherwise every spike is taken for one."""
    noise: Mapping[str, float] = field(default_factory=dict)
    """The standard deviation of those features, where it is known."""
    frame: Callable[[], np.ndarray] | None = None
    """Gives the corrected frame that it is the sum of, which is read only when asked for."""

    @cached_property
    def despiked(self) -> np.ndarray:
        cleaned = self.values.astype(float)
        for ray in find_spikes(self.values) if self.rays is None else self.rays:
            cleaned[ray.channels] = ray.bridge
        return cleaned


Measure = Callable[[Spectrum], float]
"""Computes one feature. An exception fails that feature of that spectrum, with its message."""


class Feature(Options):
    """The settings of one number computed from each spectrum."""

    of: str | None = None
    """The signal that it reads, where several `detectors` give a spectrum or a frame."""

    @abstractmethod
    def prepare(self, axis: np.ndarray) -> Measure:
        """Load and check what is the same for every spectrum. Raises ValueError if unusable."""

    @property
    def span(self) -> tuple[float, float] | None:
        """The part of the axis that is read, if not all of it."""
        return None

    @property
    def reads_frame(self) -> bool:
        """Whether it needs the whole frame, and not only its spectrum."""
        return False

    @property
    def needs(self) -> tuple[str, ...]:
        """Names of the features that must be computed first."""
        return ()

    def channels(self, axis: np.ndarray) -> np.ndarray:
        """A mask of the channels that are read."""
        low, high = self.span or (-np.inf, np.inf)
        return (axis >= low) & (axis <= high)

    def noise(self, spectrum: Spectrum) -> float:
        """The standard deviation that the spectrum's noise gives the value; 0 if unknown."""
        return 0.0

    def saturates(self, spectrum: Spectrum, at_limit: np.ndarray) -> bool:
        """Whether any channel that is read is in the mask `at_limit`."""
        return bool(at_limit[self.channels(spectrum.axis)].any())

    def is_lower_bound(self, saturated: bool, lower_bounds: set[str]) -> bool:
        """Whether the true value may be larger, given that its channels `saturated` or not."""
        return saturated


class RangeFeature(Feature):
    """A feature of one stretch of the spectrum."""

    range: tuple[float, float] | None = None
    """The two ends of the stretch, both included, in the axis's units. Default: all of it."""

    despike: bool = True
    """Remove cosmic rays first. A spike that recurs in its channel is a line, and is kept."""

    @property
    def span(self) -> tuple[float, float] | None:
        return None if self.range is None else (min(self.range), max(self.range))

    def values_of(self, spectrum: Spectrum) -> np.ndarray:
        return spectrum.despiked if self.despike else spectrum.values

    def saturates(self, spectrum: Spectrum, at_limit: np.ndarray) -> bool:
        # A cosmic ray that reached the limit is gone, and says nothing about the sample.
        return super().saturates(spectrum, at_limit & (self.values_of(spectrum) == spectrum.values))

    def readable(self, axis: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Indices of the good channels in the range, by ascending axis."""
        indices = np.flatnonzero(self.channels(axis) & np.isfinite(values))
        if not indices.size:
            raise ValueError("every channel in its range is NaN")
        return indices[np.argsort(axis[indices], kind="stable")]


class CurveFeature(RangeFeature):
    """A feature of the curve above a baseline."""

    baseline: Literal["linear", "arpls"] | None = None
    """Background to subtract. `linear` joins the two ends of the range; `arpls` is a smooth curve
    fitted under the whole spectrum, for fluorescence."""

    baseline_windows: list[tuple[float, float]] | None = Field(
        default=None, exclude_if=lambda windows: not windows
    )
    """Stretches of bare background, usually one on each side of the range. The `linear` baseline
    is then fitted to all their channels, which is less noisy than the range's ends."""

    @model_validator(mode="after")
    def _windows_need_a_line(self) -> Self:
        if self.baseline_windows and self.baseline != "linear":
            raise ValueError("baseline_windows needs `baseline: linear`")
        return self

    @property
    def direction(self) -> int:
        """1 if what is sought stands above the background, and -1 if below."""
        return 1

    @abstractmethod
    def of_curve(self, x: np.ndarray, y: np.ndarray) -> float:
        """The feature of a curve with ascending `x` and no NaN."""

    def prepare(self, axis: np.ndarray) -> Measure:
        for window in self.baseline_windows or []:
            if not _within(axis, [window]).any():
                raise ValueError(
                    f"the baseline window {list(window)} holds no channel: the axis runs from "
                    f"{axis.min():g} to {axis.max():g}"
                )
        return self._measure

    def level_noise(self, spectrum: Spectrum, averaged: int) -> float:
        """The noise of the mean of so many channels of the range, less the baseline."""
        values = self.values_of(spectrum)
        inside = self.readable(spectrum.axis, values)
        bends = np.diff(values[max(inside.min() - QUIET, 0) : inside.max() + QUIET], 2)
        if (bends := bends[np.isfinite(bends)]).size < QUIET:
            return 0.0
        baseline = 0.0
        if self.baseline_windows:
            baseline = 1 / _within(spectrum.axis, self.baseline_windows).sum()
        elif self.baseline == "linear":
            baseline = 0.5 / _end(inside.size)
        return float(1.4826 * np.median(np.abs(bends)) * np.sqrt((1 / averaged + baseline) / 6))

    def _measure(self, spectrum: Spectrum) -> float:
        values = self.values_of(spectrum)
        inside = self.readable(spectrum.axis, values)
        if self.baseline == "arpls":
            values = values - self.direction * _smooth_background(self.direction * values)
        x, y = spectrum.axis[inside], values[inside]
        if self.baseline_windows:
            bare = _within(spectrum.axis, self.baseline_windows) & np.isfinite(values)
            if np.unique(spectrum.axis[bare]).size < 2:
                raise ValueError("a linear baseline needs two good channels; widen its windows")
            y = y - np.polynomial.Polynomial.fit(spectrum.axis[bare], values[bare], 1)(x)
        elif self.baseline == "linear":
            y = y - _chord(x, y)
        return self.of_curve(x, y)


def _within(axis: np.ndarray, windows: list[tuple[float, float]]) -> np.ndarray:
    return np.any([(axis >= min(ends)) & (axis <= max(ends)) for ends in windows], axis=0)


def fill_gaps(values: np.ndarray) -> np.ndarray:
    """A copy with NaN channels interpolated from their neighbours."""
    good = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(values.size), good, values[good])


def _end(channels: int) -> int:
    """How many channels at each end of a range set its linear baseline."""
    return min(max(channels // 10, 1), 5)


def _chord(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The line through both ends, each averaged over a few channels to tame the noise."""
    if x[0] == x[-1]:
        raise ValueError("a linear baseline needs two good channels; widen the range")
    end = _end(x.size)
    slope = (y[-end:].mean() - y[:end].mean()) / (x[-end:].mean() - x[:end].mean())
    return y[:end].mean() + slope * (x - x[:end].mean())


def _smooth_background(values: np.ndarray) -> np.ndarray:
    from pybaselines import Baseline

    # The penalty's fourth root is a length in channels: here a twentieth of the spectrum.
    # Past 1e12 the banded solver runs out of precision.
    stiffness = min((values.size / 20) ** 4, 1e12)
    return Baseline().arpls(fill_gaps(values), lam=stiffness, tol=1e-2)[0]
