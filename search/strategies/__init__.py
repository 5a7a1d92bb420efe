"""Ways to choose the next point, by kind."""

from ...common.kinds import Kinds
from .ballet import Ballet
from .base import Strategy
from .discover import Discover
from .ei import Ei
from .explore import Explore
from .map import WholeMap
from .optimize import Optimize
from .pareto import Pareto
from .raster import Raster
from .sane import Sane
from .sobol import Sobol
from .threshold import Threshold
from .ucb import Ucb

STRATEGIES = Kinds[Strategy](
    "strategy",
    "labscout.strategies",
    {
        "discover": Discover,
        "explore": Explore,
        "ei": Ei,
        "ucb": Ucb,
        "sobol": Sobol,
        "raster": Raster,
        "sane": Sane,
        "ballet": Ballet,
        "map": WholeMap,
        "threshold": Threshold,
        "pareto": Pareto,
        "optimize": Optimize,
    },
)
DEFAULT_STRATEGY = "discover"

__all__ = ["DEFAULT_STRATEGY", "STRATEGIES", "Strategy"]
