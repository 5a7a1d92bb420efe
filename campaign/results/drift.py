"""How the features of each reference point have changed from visit to visit."""

from collections import defaultdict

import numpy as np
from pydantic import BaseModel

from ...common.axis import describe
from ...common.numbers import duration, number
from ..store import side_readings
from ..store.reader import StoreReader

FALSE_ALARMS = 0.01
"""The chance that noise alone raises the warning, over all of a campaign's visits and features."""


class Drift(BaseModel):
    """One feature of one reference point."""

    feature: str
    point: list[float]
    times: list[float]
    """Of each visit, in seconds since 1970."""
    values: list[float]
    """The mean of each visit's readings."""
    noise: float
    """The standard deviation of one reading, from their scatter within visits."""
    passed: bool
    """Whether some visit differs from the first by more than the noise explains."""


def read_drift(reader: StoreReader) -> tuple[list[Drift], list[str]]:
    """The drift of each feature as it is now defined, and the warnings that go with it."""
    visits = [about for _, about in side_readings.of_sample(reader) if about.kind == "revisit"]
    defined, series = reader.attrs.get("feature_settings", {}), defaultdict(list)
    for visit in visits:
        for name, values in visit.values.items():
            is_current = visit.definitions.get(name) == defined.get(name)
            if is_current and len(values) > 1 and np.isfinite(values).all():
                series[name, tuple(visit.point)].append((visit.time, values))
    tests = sum(len(one) - 1 for one in series.values())
    drifts = [_drift(name, point, one, tests) for (name, point), one in series.items()]
    warnings = [_warning(reader, drift) for drift in drifts if drift.passed]
    if missed := sum(not visit.point for visit in visits):
        warnings.append(
            f"{missed} of {len(visits)} visits to a reference point were left out, so drift may "
            "have gone unseen. The store's log says why."
        )
    return drifts, warnings


def _drift(
    name: str, point: tuple[float, ...], visits: list[tuple[float, list[float]]], tests: int
) -> Drift:
    from scipy.special import stdtrit

    means = np.array([np.mean(values) for _, values in visits])
    counts = np.array([len(values) for _, values in visits])
    freedom = int((counts - 1).sum())
    noise = float(np.sqrt(sum(np.var(values) * len(values) for _, values in visits) / freedom))
    errors = stdtrit(freedom, 1 - FALSE_ALARMS / 2 / max(tests, 1))
    allowed = errors * noise * np.sqrt(1 / counts + 1 / counts[0]) + 1e-9 * abs(means[0])
    return Drift(
        feature=name,
        point=list(point),
        times=[when for when, _ in visits],
        values=means.tolist(),
        noise=noise,
        passed=bool((np.abs(means - means[0]) > allowed).any()),
    )


def _warning(reader: StoreReader, drift: Drift) -> str:
    furthest = int(np.abs(np.array(drift.values) - drift.values[0]).argmax())
    return (
        f"At the reference point {describe(reader.inputs, drift.point)}, {drift.feature} drifted "
        f"from {number(drift.values[0], 4)} to {number(drift.values[furthest], 4)} in "
        f"{duration(drift.times[furthest] - drift.times[0])}, and its noise is only "
        f"{number(drift.noise, 2)}. Early and late measurements may not be comparable."
    )
