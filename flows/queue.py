"""Run a campaign file: its one sample, or each sample of its queue in turn."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.context import FlowRunContext
from prefect.exceptions import Pause
from prefect.states import Cancelled, Completed, Failed

from ..campaign.events import Command, post, read_inbox, read_log
from ..campaign.schema import Settings
from ..campaign.store import Busy, create
from ..instruments import Fault, Held, Refusal
from ..tasks.lab import say
from ..tasks.orders import Ending, Orders
from .conduct import conduct
from .signals import cancellable


def run_queue(queue: list[Settings], orders: Orders) -> list[Ending]:
    """A sample that fails does not cancel the rest; a `stop` or the latest end does."""
    endings: list[Ending] = []
    for before, settings in zip([None, *queue], queue, strict=False):
        word = _last_word(before.store, orders.since) if before else None
        if word == "stop":
            return [*endings, Ending(None, "stopped", "a person stopped the queue")]
        if word == "pause":
            create(settings.store)
            post(settings.store, Command(kind="pause"))

        def run_one(settings: Settings = settings) -> list[Ending]:
            return [_run_sample(settings, orders)]

        as_subflow = len(queue) > 1 and FlowRunContext.get()
        endings += as_flow_run("campaign", settings.title, run_one) if as_subflow else run_one()
        if endings[-1].phase in ("stopped", "interrupted"):
            break
    return endings


def _last_word(store: Path, since: float) -> str | None:
    """A `stop` or `pause` that came too late for the sample it was given to binds the next."""
    with suppress(OSError, ValueError):
        said = [*(event for _, event in read_log(store)), *read_inbox(store)]
        words = [one.kind for one in said if isinstance(one, Command) and one.time >= since]
        return "stop" if "stop" in words else next(reversed(words), None)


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
        except Pause:
            outcome.set_result([Ending(None, "interrupted", "it was paused in Prefect")])
            raise
        except Exception as error:
            outcome.set_exception(error)
            raise
        return final_state(outcome.result())

    with suppress(Exception, Pause):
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
