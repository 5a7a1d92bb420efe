"""Detectors of several elements: each is a signal, and so is their sum corrected for dead time."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from ..common.signals import Signal, SpectralAxis
from .errors import Refusal
from .options import DetectorSettings, signal_name
from .protocols import OWN


class ElementsSettings(DetectorSettings):
    """A detector whose name is that of the sum. Element `n` is stored as `NAME_n`."""

    counts_photons = True

    def numbers(self) -> Sequence[int]:
        """The numbers of the elements in use."""
        raise NotImplementedError

    def parts(self) -> list[str]:
        """The keys of its signals, the sum's first."""
        return [OWN, *map(str, self.numbers())]

    def signal_names(self, name: str) -> list[str]:
        return [signal_name(name, part) for part in self.parts()]

    def with_sum(self, elements: Sequence[Signal]) -> dict[str, Signal]:
        """The raw elements, after their sum on the axis of the first: NaN beyond any other's."""
        axis = elements[0].axis or SpectralAxis(None)
        total, saturated = [], []
        for element in elements:
            own = element.axis or SpectralAxis(None)
            if own.name != axis.name or len(element.values) != len(elements[0].values):
                raise Refusal(
                    "the elements cannot be summed: give them the same number of channels, "
                    "and calibrate all or none"
                )
            counts = rebinned(element.values / (element.live or 1), own.values, axis.values)
            total.append(np.where(_spanned(own.values, axis.values), counts, np.nan))
            flags = self.saturated(element.values).astype(float)
            saturated.append(rebinned(flags, own.values, axis.values) > 1e-9)
        summed = Signal(np.sum(total, axis=0), axis, saturated=np.any(saturated, axis=0))
        return dict(zip(self.parts(), [summed, *elements], strict=True))

    @model_validator(mode="after")
    def _only_what_applies(self) -> Self:
        if given := [name for name in ("dark", "reference") if getattr(self, name)]:
            raise ValueError(f"one `{given[0]}` cannot fit the sum and each element: leave it out")
        return self


def rebinned(counts: np.ndarray, own: np.ndarray | None, onto: np.ndarray | None) -> np.ndarray:
    """Counts shared out among other channels by overlap. Those beyond the ends are dropped."""
    if own is None or onto is None or np.array_equal(own, onto):
        return counts
    direction = np.sign(own[-1] - own[0])
    below = np.concatenate([[0], np.cumsum(counts)])
    return np.abs(np.diff(np.interp(direction * _edges(onto), direction * _edges(own), below)))


def _spanned(own: np.ndarray | None, onto: np.ndarray | None) -> np.ndarray | bool:
    """Which of the channels `onto` lie within the `own` ones, to a hundredth of their width."""
    if own is None or onto is None or np.array_equal(own, onto):
        return True
    reach, edges = _edges(own), _edges(onto)
    return np.abs(np.diff(edges.clip(reach.min(), reach.max())) / np.diff(edges)) > 0.99


def _edges(centres: np.ndarray) -> np.ndarray:
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2
