"""Small neural networks that read a terrain's clues. `python -m benchmarks.training` makes them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "networks"


@dataclass(frozen=True)
class Network:
    """Rectified linear layers, each a matrix whose last row is its bias."""

    limits: np.ndarray
    """(2, clues): the range met in training. Clues are held to it, so nothing is extrapolated."""
    layers: list[np.ndarray]

    def __call__(self, clues: np.ndarray) -> np.ndarray:
        """(m, outputs) from (m, clues)."""
        signal = clues.clip(*self.limits)
        for layer in self.layers[:-1]:
            signal = np.maximum(signal @ layer[:-1] + layer[-1], 0)
        return (signal @ self.layers[-1][:-1] + self.layers[-1][-1]).astype(float)

    def save(self, name: str) -> None:
        """Store it as the package's network of this name."""
        np.savez(FOLDER / f"{name}.npz", self.limits, *self.layers)
        network.cache_clear()


@cache
def network(name: str) -> Network:
    """One of the package's trained networks."""
    with np.load(FOLDER / f"{name}.npz") as file:
        limits, *layers = file.values()
    return Network(limits, layers)
