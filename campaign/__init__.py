"""The campaign file and the store.

This package's top level stays light, so that reading a store needs neither torch nor EPICS.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from .store.reader import StoreReader

if TYPE_CHECKING:
    import xarray

__all__ = ["load"]


def load(store: str | Path, stage: int | None = None, place: int | None = None) -> "xarray.Dataset":
    """A campaign's committed rows, along `step`.

    The spectra and frames of named `detectors`, and derived spectra, are read when they are
    indexed; all else is in memory. A damaged chunk is named in a warning and reads as blank.

    With `stage`, from 1, they are the rows of that follow-up stage, or of one `place` in it.
    """
    from .stages.dataset import stage_dataset
    from .store.dataset import as_dataset

    if stage is None and place is None:
        return as_dataset(StoreReader(store))
    return stage_dataset(StoreReader(store), stage, place)
