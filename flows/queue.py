"""Run a campaign file: its one sample, or each sample of its queue in turn."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from typing import Any

from prefect import State, flow
from prefect.context import FlowRunContext
from prefect.states import Cancelled, Completed, Failed

from ..campaign.names import beside, generation
from ..campaign.schema import Settings
from ..campaign.store import Busy, create
from ..instruments import Fault, Held, Refusal
from ..tasks.lab import say
from ..tasks.orders import Ending, Orders
from .conduct import conduct
from .signals import cancellable


def samples(settings: Settings, dated: datetime | None = None) -> list[Settings]:
    """The file's campaigns, each with the store that it is to use now."""
    stores = (
        (one, beside(one.store, f"{dated:%Y-%m-%d-%H%M}") if dated else one.store)
        for one in settings.samples()
    )
    return [one.model_copy(update={"store": generation(store)}) for one, store in stores]


def start_afresh(settings: Settings) -> None:
    """Make an empty store beside each that is there; later runs resume the newest."""
    for one in settings.samples():
        create(generation(one.store, ahead=1))


def run_queue(queue: list[Settings], orders: Orders) -> list[Ending]:
    """A sample that fails does not cancel the rest; a `stop` or the latest end does."""
    endings: list[Ending] = []
    for settings in queue:

        def run_one(settings: Settings = settings) -> list[Ending]:
            return [_run_sample(settings, orders)]

        as_subflow = len(queue) > 1 and FlowRunContext.get()
        endings += as_flow_run("campaign", settings.title, run_one) if as_subflow else run_one()
        if endings[-1].phase in ("stopped", "interrupted"):
            break
    return endings


def _run_sample(settings: Settings, orders: Orders) -> Ending:
    try:
        return conduct(settings, orders)
    except Busy:
        raise
    except Exception as error:
        why = explain(error)
        say(orders, f"{settings.title} failed: {why}")
        with suppress(Exception):
            orders.notify(f"{settings.title} failed", why)
        return Ending(settings.store, "failed", why)


def explain(error: Exception) -> str:
    """An expected error's own words; for any other, the traceback that a bug report needs."""
    expected = isinstance(error, ValueError | OSError | Fault | Refusal | Held)
    return str(error) if expected else "".join(traceback.format_exception(error))


def as_flow_run(kind: str, title: str, body: Callable[[], list[Ending]]) -> list[Ending]:
    """Run `body` once, as a flow run if the server allows. Prefect cannot change its outcome."""
    outcome: Future[list[Ending]] = Future()

    @flow(name=kind, flow_run_name=lambda: title, persist_result=False, retries=0)
    def run() -> State[Any]:
        try:
            outcome.set_result(cancellable(body))
        except Exception as error:
            outcome.set_exception(error)
            raise
        return final_state(outcome.result())

    with suppress(Exception):
        run()
    return outcome.result() if outcome.done() else body()


def final_state(endings: list[Ending]) -> State[Any]:
    """Prefect's word for how a run ended."""
    message = "; ".join(f"{e.store.name}: {e.detail}" if e.store else e.detail for e in endings)
    phases = {one.phase for one in endings}
    if "interrupted" in phases:
        return Cancelled(message=message)
    if "failed" in phases:
        return Failed(message=message)
    if "stopped" in phases:
        return Cancelled(name="Stopped", message=message)
    return Completed(message=message)
