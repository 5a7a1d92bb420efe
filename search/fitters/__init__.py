"""Ways to get hyperparameter samples, by kind."""

from .base import Arrays, Fitter
from .deep import Deep
from .map import Map
from .mcmc import Mcmc

FITTERS: dict[str, type[Fitter]] = {
    "map": Map,
    "mcmc": Mcmc,
    "deep": Deep,
}

__all__ = ["FITTERS", "Arrays", "Deep", "Fitter", "Map", "Mcmc"]
