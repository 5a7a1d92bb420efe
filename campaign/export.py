"""A store as a table."""

import numpy as np
import pandas as pd

from .events import struck, votes
from .findings import Findings, read_said
from .record import Input, Record, bound_column


def point_columns(inputs: list[Input], points: np.ndarray) -> dict[str, object]:
    """Points as columns of a table, categories by their labels."""
    return {
        axis.name: [axis.show(v) if np.isfinite(v) else "" for v in column]
        if axis.categories
        else column
        for axis, column in zip(inputs, points.T, strict=True)
    }


def as_table(record: Record, findings: Findings) -> pd.DataFrame:
    """A row per measurement: `step`, each axis, each feature, `status`, `rejected`, the details."""
    steps, said = np.arange(record.count), read_said(record)
    if "target" not in record.arrays:
        return pd.DataFrame({"step": steps, "status": [], "rejected": []})
    columns: dict[str, object] = {"step": steps}

    def add(name: str, values: object) -> None:
        while name in columns:  # an axis or a feature keeps its name
            name += "_"
        columns[name] = values

    columns |= point_columns(record.inputs, record.points())
    columns |= {name: record.column(name) for name in record.features}
    add("status", record.status.tolist())
    rejected = findings.rejected
    add("rejected", np.isin(steps, list(rejected)))
    if rejected:
        add("rejected_because", [rejected.get(step) for step in range(record.count)])
    for name in map(bound_column, record.features):
        if (marks := record.column(name)).any():
            add(name, marks)
    for name in ("monitor", "live_share", *record.attrs["logged"]):
        if name in record.arrays and np.isfinite(values := record.column(name)).any():
            add(name, values)
    if cast := votes(said):
        words = {step: "good" if good else "bad" for step, good in cast.items()}
        add("vote", [words.get(step) for step in range(record.count)])
    if out := struck(said):
        add("struck", np.isin(steps, list(out)))
    add("ended", pd.to_datetime(record.column("ended"), unit="s", utc=True).round("ms"))
    for name in ("reason", "problem"):
        add(name, record.column(name).tolist())
    return pd.DataFrame(columns)
