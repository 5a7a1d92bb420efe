"""Random numbers that derive from the seed and the step alone, and evenly spread ones."""

import zlib

import numpy as np
import torch


def generator(seed: int, step: int, purpose: str) -> np.random.Generator:
    """The same stream whenever the seed, the step and the purpose are the same."""
    return np.random.default_rng([seed, step, zlib.crc32(purpose.encode())])


def sobol(count: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    """The first `count` points of a scrambled Sobol sequence on the unit cube."""
    engine = torch.quasirandom.SobolEngine(inputs, scramble=True, seed=int(rng.integers(2**31)))
    return engine.draw(max(count, 1), dtype=torch.float64).numpy()[:count]
