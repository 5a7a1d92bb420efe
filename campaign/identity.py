"""What must stay the same for a store's measurements to mean one thing."""

import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..common.axis import Axis
from ..instruments import DetectorSettings, axis_change
from ..spectra import SpectralMap
from .config.schema import CampaignSettings
from .store.ownership import CAMPAIGN, refuse_another_campaign

READ_OUT = {"kind", "data", "record", "camera", "rows"}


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
    }
    if detector := instrument and instrument.detector:
        facts |= {"exposure": detector.exposure} if detector.exposure else {}
        what_is_read = detector.model_dump(mode="json", include=READ_OUT | _plug_in_pvs(detector))
        facts |= {f"the detector's {name}": value for name, value in what_is_read.items()}
    return facts


def _plug_in_pvs(detector: DetectorSettings) -> set[str]:
    """The options of another package's detector that may name PVs: its own that hold text."""
    if type(detector).__module__.startswith("labscout."):
        return set()
    own = detector.model_dump(exclude=set(DetectorSettings.model_fields))
    return {name for name, value in own.items() if value is None or _holds_text(value)}


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str)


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


def refuse_other_axis(store: Path, stored: np.ndarray | None, now: np.ndarray | None) -> None:
    if change := axis_change(stored, now):
        _refuse(store, [change])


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
