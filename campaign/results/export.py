"""A store as a table."""

import numpy as np
import pandas as pd

from ...common.axis import Axis
from ..events import struck, votes
from ..store.reader import StoreReader, bound_column
from .findings import Findings, read_said


def point_columns(inputs: list[Axis], points: np.ndarray) -> dict[str, object]:
    """Points as columns of a table, categories by their labels."""
    return {
        axis.name: [axis.show(v) if np.isfinite(v) else "" for v in column]
        if axis.categories
        else column
        for axis, column in zip(inputs, points.T, strict=True)
    }


def as_table(reader: StoreReader, findings: Findings) -> pd.DataFrame:
    """A row per measurement: `step`, each axis, each feature, `status`, `rejected`, the details."""
    steps, said = np.arange(reader.count), read_said(reader)
    if "target" not in reader.arrays:
        return pd.DataFrame({"step": steps, "status": [], "rejected": []})
    columns: dict[str, object] = {"step": steps}

    def add(name: str, values: object) -> None:
        while name in columns:  # an axis or a feature keeps its name
            name += "_"
        columns[name] = values

    columns |= point_columns(reader.inputs, reader.points())
    columns |= {name: reader.column(name) for name in reader.features}
    add("status", reader.status.tolist())
    rejected = findings.rejected
    add("rejected", np.isin(steps, list(rejected)))
    if rejected:
        add("rejected_because", [rejected.get(step) for step in range(reader.count)])
    for name in map(bound_column, reader.features):
        if (marks := reader.column(name)).any():
            add(name, marks)
    for name in ("monitor", "live_share", *reader.attrs["logged"]):
        if name in reader.arrays and np.isfinite(values := reader.column(name)).any():
            add(name, values)
    if cast := votes(said):
        words = {step: "good" if good else "bad" for step, good in cast.items()}
        add("vote", [words.get(step) for step in range(reader.count)])
    if out := struck(said):
        add("struck", np.isin(steps, list(out)))
    add("ended", pd.to_datetime(reader.column("ended"), unit="s", utc=True).round("ms"))
    for name in ("reason", "problem"):
        add(name, reader.column(name).tolist())
    return pd.DataFrame(columns)
