"""The tasks that commit a measurement."""

from ..campaign.derived import problem_of
from ..instruments import Reading
from ..search import Pick
from .retries import routine_step, step
from .session import Session


def record(session: Session, reading: Reading) -> None:
    """Put the raw signals on disk before anything is computed from them.

    It is no task, since each one adds 5 ms to the dead time, and it does its own retrying.
    """
    session.write(session.campaign.record, reading)


@routine_step
def extract_features(session: Session, pick: Pick, reading: Reading) -> None:
    """Compute and store the features, and tell the search."""
    found = session.campaign.extract(reading)
    session.finish_work_ahead()
    succeeded = session.write(session.campaign.finish_step, pick.point, found, reading)
    session.count_step(None if succeeded else problem_of(found))


@step
def record_failure(session: Session, pick: Pick, why: str) -> None:
    """Store a point that could not be measured, with the reason."""
    session.finish_work_ahead()
    session.write(session.campaign.fail, pick.point, why)
    session.count_step(why)
