"""Which row answers which suggestion."""

import numpy as np

from .events import Logged, Suggestion
from .store.columns import SUGGESTION
from .store.reader import StoreReader


def answers(reader: StoreReader, log: list[Logged]) -> dict[int, tuple[Suggestion, int | None]]:
    """Each suggestion by its id, which counts from 1, with the step that answered it.

    A row that names none answers the first that was then pending at its very point.
    """
    ids = reader.column(SUGGESTION)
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
