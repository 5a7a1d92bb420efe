"""The campaign file and the store.

This package's top level stays light, so that reading a store needs neither torch nor EPICS.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from .store.reader import StoreReader

if TYPE_CHECKING:
    import xarray

__all__ = ["load", "load_results"]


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


def load_results(store: str | Path, points: int | None = None) -> "xarray.DataTree":
    """All that `labscout export` writes: what was measured, what was found, and what is predicted.

    Spectra, maps and the cube are read or worked out when they are indexed. About `points` points
    stand for continuous ranges.
    """
    from .exports.source import read_source
    from .exports.tree import results_tree

    return results_tree(read_source(Path(store), predicting=True), points=points)
