"""Ways to get hyperparameter samples, by kind."""

from ....common.kinds import Kinds
from ..fitter import Fitter
from .auto import Auto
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

__all__ = ["FITTERS", "Auto", "Deep", "Fitter", "Map", "Mcmc"]
