"""What must stay the same for a store's measurements to mean one thing."""

import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..common.axis import Axis
from ..common.signals import SPECTRUM, Description
from ..instruments import axis_change
from ..spectra import SpectralMap
from .config.schema import CampaignSettings
from .events import read_log
from .measurements import axis_values
from .store.ownership import CAMPAIGN, refuse_another_campaign
from .store.reader import StoreReader


def identity(
    settings: CampaignSettings, inputs: list[Axis], recorded: SpectralMap | None
) -> dict[str, Any]:
    """The facts that the campaign file alone settles. The detector adds its exposure."""
    instrument, placement = settings.instrument, settings.placement
    source = "a person" if settings.is_manual else "hardware"
    if recorded:
        source = f"the recorded map with checksum {zlib.crc32(recorded.spectra.tobytes()):08x}"
    elif instrument and instrument.stand_in:
        source = f"the synthetic sample of seed {settings.seed}"
    facts: dict[str, Any] = {
        CAMPAIGN: settings.owner.signature,
        "sample": settings.sample,
        "source": source,
        "axes": [axis.name + (" (categorical)" if axis.categories else "") for axis in inputs],
        "units": [axis.units for axis in inputs],
        "motors": instrument.axis_pvs if instrument else [],
        "origin": placement.origin if placement else {},
        "monitor": instrument.monitor if instrument else None,
        "list of signals": sorted(settings.signals),
    }
    for name, detector in (instrument.signals if instrument else {}).items():
        facts |= {exposure_fact(name): detector.exposure} if detector.exposure else {}
        owner = "the detector" if name == SPECTRUM else name
        facts |= {f"{owner}'s {option}": value for option, value in detector.identity().items()}
    return facts


def exposure_fact(signal: str) -> str:
    """The entry of an identity that holds the full exposure of a signal's detector."""
    return "exposure" if signal == SPECTRUM else f"{signal}'s exposure"


def is_begun(reader: StoreReader) -> bool:
    """Whether a store holds a measurement or a suggestion, whose meaning must not change."""
    return bool(reader.count) or any(one.kind == "suggestion" for _, one in read_log(reader.path))


def stored_identity(reader: StoreReader) -> dict[str, Any]:
    """A store's identity. That of format 1 does not list its one signal."""
    return {"list of signals": [SPECTRUM]} | reader.attrs["identity"]


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Each fact that both know and that differs, in words."""
    return [
        f"{fact} was {_show(before[fact])} and is now {_show(value)}"
        for fact, value in now.items()
        if fact != CAMPAIGN and fact in before and not _same(before[fact], value)
    ]


def refuse_changes(store: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if before and CAMPAIGN in now:
        refuse_another_campaign(store, now[CAMPAIGN])
    if changes := differences(before, now):
        _refuse(store, changes)


def refuse_other_signals(
    store: Path, stored: Mapping[str, Description], now: Mapping[str, Description]
) -> None:
    """Refuse signals that, as far as is known, would not fit the arrays of a store."""
    for name in stored.keys() & now.keys():
        old, new = stored[name], now[name]
        change = axis_change(axis_values(old), axis_values(new))
        if not change and new.shape is not None and old.shape != new.shape:
            change = f"the shape was {old.shape} and is now {new.shape}"
        if not change and old.dtype and new.dtype and not np.can_cast(new.dtype, old.dtype):
            change = f"the type was {old.dtype} and is now {new.dtype}, as a mean of `repeats` is"
            change = change if new.dtype.startswith("float") else change.partition(",")[0]
        if change:
            _refuse(store, [change if name == SPECTRUM else f"for {name}, {change}"])


def _refuse(store: Path, changes: list[str]) -> None:
    raise ValueError(
        f"{store} cannot be resumed: {'; '.join(changes)}. Change it back, or start afresh "
        "beside it with --new."
    )


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-3)  # a detector rounds what it is given
    return one == other


def _show(value: Any) -> str:
    return (
        ", ".join(map(str, value)) if isinstance(value, list) else str(value or "")
    ) or "not given"
