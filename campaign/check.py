"""Try out a campaign file and its hardware, moving nothing."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from .. import instruments
from ..common.axis import Axis, written_columns
from ..common.numbers import duration
from ..common.signals import Description, Signal
from ..instruments import Fault, Held, Interrupted, Refusal, connect
from ..spectra import Extracted, SpectralMap
from .build import make_plan, recorded_map
from .config.schema import CampaignSettings
from .dial import Dial
from .identity import identity, is_begun, refuse_changes, refuse_other_signals, stored_identity
from .measurements import axis_values, describe_signal, from_reading, make_extractor, make_features
from .measuring_checks import check_plan, refuse_unfit_rows
from .plan import Plan
from .samples import samples
from .stages.checking import describe_costs, stage_problems, with_finest_steps
from .store.reader import StoreReader
from .store.side_readings import Background
from .store.writer import is_taken

Result = TypeVar("Result")


@dataclass
class Findings:
    """The problems found so far."""

    problems: list[str] = field(default_factory=list)
    summary: str = ""
    """What was understood of the file, so that a misreading shows."""
    stages: list[str] = field(default_factory=list)
    """What the follow-up stages will measure, and how long that takes."""

    def attempt(self, trial: Callable[..., Result], *arguments: object) -> Result | None:
        try:
            return trial(*arguments)
        except (ValueError, OSError) as problem:
            if str(problem) not in self.problems:
                self.problems.append(str(problem))
            return None


def check(settings: CampaignSettings) -> Findings:
    """Everything that would keep the campaign from running."""
    findings = Findings()
    recorded = findings.attempt(recorded_map, settings)
    if findings.problems:
        return findings
    before = findings.attempt(_inputs_so_far, settings)
    if plan := findings.attempt(make_plan, settings, recorded, before):
        findings.attempt(check_plan, settings, plan)
        findings.summary = _summary(settings, plan)
    signals = {}
    if settings.instrument and not settings.is_manual:
        written = {pv: value for job in settings.periodic for pv, value in job.write.items()}
        at_start = {"at_start": settings.instrument.at_start | written}  # so that they are tried
        with_writes = with_finest_steps(settings).model_copy(update=at_start)
        found = instruments.check(with_writes, recorded)
        findings.problems += [one for one in found if one not in findings.problems]
        if hold := instruments.current_hold(settings.instrument):
            findings.problems.append(f"The instrument is held: {hold}")
        signals = instruments.describe(settings.instrument, recorded)
    for name, feature in settings.features.items():  # one by one, so that each mistake is named
        signal = settings.signal_of(name)
        axis = axis_values(signals.get(signal or ""))
        if axis is None and feature.reads_frame:  # Its function needs no axis to be found.
            axis = np.arange(2.0)
        if axis is not None:
            own = settings.features if feature.needs else {name: feature}
            alone = settings.model_copy(update={"features": own})
            findings.attempt(make_extractor, alone, signal, axis)
    for sample in findings.attempt(samples, settings) or []:
        findings.attempt(_check_store, sample, plan, recorded, signals)
        if plan and sample.then:
            problems = stage_problems(sample, plan)
            findings.problems += [one for one in problems if one not in findings.problems]
            if not findings.problems:
                findings.stages += [f"{sample.sample}:"] * bool(sample.queue)
                findings.stages += describe_costs(sample, plan, signals)
    return findings


def _inputs_so_far(settings: CampaignSettings) -> list[Axis]:
    """The inputs of the store that `suggest` and `tell` would resume."""
    if not settings.is_manual or not is_taken(store := samples(settings)[0].store):
        return []
    return reader.inputs if is_begun(reader := StoreReader(store)) else []


def _summary(settings: CampaignSettings, plan: Plan) -> str:
    inputs = (
        f"{name} ({_extent([plan.inputs[i] for i in own])})"
        for name, own in written_columns(plan.inputs).items()
    )
    listed = plan.arrays.get("candidates")
    among = "" if listed is None else f" among {len(listed):,} candidates"
    kept = f" Kept with each row, but not searched over: {', '.join(plan.remarks)}."
    summary = f"It {_spends(settings)}{among}, over {', '.join(inputs)}."
    return summary + kept * bool(plan.remarks)


def _spends(settings: CampaignSettings) -> str:
    budget = Dial.of(settings).budget(settings.budget)
    if budget.counts_steps:
        return f"makes {budget}"
    spends = f"spends {budget}" if budget.seconds else f"spends the time of {budget}"
    if budget.shortest is None:
        return spends
    lengths = f"{duration(budget.shortest)} to {duration(budget.full)}"
    return f"{spends} on measurements of {lengths}"


def _extent(axes: list[Axis]) -> str:
    """What one written column may hold, in words."""
    if (axis := axes[0]).sequence:
        return f"a sequence of {len(axes)} letters"
    if axis.categories:
        return f"{len(axis.levels or axis.categories)} categories"
    ends = f"{axis.low:g} to {axis.high:g} {axis.units}".rstrip()
    return ends + ", on a log scale" * (axis.scale == "log")


def _check_store(
    settings: CampaignSettings,
    plan: Plan | None,
    recorded: SpectralMap | None,
    signals: dict[str, Description],
) -> None:
    store = settings.store
    nearest_folder = next(folder for folder in (store, *store.parents) if folder.exists())
    if not os.access(nearest_folder, os.W_OK):
        raise ValueError(f"{store} cannot be written: {nearest_folder} is read-only.")
    if is_taken(store) and (reader := StoreReader(store)).count:
        refuse_other_signals(store, reader.signals, signals)
        refuse_unfit_rows(settings, reader)
        if plan:
            facts = identity(settings, plan.inputs, recorded)
            refuse_changes(store, stored_identity(reader), facts)


def acquire_in_place(settings: CampaignSettings) -> tuple[Signal | None, Extracted]:
    """Measure where the stage stands, and store nothing.

    Gives the raw spectrum of the main signal, if there is one, with every number and feature.
    """
    if settings.is_manual or not settings.instrument:
        raise ValueError("--acquire needs an instrument with a detector.")
    holder = f"labscout check {settings.file}"
    with connect(
        settings.instrument, recorded_map(settings), holder=holder, seed=settings.seed
    ) as lab:
        try:
            reading = lab.acquire(None)
        except (Fault, Refusal, Held, Interrupted) as problem:
            raise ValueError(f"No spectrum was taken: {problem}") from None
    signals = {name: describe_signal(signal) for name, signal in reading.signals.items()}
    measurement = from_reading(settings, reading.position, reading, Background())
    found = make_features(settings, signals).extract_all({0: measurement})[0]
    main = settings.main_signal
    return Signal(measurement.spectra[main].spectrum, signals[main].axis) if main else None, found
