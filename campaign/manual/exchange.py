"""Labs without EPICS: hand out points, and take the results back."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...common.axis import Axis, describe, written_columns
from ...common.signals import Signal, SpectralAxis
from ...instruments import Reading, axis_change
from ...instruments.layout import within
from ...search import Exhausted
from ...spectra import Extracted
from ...spectra.files.tables import is_notes
from .. import events
from ..campaign import Campaign
from ..measurements import axis_values, make_extractor
from ..stopping import completion, unless_all_failed
from ..store.columns import NOTE
from ..store.state import set_state
from ..suggestions import answers
from .tables import match, number, parse

SPECTRA_ONLY = (
    "This campaign has no objective, so it is told spectra, with --spectrum. To tell numbers, "
    "name them in `maximize` or `minimize`."
)
OVERSHOOT = 0.05
"""How far beyond an axis's range, as a share of it, an attempt at a suggestion may have landed."""


@dataclass(frozen=True)
class Result:
    """What a person measured, at the settings achieved. With no values or spectrum, it failed."""

    point: np.ndarray
    values: dict[str, float] = field(default_factory=dict)
    spectrum: tuple[np.ndarray, np.ndarray] | None = None
    """Its axis and its values."""
    suggestion: int | None = None
    """The id of the suggestion that it answers. By default, one pending at or near the point."""
    notes: tuple[str, ...] = ()
    replaces: int | None = None
    """The step of a mistaken result, to strike out."""


def as_note(cells: Mapping[str, str]) -> tuple[str, ...]:
    """A row's other cells as the parts of a note: remarks as they are, the rest with headings."""
    return tuple(cell if is_notes(n) else f"{n}: {cell}" for n, cell in cells.items() if cell)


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
    room = campaign.budget.measurements - campaign.count - len(before)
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


def typed_result(
    campaign: Campaign,
    values: list[str],
    label: int | None,
    at: list[str],
    *,
    correct: bool = False,
) -> Result:
    """A result from the command line's words: `name=value` pairs, or bare values in order.

    With a `label`, `at` need only give the settings that differ from that suggestion's.
    """
    names = campaign.settings.results
    if values and not names:
        raise ValueError(SPECTRA_ONLY)
    bare = iter([*campaign.settings.outcomes, *names[len(campaign.settings.outcomes) :]])
    told = {}
    for word in values:
        name, _, text = word.rpartition("=")
        name = match(name, names, "There is no feature") if name else next(bare, None)
        if name is None or name in told:
            raise ValueError(f"Too many values: give one each for {', '.join(names)}.")
        told[name] = number(name, text)
    inputs = campaign.plan.inputs
    if at and label is None and not correct:
        return Result(_typed_point(inputs, at, None), told)
    label, step, point = _corrected(campaign, label) if correct else _awaited(campaign, label)
    return Result(_typed_point(inputs, at, point), told, suggestion=label, replaces=step)


def _typed_point(inputs: list[Axis], words: list[str], base: np.ndarray | None) -> np.ndarray:
    columns = written_columns(inputs)
    known = {axis.name: [position] for position, axis in enumerate(inputs)} | columns
    given = {} if base is None else dict(enumerate(base.tolist()))
    for name, _, text in (word.partition("=") for word in words):
        own = known[match(name, known, "There is no input")]
        cells = list(text) if len(own) > 1 else [text]
        if len(cells) != len(own):
            raise ValueError(f"{name} {text!r} should have {len(own)} letters.")
        given |= {i: parse(inputs[i], cell) for i, cell in zip(own, cells, strict=True)}
    if missing := [name for name, own in columns.items() if not given.keys() >= set(own)]:
        raise ValueError(
            f"Give every input; add --at '{missing[0]}=...'. Or say with --id which suggestion "
            "has the rest."
        )
    return np.array([given[position] for position in range(len(inputs))], dtype=float)


def _awaited(campaign: Campaign, label: int | None) -> tuple[int, None, np.ndarray]:
    """The id and point of a pending suggestion, which no step has answered."""
    waiting = pending(campaign)
    if label is None and len(waiting) == 1:
        [label] = waiting
    if label is None or label not in waiting:
        known = f"--id, one of {', '.join(map(str, waiting))}" if waiting else "--at NAME=VALUE"
        cause = "No suggestion is" if not waiting else f"Suggestion {label} is not"
        cause = "Several suggestions are" if waiting and label is None else cause
        was_told = label in answers(campaign.stored(), campaign.log)
        mend = f" To replace the result of id {label}, add --correct." * was_told
        raise ValueError(f"{cause} pending. Say which point this is with {known}.{mend}")
    return label, None, np.array(waiting[label].point)


def _corrected(campaign: Campaign, label: int | None) -> tuple[int, int, np.ndarray]:
    """The id, step and achieved point of a suggestion that was told."""
    reader = campaign.stored()
    _, step = answers(reader, campaign.log).get(label or 0, (None, None))
    if label is None or step is None:
        raise ValueError("--correct needs the --id of a suggestion whose result was told.")
    return label, step, reader.column("target")[step]


