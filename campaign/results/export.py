"""A store as a table."""

from collections.abc import Container

import numpy as np
import pandas as pd

from ...common.axis import Axis, written_columns
from ..events import read_said, struck, votes
from ..store.columns import COLUMNS, LIVE_SHARE, SUGGESTION, Key, Own, bound_column
from ..store.reader import StoreReader
from ..store.stages import places_of
from .findings import Findings


def unused(name: str, taken: Container[str]) -> str:
    """The name, with as many `_` as make it new."""
    while name in taken:
        name += "_"
    return name


def point_columns(inputs: list[Axis], points: np.ndarray) -> dict[str, object]:
    """Points as columns of a table: categories by their labels, and each sequence whole."""

    def labels(own: list[int]) -> list[str]:
        return [
            "".join(inputs[n].show(point[n]) for n in own) if np.isfinite(point[own]).all() else ""
            for point in points
        ]

    return {
        name: labels(own) if inputs[own[0]].categories else points[:, own[0]]
        for name, own in written_columns(inputs).items()
    }


def as_table(reader: StoreReader, findings: Findings) -> pd.DataFrame:
    """A row per measurement: `step`, each axis, each feature, `status`, `rejected`, the details."""
    steps, said = np.arange(reader.count), read_said(reader.path, reader.count)
    if "target" not in reader.arrays:
        return pd.DataFrame({"step": steps, "status": [], "rejected": []})
    columns: dict[str, object] = {"step": steps}

    def add(name: str, values: object) -> None:
        columns[unused(name, columns)] = values  # an axis or a feature keeps its name

    columns |= point_columns(reader.inputs, reader.points())
    columns |= {name: reader.column(name) for name in reader.features}
    add("status", reader.status.tolist())
    rejected = findings.rejected
    add("rejected", np.isin(steps, list(rejected)))
    if findings.ranked:
        ranks = {one.step: one.rank for one in findings.ranked}
        add("rank", pd.array([ranks.get(step) for step in range(reader.count)], dtype="Int64"))
    if rejected:
        add("rejected_because", [rejected.get(step) for step in range(reader.count)])
    for name in map(bound_column, reader.features):
        if (marks := reader.column(name)).any():
            add(name, marks)
    details: list[Key] = [name for name, signal in reader.signals.items() if not signal.dimensions]
    details += [column.key for column in COLUMNS if column.exported]
    details += [*map(LIVE_SHARE.key, reader.signals), *reader.attrs["logged"]]
    for key in sorted(details, key=lambda key: isinstance(key, Own)):  # users' names come first
        if key in reader.arrays and key not in reader.features:
            values, name = reader.column(key), key.name if isinstance(key, Own) else key
            if values.dtype.kind != "f":
                if any(values):
                    add(name, values.tolist())
            elif np.isfinite(values).any():
                add(name, pd.array(values, dtype="Int64") if key == SUGGESTION else values)
    if cast := votes(said):
        words = {step: "good" if good else "bad" for step, good in cast.items()}
        add("vote", [words.get(step) for step in range(reader.count)])
    if out := struck(said):
        add("struck", np.isin(steps, list(out)))
    if reader.attrs.get("parent"):
        add("place", places_of(reader))
    add("ended", pd.to_datetime(reader.column("ended"), unit="s", utc=True).round("ms"))
    for name in ("reason", "problem"):
        add(name, reader.column(name).tolist())
    return pd.DataFrame(columns)
