"""What the page shows of the store itself. It needs no model, so it is always quick."""

import re
from typing import Any

from ..campaign import events
from ..campaign.budget import FULL
from ..campaign.results.recipes import is_recipes
from ..campaign.results.status import read_progress
from ..campaign.store.columns import NOTE, bound_column
from ..campaign.store.reader import MEASURED, StoreReader
from ..common.signals import SPECTRUM, SpectralAxis
from .pictures import frame_signals

COLUMNS = ("status", "problem", "reason", "interest")


def typeset(units: str) -> str:
    """Units as they are printed: `µm` for `um`, `cm⁻¹` for `cm-1`."""
    return re.sub(r"(?<=[a-z])\^?-1\b", "⁻¹", re.sub(r"\bum\b", "µm", units))


def label(name: str, units: str) -> str:
    """An axis title."""
    return f"{name} ({typeset(units)})" if units else name


def spectral_label(reader: StoreReader) -> str:
    """The title of the spectral axis."""
    axis = reader.spectral_axis() or SpectralAxis(None)
    return label(axis.name, axis.units)


def _scalars(reader: StoreReader) -> list[str]:
    """The signals that are one number, less those that are among the features."""
    scalars = (name for name, signal in reader.signals.items() if not signal.dimensions)
    return [name for name in scalars if name not in reader.features]


def read_facts(reader: StoreReader) -> dict[str, Any]:
    """What the campaign is, where it stands, and what people have told it."""
    said = events.read_said(reader.path, reader.count)
    waiting = events.read_inbox(reader.path)
    progress = read_progress(reader)
    return {
        **progress.model_dump(exclude={"store", "problems", "stages"}),
        "stages": [str(one) for one in progress.stages if one.state != "complete"],
        "storeName": reader.path.resolve().name,
        "strategy": reader.attrs.get("strategy", ""),
        "inputs": [
            vars(axis) | {"units": typeset(axis.units), "label": label(axis.name, axis.units)}
            for axis in reader.inputs
        ],
        "recipes": is_recipes(reader),
        "features": reader.features,
        "objectives": list(reader.objectives.items()),
        "spans": list(reader.attrs.get("spans", {}).items()),
        "hasSpectra": reader.main_signal is not None,
        "signalName": "signal" if reader.main_signal == SPECTRUM else reader.main_signal,
        "frames": frame_signals(reader),
        "scalars": [(name, typeset(reader.signals[name].units)) for name in _scalars(reader)],
        "spectralLabel": spectral_label(reader),
        "struck": sorted(events.struck(said)),
        "votes": events.votes(said),
        "paused": events.is_paused(said),
        "events": [
            {"from": step, "waiting": event in waiting, **event.model_dump()}
            for step, event in said
        ],
    }


def read_rows(reader: StoreReader, start: int = 0) -> list[dict[str, Any]]:
    """The steps from `start` on, without spectra. `short` is a short one's share of a full one."""
    if start >= reader.count:
        return []
    columns = {name: reader.column(name, start).tolist() for name in COLUMNS}
    columns["status"] = reader.status[start:].tolist()
    columns["short"] = [
        None if share >= FULL else share for share in reader.shares(start=start).tolist()
    ]
    if NOTE in reader.arrays:
        columns["note"] = reader.column(NOTE, start).tolist()
    targets = reader.column("target", start).tolist()
    values = [reader.column(name, start).tolist() for name in reader.features]
    bounds = [reader.column(bound_column(name), start).tolist() for name in reader.features]
    scalars = [reader.column(name, start).tolist() for name in _scalars(reader)]
    return [
        {
            "step": start + row,
            "point": target,
            "values": [column[row] for column in values],
            "scalars": [column[row] for column in scalars],
            "atLeast": [column[row] for column in bounds],
            **{name: column[row] for name, column in columns.items()},
        }
        for row, target in enumerate(targets)
    ]


def settled(rows: list[dict[str, Any]]) -> int:
    """How many rows will not change: the last may still be waiting for its features."""
    return len(rows) - bool(rows and rows[-1]["status"] == MEASURED)
