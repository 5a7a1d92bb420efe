"""Labs without EPICS: hand out points, and take the results back."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ...common.axis import Axis, describe
from ...common.signals import Signal, SpectralAxis
from ...instruments import Reading, axis_change
from ...instruments.layout import within
from ...search import Exhausted
from ...spectra import Extracted
from .. import events
from ..campaign import Campaign
from ..measurements import axis_values, make_extractor
from ..results.export import point_columns
from ..stopping import completion, unless_all_failed
from ..store.state import set_state
from ..suggestions import answers
from .tables import Table, match, number, parse


@dataclass(frozen=True)
class Result:
    """What a person measured at a point. With neither values nor a spectrum, it failed."""

    point: np.ndarray
    values: dict[str, float] = field(default_factory=dict)
    spectrum: tuple[np.ndarray, np.ndarray] | None = None
    """Its axis and its values."""
    suggestion: int | None = None
    """The id of the suggestion that it answers. By default, any that is pending at the point."""
    note: str = ""


def pending(campaign: Campaign) -> dict[int, events.Suggestion]:
    """The suggestions that await a result, by their number."""
    suggested = answers(campaign.stored(), campaign.log)
    return {label: one for label, (one, step) in suggested.items() if step is None}


def suggest(campaign: Campaign, count: int) -> dict[int, events.Suggestion]:
    """Up to `count` new suggestions, as far as the budget and the candidates go."""
    campaign.take_inbox()
    before = pending(campaign)
    if reason := completion(campaign):
        raise ValueError(f"The campaign is complete: {reason}. Raise `budget` to go on.")
    room = campaign.settings.budget - campaign.count - len(before)
    if room <= 0:
        raise ValueError(
            "The rest of the budget is pending. Tell those results, or raise `budget`."
        )
    campaign.ask_for_second_look()
    for made in range(min(count, room)):
        try:
            pick = campaign.search.ask()
        except Exhausted:
            if made:
                break
            raise ValueError("Every candidate is measured, pending or excluded.") from None
        campaign.search.withdraw(pick)  # It is pending through the event, as after a resume.
        why = campaign.reason_for(pick.point, pick.reason)
        suggestion = events.Suggestion(point=pick.point.tolist(), reason=why)
        events.deliver(campaign.path, suggestion)
        campaign.take_inbox()
    campaign.save_checkpoint()
    return {label: one for label, one in pending(campaign).items() if label not in before}


def worksheet(campaign: Campaign) -> pd.DataFrame:
    """The pending points, with an empty column for each result."""
    waiting, inputs = pending(campaign), campaign.plan.inputs
    points = np.reshape([one.point for one in waiting.values()], (-1, len(inputs)))
    results = dict.fromkeys(campaign.settings.outcomes, np.nan)
    return pd.DataFrame({"id": list(waiting), **point_columns(inputs, points), **results})


def typed_result(campaign: Campaign, values: list[str], label: int | None, at: list[str]) -> Result:
    """A result from the command line's words: `name=value` pairs, or bare values in order."""
    names = campaign.settings.results
    bare = iter([*campaign.settings.outcomes, *names[len(campaign.settings.outcomes) :]])
    told = {}
    for word in values:
        name, _, text = word.rpartition("=")
        name = match(name, names, "There is no feature") if name else next(bare, None)
        if name is None or name in told:
            raise ValueError(f"Too many values: give one each for {', '.join(names)}.")
        told[name] = number(name, text)
    point = _typed_point(campaign.plan.inputs, at) if at else _pending_point(campaign, label)
    return Result(point, told, suggestion=None if at else label)


def _typed_point(inputs: list[Axis], words: list[str]) -> np.ndarray:
    names = [axis.name for axis in inputs]
    pairs = (word.partition("=") for word in words)
    given = {match(name, names, "There is no input"): text for name, _, text in pairs}
    if missing := [name for name in names if name not in given]:
        raise ValueError(f"Give every input; add --at '{missing[0]}=...'.")
    return np.array([parse(axis, given[axis.name]) for axis in inputs], dtype=float)


def _pending_point(campaign: Campaign, label: int | None) -> np.ndarray:
    waiting = pending(campaign)
    if label is None and len(waiting) == 1:
        [label] = waiting
    if label not in waiting:
        known = f"--id, one of {', '.join(map(str, waiting))}" if waiting else "--at NAME=VALUE"
        cause = "No suggestion is" if not waiting else f"Suggestion {label} is not"
        cause = "Several suggestions are" if waiting and label is None else cause
        raise ValueError(f"{cause} pending. Say which point this is with {known}.")
    return np.array(waiting[label].point)


