"""Whether a campaign is complete."""

from ..common.numbers import percent
from .campaign import Campaign
from .results.evidence import grain_width
from .store.reader import OK
from .store.state import Phase

JUDGED_EVERY = 10


def completion(campaign: Campaign) -> str | None:
    """Why nothing more need be measured, if that is so. It reads nothing from the disk."""
    settings, count = campaign.settings, campaign.count
    rule = settings.stop_when
    if campaign.is_spent:
        return f"the budget of {campaign.budget} is spent"
    if not campaign.budget.counts_steps and count >= campaign.most_steps:
        return f"{count:,} measurements are as many as one campaign can hold"
    if rule.time and campaign.rows.spent.seconds >= rule.time:
        return "the time limit is reached"
    if count and rule.value is not None:
        name, sign = next(iter(settings.objectives.items()))
        if sign * campaign.search.best_value() >= sign * rule.value:
            return f"{name} has reached {rule.value:g}"
    if rule.unfound and count % JUDGED_EVERY == 0 and count > campaign.search.initial:
        chance = campaign.search.unfound()
        if (
            chance < rule.unfound
            and _has_full_spectra(campaign)
            and (checks := campaign.search.checks())
        ):
            width = grain_width(campaign.plan.inputs, checks.coverage.grain)
            return (
                f"the chance that a region at least {width} wide is still unfound is "
                f"{percent(chance)}"
            )
    return None


def _has_full_spectra(campaign: Campaign) -> bool:
    regions = campaign.search.regions() if campaign.settings.scout else []
    measured = {region.plateau for region in regions if region.step is not None}
    return all(region.plateau in measured for region in regions)


def unless_all_failed(campaign: Campaign, reason: str) -> tuple[Phase, str]:
    """How a campaign with nothing more to measure has ended. With no result, it has failed."""
    reader = campaign.stored()
    if not reader.count or (reader.status == OK).any():
        return "complete", reason
    return "failed", (
        f"every measurement failed, and {reason}. The last: {reader.column('problem')[-1]}. "
        "Mend the cause, and start afresh with --new"
    )
