"""A stage and a detector that look spectra up in a recorded map."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import numpy as np

from ..changes import Calibration
from ..errors import Fault
from ..protocols import SpectralAxis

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


class ReplayStage:
    """Is wherever it is sent, at once."""

    def __init__(self, position: Mapping[str, float]) -> None:
        self._position = dict(position)

    def speeds(self) -> None:
        return None

    def position(self) -> dict[str, float]:
        return dict(self._position)

    def calibration(self) -> Calibration:
        return {name: {} for name in self._position}

    def expect(self, calibration: Calibration) -> None:
        """It cannot be recalibrated."""

    def move(self, target: Mapping[str, float]) -> None:
        self._position.update(target)

    @contextmanager
    def standing_at(self, target: Mapping[str, float]) -> Iterator[dict[str, float]]:
        if self._position != target:
            raise Fault(f"the stage is at {self._position}, not at {dict(target)}")
        yield self.position()

    def stop(self) -> None:
        """It is never under way."""


class ReplayDetector:
    """Sees what was recorded where the stage stands."""

    def __init__(self, sample: RecordedSample, stage: ReplayStage, exposure: float | None) -> None:
        self._sample, self._stage, self._exposure = sample, stage, exposure

    def pvs(self) -> list[str]:
        return []

    def exposure(self) -> float | None:
        return self._exposure

    def axis(self) -> SpectralAxis:
        return self._sample.axis

    def expose(self, meanwhile: Callable[[], None]) -> np.ndarray:
        return self._sample.spectrum(np.array(list(self._stage.position().values())))[None]

    def close(self) -> None:
        """It has no settings."""


class NoBeamline:
    """A replay has no PVs: it reads none, and writes come to nothing."""

    def reach(self) -> None: ...

    def restore(self) -> None: ...

    def confirm_lock(self) -> None: ...

    def read(self) -> tuple[None, dict[str, float]]:
        return None, {}

    def write(self, pv: str, value: object) -> None: ...
