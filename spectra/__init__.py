"""Features of a spectrum, and readers of exported files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .extractor import Extracted, Extractor
from .features import FEATURES, Feature
from .maps import SpectralMap

if TYPE_CHECKING:
    from .files import (
        describe_spectrum,
        read_image,
        read_map,
        read_spectrum,
        read_table,
        split_sequences,
        write_csv,
    )

__all__ = [
    "FEATURES",
    "Extracted",
    "Extractor",
    "Feature",
    "SpectralMap",
    "describe_spectrum",
    "read_image",
    "read_map",
    "read_spectrum",
    "read_table",
    "split_sequences",
    "write_csv",
]


def __getattr__(name: str) -> Any:
    """The readers load pandas, so they wait until they are asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".files", __name__), name)
