"""The jobs that the supervisor gives processes of their own: `JOB ARGUMENT...`."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from ...campaign.config.file import read_settings
from ...campaign.config.schema import CampaignSettings
from ...campaign.store.state import read_state
from ...instruments import Fault
from ..deployed import campaign, deployment_name, run_tracked
from ..safety import make_safe
from ..signals import exiting_cleanly
from ..tracked_runs import TrackedRun, sole_process

NOTICE = "labscout notice: "


def describe_deployment(settings: CampaignSettings) -> str:
    """Describe a deployment for `serve_deployments`, which then needs no campaign file."""
    schedule = settings.schedule
    crons = [(schedule.cron, schedule.timezone)] if schedule else []
    return json.dumps([deployment_name(settings), str(settings.file), crons])


def serve_deployments(*deployments: str) -> None:
    """Register each campaign and start its runs, until the supervisor closes our input.

    The runner then vanishes rather than shuts down, which would cancel the runs under way.
    """
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    limit = 2 * len(deployments) + 2
    runner = Runner("labscout", query_seconds=1, limit=limit, pause_on_shutdown=False)
    for name, file, crons in map(json.loads, deployments):
        deployment: Any = campaign.to_deployment(
            name,
            schedules=[Cron(cron, timezone=timezone) for cron, timezone in crons],
            paused=_is_paused(name),
            parameters={"file": file},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        runner.add_deployment(deployment)
    asyncio.run(runner.start())


def _is_paused(name: str) -> bool:
    """Whether a person has paused a deployment. Unless told so, a new runner would undo that."""
    with suppress(ObjectNotFound), get_client(sync_client=True) as client:
        return client.read_deployment_by_name(f"{campaign.name}/{name}").paused
    return False


def carry_on(run: str) -> None:
    """Go on with a tracked run, with no server. The supervisor sends its notices."""

    def notify(subject: str, body: str) -> None:
        print(NOTICE + json.dumps([subject, body]), flush=True)

    with exiting_cleanly(), sole_process(UUID(run)):
        if (tracked := TrackedRun.load(UUID(run))) and tracked.results is None:
            tracked.results = run_tracked(tracked, read_settings(tracked.file), notify)
            tracked.save()


def tidy_up(run: str) -> None:
    """Leave the instrument of a killed run safe. Exits with the reason if that cannot be done."""
    tracked = TrackedRun.load(UUID(run))
    assert tracked
    problems = []
    for store in tracked.stores.values():
        state = read_state(store)
        if state.left_open and not state.process.is_alive():
            try:
                make_safe(store)
            except (Fault, ValueError, OSError) as problem:
                problems.append(str(problem))
    sys.exit("\n".join(problems) or None)


JOBS = {job.__name__: job for job in (serve_deployments, carry_on, tidy_up)}


def start(job: Any, *arguments: object, **options: Any) -> subprocess.Popen[str]:
    """Start a job in a process group of its own, which Ctrl-C at the terminal does not reach."""
    command = [sys.executable, "-Pm", "labscout.flows.supervisor.children", job.__name__]
    return subprocess.Popen(
        [*command, *map(str, arguments)], text=True, start_new_session=True, **options
    )


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        JOBS[sys.argv[1]](*sys.argv[2:])
