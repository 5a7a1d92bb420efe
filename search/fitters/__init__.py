"""Ways to get hyperparameter samples, by kind."""

from ...common.kinds import Kinds
from .auto import Auto
from .base import Arrays, Fitter
from .deep import Deep
from .map import Map
from .mcmc import Mcmc

FITTERS = Kinds[Fitter](
    "fit",
    "labscout.fitters",
    {
        "map": Map,
        "mcmc": Mcmc,
        "deep": Deep,
        "auto": Auto,
    },
)

__all__ = ["FITTERS", "Arrays", "Auto", "Deep", "Fitter", "Map", "Mcmc"]
