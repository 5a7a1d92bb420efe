"""Ask for another measurement where a spike that matters may be a line or a cosmic ray.

The request goes into the event log like a person's, so every replay of the store makes it too.
"""

from collections.abc import Iterator

import numpy as np

from ..search import Pool, Search
from ..spectra.joint import JointExtractor
from .config.schema import CampaignSettings
from .events import Logged, Request
from .store.reader import StoreReader

REASON = "second look"
BEST_SHARE = 0.1
"""A spike matters if it decides whether a value is in this top share, by this share of the span."""
NEIGHBOURS = 4
"""How many points around a spike are tried, where a repeat would give the same recording."""
ALLOWANCE, STEPS_PER_LOOK = 8, 10
"""A campaign may take this many second looks, and one more for each so many steps."""


def second_looks(log: list[Logged]) -> list[tuple[int, Request]]:
    """The second looks asked for so far, each with the step from which it applied."""
    requests = ((step, event) for step, event in log if isinstance(event, Request))
    return [(step, event) for step, event in requests if event.note.startswith(REASON)]


def reason_for(
    point: np.ndarray, search: Search, log: list[Logged], reader: StoreReader
) -> str | None:
    """Why a point is to be measured, if that is for a second look that has not been taken."""
    for since, look in reversed(second_looks(log)):
        if search.space.same(np.array(look.point), point):
            told = reader.column("target", since) if since < reader.count else []
            return None if any(np.array_equal(point, one) for one in told) else look.note
    return None


def next_look(
    settings: CampaignSettings,
    spectra: JointExtractor,
    search: Search,
    log: list[Logged],
    replayed: bool,
) -> Request | None:
    """The second look that is due before the next step, if any. There is at most one a step."""
    asked, count = second_looks(log), search.steps
    spent = len(asked) >= ALLOWANCE + count // STEPS_PER_LOOK
    if not spectra.doubts or spent or (asked and asked[-1][0] == count):
        return None
    tried = [request.point for _, request in asked]
    for step in _that_matter(settings, spectra):
        for point in _places(spectra, step, search, replayed):
            if point.tolist() not in tried:
                note = f"{REASON}: is the spike at step {step} a line or a cosmic ray?"
                return Request(point=point.tolist(), note=note)
    return None


def _that_matter(settings: CampaignSettings, spectra: JointExtractor) -> list[int]:
    """The steps whose spikes decide a good value or a constraint, the weightiest first."""
    steps = sorted(spectra.doubts)
    doubts, stakes = [spectra.doubts[step] for step in steps], np.zeros(len(steps))

    def either_way(name: str) -> np.ndarray:
        return np.array([(one.as_rays[name], one.as_lines[name]) for one in doubts])

    for name in settings.objectives.keys() & spectra.extractor.features.keys():
        sign = settings.objectives[name]
        values = sign * np.array([row[name] for row in spectra.values.values()])
        values = values[np.isfinite(values)]
        low, good, high = np.quantile(values, [0, 1 - BEST_SHARE, 1]) if values.size else (0, 0, 0)
        worse, better = np.sort(np.nan_to_num(sign * either_way(name), nan=low), axis=1).T
        change = (better - worse) / (high - low or np.finfo(np.float32).tiny.item())
        stakes = np.maximum(stakes, np.where(better >= good, change, 0))
    for limit in settings.constraints:
        if limit.feature and limit.feature in spectra.extractor.features:
            met = limit.met_by(either_way(limit.feature))
            stakes = np.maximum(stakes, met[:, 0] != met[:, 1])
    return [steps[i] for i in np.argsort(-stakes, kind="stable") if stakes[i] > BEST_SHARE]


def _places(
    spectra: JointExtractor, step: int, search: Search, replayed: bool
) -> Iterator[np.ndarray]:
    """Where a measurement would be evidence: the same point, or beside it in a recording."""
    point, space = spectra.doubts[step].point, search.space
    if not replayed and len(spectra.lines.copies(step)) == 1:
        yield point
    # A neighbour can show that a spike is a line, but never that it is a ray.
    elif isinstance(space, Pool) and not all(one.share for one in spectra.lines.verdicts(step)):
        nearest = space.candidates.closest(space.scale(point[None]), 1 + NEIGHBOURS)[0]
        for other in space.candidates.points[nearest]:
            if not spectra.lines.has_point(other) and not space.same(other, point):
                yield other
