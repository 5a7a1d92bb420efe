"""The tasks that touch the instrument. They run in the main thread, where a cancel reaches them."""

import time
from functools import partial

import numpy as np

from ..campaign.events import newly_excluded
from ..campaign.store.state import note_open
from ..instruments import Held, Reading, Refusal, Unreachable
from ..search import Pick
from .retries import routine_step, step
from .session import Session


class Unwanted(Exception):
    """The exposure was not made, since something has changed since its point was chosen."""


@step
def set_up(session: Session) -> None:
    """Load the sample, make the `at_start` writes, and check the instrument against the store."""
    instrument, campaign = session.instrument, session.campaign
    try:
        instrument.stop()  # A killed run may have left a move under way.
        speeds = instrument.speeds
        session.write(note_open, campaign.path, instrument.settings)
        session.may_be_open = True
        placement = campaign.settings.placement
        instrument.start(placement.load if placement else {})
        session.is_set_up = True
        if not session.is_checked:
            pace = {"exposure": instrument.dwell, "together": instrument.together}
            travel = (
                {"speeds": list(speeds), **pace} if speeds and campaign.settings.travel else None
            )
            session.write(campaign.check_instrument, instrument.describe(), travel)
            session.is_checked = True
        if campaign.calibration is None or not campaign.count:
            session.write(campaign.keep_calibration, instrument.calibration())
        instrument.expect(campaign.expected_signals(), campaign.calibration or {})
        campaign.rows.timed_from = time.time()
    except Held as hold:
        session.note_hold(hold)
    except Unreachable as fault:
        if session.options.unattended or session.is_checked:
            raise
        raise Refusal(f"{fault}\n`labscout check` lists all that is wrong.") from None


@routine_step
def move(session: Session, pick: Pick) -> None:
    """Note the target in the store, and go there."""
    begin = partial(session.campaign.begin_step, seconds=pick.exposure)
    session.write(begin, pick.point, pick.reason, session.interest)
    session.instrument.move(pick.point)
    session.is_in_place = True


@step
def acquire(session: Session, pick: Pick) -> Reading:
    """Take a reading. After a fault the stage may be anywhere, so a retry moves first."""
    if not session.is_set_up:
        raise Unwanted("the instrument was shut meanwhile")
    if not session.is_in_place:
        session.instrument.move(pick.point)
    session.is_in_place = False
    place = dict(zip(session.instrument.layout.names, pick.point.tolist(), strict=True))
    if newly_excluded(session.campaign.path, place):
        raise Unwanted("its point has just been excluded")
    campaign = session.campaign
    if exposures := campaign.upkeep.offset_exposures(campaign.dial, pick.exposure):
        readings = [expose(session, pick.point, exposure, 1) for exposure in exposures]
        session.write(campaign.upkeep.keep_offset, campaign.path, session.step, readings)
    session.instrument.reseed(session.step)
    return expose(session, pick.point, *campaign.dial.setting(pick.exposure))


def expose(
    session: Session, point: np.ndarray, exposure: float | None = None, repeats: int | None = None
) -> Reading:
    """Expose the sample where the stage stands. All light that it gets is counted here."""
    campaign, detectors = session.campaign, session.instrument.detectors
    planned = campaign.dial.dose(exposure, repeats)
    if not campaign.doses.allows(point, planned):
        raise Unwanted("its dose would pass the limit")
    session.write(campaign.doses.note, campaign.path, session.step, point, planned)
    before = detectors.exposed
    try:
        if not session.is_set_up:
            raise Unwanted("the instrument was shut meanwhile")
        return session.instrument.acquire(point, exposure, repeats=repeats)
    finally:
        had = detectors.exposed - before
        campaign.doses.correct(campaign.path, session.step, point, had - planned)
