"""Ways to choose the next point, by kind."""

from .ballet import Ballet
from .base import Strategy
from .ei import Ei
from .raster import Raster
from .sane import Sane
from .sobol import Sobol
from .ucb import Ucb

STRATEGIES: dict[str, type[Strategy]] = {
    "ei": Ei,
    "ucb": Ucb,
    "sobol": Sobol,
    "raster": Raster,
    "sane": Sane,
    "ballet": Ballet,
}
DEFAULT_STRATEGY = "ei"

__all__ = ["DEFAULT_STRATEGY", "STRATEGIES", "Strategy"]
