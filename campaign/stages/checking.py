"""Refuse follow-up stages that could not be run, and say what the others will cost."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...common.axis import describe
from ...common.numbers import duration
from ...common.signals import Description
from ...common.spelling import nearest
from ...instruments import InstrumentSettings, why_fixed_exposure
from ...search import MAX_BUDGET
from ..config.file import describe_mistake
from ..config.schema import CampaignSettings
from ..config.stages import StageSettings
from ..dial import Dial
from ..identity import exposure_fact
from ..plan import Plan
from ..store.reader import StoreReader
from ..store.stages import Link, read_links, read_targets
from ..store.writer import is_taken
from .targets import grid_shape, obstacles, on_recorded, read_points

MAX_SEARCHED = 1_000_000
"""Points in the grid of a search."""


def is_same(stage: StageSettings, link: Link) -> bool:
    """Whether a stage is still as it was when it began."""
    return StageSettings.model_validate(link.settings).definition == stage.definition


def stage_problems(settings: CampaignSettings, plan: Plan) -> list[str]:
    """What is wrong with each stage that is still to be measured, with its line and the fix."""
    problems = []
    for number, stage in enumerate(settings.then, 1):
        try:
            _refuse_edit(settings, number, stage)
            if not stage.skip and not _links(settings, number):
                refuse_stage(settings, plan, stage)
        except (ValueError, OSError) as problem:
            problems.append(describe_mistake(settings, ["then", number - 1], str(problem)))
    return problems


def refuse_stage(settings: CampaignSettings, plan: Plan, stage: StageSettings) -> None:
    """Raise ValueError, with the fix, if a stage cannot begin."""
    if stage.follows(bool(settings.objectives)) == "component" and not settings.main_signal:
        raise ValueError("components come from spectra, and there are none: follow up `regions`")
    if stage.exposure and settings.instrument and (why := why_fixed_exposure(settings.instrument)):
        raise ValueError(f"{why}. Or use `repeats` in place of the stage's `exposure`")
    dial = Dial.of(settings)
    if settings.dose and (dose := dial.dose(stage.exposure) * stage.repeats) > settings.dose.limit:
        raise ValueError(
            f"each point would get {dose:g} s, over the `dose` limit of {settings.dose.limit:g} s: "
            "lower `exposure` or `repeats`, or raise the limit"
        )
    if stage.table:
        _refuse_points(stage, plan)
    if stage.size:
        _refuse_grid(settings, plan, stage)
    if stage.strategy and stage.strategy.needs_objective and not settings.objectives:
        raise ValueError("this strategy needs an objective: remove it, and the search explores")
    if stage.strategy and len(settings.objectives) > 1 and not stage.strategy.several:
        raise ValueError("this strategy takes one objective; for several, use strategy: pareto")
    if (count := most_measurements(stage, plan)) > MAX_BUDGET:
        fix = "Lower `top` or `repeats`" if stage.at else "Use a larger `step` or a smaller `size`"
        fix = {"search": "Lower `top` or `budget`"}.get(stage.kind, fix)
        fix = "Lower `repeats`, or split the table" if stage.table else fix
        raise ValueError(
            f"{count:,} measurements are more than a stage's limit of {MAX_BUDGET:,}. {fix}."
        )


def with_finest_steps(settings: CampaignSettings) -> InstrumentSettings:
    """The instrument with the least step of any grid, so that a motor too coarse for it shows."""
    assert settings.instrument
    axes = dict(settings.instrument.axes)
    for stage in (stage for stage in settings.then if not stage.skip):
        for name, step in stage.steps.items():
            if name in axes and axes[name].motor and step < (axes[name].step or math.inf):
                axes[name] = axes[name].model_copy(update={"step": step})
    return settings.instrument.model_copy(update={"axes": axes})


def most_measurements(stage: StageSettings, plan: Plan) -> int:
    """How many measurements a stage makes, if it has all its places and can measure everywhere."""
    if stage.table:
        return len(read_points(stage.table, plan.inputs)) * stage.repeats
    shape = grid_shape(stage)
    for axis in plan.inputs if "candidates" in plan.arrays else ():
        if axis.step and stage.size and axis.name in shape:
            recorded = 2 * round(stage.size[axis.name] / 2 / axis.step + 1e-9) + 1
            shape[axis.name] = min(shape[axis.name], recorded)
    return stage.top * min(math.prod(shape.values()), stage.budget or 2**63) * stage.repeats


def outline(settings: CampaignSettings, plan: Plan) -> list[dict[str, Any]]:
    """The file's stages as a store keeps them, so that `status` can name those yet to begin."""
    return [
        {
            "title": stage.title(bool(settings.objectives)),
            "planned": _planned(settings, plan, number, stage),
            "skip": stage.skip,
        }
        for number, stage in enumerate(settings.then, 1)
    ]


def _planned(settings: CampaignSettings, plan: Plan, number: int, stage: StageSettings) -> int:
    if links := _links(settings, number):
        return sum(link.planned for link in links)
    return 0 if stage.skip else most_measurements(stage, plan)


def _stored_links(settings: CampaignSettings, number: int) -> list[Link]:
    store = settings.store
    return read_links(store, number) if is_taken(store) else []


def _links(settings: CampaignSettings, number: int) -> list[Link]:
    """The links of a stage that has begun as the file now has it."""
    stage = settings.then[number - 1]
    return [link for link in _stored_links(settings, number) if is_same(stage, link)]


def _measured(settings: CampaignSettings, links: list[Link]) -> int:
    return sum(StoreReader(settings.store / link.path).count for link in links)


