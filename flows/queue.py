"""Run a campaign file: its one sample, or each sample of its queue in turn."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from prefect.context import FlowRunContext

from ..campaign.config.schema import CampaignSettings
from ..campaign.events import Command, post
from ..campaign.events.inbox import read_all
from ..campaign.store.state import read_state
from ..campaign.store.writer import Busy, create
from ..tasks.options import RunOptions, RunResult
from ..tasks.session import notify, say
from .flow_runs import as_flow_run
from .lifecycle import explain, run_sample


def run_queue(queue: list[CampaignSettings], options: RunOptions) -> list[RunResult]:
    """Run each sample in turn.

    One that fails does not cancel the rest, unless its instrument could not be shut down.
    """
    results: list[RunResult] = []
    for before, settings in zip([None, *queue], queue, strict=False):
        word = _last_word(before.store, options.since) if before else None
        if word == "stop":
            return [*results, RunResult(None, "stopped", "a person stopped the queue")]
        if word == "pause":
            create(settings.store)
            post(settings.store, Command(kind="pause"))

        run_one = partial(_run_or_fail, settings, options)
        as_subflow = len(queue) > 1 and FlowRunContext.get()
        flow_run = "campaign", settings.title, settings.store
        results += as_flow_run(*flow_run, run_one) if as_subflow else run_one()
        last = results[-1]
        unsafe = last.store and read_state(last.store).left_open
        if unsafe or last.phase in ("stopped", "interrupted"):
            break
    return results


def _last_word(store: Path, since: float) -> str | None:
    """The `stop` or `pause`, if any, that came too late for a sample and so binds the next."""
    with suppress(OSError, ValueError):
        said = read_all(store)
        words = [one.kind for one in said if isinstance(one, Command) and one.time >= since]
        return "stop" if "stop" in words else next(reversed(words), None)


def _run_or_fail(settings: CampaignSettings, options: RunOptions) -> list[RunResult]:
    """Run one sample. A campaign that cannot be opened has failed."""
    try:
        return [run_sample(settings, options)]
    except Busy:
        raise
    except Exception as error:
        subject, why = f"{settings.title} failed", explain(error)
        say(options, f"{subject}: {why}")  # A store that was refused is left untouched.
        notify(options, subject, why, settings.store)
        return [RunResult(settings.store, "failed", why)]
