"""Choosing where to measure next: spaces, the posterior, the gate and strategies."""

from .box import Box
from .choice import Exhausted
from .constraints import Constraint
from .fitters import FITTERS, Fitter
from .gate import GateSettings
from .ledger import Pick
from .limits import MAX_MEASUREMENTS as MAX_BUDGET
from .model import ModelSettings
from .regions import Region
from .search import Search
from .spaces import Grid, Pool, Space
from .strategies import DEFAULT_STRATEGY, STRATEGIES, Strategy
from .survey import Survey
from .travel import Travel
from .view import View

__all__ = [
    "DEFAULT_STRATEGY",
    "FITTERS",
    "MAX_BUDGET",
    "STRATEGIES",
    "Box",
    "Constraint",
    "Exhausted",
    "Fitter",
    "GateSettings",
    "Grid",
    "ModelSettings",
    "Pick",
    "Pool",
    "Region",
    "Search",
    "Space",
    "Strategy",
    "Survey",
    "Travel",
    "View",
]
