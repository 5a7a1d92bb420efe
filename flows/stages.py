"""Run a campaign's follow-up stages, on the instrument that it still holds."""

from collections.abc import Callable

from prefect.context import FlowRunContext
from prefect.exceptions import Pause

from ..campaign.stages import sequence
from ..campaign.stages.part import open_part, open_targets
from ..campaign.store.reader import OK
from ..campaign.store.stages import Link
from ..campaign.store.state import Phase, update_state
from ..common.axis import describe
from ..tasks.decide import ready
from ..tasks.options import RunResult
from ..tasks.retries import retrying
from ..tasks.session import Session
from .campaign import experiment
from .flow_runs import as_flow_run
from .safety import shut_down
from .server.connection import is_answering
from .signals import run_and_finish

Ending = tuple[Phase, str]


class BetweenStages(Session):
    """A complete campaign that waits for people and the clock before a stage begins."""

    def completion(self) -> None:
        return None


def follow_up(session: Session) -> None:
    """If the campaign is complete, run each stage that is due. Their ending becomes its result."""
    campaign, stages = session.campaign, session.campaign.settings.then
    assert session.result
    phase, reason = session.result
    if phase != "complete" or not stages or not sequence.has_results(campaign):
        return
    retrying(session.shut)
    for number in range(1, len(stages) + 1):
        if sequence.is_due(campaign, number) and (ending := _run_stage(session, number)):
            session.result = ending
            return
    session.result = "complete", sequence.with_stages(campaign, reason)


def _run_stage(session: Session, number: int) -> Ending | None:
    """Gives how the run ends, unless the stage is complete."""
    campaign = session.campaign
    between = BetweenStages(campaign, session.instrument, session.options)
    if not ready(between):
        return between.result
    retrying(between.shut)  # A killed run may have left it open.
    if not (links := between.write(sequence.begin, campaign, number)):
        return None
    title = f"stage {number}, {links[0].title}"

    def measure() -> Ending:
        session.say(f"Stage {number} of {len(campaign.settings.then)}: {links[0].title}")
        for link in (link for link in links if not link.ended):
            if ending := _measure(between, link):
                return ending
        return "complete", f"{title} is done"

    update_state(campaign.path, stage=number)
    try:
        in_flow = FlowRunContext.get() and is_answering()
        ending = _as_subflow(session, title, measure) if in_flow else measure()
    finally:
        update_state(campaign.path, stage=None)
    return None if ending[0] == "complete" else ending


def _measure(between: Session, link: Link) -> Ending | None:
    """Fill one store of a stage, and make the `at_end` writes. Gives any ending of the run."""
    campaign = between.campaign
    if not len(open_targets(campaign, link).points):
        between.write(sequence.end, campaign, link, "the campaign may no longer measure there")
        return None
    with open_part(campaign, link) as part:
        if link.centre:
            where = describe(part.plan.inputs, link.centre)
            between.say(f"Around {link.follows} {link.place}, at {where}")
        session = Session(part, between.instrument, between.options)
        session.count_step(None)
        experiment(session)
        rows = session.write(part.stored)
    retrying(session.shut)
    assert session.result
    phase, reason = session.result
    if phase != "complete":
        return phase, f"{reason}, in {link.label}"
    if rows.count < link.planned:
        between.say(f"{link.label.capitalize()} ends at {rows.count} of {link.planned}: {reason}")
    between.write(sequence.end, campaign, link, reason)
    if rows.count and not (rows.status == OK).any():
        return "failed", (
            f"every measurement of {link.label} failed. The last: {rows.column('problem')[-1]}. "
            "Mend the cause, and add the stage again at the end of `then`"
        )
    return None


def _as_subflow(session: Session, title: str, measure: Callable[[], Ending]) -> Ending:
    """Run a stage as a flow run inside the campaign's. What cuts it short is raised afterwards.

    The instrument is shut down first, since Prefect may take long to record the ending.
    """
    store = session.campaign.path
    endings: list[Ending] = []
    raised: list[BaseException] = []

    def finish(error: BaseException | None) -> None:
        if error:
            raised.append(error)
            shut_down(store, session.instrument)  # The run's own ending reports any failure.

    def body() -> list[RunResult]:
        try:
            run_and_finish(lambda: endings.append(measure()), finish)
        except (SystemExit, KeyboardInterrupt, Pause) as interruption:
            raised[:] = [interruption]
            return [RunResult(None, "interrupted", "it was interrupted, and resumes with the run")]
        phase, detail = ("failed", str(raised[0])) if raised else endings[0]
        return [RunResult(None, phase, detail)]

    as_flow_run("stage", f"{session.campaign.settings.title}: {title}", store, body)
    if raised:
        raise raised[0]
    return endings[0]
