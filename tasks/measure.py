"""The tasks that touch the instrument. They run in the main thread, where a cancel reaches them."""

from ..campaign.identity import axis_change
from ..instruments import Fault, Reading, Refusal, Unreachable
from ..search import Pick
from .lab import Lab
from .rules import step


@step
def set_up(lab: Lab) -> None:
    """Check the instrument against the store, load the sample and make the `at_start` writes."""
    instrument, campaign = lab.instrument, lab.campaign
    try:
        speeds, travel = instrument.speeds, None
        if speeds and campaign.settings.travel:
            travel = {
                "speeds": list(speeds),
                "exposure": instrument.dwell,
                "together": instrument.together,
            }
        lab.store(campaign.meet, instrument.exposure, instrument.spectral_axis, travel)
        if placement := campaign.settings.placement:
            instrument.write(placement.load)
        instrument.start()
    except Unreachable as fault:
        if lab.orders.unattended:
            raise
        raise Refusal(f"{fault}\n`labscout check` lists all that is wrong.") from None
    lab.is_set_up = True


@step
def move(lab: Lab, pick: Pick) -> None:
    """Note the target in the store, and go there."""
    lab.store(lab.campaign.aim, pick.point, pick.reason, lab.interest)
    lab.instrument.move(pick.point)
    lab.is_in_place = True


@step
def acquire(lab: Lab, pick: Pick) -> Reading:
    """Take a spectrum. After a fault the stage may be anywhere, so a retry moves first."""
    if not lab.is_in_place:
        lab.instrument.move(pick.point)
    lab.is_in_place = False
    reading = lab.instrument.acquire(pick.point)
    if lab.campaign.axis is not None and (change := axis_change(lab.campaign.axis, reading.axis)):
        raise Fault(change)
    return reading


@step
def shut_down(lab: Lab) -> None:
    """Make the `at_end` writes and park the stage."""
    lab.instrument.finish()
