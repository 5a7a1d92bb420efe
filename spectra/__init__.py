"""Features of a spectrum, and readers of exported files."""

from .maps import SpectralMap

__all__ = ["SpectralMap"]
