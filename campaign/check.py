"""Try out a campaign file and its hardware, moving nothing."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from .. import instruments
from ..instruments import Fault, Held, Interrupted, Reading, Refusal, SpectralAxis, connect
from ..spectra import Extracted, SpectralMap
from .build import make_extractor, make_plan, recorded_map
from .campaign import divisor
from .config.schema import CampaignSettings
from .identity import identity, refuse_changes, refuse_other_axis
from .plan import Plan
from .samples import samples
from .store.reader import StoreReader
from .store.writer import is_taken

Result = TypeVar("Result")


@dataclass
class Findings:
    """The problems found so far."""

    problems: list[str] = field(default_factory=list)
    summary: str = ""
    """What was understood of the file, so that a misreading shows."""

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
    if plan := findings.attempt(make_plan, settings, recorded):
        findings.attempt(plan.search)
        findings.summary = _summary(settings, plan)
    axis = None
    if settings.instrument and not settings.is_manual:
        findings.problems += instruments.check(settings.instrument, recorded)
        if hold := instruments.current_hold(settings.instrument):
            findings.problems.append(f"The instrument is held: {hold}")
        axis = instruments.spectral_axis(settings.instrument, recorded)
    if axis is not None:
        for name, feature in settings.features.items():
            own = settings.features if feature.needs else {name: feature}
            findings.attempt(make_extractor, settings.model_copy(update={"features": own}), axis)
    for sample in findings.attempt(samples, settings) or []:
        findings.attempt(_check_store, sample, plan, recorded, axis)
    return findings


def _summary(settings: CampaignSettings, plan: Plan) -> str:
    inputs = (
        f"{axis.name} ({len(axis.categories)} categories)"
        if axis.categories
        else f"{axis.name} ({axis.low:g} to {axis.high:g} {axis.units}".rstrip() + ")"
        for axis in plan.inputs
    )
    listed = plan.arrays.get("candidates")
    among = "" if listed is None else f" among {len(listed):,} candidates"
    return f"It makes {settings.budget} measurements{among}, over {', '.join(inputs)}."


def _check_store(
    settings: CampaignSettings,
    plan: Plan | None,
    recorded: SpectralMap | None,
    axis: np.ndarray | None,
) -> None:
    store = settings.store
    nearest_folder = next(folder for folder in (store, *store.parents) if folder.exists())
    if not os.access(nearest_folder, os.W_OK):
        raise ValueError(f"{store} cannot be written: {nearest_folder} is read-only.")
    if is_taken(store) and (reader := StoreReader(store)).count:
        refuse_other_axis(store, reader.spectral_axis(), axis)
        if plan:
            facts = identity(settings, plan.inputs, recorded)
            refuse_changes(store, reader.attrs["identity"], facts)


def acquire_in_place(settings: CampaignSettings) -> tuple[Reading, SpectralAxis, Extracted]:
    """One spectrum where the stage stands, with its features. Nothing is stored."""
    if settings.is_manual or not settings.instrument:
        raise ValueError("--acquire needs an instrument with a detector.")
    holder = f"labscout check {settings.file}"
    with connect(
        settings.instrument, recorded_map(settings), holder=holder, seed=settings.seed
    ) as lab:
        try:
            reading = lab.acquire(lab.position())
        except (Fault, Refusal, Held, Interrupted) as problem:
            raise ValueError(f"No spectrum was taken: {problem}") from None
        extract = make_extractor(settings, np.asarray(reading.axis))
        found = extract(reading.spectrum, saturated=reading.saturated, monitor=divisor(reading))
        return reading, lab.spectral_axis, found
