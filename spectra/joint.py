"""The features of all the spectra of one sample, whose spikes are judged together."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from .extractor import Extracted, Extractor
from .lines import Lines
from .scaling import UNSCALED, Scaling


class Raw(NamedTuple):
    """A spectrum as it is stored, with the point that was aimed at."""

    point: np.ndarray
    spectrum: np.ndarray
    saturated: np.ndarray | None = None
    monitor: float | None = None
    lowest_repeat: np.ndarray | None = None
    """Each channel's least value over the repeats, if there were several."""
    scaling: Scaling = UNSCALED
    frame: Callable[[], np.ndarray] | None = None
    """Gives the corrected frame, where the signal is one."""


class Doubt(NamedTuple):
    """A spectrum's features if its doubtful spikes are rays, and if they are lines."""

    point: np.ndarray
    as_rays: dict[str, float]
    as_lines: dict[str, float]


class JointExtractor:
    """Extracts features step by step. A later spectrum can show that an earlier spike is a line."""

    def __init__(self, extractor: Extractor, *, recorded: bool = False) -> None:
        """With `recorded`, all exposures of one point come from one recording."""
        self.extractor = extractor
        self.lines = Lines(extractor.channels, recorded=recorded)
        self.values: dict[int, dict[str, float]] = {}
        """The features of each step, as last extracted."""
        self.doubts: dict[int, Doubt] = {}
        """The steps whose features depend on a doubtful spike."""
        self.outdated: set[int] = set()
        """The steps whose spikes were judged anew since their features were extracted."""

    def add(self, step: int, raw: Raw) -> None:
        """Take in a step's spectrum as evidence of which spikes are lines."""
        extractor, point = self.extractor, np.asarray(raw.point, float)
        if extractor.despikes and not extractor.unusable(raw.spectrum, raw.monitor):
            corrected = partial(extractor.corrected, monitor=raw.monitor, scaling=raw.scaling)
            lowest = None if raw.lowest_repeat is None else corrected(raw.lowest_repeat)
            values = corrected(raw.spectrum)
            self.outdated |= self.lines.add(step, point, values, lowest, raw.scaling.share)

    def extract(self, step: int, raw: Raw, given: Extracted | None = None) -> Extracted:
        """The features of a step that was added, by all the evidence so far."""
        verdicts = self.lines.verdicts(step)

        def keeping(shares: list[float]) -> Extracted:
            pairs = zip(verdicts, shares, strict=True)
            rays = [one.spike.leaving(share) for one, share in pairs if share < 1]
            return self.extractor(
                raw.spectrum,
                saturated=raw.saturated,
                monitor=raw.monitor,
                scaling=raw.scaling,
                rays=rays,
                given=given,
                frame=raw.frame,
            )

        shares = [one.share for one in verdicts]
        found = keeping(shares)
        self.values[step] = dict(found.values)
        self.doubts.pop(step, None)
        if any(one.doubtful for one in verdicts):
            extremes = ([end if one.doubtful else one.share for one in verdicts] for end in (0, 1))
            both = [self.values[step] if one == shares else keeping(one).values for one in extremes]
            if both[0] != both[1]:
                self.doubts[step] = Doubt(raw.point, *both)
        return found

    def extract_all(self, spectra: Iterable[Raw]) -> dict[int, Extracted]:
        """Add the spectra of steps 0, 1, ..., and give the features of those that are not blank."""
        known = {step: raw for step, raw in enumerate(spectra) if not np.isnan(raw.spectrum).all()}
        for step, raw in known.items():
            self.add(step, raw)
        self.outdated.clear()
        return {step: self.extract(step, raw) for step, raw in known.items()}
