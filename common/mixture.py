"""Fixed spectra of components, and how much of each another spectrum holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

LIKE_STEP = "like_step_"
"""Followed by a step, this names the feature that is the amount of that step's component."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """Takes a spectrum for a sum of `spectra` with amounts of 0 or more, and of any `free` ones."""

    spectra: np.ndarray
    """(components, channels)."""
    free: np.ndarray
    """(shapes, channels): backgrounds, which may be present in any amount of either sign."""
    noise: np.ndarray
    """(channels,): what each channel is divided by before spectra are compared."""
    pull: float
    """How strongly the amounts are drawn to a sum of 1, as a signal that every spectrum has.
    It lets a place with next to no signal be a component, such as a bare substrate."""

    @cached_property
    def _free(self) -> np.ndarray:
        return np.linalg.qr((self.free / self.noise).T).Q

    def background(self, spectra: np.ndarray) -> np.ndarray:
        """How much of the backgrounds the spectra hold, in orthonormal terms, (n, shapes)."""
        return spectra @ (self._free / self.noise[:, None]).astype(spectra.dtype)

    def compared(self, spectra: np.ndarray) -> np.ndarray:
        """Spectra as they are compared: in units of the noise, and less their backgrounds."""
        scaled = spectra / self.noise.astype(spectra.dtype)
        return scaled - self.background(spectra) @ self._free.T.astype(scaled.dtype)

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        pulls = np.full(len(self.spectra), self.pull)
        return np.linalg.qr(np.column_stack([self.compared(self.spectra), pulls]).T)

    @property
    def strengths(self) -> np.ndarray:
        """The signal in one unit of each component."""
        return np.linalg.norm(self._factors[1], axis=0)

    def amounts(self, spectra: np.ndarray) -> np.ndarray:
        """How much of each component each of (n, channels) spectra holds, (n, components)."""
        from scipy.optimize import nnls

        axes, triangle = self._factors
        size = float(np.abs(triangle).max()) or 1.0
        targets = ((spectra / self.noise) @ axes[:-1] + self.pull * axes[-1]) / size
        return np.array([nnls(triangle / size, one, maxiter=1000)[0] for one in targets])
