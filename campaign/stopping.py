"""Whether a campaign is complete."""

import time

import numpy as np

from .campaign import Campaign
from .events import eligible

JUDGED_EVERY = 10


def completion(campaign: Campaign) -> str | None:
    """Why nothing more need be measured, if that is so."""
    settings, count = campaign.settings, campaign.count
    rule = settings.stop_when
    if count >= settings.budget:
        return f"the budget of {settings.budget} measurements is spent"
    if count and (rule.time or rule.value is not None):
        record = campaign.stored()
        if rule.time and time.time() - record.column("ended", 0, 1)[0] >= rule.time:
            return "the time limit is reached"
        if rule.value is not None:
            name, sign = next(iter(settings.objectives.items()))
            values = record.column(name)[eligible(record)]
            if np.any(sign * values >= sign * rule.value):
                return f"{name} has reached {rule.value:g}"
    if rule.unfound and count % JUDGED_EVERY == 0 and count > campaign.search.initial:
        chance = campaign.search.unfound()
        if chance < rule.unfound:
            return f"the chance that a region is still unfound is {chance:.0%}"
    return None
