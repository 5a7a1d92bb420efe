"""The tasks that decide where to measure, and when."""

import time

from ..common.axis import describe
from ..search import Exhausted, Pick
from .retries import routine_step, step
from .session import Session


@step
def refit(session: Session) -> None:
    """Fit the surrogate's hyperparameters anew, and keep them for a resume."""
    session.search.refit()
    session.campaign.save_checkpoint()


@step
def filter_to_region(session: Session) -> None:
    """Narrow the candidates to the region of interest. Between refits, `choose` keeps it up."""
    _filter(session)


def _filter(session: Session) -> None:
    if session.search.filter_due:
        session.interest = session.search.filter()


@routine_step
def choose(session: Session) -> Pick | None:
    """The next point, or None when every candidate is used up."""
    _filter(session)
    try:
        while _is_overdose(session, pick := session.ask()):
            session.search.withdraw(pick)
            session.write(session.campaign.spare, pick.point)
            place = describe(session.campaign.plan.inputs, pick.point.tolist())
            session.say(f"Step {session.step}: {place} is excluded, as its dose is at the limit")
    except Exhausted:
        session.result = "complete", "every candidate is measured or excluded"
        return None
    session.work_ahead()
    return pick


def _is_overdose(session: Session, pick: Pick) -> bool:
    campaign = session.campaign
    return not campaign.doses.allows(pick.point, campaign.dose_of(pick.exposure))


@step
def wait(session: Session) -> None:
    """Stand by for a guard or a person. This uses no budget and no retries."""
    began, shown, noticed = time.monotonic(), None, False
    while session.goes_on() and (obstacle := session.obstacle()):
        if obstacle.shuts:
            session.shut()
        gist = obstacle.phase, "".join(filter(str.isalpha, obstacle.why))  # readings drift
        if gist != shown:
            noticed = noticed and shown is not None and obstacle.phase == shown[0]
            shown = gist
            session.enter(obstacle.phase, obstacle.why, obstacle.votes_until)
        if not noticed and time.monotonic() - began >= obstacle.notice_after:
            noticed = True
            session.notify("needs a person", obstacle.why)
        time.sleep(0.1)
    session.campaign.rows.timed_from = time.time()
    if not session.result:
        session.enter("running", "")


def ready(session: Session) -> bool:
    """Wait until nothing stands in the way of a step. False if the run is to end instead."""
    if session.goes_on():
        session.give_up_if_failing()
        if session.obstacle():
            wait(session)
    return session.result is None
