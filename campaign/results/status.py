"""Where a campaign stands, and with its findings, all that `labscout status` says."""

import shlex
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ..budget import Budget, Spent, effort
from ..events import is_paused, read_log
from ..store.doses import read_doses
from ..store.reader import FAILED, StoreReader
from ..store.state import ACTIVE, Phase, read_state
from .findings import Findings, read_findings
from .follow_ups import StageProgress, read_stages


class Progress(BaseModel):
    """Where a campaign stands. It needs no model, so it is always quick."""

    name: str
    sample: str | None
    store: Path
    state: Phase
    detail: str
    warning: str
    """`left_open` as a sentence, with what to do about it; empty if all is safe."""
    left_open: list[str]
    """What may still be open or moving at the instrument, with no run to see to it."""
    measured: int
    """Steps taken, the failed ones included."""
    failed: int
    short: int
    """Those that were shorter than a full measurement."""
    budget: int
    """In full measurements. Under a time, as many as would fit if the stage took none."""
    budget_seconds: float | None
    """The budget, if it is a time."""
    spent: float
    """The share of the budget that is gone."""
    seconds: float
    """The measuring time so far."""
    dose: float
    """The seconds for which the sample has been exposed, spoilt exposures included."""
    tally: str
    """`measured` against the budget, in words."""
    effort: str
    """`seconds` and `dose` as a sentence; empty for measurements by hand."""
    complete: bool
    seconds_left: float | None
    """Known only while it is measuring."""
    votes_until: float | None
    problems: dict[str, int]
    """Why steps failed, with how many did for each reason."""
    stages: list[StageProgress]
    """The follow-up stages. The other counts and times leave them out."""


class Status(Findings, Progress):
    """What `labscout status --json` prints."""


def read_status(reader: StoreReader) -> Status:
    """Sum up a store."""
    findings = read_findings(reader)  # first, so that any damage that it meets is in the detail
    return Status(**dict(read_progress(reader)), **dict(findings))


def read_progress(reader: StoreReader) -> Progress:
    """Where a store's campaign stands."""
    state, failed = read_state(reader.path), reader.status == FAILED
    problems = Counter(reader.column("problem")[failed].tolist() if failed.any() else [])
    budget, spent = Budget.of(reader), Spent.of(reader)
    dose = float(read_doses(reader, len(reader.attrs["inputs"]))[1].sum())
    seconds_left = (
        _seconds_left(reader, budget, spent)
        if state.phase == "running" and not state.stage
        else None
    )
    details = [state.detail, reader.damage_report()]
    with suppress(ValueError):  # a damaged event is for the findings to name
        if state.phase not in (*ACTIVE, "complete") and is_paused(read_log(reader.path)):
            details.append("paused: a new run waits for `labscout resume`")
    left_open = [] if state.phase in ACTIVE else state.left_open
    return Progress(
        name=reader.attrs.get("name", ""),
        sample=reader.attrs.get("sample"),
        store=reader.path,
        state=state.phase,
        detail="; ".join(filter(None, details)),
        warning=_warning(reader.path, left_open) if left_open else "",
        left_open=left_open,
        measured=reader.count,
        failed=int(failed.sum()),
        short=spent.short,
        budget=budget.measurements,
        budget_seconds=budget.seconds,
        spent=budget.used(spent),
        seconds=spent.seconds,
        dose=dose,
        tally=budget.tally(spent),
        effort=f"Measuring has taken {effort(spent, dose)}." if dose else "",
        complete=state.phase == "complete",
        seconds_left=seconds_left,
        votes_until=state.votes_until if state.phase in ACTIVE else None,
        stages=read_stages(reader, state),
        problems=dict(problems.most_common(5)),
    )


def _warning(store: Path, left_open: list[str]) -> str:
    return (
        f"The instrument may not be safe: {'; '.join(left_open)}. "
        f"`labscout stop {shlex.quote(str(store))}` makes it safe."
    )


def _seconds_left(reader: StoreReader, budget: Budget, spent: Spent) -> float | None:
    """From the median of the recent steps, which one long wait does not disturb."""
    if budget.seconds:
        return max(0, budget.seconds - spent.seconds)
    if reader.count < 3:
        return None
    if not budget.counts_steps:
        return spent.seconds * (1 / budget.used(spent) - 1)
    pace = np.nanmedian(np.diff(reader.column("ended", max(0, reader.count - 30))))
    return float(pace * max(0, budget.measurements - reader.count))
