"""The tasks between two measurements: new darks, periodic writes and visits to a reference."""

import numpy as np

from ..campaign.config.measuring import PeriodicJob
from ..campaign.upkeep import READINGS
from ..instruments import Fault, Held, Interrupted, Refusal
from .measure import Unwanted, expose
from .retries import step
from .session import Session


def keep_up(session: Session, job: PeriodicJob) -> None:
    """Do a periodic job. Later rows rely on a dark or a write, so its failure ends the run."""
    try:
        if job.dark:
            take_dark(session, job)
        elif job.write:
            make_writes(session, job)
        else:
            _revisit_or_skip(session, job)
    except (Interrupted, Held, Unwanted) as reason:
        session.take_again(None, reason)


@step
def take_dark(session: Session, job: PeriodicJob) -> None:
    """Measure with the shutter closed, wherever the stage stands."""
    campaign, acquire = session.campaign, session.instrument.acquire
    full = [acquire(None, dark=True) for _ in range(READINGS)]
    exposures = campaign.upkeep.dark_exposures(campaign.dial)
    short = [acquire(None, exposure, repeats=1, dark=True) for exposure in exposures]
    session.write(campaign.upkeep.keep_dark, campaign.path, session.step, job, full, short)


@step
def make_writes(session: Session, job: PeriodicJob) -> None:
    """Make a job's writes. If a kill comes before they are noted, a resume repeats them."""
    campaign = session.campaign
    session.instrument.write(job.write)
    session.write(campaign.upkeep.keep_done, campaign.path, session.step, job)


@step
def revisit(session: Session, job: PeriodicJob) -> None:
    """Measure a reference point, several times over so that its noise is known."""
    campaign = session.campaign
    point = np.array([job.revisit[name] for name in session.instrument.layout.names])
    if not campaign.doses.allows(point, READINGS * campaign.dial.dose()):
        raise Refusal("its dose would pass the limit")
    session.instrument.move(point)
    readings = [expose(session, point) for _ in range(READINGS)]
    session.write(campaign.upkeep.keep_visit, campaign.path, session.step, job, point, readings)


def _revisit_or_skip(session: Session, job: PeriodicJob) -> None:
    campaign = session.campaign
    try:
        revisit(session, job)
    except (Fault, Refusal) as problem:
        session.say(f"Step {session.step}: the reference point is left out this time: {problem}")
        session.write(campaign.upkeep.keep_done, campaign.path, session.step, job)
