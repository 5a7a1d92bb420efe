"""The flow behind every deployment: `labscout.flows.deployed.campaign`."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from prefect import State, flow, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import Pause
from prefect.logging import get_run_logger
from prefect.states import Cancelled
from pydantic import Field

from ..campaign.config.file import read_settings
from ..campaign.config.schema import CampaignSettings
from ..campaign.store.log import logging_errors
from ..campaign.store.state import Process
from ..campaign.store.writer import Busy
from ..search import MAX_BUDGET
from ..tasks.options import RunOptions, RunResult
from .buttons import interruptible
from .flow_runs import close_subflows, final_state
from .monitoring.notices import Notices
from .queue import run_queue
from .tracked_runs import TrackedRun, sole_process

MISSED = "It was due while labscout was down."


@flow(persist_result=False, retries=0)
def campaign(
    file: str, budget: Annotated[int, Field(gt=0, le=MAX_BUDGET)] | None = None
) -> State[Any]:
    """Start or resume a campaign, or each sample of a queue. Retry resumes too.

    Args:
        file: The campaign file. It is fixed by the deployment.
        budget: Measurements in all, in place of the file's budget.
    """
    context = FlowRunContext.get()
    assert context and context.flow_run
    run = context.flow_run
    _refuse_another_file(run, file)
    with sole_process(run.id) as waited:
        tracked = TrackedRun.load(run.id)
        if waited and tracked and tracked.results is not None:
            return final_state(tracked.results)
        return _take_up(run, tracked, _read(run, file), budget)


def _take_up(
    run: FlowRun, tracked: TrackedRun | None, settings: CampaignSettings, budget: int | None
) -> State[Any]:
    """Start a run. If it is tracked with no result it crashed, and with one this is a Retry."""
    if tracked is None or tracked.results is not None:
        if is_missed(run, settings):
            return Cancelled(name="Skipped", message=MISSED)
        due = run.expected_start_time or datetime.now(UTC)
        scheduled = run.auto_scheduled
        tracked = TrackedRun(
            run=run.id, file=settings.file, due=due, scheduled=scheduled, budget=budget
        )
    tracked.attempts = run.run_count
    notices = Notices(settings.notify, get_run_logger().warning)
    notices.load()
    try:
        store = tracked.samples(settings)[0].store
        if run.run_count > 1:  # Prefect would take one of them for the next stage or sample.
            with logging_errors(store, "closing subflows"), get_client(sync_client=True) as client:
                close_subflows(client, run.id)
        tracked.results = interruptible(lambda: run_tracked(tracked, settings, notices.send), store)
        tracked.save()
    except Pause:  # From the UI, whose Resume starts it again.
        tracked.discard()
        raise
    finally:
        notices.flush()
    return final_state(tracked.results)


def _read(run: FlowRun, file: str) -> CampaignSettings:
    """Read the campaign file. If that fails, the supervisor is left to send the notice."""
    try:
        return read_settings(file)
    except (ValueError, OSError) as error:
        TrackedRun(
            run=run.id,
            file=Path(file).resolve(),
            due=datetime.now(UTC),
            process=Process.of(),
            results=[RunResult(None, "failed", str(error))],
            unreported=True,
        ).save()
        raise


def run_tracked(
    tracked: TrackedRun, settings: CampaignSettings, notify: Callable[[str, str], None]
) -> list[RunResult]:
    """Run the campaigns of a tracked run, in this process, with or without a server."""
    tracked.process = Process.of()
    tracked.save()
    options = RunOptions(
        tracked.since.timestamp(), tracked.deadline(settings), unattended=True, notify=notify
    )
    try:
        return run_queue(tracked.samples(settings), options)
    except Busy as busy:  # The last run has not ended yet, which is no failure of a schedule.
        return [RunResult(None, "stopped" if tracked.scheduled else "failed", str(busy))]


def is_missed(run: FlowRun, settings: CampaignSettings) -> bool:
    """Whether a schedule made this run, and its time has passed without its ever starting."""
    attempts = run.run_count - int(bool(run.state and run.state.is_running()))
    due, schedule = run.expected_start_time, settings.schedule
    if not (run.auto_scheduled and attempts == 0 and due and schedule):
        return False
    return schedule.is_missed(due, datetime.now(UTC))


def deployment_name(settings: CampaignSettings) -> str:
    """The campaign's name, less the characters that Prefect forbids."""
    return re.sub(r"[/%&<>]", "-", settings.name)


def _refuse_another_file(run: FlowRun, file: str) -> None:
    """Refuse a file other than the deployment's, since a file can name code to import."""
    if run.deployment_id:
        with get_client(sync_client=True) as client:
            own = client.read_deployment(run.deployment_id).parameters.get("file")
        if own is None or Path(file) != Path(own):
            raise ValueError(f"This deployment runs {own} only; a run cannot name another file.")
