"""Run a campaign file now, from the command line."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from ..campaign.config.schema import CampaignSettings
from ..campaign.samples import samples
from ..campaign.store.log import logging_errors
from ..tasks.options import RunOptions, RunResult
from .flow_runs import as_flow_run
from .monitoring.notices import Notices
from .queue import run_queue
from .server.connection import is_answering, prefect_server
from .signals import exiting_cleanly

FLUSH = 15
"""Seconds that the end of a run waits for its last records to reach the server."""


def run(
    settings: CampaignSettings, options: RunOptions, *, with_server: bool = True
) -> list[RunResult]:
    """Run a campaign file as a flow run, or without Prefect's server if that cannot be had."""
    queue = samples(settings)
    with exiting_cleanly(), ExitStack() as stack:
        server = None
        if with_server:
            try:
                server = stack.enter_context(prefect_server())
            except OSError as error:
                options.say(f"The Prefect server could not be started: {error}")
        if not (server and server.wait()):
            if with_server:
                options.say("The Prefect server does not answer; going on without it.")
            if settings.notify:
                options.say("No notices will be sent, since their blocks are kept on the server.")
            return run_queue(queue, options)
        notices = Notices(settings.notify, options.say)
        notices.load()
        stack.callback(_flush_records, queue[0].store)
        stack.callback(notices.flush)

        def body() -> list[RunResult]:
            if (context := FlowRunContext.get()) and context.flow_run:
                link = f"{server.ui}/runs/flow-run/{context.flow_run.id}?tab=Artifacts"
                options.say(f"Prefect UI: {link}\n{server.login}".strip())
            return run_queue(queue, replace(options, notify=notices.send))

        return as_flow_run(
            "queue" if settings.queue else "campaign", settings.title, queue[0].store, body
        )


def _flush_records(store: Path) -> None:
    for worker in (EventsWorker, APILogWorker) if is_answering() else ():
        with logging_errors(store, "sending the last records to Prefect"):
            worker.drain_all(timeout=FLUSH)
