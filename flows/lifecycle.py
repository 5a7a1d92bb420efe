"""One run of one sample: all that comes before and after the experiment, however it ends."""

import gc
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from prefect.exceptions import Pause

from ..campaign.campaign import Campaign
from ..campaign.config.schema import CampaignSettings
from ..campaign.follow import Follower
from ..campaign.opening import open_campaign
from ..campaign.stages import sequence
from ..campaign.stages.checking import changed_tables
from ..campaign.stopping import completion, unless_all_failed
from ..campaign.store.log import log_file, logging_errors
from ..campaign.store.paths import report_path
from ..campaign.store.state import Phase, read_state, set_state
from ..instruments import Fault, Held, Instrument, Refusal, connect
from ..tasks.options import RunOptions, RunResult
from ..tasks.retries import retrying
from ..tasks.session import Session, notify, say
from .campaign import experiment
from .monitoring.launch import publishing
from .safety import shut_down, shut_down_last_run
from .signals import run_and_finish
from .stages import follow_up


def run_sample(
    settings: CampaignSettings, options: RunOptions, *, report: bool = True
) -> RunResult:
    """Start or resume a campaign. Raises only if it cannot be opened, or is interrupted."""
    if settings.is_manual:
        raise ValueError(
            f"{settings.file} names no detector to measure with. Use `labscout suggest` and "
            "`labscout tell`, or add one."
        )
    with open_campaign(settings) as campaign:
        if campaign.damage:
            say(options, f"{campaign.damage}. Going on without it.", campaign.path)
        try:
            sequence.refresh(campaign)
            for sentence in changed_tables(settings, campaign.plan):
                say(options, sentence)
            if reason := sequence.whole_completion(campaign):
                phase, detail = _end_at_once(campaign, options, reason)
            else:
                begun = f"Resuming {settings.title} at step {campaign.count}"
                begun = begun if campaign.count else f"Starting {settings.title}"
                begun += f": {campaign.budget} into {campaign.path}"
                begun = f"Following up {settings.title}" if completion(campaign) else begun
                say(options, begun, campaign.path)
                with publishing(campaign.path, options):
                    phase, detail = _measure(campaign, options)
        finally:
            written = _report(campaign.path, options) if report else None
        return RunResult(campaign.path, phase, detail, written)


def _end_at_once(campaign: Campaign, options: RunOptions, reason: str) -> tuple[Phase, str]:
    """End a run that has nothing to measure. The last one may have left the instrument open."""
    unsafe = shut_down_last_run(campaign.path)
    phase, detail = _record(campaign, options, *unless_all_failed(campaign, reason), unsafe)
    if phase == "complete":
        say(options, f"{campaign.settings.title} is already complete: {reason}.")
    return phase, detail


def _measure(campaign: Campaign, options: RunOptions) -> tuple[Phase, str]:
    """Run the experiment. Every way in which it can end leads through `finish`."""
    settings, connection, session = campaign.settings, ExitStack(), None

    def take_instrument() -> Instrument:
        assert settings.instrument
        origin = settings.placement.origin if settings.placement else {}
        holder = f"{settings.title} ({settings.file})"
        return connection.enter_context(
            connect(
                settings.instrument,
                campaign.recorded,
                holder=holder,
                origin=origin,
                seed=settings.seed,
            )
        )

    def work() -> None:
        nonlocal session
        set_state(campaign.path, "running")
        instrument = retrying(take_instrument) if options.unattended else take_instrument()
        session = Session(campaign, instrument, options)
        session.count_step(None)
        with _short_pauses():
            experiment(session)
            session.write(campaign.stored)
            follow_up(session)

    def finish(error: BaseException | None) -> tuple[Phase, str]:
        with connection:
            unsafe = session and shut_down(campaign.path, session.instrument)
        phase, detail = _record(campaign, options, *_outcome(session, error), unsafe)
        if unsafe and error:
            error.add_note(detail)
        if phase in ("complete", "stopped"):
            subject = f"{settings.title} is {phase}"
            notify(options, subject, f"{detail}. Data: {campaign.path}", campaign.path)
        return phase, detail

    return run_and_finish(work, finish)


@contextmanager
def _short_pauses() -> Iterator[None]:
    """Keep Python's own pauses out of the dead time.

    A collection that walks all that has been imported takes 0.2 s, and by default a background
    thread may keep the interpreter for 5 ms each time that the loop waits for the instrument.
    """
    interval = sys.getswitchinterval()
    gc.freeze()
    sys.setswitchinterval(0.0002)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.unfreeze()


def _outcome(session: Session | None, error: BaseException | None) -> tuple[Phase, str]:
    if isinstance(error, Exception):
        return "failed", explain(error)
    if isinstance(error, Pause):
        return "interrupted", "it was paused in Prefect"
    if error:
        return "interrupted", "it was cancelled; run it again to resume"
    assert session and session.result
    phase, reason = session.result
    return unless_all_failed(session.campaign, reason) if phase == "complete" else (phase, reason)


def _record(
    campaign: Campaign, options: RunOptions, phase: Phase, detail: str, unsafe: str | None
) -> tuple[Phase, str]:
    """Store how a run ended. One whose instrument could not be shut down has failed."""
    if unsafe:
        never_opened = phase == "failed" and not read_state(campaign.path).left_open
        causes = [detail, f"Also, {unsafe}"] if never_opened else [unsafe, f"Before that, {detail}"]
        phase, detail = "failed", "\n".join(causes)
    set_state(campaign.path, phase, detail)
    if phase == "failed":
        subject = f"{campaign.settings.title} failed"
        say(options, f"{subject}: {detail}", campaign.path)
        notify(options, subject, detail, campaign.path)
    return phase, detail


def explain(error: Exception) -> str:
    """An expected error's own words; for any other, the traceback that a bug report needs."""
    expected = isinstance(error, ValueError | OSError | Fault | Refusal | Held)
    return str(error) if expected else "".join(traceback.format_exception(error))


def _report(store: Path, options: RunOptions) -> Path | None:
    with logging_errors(store, "writing the report"):
        from ..report.page import write_report

        write_report(Follower(store), report_path(store))
        return report_path(store)
    say(options, f"The data are safe, but the report could not be written: see {log_file(store)}")
    return None
