"""Which row answers which suggestion."""

import numpy as np

from .events.kinds import Logged, Suggestion
from .store.columns import SUGGESTION
from .store.reader import StoreReader


def suggestion_ids(reader: StoreReader, start: int, stop: int) -> np.ndarray:
    """The id that each of these rows names; NaN for none, as throughout a store of format 1."""
    if SUGGESTION not in reader.arrays:
        return np.full(stop - start, np.nan)
    return reader.column(SUGGESTION, start, stop)


def planned_point(log: list[Logged], label: float | None) -> list[float] | None:
    """The point of the suggestion with this id. A row that answers none has None or NaN."""
    if label is None or np.isnan(label):
        return None
    suggested = [one.point for _, one in log if isinstance(one, Suggestion)]
    return suggested[int(label) - 1] if label <= len(suggested) else None


def answers(reader: StoreReader, log: list[Logged]) -> dict[int, tuple[Suggestion, int | None]]:
    """Each suggestion by its id, which counts from 1, with the step that answered it.

    A row that names none answers the first that was then pending at its very point.
    """
    ids = suggestion_ids(reader, 0, reader.count)
    named = {int(ids[step]): step for step in np.flatnonzero(np.isfinite(ids)).tolist()}
    targets = enumerate(reader.column("target").tolist())
    unnamed = {step: point for step, point in targets if np.isnan(ids[step])}
    suggested = [(step, one) for step, one in log if isinstance(one, Suggestion)]
    found = {}
    for label, (since, one) in enumerate(suggested, 1):
        there = (step for step, point in unnamed.items() if step >= since and point == one.point)
        step = named[label] if label in named else next(there, None)
        found[label] = one, step
        unnamed.pop(-1 if step is None else step, None)
    return found
