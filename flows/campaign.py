"""The experiment, in the order in which it happens.

Inside a flow run the steps are Prefect tasks; outside one, the same steps run plainly.
"""

from ..instruments import Fault, Held, Interrupted, Refusal
from ..tasks.decide import choose, filter_to_region, ready, refit
from ..tasks.measure import Unwanted, acquire, move, set_up
from ..tasks.record import extract_features, record, record_failure
from ..tasks.session import Session
from ..tasks.upkeep import keep_up


def experiment(session: Session) -> None:
    """Measure until the campaign is complete, or a person or the clock ends the run."""
    while ready(session):
        if not session.is_set_up:
            set_up(session)
            continue
        if job := session.job_due():
            keep_up(session, job)
            continue
        if session.refit_due:
            refit(session)
            filter_to_region(session)
        pick = choose(session)
        if pick is None:
            break
        try:
            move(session, pick)
            reading = acquire(session, pick)
        except (Interrupted, Held, Unwanted) as reason:
            session.take_again(pick, reason)
        except (Fault, Refusal) as problem:
            record_failure(session, pick, str(problem))
        else:
            record(session, reading)
            extract_features(session, pick, reading)
