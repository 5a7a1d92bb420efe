"""The driver that python.yaml names. Put your vendor's calls in place of the made-up sample."""

import time

import numpy as np

SHIFT = np.linspace(900, 1300, 201)
noise = np.random.default_rng()


def measure(point: dict[str, float], exposure: float) -> dict[str, object]:
    """Move to `point`, expose for `exposure` seconds, and return the signals by name."""
    time.sleep(exposure)
    grain = np.exp(-((point["x"] - 13) ** 2 + (point["y"] - 6) ** 2) / 30)
    rate = 2000 + 40000 * grain * np.exp(-(((SHIFT - 1086) / 8) ** 2))
    return {"raman": (SHIFT, noise.poisson(rate * exposure)), "power": noise.normal(10, 0.1)}