def _refuse_edit(settings: CampaignSettings, number: int, stage: StageSettings) -> None:
    links = _stored_links(settings, number)
    if links and not is_same(stage, links[0]) and (count := _measured(settings, links)):
        was = _as_written(links[0].settings)
        rest = "" if all(link.ended for link in links) else " (with `skip: true` to drop its rest)"
        raise ValueError(
            f"stage {number} began as {was}, and has {count} measurement{'s' * (count > 1)}, which "
            f"are kept. Change it back{rest}, and add the new stage at the end of `then`."
        )


def _as_written(value: Any) -> str:
    if isinstance(value, dict):
        given = (item for item in value.items() if item != ("repeats", 1))
        return "{" + ", ".join(f"{key}: {_as_written(one)}" for key, one in given) + "}"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _refuse_points(stage: StageSettings, plan: Plan) -> None:
    assert stage.table
    points = read_points(stage.table, plan.inputs)
    for why, mask in obstacles(plan, points).items():
        if (rows := np.flatnonzero(mask)).size:
            others = f", as are {len(rows) - 1} more" if len(rows) > 1 else ""
            where = describe(plan.inputs, points[rows[0]])
            raise ValueError(
                f"data row {rows[0] + 1} of {stage.table} ({where}) is {why}{others}. "
                "Remove or correct the row, or let the campaign measure there."
            )


def _refuse_grid(settings: CampaignSettings, plan: Plan, stage: StageSettings) -> None:
    assert stage.size and settings.instrument
    axes, own = {axis.name: axis for axis in plan.inputs}, settings.instrument
    for name, size in stage.size.items():
        if not (axis := axes.get(name)):
            raise ValueError(f"`size` names {name!r}, which is not searched{nearest(name, axes)}")
        if size > (span := axis.high - axis.low) * (1 + 1e-9):
            raise ValueError(
                f"a `size` of {size:g} is beyond the range of {name}, {axis.low:g} to "
                f"{axis.high:g}: make it at most {span:g}"
            )
        tolerance = own.axes[name].tolerance if name in own.axes and not own.stand_in else None
        if tolerance and stage.steps[name] < 2 * tolerance:
            raise ValueError(
                f"with its tolerance of {tolerance:g}, {name} cannot tell positions "
                f"{stage.steps[name]:g} apart: make the `step` at least {2 * tolerance:g}"
            )
    for limit in settings.constraints:
        if (
            limit.equals is not None
            and len(scanned := stage.size.keys() & set(limit.sum or ())) == 1
        ):
            raise ValueError(
                f"{scanned.pop()} cannot change alone while {' + '.join(limit.sum or ())} equals "
                f"{limit.equals:g}: give the others a `size` too"
            )
    if (count := math.prod(grid_shape(stage).values())) > MAX_SEARCHED:
        raise ValueError(
            f"a grid of {count:,} points is more than the limit of {MAX_SEARCHED:,}. "
            "Use a larger `step` or a smaller `size`."
        )


def changed_tables(settings: CampaignSettings, plan: Plan) -> list[str]:
    """A sentence for each table that no longer holds the points with which its stage began."""
    sentences = []
    for number, stage in enumerate(settings.then, 1):
        for link in _links(settings, number) if stage.table and stage.table.exists() else ():
            assert stage.table
            fixed, now = read_targets(settings.store / link.path).points, None
            with suppress(ValueError, OSError):
                now = on_recorded(plan, read_points(stage.table, plan.inputs))
            if now is None or not np.array_equal(fixed, now):
                sentences.append(
                    f"{stage.table.name} has changed since stage {number} began, which keeps to "
                    f"the {len(fixed)} points that it held then. To measure the new ones, add a "
                    "stage at the end of `then`."
                )
    return sentences


def describe_costs(
    settings: CampaignSettings, plan: Plan, signals: Mapping[str, Description]
) -> list[str]:
    """A line for each stage, with the measurements and the time that it still needs."""
    lines, total, known = [], 0.0, True
    dial = Dial.of(settings, {exposure_fact(name): one.exposure for name, one in signals.items()})
    overhead = _overhead(settings, dial)
    for number, stage in enumerate(settings.then, 1):
        links = _links(settings, number)
        unfinished = [link for link in links if not link.ended]
        left = sum(link.planned for link in unfinished) - _measured(settings, unfinished)
        left = left if links else _planned(settings, plan, number, stage)
        cost = "skipped" if stage.skip else "complete"
        if not stage.skip and (unfinished or not links):
            most = "" if links or stage.table else "up to "
            cost = f"{most}{left:,} {'more ' * bool(links)}measurement{'s' * (left != 1)}"
            if exposing := dial.dose(stage.exposure):
                seconds = left * (exposing + (overhead or 0))
                cost, total = f"{cost}, {duration(seconds)}", total + seconds
            known = known and bool(exposing)
        lines.append(f"Stage {number}, {stage.title(bool(settings.objectives))}: {cost}.")
    if not known:
        lines.append("To learn how long they take, give the detector its `exposure`.")
    elif total and overhead is None:
        lines.append(f"The stages take up to {duration(total)} of exposure, and moves besides.")
    elif total:
        lines.append(
            f"The stages take up to {duration(total)}, with the {overhead:.2g} s a measurement "
            "that moves and read-out have taken so far."
        )
    if "candidates" in plan.arrays and any(stage.around or stage.table for stage in settings.then):
        lines.append("On a recorded map, each point becomes the nearest that was recorded.")
    return lines + changed_tables(settings, plan)


def _overhead(settings: CampaignSettings, dial: Dial) -> float | None:
    """The usual seconds that the campaign's own steps took besides exposing, if it has any."""
    is_replay = settings.instrument and settings.instrument.replay
    if (
        is_replay
        or not is_taken(settings.store)
        or not (reader := StoreReader(settings.store)).count
    ):
        return None
    return max(0.0, float(np.median(reader.measuring_times() - dial.full * reader.shares())))
