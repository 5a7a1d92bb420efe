"""Write results as NeXus, in HDF5.

The campaign is an NXentry, and so is each store of its stages. Tables are NXcollections, and every
array that can be plotted is the signal of an NXdata of its own, with its axes and its errors.
"""

import re
from collections.abc import Container, Hashable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray

from ..results.export import unused
from .parts import PARTS
from .pieces import pieces, place_dims

CREATOR = "labscout"
LONGEST_NAME = 50
"""NeXus allows 63 characters, some of which a suffix may need."""
RESERVED = r"(^|_)(end|errors|indices|mask|set|weights|scaling_factor|offset)$|^title$"
"""Names to which NeXus gives a meaning of its own."""
INTERPRETATIONS = {"spectra": "spectrum", "components": "spectrum", "cube": "spectrum"}
INTERPRETATIONS["frames"] = "image"


def is_ours(file: Path) -> bool:
    if not h5py.is_hdf5(file):
        return False
    with h5py.File(file) as old:
        return str(old.attrs.get("creator")) == CREATOR


def write_nexus(tree: xarray.DataTree, file: Path) -> None:
    """Write every part of a tree, and of its stages."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    with h5py.File(file, "w", track_order=True) as root:
        root.attrs.update(NX_class="NXroot", default="entry", file_time=now, creator=CREATOR)
        root.attrs["creator_version"] = tree.attrs["labscout_version"]
        stages = {name: one for name, one in tree.children.items() if name not in PARTS}
        for name, node in {"entry": tree, **stages}.items():
            entry = _group(root, name, "NXentry")
            _describe(entry, tree.attrs | node.attrs)
            for part in (part for part in node.children if part in PARTS):
                _write_part(entry, part, node.children[part].to_dataset())
            plots = [key for key, one in entry.items() if one.attrs.get("NX_class") == "NXdata"]
            if plots:
                maps = [one for one in plots if one.startswith("predicted_")]
                entry.attrs["default"] = (maps or plots)[0]


def _group(parent: h5py.Group, name: str, kind: str) -> h5py.Group:
    group = parent.create_group(name, track_order=True)
    group.attrs["NX_class"] = kind
    return group


def _text(text: object) -> str:
    return str(text).replace("\0", "")


def _valid(name: Hashable, taken: Container[str]) -> str:
    """A name that NeXus allows, and gives no other meaning."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", str(name))[:LONGEST_NAME]
    return unused(plain + "_" * bool(re.search(RESERVED, plain)), taken)


def _describe(entry: h5py.Group, attrs: Mapping[Hashable, Any]) -> None:
    entry["title"] = _text(", ".join(attrs[key] for key in ("name", "stage") if key in attrs))
    entry["program_name"] = CREATOR
    entry["program_name"].attrs["version"] = attrs["labscout_version"]
    if "created" in attrs:
        entry["start_time"] = attrs["created"]
    if "sample" in attrs:
        _group(entry, "sample", "NXsample")["name"] = _text(attrs["sample"])
    for name in ("campaign_file", "caveats"):
        if name in attrs:
            note = _group(entry, name, "NXnote")
            note["type"], note["description"] = "text/plain", _text(attrs[name])


def _field(group: h5py.Group, name: str, array: xarray.DataArray) -> h5py.Dataset:
    """An empty field with an array's shape and attributes."""
    kind = array.dtype.kind
    dtype = "uint8" if kind == "b" else array.dtype if kind in "iuf" else h5py.string_dtype()
    field = group.create_dataset(name, array.shape, dtype)
    attrs = {"long_name": array.attrs.get("column", array.name)} | array.attrs
    for key in ("long_name", "units", "kind"):
        if key in attrs:
            field.attrs[key] = _text(attrs[key])
    return field


def _stored(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, "ms", "UTC")
    if values.dtype.kind in "biuf":
        return values.view("uint8") if values.dtype == bool else values
    return np.vectorize(_text, [object])(values)


def _write_part(entry: h5py.Group, part: str, data: xarray.Dataset) -> None:
    if part in INTERPRETATIONS or part == "maps":
        fields = _plots(entry, part, data)
    else:
        group = _group(entry, part, "NXcollection")
        group.attrs["description"] = data.attrs["description"]
        names = [*data.coords, *data.data_vars]
        fields = {name: _field(group, _valid(name, group), data[name]) for name in names}
    for name in fields.keys() & data.coords.keys():
        fields[name][...] = _stored(data[name].values)
    for where, piece in pieces(data, place_dims(data)):
        for name, array in piece.data_vars.items():
            fields[name][tuple(where.values())] = _stored(array.values)


def _plots(entry: h5py.Group, part: str, data: xarray.Dataset) -> dict[Hashable, h5py.Dataset]:
    """Make an NXdata for each variable. Coordinates are stored once, and linked from the rest."""
    fields: dict[Hashable, h5py.Dataset] = {}
    errors = {one.attrs.get("uncertainty") for one in data.data_vars.values()}
    for name, array in data.data_vars.items():
        if name in errors:
            continue
        kind = array.attrs["kind"]
        marked = name if part in ("maps", "cube", "components") else f"{kind}_{name}"
        group = _group(entry, _valid(marked, entry), "NXdata")
        group["title"] = _text(array.attrs.get("long_name", str(marked).replace("_", " ")))
        signal, axes = _valid(marked, group), ["."] * array.ndim
        fields[name] = _field(group, signal, array)
        if uncertainty := array.attrs.get("uncertainty"):
            fields[uncertainty] = _field(group, f"{signal}_errors", data[uncertainty])
        for label, coordinate in array.coords.items():
            own = _valid(label, group)
            if label in fields:
                fields[label].attrs["target"], group[own] = fields[label].name, fields[label]
            else:
                fields[label] = _field(group, own, coordinate)
            indices = [array.dims.index(dim) for dim in coordinate.dims]
            group.attrs[f"{own}_indices"] = indices
            is_channel = coordinate.dims == array.dims[-1:] and part != "maps"
            if coordinate.dims == (label,) or is_channel:
                axes[indices[0]] = own
        group.attrs.update(signal=signal, kind=kind, description=data.attrs["description"])
        group.attrs["axes"] = np.array(axes, dtype=h5py.string_dtype())
        if shown := INTERPRETATIONS.get(part, "image" if array.ndim > 1 else ""):
            group.attrs["interpretation"] = fields[name].attrs["interpretation"] = shown
    return fields
