"""A follow-up stage as an `xarray.Dataset`."""

import numpy as np
import xarray

from ..store.dataset import as_dataset
from ..store.reader import StoreReader
from ..store.stages import places_of, read_links


def stage_dataset(reader: StoreReader, stage: int | None, place: int | None) -> xarray.Dataset:
    """A stage's rows, each with its `place`: the number of its region, component or table row.

    Those of several stores are read into memory and joined, and each keeps its `step` in its own.
    """
    if stage is None or not (links := read_links(reader.path, stage)):
        begun = sorted({link.stage for link in read_links(reader.path)})
        known = f"its stages are {', '.join(map(str, begun))}" if begun else "none has begun"
        raise ValueError(f"{reader.path} has no stage {stage}: {known}.")
    wanted = (one for one in links if None in (place, one.place) or place == one.place)
    parts = [StoreReader(reader.path / one.path) for one in wanted]
    datasets = [_with_places(part, place) for part in parts if part.count]
    if not any(one.sizes["step"] for one in datasets):
        where = "" if place is None else f" for {links[0].follows} {place}"
        raise ValueError(f"Stage {stage} of {reader.path} has no measurement{where}.")
    if len(datasets) == 1:
        return datasets[0]
    return xarray.concat(datasets, "step", "minimal", join="exact", combine_attrs="drop_conflicts")


def _with_places(part: StoreReader, place: int | None) -> xarray.Dataset:
    """A user's column keeps the name `place`, and this one then gains `_`."""
    data, places, name = as_dataset(part), places_of(part), "place"
    while name in data:
        name += "_"
    data = data.assign_coords({name: ("step", places)})
    return data if place is None else data.isel(step=np.flatnonzero(places == place))
