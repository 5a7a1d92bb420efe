"""The campaign file and the store.

This package's top level stays light, so that reading a store needs neither torch nor EPICS.
"""

from .store.reader import load

__all__ = ["load"]
