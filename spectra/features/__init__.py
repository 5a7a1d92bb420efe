"""The kinds of feature. A new one is a file here and a line in `FEATURES`."""

from ...common.kinds import Kinds
from .band import Band
from .base import CurveFeature, Feature, Measure, RangeFeature, Spectrum
from .component import Component
from .function import Function
from .loop_area import LoopArea
from .peak import Peak
from .ratio import Ratio
from .similarity import Similarity

FEATURES = Kinds[Feature](
    "feature",
    "labscout.features",
    {
        "band": Band,
        "peak": Peak,
        "ratio": Ratio,
        "loop_area": LoopArea,
        "similarity": Similarity,
        "component": Component,
        "function": Function,
    },
)

__all__ = [
    "FEATURES",
    "Band",
    "Component",
    "CurveFeature",
    "Feature",
    "Function",
    "LoopArea",
    "Measure",
    "Peak",
    "RangeFeature",
    "Ratio",
    "Similarity",
    "Spectrum",
]
