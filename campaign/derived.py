"""The columns that derive from a row's spectrum, and can always be computed again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..spectra import Extracted
from .config.schema import CampaignSettings
from .store.reader import FAILED, OK, StoreReader, bound_column


def derived_columns(found: Extracted) -> dict[str, Any]:
    """What a spectrum's features put in its row."""
    names_by_problem: dict[str, list[str]] = {}
    for name, problem in found.problems.items():
        names_by_problem.setdefault(problem, []).append(name)
    problem = "; ".join(f"{', '.join(names)}: {why}" for why, names in names_by_problem.items())
    bounds = {bound_column(name): name in found.lower_bounds for name in found.values}
    return {**found.values, **bounds, "problem": problem}


def status_of(settings: CampaignSettings, values: Mapping[str, Any]) -> np.ndarray:
    """A row, or each of several, is ok if it has a number for every objective."""
    known = np.isfinite([values.get(name, np.nan) for name in settings.objectives])
    return np.where(known.all(axis=0), OK, FAILED)


def outdated_columns(
    reader: StoreReader, settings: CampaignSettings, found: Mapping[int, Extracted]
) -> dict[str, np.ndarray]:
    """The whole of each derived column, `status` included, that no longer holds what it should.

    `found` holds the features of the steps that were extracted anew. Values that a person told
    are kept.
    """
    names = [*settings.results, *map(bound_column, settings.results), "problem"]
    stored = {name: reader.column(name) for name in names} | {"status": reader.status}
    fresh = {name: column.copy() for name, column in stored.items()}
    for step, features in found.items():
        for name, value in derived_columns(features).items():
            fresh[name][step] = value
    defined = reader.attrs.get("feature_settings", {})
    for name, feature in settings.features.items():
        if defined.get(name) != feature.model_dump(mode="json"):
            for steps in reader.damage.values():  # a lost spectrum cannot give the new feature
                fresh[name][steps.start : steps.stop] = np.nan
    fresh["status"] = status_of(settings, fresh).astype(stored["status"].dtype)
    return {
        name: column
        for name, column in fresh.items()
        if not np.array_equal(column, stored[name], equal_nan=column.dtype.kind == "f")
    }
