"""Fixed spectra of components, and how much of each another spectrum holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

LIKE_STEP = "like_step_"
"""Followed by a step, this names the feature that is the amount of that step's component."""
PULL = 0.25
"""How strongly amounts are drawn to a sum of 1, as a share of a mixture's `blank`."""


def _floats(spectra: np.ndarray) -> np.dtype:
    """The smallest type of float that holds these, which keeps a large table small."""
    return np.result_type(spectra, np.float32)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Takes a spectrum for a sum of `spectra` with amounts of 0 or more, and of any `free` ones."""

    spectra: np.ndarray
    """(forms, channels): one for each component, or several for one whose lines shift."""
    owners: np.ndarray
    """(forms,): the number of the component that each is a form of."""
    free: np.ndarray
    """(shapes, channels): backgrounds, which may be present in any amount of either sign."""
    noise: np.ndarray
    """(channels,): what each channel is divided by before spectra are compared."""
    blank: float
    """A signal that every spectrum is taken to have besides its own. It lets a place with next to
    no signal be a component, such as a bare substrate."""

    @cached_property
    def _free(self) -> np.ndarray:
        return np.linalg.qr((self.free / self.noise).T).Q

    def background(self, spectra: np.ndarray) -> np.ndarray:
        """How much of the backgrounds the spectra hold, in orthonormal terms, (n, shapes)."""
        return spectra @ (self._free / self.noise[:, None]).astype(_floats(spectra))

    def compared(self, spectra: np.ndarray) -> np.ndarray:
        """Spectra as they are compared: in units of the noise, and less their backgrounds."""
        scaled = spectra / self.noise.astype(_floats(spectra))
        return scaled - self.background(spectra) @ self._free.T.astype(scaled.dtype)

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        pulls = np.full(len(self.spectra), PULL * self.blank)
        return np.linalg.qr(np.column_stack([self.compared(self.spectra), pulls]).T)

    @cached_property
    def _signals(self) -> np.ndarray:
        return np.hypot(np.linalg.norm(self.compared(self.spectra), axis=1), self.blank)

    @cached_property
    def strengths(self) -> np.ndarray:
        """The signal in one unit of each component, (components,)."""
        return np.bincount(self.owners, self._signals) / np.bincount(self.owners)

    def forms(self, spectra: np.ndarray) -> np.ndarray:
        """How much of each of its own spectra each of (n, channels) others holds, (n, forms)."""
        from scipy.optimize import nnls

        axes, triangle = self._factors
        size = float(np.abs(triangle).max()) or 1.0
        targets = ((spectra / self.noise) @ axes[:-1] + PULL * self.blank * axes[-1]) / size
        return np.array([nnls(triangle / size, one, maxiter=1000)[0] for one in targets])

    def summed(self, forms: np.ndarray) -> np.ndarray:
        """The amounts of the components, (n, components), from those of their forms."""
        return forms @ np.eye(len(self.strengths))[self.owners]

    def amounts(self, spectra: np.ndarray) -> np.ndarray:
        """How much of each component each of (n, channels) spectra holds, (n, components)."""
        return self.summed(self.forms(spectra))
