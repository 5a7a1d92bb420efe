"""One run of one sample: all that comes before and after the experiment, however it ends."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..campaign.campaign import Campaign
from ..campaign.follow import Follower
from ..campaign.names import report_path
from ..campaign.opening import open_campaign
from ..campaign.record import Record
from ..campaign.schema import Settings
from ..campaign.state import Phase, read_state
from ..campaign.stopping import completion
from ..instruments import Fault, Instrument, Refusal, connect
from ..spectra import SpectralMap
from ..tasks.lab import Lab, say
from ..tasks.measure import shut_down
from ..tasks.orders import Ending, Orders
from ..tasks.rules import retrying
from .campaign import experiment
from .companion import companion
from .signals import shielded


def conduct(settings: Settings, orders: Orders, *, report: bool = True) -> Ending:
    """Start or resume a campaign. Raises if it fails; the store then says why."""
    if settings.is_manual:
        raise ValueError(
            f"{settings.file} names no detector to measure with. Use `labscout suggest` and "
            "`labscout tell`, or add one."
        )
    with open_campaign(settings) as campaign:
        if campaign.damage:
            say(orders, f"{campaign.damage}. Going on without it.")
        if reason := completion(campaign):
            say(orders, f"{settings.title} is already complete: {reason}.")
            if read_state(campaign.path).phase == "interrupted":
                make_safe(settings)
            campaign.set_state("complete", reason, regions=True)
            phase = "complete"
        else:
            begun = f"Resuming {settings.title} at step {campaign.count}"
            begun = begun if campaign.count else f"Starting {settings.title}"
            say(orders, f"{begun}: {settings.budget} measurements into {campaign.path}")
            with companion(campaign.path, orders), _ending_recorded(campaign):
                phase, reason = _measure(campaign, orders)
                campaign.set_state(phase, reason, regions=True)
            with suppress(Exception):
                orders.notify(f"{settings.title} is {phase}", f"{reason}. Data: {campaign.path}")
    return Ending(campaign.path, phase, reason, _report(campaign.path, orders) if report else None)


@contextmanager
def _ending_recorded(campaign: Campaign) -> Iterator[None]:
    campaign.set_state("running")
    try:
        yield
    except Exception as error:
        campaign.set_state("failed", str(error) or repr(error))
        raise
    except BaseException:
        campaign.set_state("interrupted", "it was cancelled; run it again to resume")
        raise


def _measure(campaign: Campaign, orders: Orders) -> tuple[Phase, str]:
    with ExitStack() as stack:

        def take_instrument() -> Instrument:
            return stack.enter_context(_connected(campaign.settings, campaign.recorded))

        instrument = retrying(take_instrument) if orders.unattended else take_instrument()
        lab = Lab(campaign, instrument, orders)
        lab.tally(None)
        if campaign.abandoned is not None:
            with suppress(Fault):
                instrument.stop_if_heading_to(campaign.abandoned)
        try:
            experiment(lab)
        finally:
            with shielded():
                _shut_down(lab)
        lab.store(campaign.stored)
        assert lab.ending
        return lab.ending


def _shut_down(lab: Lab) -> None:
    settings = lab.instrument.settings
    try:
        if settings.at_end or settings.park:
            shut_down(lab)
    except (Fault, Refusal) as problem:
        lab.say(f"The instrument could not be shut down: {problem}")
        lab.notify("could not shut the instrument down", str(problem))


@contextmanager
def _connected(settings: Settings, recorded: SpectralMap | None) -> Iterator[Instrument]:
    assert settings.instrument
    origin = settings.placement.origin if settings.placement else {}
    holder = f"{settings.title} ({settings.file})"
    with connect(
        settings.instrument, recorded, holder=holder, origin=origin, seed=settings.seed
    ) as it:
        yield it


def make_safe(settings: Settings) -> None:
    """Do for a killed run what it could not: stop its move, make its `at_end` writes, park."""
    if not settings.instrument or settings.instrument.stand_in:
        return
    with _connected(settings, recorded=None) as instrument:
        try:
            if (target := Record(settings.store).abandoned_target()) is not None:
                instrument.stop_if_heading_to(target)
        finally:
            instrument.finish()


def _report(store: Path, orders: Orders) -> Path | None:
    try:
        from ..report.page import write_report

        write_report(Follower(store), report_path(store))
    except Exception as error:
        say(orders, f"The data are safe, but the report could not be written: {error}")
        return None
    return report_path(store)
