"""Features of a spectrum, and readers of exported files."""

from .extractor import Extracted, Extractor
from .features import FEATURES, Feature
from .maps import SpectralMap

__all__ = ["FEATURES", "Extracted", "Extractor", "Feature", "SpectralMap"]
