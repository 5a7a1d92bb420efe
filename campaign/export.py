"""A store as a table."""

import numpy as np
import pandas as pd

from .events import read_log, struck, votes
from .record import Input, Record, bound_column


def point_columns(inputs: list[Input], points: np.ndarray) -> dict[str, object]:
    """Points as columns of a table, categories by their labels."""
    return {
        axis.name: [axis.show(v) if np.isfinite(v) else "" for v in column]
        if axis.categories
        else column
        for axis, column in zip(inputs, points.T, strict=True)
    }


def as_table(record: Record) -> pd.DataFrame:
    """A row per measurement: `step`, each axis, each feature, `status`, and then the details."""
    steps, log = np.arange(record.count), read_log(record.path)
    columns: dict[str, object] = {"step": steps}
    if "target" not in record.arrays:
        return pd.DataFrame(columns | {"status": []})
    columns |= point_columns(record.inputs, record.points())
    columns |= {name: record.column(name) for name in record.features}
    columns["status"] = record.status.tolist()
    for name in map(bound_column, record.features):
        if (marks := record.column(name)).any():
            columns[name] = marks
    for name in ("monitor", *record.attrs["logged"]):
        if np.isfinite(values := record.column(name)).any():
            columns[name] = values
    if cast := votes(log):
        words = {step: "good" if good else "bad" for step, good in cast.items()}
        columns["vote"] = [words.get(step) for step in range(record.count)]
    if out := struck(log):
        columns["struck"] = np.isin(steps, list(out))
    columns["ended"] = pd.to_datetime(record.column("ended"), unit="s", utc=True).round("ms")
    return pd.DataFrame(columns | {n: record.column(n).tolist() for n in ("reason", "problem")})
