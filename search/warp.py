"""From measured values to the scale on which they are modelled, and back."""

import numpy as np

ENORMOUS = 1000.0


def tame(values: np.ndarray) -> np.ndarray:
    """Pull in the odd value that lies a thousand times further out than all the rest."""
    centre = np.sort(values)[len(values) // 2]
    distances = np.sort(np.abs(values - centre))
    rest = distances[-2 - len(values) // 50] if len(values) >= 5 else 0.0
    if rest == 0 or distances[-1] < ENORMOUS * rest:
        return values
    wild = np.abs(values - centre) >= ENORMOUS * rest
    return np.where(wild, centre + 2 * rest * np.sign(values - centre), values)


class Warp:
    """Standardises values. A subclass may bend them too, but must keep their order."""

    def __init__(self, values: np.ndarray) -> None:
        size = float(np.abs(values).max()) or 1.0
        self.centre = size * float(np.mean(values / size))
        spread = float(np.std(values / size))
        self.spread = size * (spread if spread > 1e-14 else 1.0)

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Measured values on the model's scale."""
        return (values - self.centre) / self.spread

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """The model's values in measured units."""
        return self.centre + self.spread * values
