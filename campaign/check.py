"""Try out a campaign file and its hardware, moving nothing."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .. import instruments
from ..instruments import (
    Fault,
    Held,
    Interrupted,
    Reading,
    Refusal,
    SpectralAxis,
    connect,
    current_hold,
)
from ..spectra import Extracted
from .identity import identity, refuse_changes
from .maps import recorded_map
from .names import generation
from .planning import make_extractor, make_plan
from .record import Record
from .schema import Settings


@dataclass
class Findings:
    """Every problem found, each once."""

    problems: list[str] = field(default_factory=list)

    def attempt(self, trial: Callable[[], object]) -> bool:
        try:
            trial()
        except (ValueError, OSError, Fault, Refusal) as problem:
            self.problems += [] if str(problem) in self.problems else [str(problem)]
            return False
        return True


def check(settings: Settings) -> list[str]:
    """Everything that would keep the campaign from running."""
    findings = Findings()
    if not findings.attempt(lambda: recorded_map(settings)):
        return findings.problems
    recorded = recorded_map(settings)
    findings.attempt(lambda: make_plan(settings, recorded).search())
    for sample in settings.samples():
        findings.attempt(lambda sample=sample: _check_store(sample))
    if settings.instrument and not settings.is_manual:
        findings.problems += instruments.check(settings.instrument, recorded)
        if hold := current_hold(settings.instrument):
            findings.problems.append(f"The instrument is held: {hold}")
        axis = instruments.spectral_axis(settings.instrument, recorded)
        if axis is not None:
            for name, feature in settings.features.items():
                own = settings.features if feature.needs else {name: feature}
                alone = settings.model_copy(update={"features": own})
                findings.attempt(lambda alone=alone: make_extractor(alone, axis))
    return list(dict.fromkeys(findings.problems))


def _check_store(settings: Settings) -> None:
    store, recorded = generation(settings.store), recorded_map(settings)
    nearest_folder = next(folder for folder in (store, *store.parents) if folder.exists())
    if not os.access(nearest_folder, os.W_OK):
        raise ValueError(f"{store} cannot be written: {nearest_folder} is read-only.")
    if store.is_file() or (store.is_dir() and any(store.iterdir())):
        record = Record(store)
        if record.count:
            facts = identity(settings, make_plan(settings, recorded).inputs, recorded)
            refuse_changes(store, record.attrs["identity"], facts)


def acquire_in_place(settings: Settings) -> tuple[Reading, SpectralAxis, Extracted]:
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
        found = extract(reading.spectrum, saturated=reading.saturated, monitor=reading.monitor)
        return reading, lab.spectral_axis, found