def tabled_results(campaign: Campaign, path: Path) -> list[Result]:
    """The filled-in rows of a table such as `suggest --csv` writes, less those told before."""
    settings, reader = campaign.settings, campaign.stored()
    suggested = answers(reader, campaign.log)
    table = Table(path, like=settings.candidates)
    points = table.points(campaign.plan.inputs)
    names = [name for name in settings.results if name in settings.outcomes or table.has(name)]
    values = np.column_stack([table.numbers(name) for name in names])
    stored = np.column_stack([reader.column(name) for name in names])
    labels = table.numbers("id") if table.has("id") else np.full(len(points), np.nan)
    results, seen = [], set()
    for point, row, label in zip(points, values, labels.tolist(), strict=True):
        if np.isnan(row).all():
            continue
        if not np.isnan(label):
            suggestion, step = suggested.get(label, (None, None))
            if label in seen or not (suggestion and np.allclose(point, suggestion.point, 1e-4, 0)):
                raise ValueError(
                    f"{path}: id {label:g} is there twice, or was not suggested with these inputs. "
                    "Clear the id of a replicate, or of a point of your own."
                )
            seen.add(label)
            if step is not None and not np.allclose(row, stored[step], 1e-9, 0, equal_nan=True):
                raise ValueError(
                    f"{path}: id {label:g} was told before, with another value. To correct it, run "
                    f"`labscout vote {settings.file} --strike {step}` and clear the row's id."
                )
            if step is not None:
                continue
            point = np.array(suggestion.point)
        told = dict(zip(names, row.tolist(), strict=True))
        results.append(Result(point, told, suggestion=None if np.isnan(label) else int(label)))
    return results


def tell(campaign: Campaign, results: list[Result]) -> None:
    """Store results, each as one step. If any is unusable, none is stored."""
    campaign.take_inbox()
    readings = [_checked(campaign, result) for result in results]
    for result, reading in zip(results, readings, strict=True):
        waiting, reason = pending(campaign), "chosen by a person"
        there = (label for label, one in waiting.items() if one.point == result.point.tolist())
        label = result.suggestion if result.suggestion in waiting else next(there, None)
        if label:  # It was under way since it was suggested.
            last = campaign.stored().column("ended", max(0, campaign.count - 1))
            campaign.rows.timed_from = float(np.fmax.reduce(last, initial=waiting[label].time))
            reason = waiting[label].reason
        campaign.begin_step(result.point, reason, suggestion=label, note=result.note)
        found = Extracted({})
        if reading:
            campaign.record(reading)
            found = campaign.extract(reading)
        for name in set(campaign.settings.outcomes) - set(found.values) | set(result.values):
            if np.isfinite(value := result.values.get(name, np.nan)):
                found.values[name] = value
            else:
                found.problems[name] = "reported as failed"
        campaign.finish_step(result.point, found, reading)
    campaign.stored()
    reason = completion(campaign)
    set_state(campaign.path, *(unless_all_failed(campaign, reason) if reason else ("idle", "")))
    campaign.save_checkpoint()


def _checked(campaign: Campaign, result: Result) -> Reading | None:
    """The result's spectrum, if it has one, once the result is known to fit the campaign."""
    settings = campaign.settings
    for axis, value in zip(campaign.plan.inputs, result.point, strict=True):
        # A table's range is only that of its candidates; far outside it is a slip of units.
        slack = 0 if settings.instrument else 2 * (axis.high - axis.low) or np.inf
        if not (np.isfinite(value) and within(value, axis.low - slack, axis.high + slack)):
            raise ValueError(
                f"{describe([axis], [value])} is outside {axis.low:g} to {axis.high:g}. "
                "Is it in the same units?"
            )
    computed = set(settings.features if result.spectrum else ())
    if result.spectrum and not computed:
        raise ValueError("To tell a spectrum, the campaign file needs `features`.")
    if twice := computed & set(result.values):
        raise ValueError(f"{twice.pop()} is computed from the spectrum; give no value for it.")
    missing = [name for name in settings.outcomes if name not in {*computed, *result.values}]
    if missing and (result.values or result.spectrum):
        raise ValueError(f"A value for {missing[0]} is missing. Write nan if it could not be had.")
    if result.spectrum is None:
        return None
    axis, spectrum = result.spectrum
    name, *others = settings.signals
    stored = campaign.rows.signals.get(name)
    if others or (stored and (stored.dtype or stored.dimensions != 1)):
        raise ValueError("A told spectrum cannot stand for these `detectors`. Tell the values.")
    if change := axis_change(axis_values(stored), axis):
        raise ValueError(f"The spectrum does not fit the store: {change}.")
    make_extractor(settings, name, axis)
    signal = Signal(spectrum.astype(float), SpectralAxis(axis, "spectral axis"))
    return Reading(result.point, {name: signal}, None, np.nan, time.time())
