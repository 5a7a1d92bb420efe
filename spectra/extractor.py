"""From a raw spectrum to its features."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .artefacts import Spike, clipped_channels
from .features import Feature, Measure, RangeFeature, Spectrum
from .resample import read_onto
from .scaling import UNSCALED, Scaling


@dataclass(frozen=True)
class Extracted:
    """The features of one spectrum. Each that failed is NaN, and has its reason in `problems`."""

    values: dict[str, float]
    lower_bounds: set[str] = field(default_factory=set)
    problems: dict[str, str] = field(default_factory=dict)
    corrected: np.ndarray | None = field(default=None, compare=False, repr=False)
    """The spectrum that they come from, where it was usable and was asked for."""
    noise: dict[str, float] = field(default_factory=dict, compare=False, repr=False)
    """The standard deviation of each value, where the spectrum shows it."""


class Extractor:
    """Computes named features from the raw spectra of one detector.

    Features see (spectrum - dark) / (reference - dark) / monitor, less whichever is not given.
    A spectrum of another exposure is first scaled to the full one.
    Mistakes in the settings raise ValueError here; bad data never raise.
    """

    def __init__(
        self,
        features: Mapping[str, Feature],
        axis: ArrayLike,
        *,
        dark: Path | None = None,
        reference: Path | None = None,
        given: Collection[str] = (),
    ) -> None:
        """`given` names the numbers from elsewhere that features may need."""
        axis = np.asarray(axis, dtype=float)
        self.features = dict(features)
        self._dark = _correction(dark, axis) if dark else 0.0
        self._gain = _correction(reference, axis) - self._dark if reference else np.ones(axis.size)
        self._gain[self._gain <= 0] = np.nan
        if reference and np.isnan(self._gain).all():
            raise ValueError(f"the reference {reference} is nowhere above the dark level")
        self._ascending = slice(None, None, -1 if (np.diff(axis) < 0).all() else 1)
        self._axis = axis[self._ascending]
        self._measures = {name: self._prepare(name) for name in in_order(features, given)}
        self.channels = axis.size
        despiking = [
            isinstance(one, RangeFeature) and one.despike
            for one in features.values()
            if isinstance(one, RangeFeature) or not one.needs
        ]
        self._hides_rays = all(despiking)
        self.despikes = self._hides_rays or any(despiking)

    def __call__(
        self,
        spectrum: ArrayLike,
        *,
        saturated: np.ndarray | None = None,
        monitor: float | None = None,
        scaling: Scaling = UNSCALED,
        rays: Sequence[Spike] | None = None,
        given: Extracted | None = None,
        frame: Callable[[], np.ndarray] | None = None,
    ) -> Extracted:
        """The features of a raw spectrum, together with any numbers that are `given`.

        `saturated` masks the channels at the detector's limit; a flat top is found anyway.
        `rays` are the spikes to remove from the corrected spectrum; by default, all of them.
        """
        raw, result = _with_gaps(spectrum), self._blank(given)
        if problem := self.unusable(raw, monitor, may_be_empty=scaling.share < 1):
            result.problems.update(dict.fromkeys(self.features or ["measurement"], problem))
            return result
        with np.errstate(all="ignore"):
            values = self.corrected(raw, monitor, scaling)
            seen = Spectrum(self._axis, values, result.values, rays, result.noise, frame)
            at_limit = clipped_channels(raw) | (False if saturated is None else saturated)
            self._measure_all(seen, at_limit[self._ascending], result)
            if rays is None:
                return result
            # A spike that some feature sees must stay, so that votes can be cast on it.
            values = seen.despiked if self._hides_rays else seen.values
            return replace(result, corrected=values[self._ascending].astype(np.float32))

    def of_numbers(self, given: Extracted) -> Extracted:
        """Some numbers, with the features that need nothing else."""
        result, nothing = self._blank(given), np.empty(0)
        self._measure_all(Spectrum(nothing, nothing, result.values), nothing > 0, result)
        return result

    def _blank(self, given: Extracted | None) -> Extracted:
        given = given or Extracted({})
        values = given.values | dict.fromkeys(self.features, math.nan)
        bounds, problems = set(given.lower_bounds), dict(given.problems)
        return Extracted(values, bounds, problems, noise=dict(given.noise))

    def _measure_all(self, seen: Spectrum, at_limit: np.ndarray, result: Extracted) -> None:
        for name in self._measures:
            try:
                result.values[name] = self._measure(name, seen)
            except Exception as error:
                result.problems[name] = str(error)
                continue
            feature = self.features[name]
            result.noise[name] = feature.noise(seen)
            if feature.is_lower_bound(feature.saturates(seen, at_limit), result.lower_bounds):
                result.lower_bounds.add(name)

    def corrected(
        self, spectrum: ArrayLike, monitor: float | None, scaling: Scaling = UNSCALED
    ) -> np.ndarray:
        """A usable raw spectrum as features see it, cosmic rays and all."""
        dark = self._dark if scaling.dark is None else scaling.dark
        with np.errstate(all="ignore"):
            values = (scaling.to_full(_with_gaps(spectrum)) - dark) / self._gain / (monitor or 1.0)
        return values[self._ascending]

    def _prepare(self, name: str) -> Measure:
        feature, axis = self.features[name], self._axis
        if feature.span and not feature.channels(axis).any():
            low, high = feature.span
            raise ValueError(
                f"feature {name}: no channel lies between {low:g} and {high:g}; the spectral axis "
                f"runs from {axis.min():g} to {axis.max():g} in {axis.size} channels"
            )
        try:
            return feature.prepare(axis)
        except ValueError as error:
            raise ValueError(f"feature {name}: {error}") from error

    def unusable(
        self, raw: np.ndarray, monitor: float | None, *, may_be_empty: bool = False
    ) -> str | None:
        """Why a raw spectrum has no features, if so. A short exposure may catch no count at all."""
        if not (np.isfinite(raw) & ((raw != 0) | may_be_empty)).any():
            return "the spectrum is empty"
        if raw.shape != self._axis.shape:
            return f"the spectrum has {raw.size} channels, but its axis has {self._axis.size}"
        if monitor is not None and not 0 < monitor < math.inf:
            return f"the monitor read {monitor:g}, so the spectrum cannot be normalised"
        return None

    def _measure(self, name: str, spectrum: Spectrum) -> float:
        for needed in self.features[name].needs:
            if math.isnan(spectrum.features.get(needed, math.nan)):
                raise ValueError(f"it needs {needed}, which failed")
        value = self._measures[name](spectrum)
        if not math.isfinite(value):
            raise ValueError(f"its value is {value}")
        return value


def _with_gaps(spectrum: ArrayLike) -> np.ndarray:
    """A spectrum with NaN in every channel that holds no finite number."""
    values = np.asarray(spectrum, dtype=float)
    return np.where(np.isfinite(values), values, np.nan)


def _correction(path: Path, axis: np.ndarray) -> np.ndarray:
    """A dark or reference spectrum, which must be known across the detector."""
    values = read_onto(path, axis)
    if (missing := np.isnan(values).mean()) > 0.05:
        raise ValueError(
            f"{path} has no values for {missing:.0%} of the spectral axis ({axis.min():g} to "
            f"{axis.max():g}, {axis.size} channels); record it with the same detector settings"
        )
    return values


def in_order(features: Mapping[str, Feature], given: Collection[str] = ()) -> list[str]:
    """The names, each after those it needs."""
    for name, feature in features.items():
        if unknown := [one for one in feature.needs if one not in features and one not in given]:
            raise ValueError(
                f"feature {name}: there is no feature {unknown[0]}; "
                f"the features are {', '.join([*features, *given])}"
            )
    try:
        order = TopologicalSorter({n: f.needs for n, f in features.items()}).static_order()
        return [name for name in order if name in features]
    except CycleError as error:
        raise ValueError(f"features need each other: {' > '.join(error.args[1])}") from error
