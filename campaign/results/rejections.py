"""Which measurements succeeded but do not count, and why."""

from typing import Literal

import numpy as np

from .. import events
from ..store.reader import OK, StoreReader

Rejection = Literal["struck out", "voted bad", "outside the limits", "rejected by the gate"]


def rejections(
    reader: StoreReader, said: list[events.Logged], gated: list[int]
) -> dict[int, Rejection]:
    """The reason for each such step. `gated` are the steps that the gate rejects."""
    within = np.ones(reader.count, dtype=bool)
    for name, above, below in reader.attrs.get("limits", []):
        values = reader.column(name)
        within &= (above is None or values >= above) & (below is None or values <= below)
    weakest_first: dict[Rejection, list[int]] = {
        "rejected by the gate": gated,
        "outside the limits": np.flatnonzero(~within).tolist(),
        "voted bad": [step for step, good in events.votes(said).items() if not good],
        "struck out": list(events.struck(said)),
    }
    reasons: dict[int, Rejection] = {
        step: why for why, steps in weakest_first.items() for step in steps
    }
    succeeded = np.flatnonzero(reader.status == OK).tolist()
    return {step: reasons[step] for step in succeeded if step in reasons}
