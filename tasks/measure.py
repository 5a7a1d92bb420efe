"""The tasks that touch the instrument. They run in the main thread, where a cancel reaches them."""

import time

from ..campaign.events import newly_excluded
from ..campaign.state import note_open
from ..instruments import Held, Reading, Refusal, Unreachable
from ..search import Pick
from .lab import Lab
from .rules import step


class Unwanted(Exception):
    """The exposure was not made, since something has changed since its point was chosen."""


@step
def set_up(lab: Lab) -> None:
    """Load the sample, make the `at_start` writes, and check the instrument against the store."""
    instrument, campaign = lab.instrument, lab.campaign
    try:
        instrument.stop()  # A killed run may have left a move under way.
        speeds = instrument.speeds
        lab.store(note_open, campaign.path, instrument.settings)
        lab.may_be_open = True
        placement = campaign.settings.placement
        instrument.start(placement.load if placement else {})
        lab.is_set_up = True
        if not lab.is_checked:
            pace = {"exposure": instrument.dwell, "together": instrument.together}
            travel = (
                {"speeds": list(speeds), **pace} if speeds and campaign.settings.travel else None
            )
            lab.store(campaign.meet, instrument.exposure, instrument.spectral_axis, travel)
            lab.is_checked = True
        if campaign.calibration is None or not campaign.count:
            lab.store(campaign.keep_calibration, instrument.calibration())
        instrument.expect(campaign.axis, campaign.identity["exposure"], campaign.calibration or {})
        campaign.timed_from = time.time()
    except Held as hold:
        lab.note_hold(hold)
    except Unreachable as fault:
        if lab.orders.unattended or lab.is_checked:
            raise
        raise Refusal(f"{fault}\n`labscout check` lists all that is wrong.") from None


@step
def move(lab: Lab, pick: Pick) -> None:
    """Note the target in the store, and go there."""
    lab.store(lab.campaign.aim, pick.point, pick.reason, lab.interest)
    lab.instrument.move(pick.point)
    lab.is_in_place = True


@step
def acquire(lab: Lab, pick: Pick) -> Reading:
    """Take a spectrum. After a fault the stage may be anywhere, so a retry moves first."""
    if not lab.is_set_up:
        raise Unwanted("the instrument was shut meanwhile")
    if not lab.is_in_place:
        lab.instrument.move(pick.point)
    lab.is_in_place = False
    place = dict(zip(lab.instrument.layout.names, pick.point.tolist(), strict=True))
    if newly_excluded(lab.campaign.path, place):
        raise Unwanted("its point has just been excluded")
    return lab.instrument.acquire(pick.point)
