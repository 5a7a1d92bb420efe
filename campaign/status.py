"""Where a campaign stands, read from its store alone and without fitting anything."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from .events import eligible, is_paused, read_log
from .record import FAILED, Record
from .state import ACTIVE, Phase, read_state


class Best(BaseModel):
    """The best single measurement of one feature."""

    feature: str
    step: int
    value: float
    point: list[float]


class Status(BaseModel):
    """What `labscout status --json` prints."""

    name: str
    sample: str | None
    store: Path
    state: Phase
    detail: str
    measured: int
    """Steps taken, the failed ones included."""
    failed: int
    budget: int
    complete: bool
    seconds_left: float | None
    best: list[Best]
    regions: list[dict[str, Any]]
    problems: dict[str, int]
    """Why steps failed, with how many did for each reason."""


def read_status(record: Record) -> Status:
    """Sum up a store."""
    state, log = read_state(record.path), read_log(record.path)
    failed = record.status == FAILED
    if state.phase not in (*ACTIVE, "complete") and is_paused(log):
        state.detail = f"paused: a new run waits for `labscout resume`. {state.detail}".strip()
    usable = eligible(record)
    best = [_best(record, name, sign, usable) for name, sign in record.objectives.items()]
    problems = Counter(record.column("problem")[failed].tolist() if failed.any() else [])
    return Status(
        name=record.attrs.get("name", ""),
        sample=record.attrs.get("sample"),
        store=record.path,
        state=state.phase,
        detail=" ".join([state.detail, record.damage_report()]).strip(),
        measured=record.count,
        failed=int(failed.sum()),
        budget=record.attrs["budget"],
        complete=state.phase == "complete",
        seconds_left=_seconds_left(record) if state.phase in ACTIVE else None,
        best=[one for one in best if one],
        regions=state.regions,
        problems=dict(problems.most_common(5)),
    )


def _best(record: Record, name: str, sign: int, usable: np.ndarray) -> Best | None:
    values = np.where(usable, record.column(name), np.nan)
    if np.isnan(values).all():
        return None
    step = int(np.nanargmax(sign * values))
    return Best(feature=name, step=step, value=values[step], point=record.points()[step].tolist())


def _seconds_left(record: Record) -> float | None:
    """From the median of the recent steps, which one long wait does not disturb."""
    if record.count < 3:
        return None
    pace = np.nanmedian(np.diff(record.column("ended", max(0, record.count - 30))))
    return float(pace * max(0, record.attrs["budget"] - record.count))
