"""Drivers that look spectra up in a recorded map."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Self

import numpy as np

from ...common.signals import Description, Signal, SpectralAxis
from ..errors import Refusal
from ..protocols import OWN, AxisDriver, AxisState, Detail, DetectorDriver, DetectorState

if TYPE_CHECKING:
    from ...spectra import SpectralMap


class RecordedSample:
    """A recorded map as a sample: any position gives the spectrum recorded nearest to it."""

    def __init__(self, positions: np.ndarray, spectra: np.ndarray, axis: SpectralAxis) -> None:
        self.axis, self._spectra = axis, spectra
        self._positions = np.asarray(positions, dtype=float)
        spans = np.ptp(self._positions, axis=0)
        self._spans = np.where(spans > 0, spans, 1)

    @classmethod
    def of(cls, recorded: "SpectralMap") -> Self:
        """The sample that a map shows."""
        axis = SpectralAxis(np.asarray(recorded.axis), recorded.axis_name, recorded.axis_units)
        return cls(recorded.positions, recorded.spectra, axis)

    def spectrum(self, position: np.ndarray) -> np.ndarray:
        """The recorded spectrum, exactly."""
        offsets = (self._positions - position) / self._spans
        return self._spectra[np.einsum("ij,ij->i", offsets, offsets).argmin()].astype(float)


class ReplayAxis(AxisDriver):
    """An axis that is wherever it is sent, at once."""

    def __init__(self, name: str, position: float) -> None:
        self.lock_name, self.position = name, position

    def read(self, detail: Detail) -> AxisState:
        return AxisState(self.position, self.position, tolerance=0)

    def start(self, target: float) -> None:
        self.position = target

    def stop(self, start: float, target: float) -> bool:
        return True


class ReplayDetector(DetectorDriver):
    """A detector that sees what was recorded where the axes stand."""

    timed = False

    def __init__(
        self, sample: RecordedSample, axes: Sequence[ReplayAxis], exposure: float | None
    ) -> None:
        self._sample, self._axes, self._exposure = sample, axes, exposure

    def describe(self) -> dict[str, Description]:
        return {OWN: Description(1, axis=self._sample.axis, exposure=self._exposure)}

    def prepare(self, exposure: float | None) -> DetectorState:
        if exposure is not None:
            raise Refusal("a replay has only the exposure with which its map was recorded")
        return DetectorState(self._exposure)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        spectrum = self._sample.spectrum(np.array([axis.position for axis in self._axes]))
        return {OWN: Signal(spectrum, self._sample.axis)}, DetectorState(self._exposure)


class NoBeamline:
    """The beamline of a replay: it reads nothing, and writes come to nothing."""

    def locked(self) -> AbstractContextManager[object]:
        return nullcontext()

    def answers(self) -> bool:
        return True

    def confirm_lock(self) -> None: ...

    def read(self) -> tuple[None, dict[str, float]]:
        return None, {}

    def write(self, pv: str, value: object) -> None: ...
