"""Take up the runs of one campaign file that crashed, with or without a server."""

import json
import subprocess
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any
from uuid import UUID

from prefect import State, states
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.exceptions import ObjectNotFound

from ...campaign.config.schema import CampaignSettings
from ...campaign.store.log import logging_errors
from ...campaign.store.reader import StoreReader
from ...campaign.store.state import Process
from ...tasks.options import RunResult
from ..deployed import MISSED, deployment_name, is_missed
from ..flow_runs import close_subflows, final_state
from ..monitoring.notices import Notices
from ..tracked_runs import TrackedRun
from . import children
from .cron import next_start

STALLED = timedelta(seconds=60)
"""How long a run may be pending or running with no process of its own to show for it."""
TIDYING = 600
"""Seconds that making the instrument safe after a crash may take, parking included."""


class Recovery:
    """Shuts down and resumes the crashed runs of one campaign file.

    The supervisor calls `with_server` or `without_server` every second, after `look`.
    """

    def __init__(self, settings: CampaignSettings, say: Callable[[str], None]) -> None:
        self.settings, self.notices = settings, Notices(settings.notify, say)
        self._say = lambda text: say(f"{settings.name}: {text}")
        self._false_starts = Counter[UUID]()
        self._announced: set[tuple[UUID, Process | None, int, str]] = set()
        self._background = ThreadPoolExecutor(thread_name_prefix="recovery")
        self._recovering: dict[UUID, Future[None]] = {}

    def tracked_runs(self) -> list[TrackedRun]:
        return [tracked for tracked in TrackedRun.all() if tracked.file == self.settings.file]

    def look(self) -> None:
        """Begin the recovery of each run that died. It never waits for one."""
        for run in [run for run, recovery in self._recovering.items() if recovery.done()]:
            self._recovering.pop(run).result()
        tracked_runs = self.tracked_runs()
        self._announce(tracked_runs)
        for seen in tracked_runs:
            died = seen.results is None and seen.process and not seen.process.is_alive()
            # It may have ended in good order since its file was read.
            if died and seen.run not in self._recovering and TrackedRun.load(seen.run) == seen:
                self._recovering[seen.run] = self._background.submit(self._after_crash, seen)

    def _announce(self, tracked_runs: list[TrackedRun]) -> None:
        """Say, once, of each run that it has started and how it ended."""
        news = set()
        for tracked in tracked_runs:
            if tracked.process and tracked.stores:
                stores = ", ".join(map(str, tracked.stores.values()))
                news.add((tracked.run, tracked.process, 0, f"started: {stores}"))
            for number, result in enumerate(tracked.results or [], 1):
                report = f". Report: {result.report}" if result.report else ""
                text = f"{result.phase}: {result.detail}{report}"
                news.add((tracked.run, tracked.process, number, text))
        for *_, text in sorted(news - self._announced, key=lambda item: item[2]):
            self._say(text)
        self._announced = news

    def _after_crash(self, tracked: TrackedRun) -> None:
        """Make the instrument safe, and decide whether to resume the run."""
        self._say(f"its run's {tracked.process} died")
        if problem := _tidy_up(tracked.run):
            self._tell("could not be shut down after a crash", problem)
        measured = sum(map(_steps_taken, tracked.stores.values()))
        if TrackedRun.load(tracked.run) != tracked:  # A person has retried it meanwhile.
            return
        tracked.crashes = 1 if measured > tracked.measured else tracked.crashes + 1
        tracked.measured, tracked.process = measured, None
        if tracked.crashes > self.settings.restarts:
            why = f"it crashed {tracked.crashes} times in a row, and is not resumed again"
            tracked.results = [RunResult(None, "failed", why)]
            self._tell("failed", why)
        tracked.save()

    def _tell(self, subject: str, body: str) -> None:
        self._say(f"{subject}: {body}")
        self.notices.send(f"{self.settings.name} {subject}", body)

    def with_server(self, client: SyncPrefectClient) -> None:
        """Bring the server's record of each run into line with what became of it."""
        unfinished = (StateType.PENDING, StateType.RUNNING, StateType.CRASHED, StateType.CANCELLING)
        runs = {run.id: run for run in self._runs(client, *unfinished)}
        for tracked in self.tracked_runs():
            if tracked.process and tracked.process.is_alive():
                runs.pop(tracked.run, None)
            elif tracked.results is not None or tracked.process is None:
                runs.pop(tracked.run, None)
                self._settle(client, tracked)
        known = {tracked.run for tracked in self.tracked_runs()}
        for run in runs.values():
            if run.id not in known:
                self._restart(client, run)

    def _settle(self, client: SyncPrefectClient, tracked: TrackedRun) -> None:
        """Close a tracked run that has no process, or have it started again."""
        try:
            run = client.read_flow_run(tracked.run)
        except ObjectNotFound:  # It began without a server, or its record was deleted.
            return self._carry_on(tracked) if tracked.results is None else tracked.discard()
        assert run.state
        if tracked.results is not None:
            if run.run_count <= tracked.attempts:  # Or else a person has retried it.
                close_subflows(client, run.id)
            if tracked.unreported:
                self._tell("failed", tracked.results[0].detail)
            if run.state.type in (StateType.RUNNING, StateType.CRASHED, StateType.CANCELLING):
                client.set_flow_run_state(run.id, final_state(tracked.results), force=True)
            if TrackedRun.load(run.id) == tracked:
                tracked.discard()
        elif run.state.type in (StateType.CANCELLED, StateType.FAILED, StateType.PAUSED):
            tracked.discard()
        elif run.state.is_running() and run.run_count <= tracked.attempts:
            client.set_flow_run_state(run.id, states.Crashed(message="It died."), force=True)
        else:
            self._restart(client, run)

    def _restart(self, client: SyncPrefectClient, run: FlowRun) -> None:
        """Schedule again a run that crashed, or that has long had no process."""
        assert run.state
        stalled = datetime.now(UTC) - run.state.timestamp > STALLED
        if run.state.is_scheduled() or not (run.state.is_crashed() or stalled):
            return
        self._false_starts[run.id] += 1
        tracked = TrackedRun.load(run.id)
        state: State[Any] = states.Scheduled(name="Resuming")
        if run.state.is_cancelling():
            state = states.Cancelled()
        elif (
            self._false_starts[run.id] - (tracked.attempts if tracked else 0)
            > self.settings.restarts
        ):
            state = states.Failed(message=f"It cannot be started: {run.state.message}")
            self._tell("failed", str(state.message))
        client.set_flow_run_state(run.id, state, force=True)
        self._say(f"its run {run.name} is now {state.name}")

    def skip_missed(self, client: SyncPrefectClient) -> None:
        """Spare the runner from starting, one by one, runs that would only skip themselves."""
        for run in self._runs(client, StateType.SCHEDULED):
            if is_missed(run, self.settings) or self._is_overtaken(run):
                skipped = states.Cancelled(name="Skipped", message=MISSED)
                client.set_flow_run_state(run.id, skipped, force=True)

    def _is_overtaken(self, run: FlowRun) -> bool:
        """Whether the schedule's next run is due before this one has ever started."""
        due, schedule = run.expected_start_time, self.settings.schedule
        if not (run.auto_scheduled and run.run_count == 0 and due and schedule):
            return False
        return next_start(schedule, due) <= datetime.now(UTC)

    def _runs(self, client: SyncPrefectClient, *types: StateType) -> list[FlowRun]:
        """The deployment's runs in these states, less a work pool's, which may live elsewhere."""
        name = filters.DeploymentFilterName(any_=[deployment_name(self.settings)])
        state = filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=list(types)))
        runs = client.read_flow_runs(
            deployment_filter=filters.DeploymentFilter(name=name),
            flow_run_filter=filters.FlowRunFilter(state=state),
        )
        own = str(self.settings.file)
        return [r for r in runs if r.parameters.get("file") == own and not r.work_pool_name]

    def without_server(self) -> None:
        """Resume what crashed. Only the server starts scheduled runs: it knows what is paused."""
        for tracked in self.tracked_runs():
            if tracked.results is None and tracked.process is None:
                self._carry_on(tracked)

    def _carry_on(self, tracked: TrackedRun) -> None:
        self._say("carrying on without the Prefect server")
        child = children.start(children.carry_on, tracked.run, stdout=subprocess.PIPE)
        tracked.process = Process.of(child.pid)
        tracked.save()
        threading.Thread(target=self._relay, args=(child, child.stdout), daemon=True).start()

    def _relay(self, child: subprocess.Popen[str], lines: IO[str]) -> None:
        with child:
            for line in lines:
                if line.startswith(children.NOTICE):
                    subject, body = json.loads(line.removeprefix(children.NOTICE))
                    self.notices.send(subject, body)


def _tidy_up(run: UUID) -> str:
    """Make a dead run's instrument safe, in a process of its own. Returns what went wrong."""
    with children.start(children.tidy_up, run, stderr=subprocess.PIPE) as tidying:
        try:
            problem = tidying.communicate(timeout=TIDYING)[1].strip()
        except subprocess.TimeoutExpired:
            tidying.kill()
            return f"It had not finished after {TIDYING} s. See to the instrument yourself."
    return (problem or "The process that was to do it died.") if tidying.returncode else ""


def _steps_taken(store: Path) -> int:
    with logging_errors(store, "counting the steps of a crashed run"):
        reader = StoreReader(store)
        return sum(one.count for one in (reader, *reader.stages()))
    return 0
