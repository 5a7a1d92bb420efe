"""Show a piece of work in Prefect as a flow run, with the state in which it ended."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import State, flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterParentFlowRunId
from prefect.context import FlowRunContext
from prefect.exceptions import Pause
from prefect.states import Cancelled, Completed, Crashed, Failed

from ..campaign.store.log import logging_errors
from ..tasks.options import RunResult
from .buttons import interruptible


def as_flow_run(
    kind: str, title: str, store: Path, body: Callable[[], list[RunResult]]
) -> list[RunResult]:
    """Run `body` once, as a flow run if the server allows. Prefect cannot change its outcome."""
    outcome: Future[list[RunResult]] = Future()

    @flow(name=kind, flow_run_name=lambda: title, persist_result=False, retries=0)
    def run() -> State[Any]:
        try:
            outcome.set_result(interruptible(body, store))
        except Pause as pause:
            outcome.set_result([RunResult.of(pause, "it was paused in Prefect")])
            raise
        except BaseException as error:  # Ctrl-C too, lest an error of Prefect's take its place.
            outcome.set_exception(error)
            raise
        return final_state(outcome.result())

    with logging_errors(store, "recording the run in Prefect"):
        try:
            run(return_state=True)
        except Pause:  # Prefect leaves a run inside a paused one as running.
            if (outer := FlowRunContext.get()) and outer.flow_run and outcome.done():
                with get_client(sync_client=True) as client:
                    close_subflows(client, outer.flow_run.id, final_state(outcome.result()))
    return outcome.result() if outcome.done() else body()


def close_subflows(client: SyncPrefectClient, run: UUID, state: State[Any] | None = None) -> None:
    """End the unfinished flow runs inside a run, however deep. By default, they have crashed."""
    inside = FlowRunFilter(parent_flow_run_id=FlowRunFilterParentFlowRunId(any_=[run]))
    for subflow in client.read_flow_runs(flow_run_filter=inside):
        if subflow.state and not (subflow.state.is_final() or subflow.state.is_paused()):
            close_subflows(client, subflow.id)
            client.set_flow_run_state(subflow.id, state or Crashed(message="It died."), force=True)


def final_state(results: list[RunResult]) -> State[Any]:
    """Prefect's word for how a run ended."""
    message = "; ".join(f"{e.store.name}: {e.detail}" if e.store else e.detail for e in results)
    phases = {one.phase for one in results}
    if "interrupted" in phases:
        return Cancelled(message=message)
    if "failed" in phases:
        return Failed(message=message)
    if "stopped" in phases:
        return Cancelled(name="Stopped", message=message)
    return Completed(message=message)