def tell(campaign: Campaign, results: list[Result]) -> list[tuple[int | None, int]]:
    """Store results, and give the id and step of each. If any is unusable, none is stored."""
    campaign.take_inbox()
    results = _with_suggestions(campaign, results)
    readings = [_checked(campaign, result) for result in results]
    suggested, first = answers(campaign.stored(), campaign.log), campaign.count
    for result, reading in zip(results, readings, strict=True):
        label, reason = result.suggestion, "chosen by a person"
        place = campaign.search.space.intended(result.point)
        notes = result.notes
        if result.replaces is not None:
            events.deliver(campaign.path, events.Strike(step=result.replaces))
            campaign.take_inbox()
            notes = notes or (str(campaign.stored().column(NOTE)[result.replaces]),)
        if label:
            suggestion = suggested[label][0]
            reason, place = suggestion.reason, np.array(suggestion.point)
            if result.replaces is None:  # It was under way since it was suggested.
                last = campaign.stored().column("ended", max(0, campaign.count - 1))
                campaign.rows.timed_from = float(np.fmax.reduce(last, initial=suggestion.time))
        campaign.begin_step(
            result.point, reason, suggestion=label, note=_note(campaign, place, notes)
        )
        found = Extracted({})
        if reading:
            campaign.record(reading)
            found = campaign.extract(reading)
        for name in set(campaign.settings.outcomes) - set(found.values) | set(result.values):
            if np.isfinite(value := result.values.get(name, np.nan)):
                found.values[name] = value
            else:
                found.problems[name] = "reported as failed"
        if not (reading or campaign.settings.objectives):
            found.problems["measurement"] = "reported as failed"
        campaign.finish_step(result.point, found, reading)
    campaign.stored()
    reason = completion(campaign)
    set_state(campaign.path, *(unless_all_failed(campaign, reason) if reason else ("idle", "")))
    campaign.save_checkpoint()
    return [(result.suggestion, step) for step, result in enumerate(results, first)]


def _with_suggestions(campaign: Campaign, results: list[Result]) -> list[Result]:
    """The results, of which those that name no suggestion settle any that they plainly answer."""
    named, search = {result.suggestion for result in results}, campaign.search
    waiting = {label: one.point for label, one in pending(campaign).items() if label not in named}
    settled = []
    for result in results:
        found = None
        if result.suggestion is None and waiting and np.isfinite(result.point).all():
            points = np.array(list(waiting.values()))
            found = search.space.answered(result.point, points, search.evidence().points)
        label = result.suggestion if found is None else list(waiting)[found]
        waiting.pop(label or 0, None)
        settled.append(replace(result, suggestion=label))
    return settled


def _note(campaign: Campaign, place: np.ndarray, notes: tuple[str, ...]) -> str:
    """What a person said, after those of the candidate's own remarks that it does not repeat."""
    own = as_note(campaign.plan.remarks_on(campaign.search.space.index(place)))
    lacking = [part for part in own if not any(_quotes(note, part) for note in notes)]
    return "; ".join(filter(None, [*lacking, *notes]))


def add_notes(campaign: Campaign, notes: Mapping[int, tuple[str, ...]]) -> int:
    """Add to these steps' notes what they do not say yet, and count the steps that gain."""
    stored, gained = campaign.stored().column(NOTE).tolist(), 0
    for step, parts in notes.items():
        if new := [part for part in parts if not _quotes(stored[step], part)]:
            campaign.replace_note(step, "; ".join(filter(None, [stored[step], *new])))
            gained += 1
    return gained


def _quotes(note: str, part: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", note))


def _refuse_outside(campaign: Campaign, result: Result) -> None:
    for axis, value in zip(campaign.plan.inputs, result.point, strict=True):
        low, high, place = axis.on_scale([axis.low, axis.high, value])
        slack = OVERSHOOT * (high - low) * bool(result.suggestion) if high > low else np.inf
        if campaign.settings.candidates:  # Its range is only that of the candidates.
            low, high, place = axis.low, axis.high, value
            slack = 2 * (high - low) or np.inf
        has_place = np.isfinite(value) and (axis.scale == "linear" or value >= 0)
        if not (has_place and within(place, low - slack, high + slack)):
            raise ValueError(
                f"{describe([axis], [value])} is outside {axis.low:g} to {axis.high:g}. "
                "Is it in the same units?"
            )


def _checked(campaign: Campaign, result: Result) -> Reading | None:
    """The result's spectrum, if it has one, once the result is known to fit the campaign."""
    settings = campaign.settings
    _refuse_outside(campaign, result)
    computed = set(settings.features if result.spectrum else ())
    if not (result.spectrum or settings.objectives) and result.values:
        raise ValueError(SPECTRA_ONLY)
    if result.spectrum and settings.objectives and not computed:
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
