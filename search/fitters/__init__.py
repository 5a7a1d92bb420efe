"""Ways to get hyperparameter samples, by kind."""

from .base import Arrays, Fitter
from .map import Map

FITTERS: dict[str, type[Fitter]] = {
    "map": Map,
}

__all__ = ["FITTERS", "Arrays", "Fitter", "Map"]
