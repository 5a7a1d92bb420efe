"""Bring a store of an earlier format up to the present one, in place.

Arrays are only added, and the format's number changes last, in one atomic write. Until then
readers take the store for what it was, and a run that was killed part of the way starts over.
"""

import numpy as np

from .events import read_log
from .store.columns import EXPOSURE, SUGGESTION
from .store.reader import StoreReader
from .store.writer import StoreWriter
from .suggestions import answers


def fill_new_columns(store: StoreWriter, reader: StoreReader) -> None:
    """Fill in what format 1 knew, but not row by row. Every start sees to the derived columns."""
    if reader.format > 1 or not reader.count:
        return
    exposure = reader.attrs["identity"].get("exposure") or np.nan
    exposures = np.where(np.isfinite(reader.column("started")), exposure, np.nan)
    ids = np.full(reader.count, np.nan)
    for label, (_, step) in answers(reader, read_log(reader.path)).items():
        if step is not None:
            ids[step] = label
    store.write(slice(0, reader.count), {EXPOSURE: exposures, SUGGESTION: ids})
