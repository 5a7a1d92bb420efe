"""`labscout serve`: keep a server and a runner alive, and the campaigns going regardless."""

import hashlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from uuid import uuid4

import filelock
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.exceptions import ObjectNotFound

from ...campaign.config.schema import CampaignSettings
from ...campaign.samples import samples
from ..deployed import campaign, deployment_name
from ..monitoring.launch import refresh_cards
from ..server.connection import Server, home, prefect_server, why_no_answer
from ..signals import exiting_cleanly, shielded
from ..tracked_runs import TrackedRun
from . import children
from .cron import describe_schedule
from .recovery import Recovery

AWAY = 20
"""Seconds without an answer after which crashed runs are resumed without the server."""
HUNG = 90
"""Seconds without an answer after which our own server is replaced."""


def serve(
    campaigns: list[CampaignSettings],
    say: Callable[[str], None],
    *,
    now: bool = False,
    runner: bool = True,
) -> None:
    """Serve campaigns until interrupted. `now` starts each; without `runner`, a worker does."""
    names = [deployment_name(settings) for settings in campaigns]
    if len(set(names)) < len(names):
        raise ValueError("Two campaign files have the same `name`; each deployment needs its own.")
    schedules = [f"{settings.name}: {describe_schedule(settings)}" for settings in campaigns]
    with exiting_cleanly(), ExitStack() as stack:
        for settings in campaigns:
            stack.enter_context(_claim(settings))
        server = stack.enter_context(prefect_server())
        supervisor = Supervisor(server, campaigns, say, runner)
        stack.callback(supervisor.shut_down)
        supervisor.wanted = list(campaigns) if now else []
        server.wait()
        say(f"Prefect UI: {server.ui}\n{server.login}".strip())
        for schedule in schedules:
            say(schedule)
        while True:
            supervisor.look()
            time.sleep(1)


def _claim(settings: CampaignSettings) -> filelock.AcquireReturnProxy:
    name = hashlib.sha256(bytes(settings.file)).hexdigest()[:16]
    try:
        return filelock.FileLock(home() / f"serving-{name}").acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(
            f"{settings.file} is already served by another `labscout serve`."
        ) from None


class Supervisor:
    """Restarts what has died. After its own death, the tracked runs say what was under way."""

    def __init__(
        self,
        server: Server,
        campaigns: list[CampaignSettings],
        say: Callable[[str], None],
        runner: bool,
    ) -> None:
        self.server, self.say = server, say
        self.recoveries = [Recovery(settings, say) for settings in campaigns]
        self.wanted: list[CampaignSettings] = []
        """Campaigns to start at once."""
        self._deployments = list(map(children.describe_deployment, campaigns)) if runner else []
        self._runner: subprocess.Popen[str] | None = None
        self._heard = self._restarted = time.monotonic()
        self._ui = server.ui
        self._answering: bool | None = None
        self._troubles: dict[str, str] = {}

    def look(self) -> None:
        """Look after the runs and the server once. A part that fails does not stop the others."""
        for recovery in self.recoveries:
            with self._reporting(f"watch {recovery.settings.name}"):
                recovery.look()
        with self._reporting("start the Prefect server"):
            self.server.start()
        with self._reporting("look after the Prefect server"), self.server.selected():
            self._look_after_server()

    @contextmanager
    def _reporting(self, job: str) -> Iterator[None]:
        """Say what went wrong in a job, once however often it does, and carry on."""
        try:
            yield
        except Exception as error:
            if self._troubles.get(job) != repr(error):
                self._troubles[job] = repr(error)
                self.say(f"Could not {job}, and will try again: {error!r}")
        else:
            self._troubles.pop(job, None)

    def _look_after_server(self) -> None:
        if self.server.ui != self._ui:
            self._ui = self.server.ui
            self.say(f"The Prefect server's port was taken. Prefect UI: {self._ui}")
            self._end_runner()
        if not (why := why_no_answer()):
            self._heard = time.monotonic()
            with get_client(sync_client=True) as client:
                self._with_server(client)
        elif time.monotonic() - self._heard > AWAY:
            self._without_server(why)

    def _with_server(self, client: SyncPrefectClient) -> None:
        if not self._answering:
            if self._answering is False:
                self.say("The Prefect server answers again.")
            self._answering = True
            for recovery in self.recoveries:
                recovery.notices.load()
        if self._deployments and (self._runner is None or self._runner.poll() is not None):
            if self._runner:
                self.say("The runner ended, and is started again.")
            self._end_runner()
            for recovery in self.recoveries:
                recovery.skip_missed(client)
            job = children.serve_deployments
            self._runner = children.start(job, *self._deployments, stdin=subprocess.PIPE)
        for recovery in self.recoveries:
            with self._reporting(f"update the runs of {recovery.settings.name}"):
                recovery.with_server(client)
            for sample in samples(recovery.settings):
                refresh_cards(sample.store)
        for settings in list(self.wanted):
            with suppress(ObjectNotFound):  # The runner has yet to register it.
                name = f"{campaign.name}/{deployment_name(settings)}"
                deployment = client.read_deployment_by_name(name)
                if deployment.parameters.get("file") == str(settings.file):
                    client.create_flow_run_from_deployment(deployment.id)
                    self.wanted.remove(settings)

    def _without_server(self, why: str) -> None:
        if self._answering is not False:
            self.say(
                f"The Prefect server does not answer: {why}. Runs under way go on without it; "
                "no scheduled run starts until it is back."
            )
        self._answering = False
        self._end_runner()  # Left alone, it would give up and take its runs down with it.
        while self.wanted:
            TrackedRun(run=uuid4(), file=self.wanted.pop().file, due=datetime.now(UTC)).save()
        for recovery in self.recoveries:
            recovery.without_server()
        if time.monotonic() - max(self._heard, self._restarted) > HUNG:
            self._restarted = time.monotonic()
            self.server.restart()

    def _end_runner(self) -> None:
        if self._runner:
            with self._runner as runner:
                runner.kill()
            self._runner = None

    def shut_down(self) -> None:
        """End the runs under way. They stay tracked, so the next start resumes them."""
        with shielded():
            self._end_runner()
            tracked_runs = [
                tracked for recovery in self.recoveries for tracked in recovery.tracked_runs()
            ]
            running = [
                one.process for one in tracked_runs if one.process and one.process.is_alive()
            ]
            for process in running:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGTERM)
            deadline = time.monotonic() + 120
            while any(process.is_alive() for process in running) and time.monotonic() < deadline:
                time.sleep(0.1)
