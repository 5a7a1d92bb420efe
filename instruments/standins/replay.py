"""Drivers that look spectra up in a recorded map."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Self

import numpy as np

from ...common.signals import Description, Signal, SpectralAxis
from ..protocols import OWN, AxisDriver, AxisState, Detail, DetectorDriver, DetectorState
from .exposures import ExposureModel

if TYPE_CHECKING:
    from ...spectra import SpectralMap


class RecordedSample:
    """A recorded map as a sample: any position gives the spectrum recorded nearest to it."""

    def __init__(
        self, positions: np.ndarray, spectra: np.ndarray, axis: SpectralAxis, seed: int = 0
    ) -> None:
        self.axis, self._spectra, self._seed = axis, spectra, seed
        self._exposures, self._noise = ExposureModel(spectra), np.random.default_rng(seed)
        self._positions = np.asarray(positions, dtype=float)
        spans = np.ptp(self._positions, axis=0)
        self._spans = np.where(spans > 0, spans, 1)

    @classmethod
    def of(cls, recorded: "SpectralMap", seed: int = 0) -> Self:
        """The sample that a map shows."""
        axis = SpectralAxis(np.asarray(recorded.axis), recorded.axis_name, recorded.axis_units)
        return cls(recorded.positions, recorded.spectra, axis, seed)

    def reseed(self, step: int) -> None:
        """Make the noise that follows depend on the seed and this step alone."""
        self._noise = np.random.default_rng([self._seed, step, 1])

    def spectrum(self, position: np.ndarray, share: float = 1) -> np.ndarray:
        """The recorded spectrum, exactly, or what a share of its exposure would have given."""
        offsets = (self._positions - position) / self._spans
        row = int(np.einsum("ij,ij->i", offsets, offsets).argmin())
        return self._exposures.expose(self._spectra[row], share, self._noise)


class ReplayAxis(AxisDriver):
    """An axis that is wherever it is sent, at once."""

    def __init__(self, name: str, position: float, speed: float | None = None) -> None:
        self.lock_name, self.position, self._speed = name, position, speed

    def read(self, detail: Detail) -> AxisState:
        return AxisState(self.position, self.position, tolerance=0, speed=self._speed)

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
        self._sample, self._axes = sample, axes
        self._full = self._exposure = exposure

    def describe(self) -> dict[str, Description]:
        return {OWN: Description(1, axis=self._sample.axis, exposure=self._full)}

    def prepare(self, exposure: float | None) -> DetectorState:
        self._exposure = exposure or self._full
        return DetectorState(self._exposure)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        share = self._exposure / self._full if self._exposure and self._full else 1
        spectrum = self._sample.spectrum(np.array([axis.position for axis in self._axes]), share)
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

    def confirm(self, pv: str, value: object) -> None: ...
