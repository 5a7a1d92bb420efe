"""Refuse a budget, scouting, a dose limit or periodic jobs that cannot work, each with the fix."""

import math
from collections.abc import Iterable, Iterator
from datetime import timedelta

from ..common.axis import Axis
from ..common.numbers import duration
from ..common.spelling import nearest
from ..instruments import InstrumentSettings, why_fixed_exposure
from ..instruments.layout import within
from .budget import FULL, Budget
from .config.file import describe_mistake
from .config.schema import CampaignSettings
from .dial import Dial
from .plan import Plan
from .store.reader import StoreReader
from .store.side_readings import Backgrounds
from .upkeep import READINGS, offset_exposures, unknown_offsets

Mistakes = Iterator[tuple[list[str], str]]


def check_plan(settings: CampaignSettings, plan: Plan) -> None:
    """Raise ValueError if the plan makes no search, or with every mistake in how it is measured."""
    instrument, dial = settings.instrument, Dial.of(settings)
    if settings.is_manual or not instrument:
        _refuse(settings, _of_manual(settings))
        plan.search()
        return
    jobs = list(_of_jobs(settings, instrument, dial, plan.inputs))
    if scouting := list(_of_scouting(settings, instrument, dial)):
        _refuse(settings, [*scouting, *jobs])
    first = _of_budget(settings, instrument, dial, plan.search().problem.initial)
    _refuse(settings, [*first, *_of_dose(settings, dial, plan.inputs), *jobs])


def refuse_unfit_rows(settings: CampaignSettings, reader: StoreReader) -> None:
    """Refuse a change after which a store's earlier rows would be misread."""
    if not settings.scout and Budget.of(reader).shortest and (reader.shares() < FULL).any():
        raise ValueError(
            f"{reader.path} cannot be resumed without `scout`, since it holds short measurements. "
            "To go on with full ones only, keep `scout` and make its shortest the full one."
        )
    takes_darks = any(job.dark for job in settings.periodic)
    if reader.count and takes_darks and settings.instrument and not settings.instrument.stand_in:
        first = Backgrounds(reader.path).at(0)
        for name in settings.used_spectra:
            if first.scaling(name, 1).dark is None and not settings.signals[name].dark:
                raise ValueError(
                    f"{reader.path} cannot be resumed with a periodic `dark`, since its rows have "
                    "none. Give the detector a `dark` for them, or start afresh with --new."
                )


def _refuse(settings: CampaignSettings, mistakes: Iterable[tuple[list[str], str]]) -> None:
    if lines := [describe_mistake(settings, *mistake) for mistake in mistakes]:
        raise ValueError("\n".join(lines))


def _of_manual(settings: CampaignSettings) -> Mistakes:
    for key in ("scout", "dose", "periodic"):
        if getattr(settings, key):
            yield [key], "this needs an instrument that labscout drives; remove it"
    if isinstance(settings.budget, timedelta):
        yield ["budget"], "labscout cannot time what is measured by hand; give a number"


def _of_scouting(
    settings: CampaignSettings, instrument: InstrumentSettings, dial: Dial
) -> Mistakes:
    if not (scout := settings.scout):
        return
    if scout.repeats and scout.repeats > dial.repeats:
        why = f"a full measurement has only {dial.repeats}; raise the detector's `repeats`"
        yield ["scout", "repeats"], why
    if not scout.shortest:
        return
    if why := why_fixed_exposure(instrument):
        other = "Or give it `repeats`, and let fewer be the short ones: `scout: {repeats: 1}`"
        yield ["scout", "shortest"], f"{why}. {other}"
    elif dial.exposure and scout.shortest > dial.exposure:
        why = f"{scout.shortest:g} s is above the detector's `exposure` of {dial.exposure:g} s"
        yield ["scout", "shortest"], f"{why}; lower it, say to {dial.exposure / 16:.2g}"
    needed = (name for feature in settings.features.values() for name in feature.needs)
    used = {*settings.results, *needed, instrument.monitor}
    for name in settings.scalars if instrument.code else ():
        if name in used and settings.signals[name].integrates is None:
            why = (
                "say whether it grows with the exposure, as counts do: `integrates: true` or false"
            )
            yield ["instrument", "detectors", name], why


def _of_budget(
    settings: CampaignSettings, instrument: InstrumentSettings, dial: Dial, initial: int
) -> Mistakes:
    budget = dial.budget(settings.budget)
    if budget.counts_steps:
        return
    if budget.seconds and instrument.replay and not dial.exposure:
        yield ["budget"], "a replay takes no time; give its detector the `exposure` to count"
    step = dial.full + dial.overhead
    needed = initial * step
    if dial.shortest:
        needed = min(needed, initial * (dial.shortest + dial.overhead) + step)
    if (dial.exposure or not budget.seconds) and budget.time < needed * (1 - 1e-9):
        least = f"{math.ceil(needed)}s" if budget.seconds else math.ceil(needed / step)
        why = f"the first {initial} points need more than {budget}"
        yield ["budget"], f"{why}; raise it to {least} or more, or lower `initial`"


def _of_dose(settings: CampaignSettings, dial: Dial, inputs: list[Axis]) -> Mistakes:
    if not (dose := settings.dose):
        return
    names = [axis.name for axis in inputs]
    for name in dose.spot.keys() - set(names):
        yield ["dose", "spot", name], f"there is no axis {name!r}{nearest(name, names)}"
    if not dial.exposure:
        yield ["dose"], "a dose is seconds of exposure, so give the detector its `exposure`"
        return
    needs = {"one full measurement": dial.full}
    if dial.shortest and (share := dial.share(dial.shortest)) < FULL:
        needs["a short measurement and then a full one"] = dial.shortest + dial.full
        has_darks = any(job.dark for job in settings.periodic)
        if unknown_offsets(settings) and not (dial.by_repeats or has_darks):
            first = sum(dial.dose(one, 1) for one in offset_exposures(dial, share)) + dial.full / 2
            needs["measuring the offset, unless the detector is given its `offset`"] = first
    if any(job.revisit for job in settings.periodic):
        needs["two visits to a reference point"] = 2 * READINGS * dial.full
    what = max(needs, key=needs.__getitem__)
    if dose.limit < needs[what] * (1 - 1e-9):
        yield ["dose", "limit"], f"raise it to the {needs[what]:g} s needed for {what}"


def _of_jobs(
    settings: CampaignSettings, instrument: InstrumentSettings, dial: Dial, inputs: list[Axis]
) -> Mistakes:
    seen = set()
    for job in settings.periodic:
        keys, takes = ["periodic"], 0 if job.write else READINGS * dial.dose()
        if job.key in seen:
            yield keys, f"the same `{job.kind}` is listed twice; keep one"
        seen.add(job.key)
        if job.every < 2 * takes:
            why = f"a `{job.kind}` takes {duration(takes)}, which leaves too little for measuring"
            yield keys, f"{why}; make `every` at least {math.ceil(2 * takes)}s"
        if job.dark and not instrument.shutter:
            yield keys, "a `dark` is taken with the shutter closed; give the instrument a `shutter`"
        try:
            instrument.refuse_writes(job.write)
        except ValueError as error:
            yield keys, str(error)
        if job.revisit and job.revisit.keys() != {axis.name for axis in inputs}:
            yield keys, f"`revisit` needs a number for each of {', '.join(a.name for a in inputs)}"
            continue
        for axis in inputs if job.revisit else ():
            if not within(job.revisit[axis.name], axis.low, axis.high):
                why = f"`revisit` needs {axis.name} within its range, {axis.low:g} to {axis.high:g}"
                yield keys, why
