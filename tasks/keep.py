"""The tasks that commit a measurement."""

from ..campaign.derived import derived_columns
from ..instruments import Reading
from ..search import Pick
from .lab import Lab
from .rules import step


@step
def record(lab: Lab, reading: Reading) -> None:
    """Put the raw spectrum on disk before anything is computed from it."""
    lab.store(lab.campaign.record, reading, lab.instrument.spectral_axis)


@step
def extract_features(lab: Lab, pick: Pick, reading: Reading) -> None:
    """Compute and store the features, and tell the search."""
    found = lab.campaign.extract(reading)
    lab.finish_work_ahead()
    succeeded = lab.store(lab.campaign.conclude, pick.point, found, reading)
    lab.tally(None if succeeded else derived_columns(found)["problem"])


@step
def record_failure(lab: Lab, pick: Pick, why: str) -> None:
    """Store a point that could not be measured, with the reason."""
    lab.finish_work_ahead()
    lab.store(lab.campaign.fail, pick.point, why)
    lab.tally(why)
