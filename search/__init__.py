"""Choosing where to measure next: spaces, the posterior, the gate and strategies."""

from ..common.area import Circle, Mask, Polygon
from .choice import Exhausted
from .constraints import Constraint
from .cube.cube import Component, Cube, Misfit
from .gate.settings import GateSettings
from .history import Pick
from .limits import MAX_COMPONENTS
from .limits import MAX_MEASUREMENTS as MAX_BUDGET
from .model.fitter import Fitter
from .model.fitters import FITTERS
from .model.settings import ModelSettings
from .model.survey import Survey
from .regions.assessment import Region
from .scouting.settings import Scout
from .search import Search
from .spaces import Box, Grid, Pool, Space
from .strategies import DEFAULT_STRATEGY, STRATEGIES, Strategy
from .travel import Travel
from .view import View

__all__ = [
    "DEFAULT_STRATEGY",
    "FITTERS",
    "MAX_BUDGET",
    "MAX_COMPONENTS",
    "STRATEGIES",
    "Box",
    "Circle",
    "Component",
    "Constraint",
    "Cube",
    "Exhausted",
    "Fitter",
    "GateSettings",
    "Grid",
    "Mask",
    "Misfit",
    "ModelSettings",
    "Pick",
    "Polygon",
    "Pool",
    "Region",
    "Scout",
    "Search",
    "Space",
    "Strategy",
    "Survey",
    "Travel",
    "View",
]
