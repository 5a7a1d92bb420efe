"""Which follow-up stages are due, and the record of each beginning and ending."""

from contextlib import ExitStack

import numpy as np

from ..campaign import Campaign
from ..stopping import completion
from ..store.log import logging_errors
from ..store.reader import OK, StoreReader
from ..store.stages import Link, Targets, as_attribute, create_stores, read_links, stage_path
from ..store.state import read_state, update_state
from .checking import is_same, refuse_stage
from .part import open_part
from .targets import grid_around, on_recorded, peaks, read_points


def links_of(campaign: Campaign, number: int) -> list[Link]:
    """The stores of a stage that has begun as the file now has it."""
    stage = campaign.settings.then[number - 1]
    links = read_links(campaign.path, number)
    return [link for link in links if is_same(stage, link)]


def is_due(campaign: Campaign, number: int) -> bool:
    """Whether a stage has anything to measure. One with no region may get one at a later run."""
    stage = campaign.settings.then[number - 1]
    if stage.skip:
        return False
    if links := links_of(campaign, number):
        return not all(link.ended for link in links)
    return bool(stage.table or len(peaks(stage, campaign.search, _follows(campaign, number))))


def whole_completion(campaign: Campaign) -> str | None:
    """Why neither the campaign nor any of its stages has more to measure, if that is so."""
    reason = completion(campaign)
    numbers = range(1, len(campaign.settings.then) + 1)
    if reason and numbers and has_results(campaign):
        return None if any(is_due(campaign, n) for n in numbers) else with_stages(campaign, reason)
    return reason


def has_results(campaign: Campaign) -> bool:
    """Whether any measurement succeeded. If none did, the instrument needs seeing to."""
    return bool((campaign.stored().status == OK).any())


def with_stages(campaign: Campaign, reason: str) -> str:
    """Why a campaign is complete, and how its stages ended."""
    stages = [(n, one) for n, one in enumerate(campaign.settings.then, 1) if not one.skip]
    idle = [n for n, _ in stages if not links_of(campaign, n)]
    words = [f"stage {n} had no {_follows(campaign, n)} to follow up" for n in idle]
    if done := len(stages) - len(idle):
        words.insert(0, f"{done} follow-up {'stages are' if done > 1 else 'stage is'} done")
    return "; ".join([reason, *words])


def begin(campaign: Campaign, number: int) -> list[Link]:
    """The stores of a stage. The first call fixes its targets, whatever is found or said later."""
    if links := links_of(campaign, number):
        return links
    settings, stage = campaign.settings, campaign.settings.then[number - 1]
    refuse_stage(settings, campaign.plan, stage)  # Its table may have changed during the run.
    follows, parts = _follows(campaign, number), []
    for place, centre, targets in _targets(campaign, number):
        link = Link(
            stage=number,
            path=stage_path(number, follows, place),
            settings=stage.definition,
            after_steps=campaign.count,
            title=stage.title(bool(settings.objectives)),
            kind=stage.kind,
            follows=follows,  # pyright: ignore[reportArgumentType]
            place=place,
            centre=centre,
            planned=min(len(targets.points), stage.budget or len(targets.points)) * stage.repeats,
        )
        parts += [(link, targets)] if link.planned else []
    others = [link for link in read_links(campaign.path) if link.stage != number]
    campaign.publish(**as_attribute(others))  # One that was edited before it measured anything.
    create_stores(campaign.path, parts)
    campaign.publish(**as_attribute([*others, *(link for link, _ in parts)]))
    return [link for link, _ in parts]


def end(campaign: Campaign, link: Link, reason: str) -> None:
    """Record that one store of a stage is complete."""
    others = (one for one in read_links(campaign.path) if one.path != link.path)
    campaign.publish(**as_attribute([*others, link.model_copy(update={"ended": reason})]))


def refresh(campaign: Campaign) -> None:
    """Compute the features of the stages' rows again, as every start does for the campaign's."""
    if read_state(campaign.path).stage:  # A run was killed in it.
        update_state(campaign.path, stage=None)
    for link in read_links(campaign.path):
        with logging_errors(campaign.path, f"opening {link.label}"), ExitStack() as stack:
            if StoreReader(campaign.path / link.path).count:
                stack.enter_context(open_part(campaign, link))


def _follows(campaign: Campaign, number: int) -> str:
    return campaign.settings.then[number - 1].follows(bool(campaign.settings.objectives))


def _targets(
    campaign: Campaign, number: int
) -> list[tuple[int | None, list[float] | None, Targets]]:
    """For each store of a stage: the place that it lies around, if any, its peak and its points."""
    stage, plan = campaign.settings.then[number - 1], campaign.plan
    if stage.table:
        points = on_recorded(plan, read_points(stage.table, plan.inputs))
    else:
        points = peaks(stage, campaign.search, _follows(campaign, number))
    if stage.at:
        return [(None, None, Targets(points, np.arange(len(points)) + 1))]
    places = enumerate(points, 1)
    return [(n, peak.tolist(), grid_around(stage, plan, peak, n)) for n, peak in places]
