"""What a campaign measures or does between its steps: offsets, darks, writes and reference visits.

Each is one plain `.npz` file in the store's side folder, which is never changed once written.
"""

import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ...spectra.scaling import Scaling
from . import durable
from .columns import SIDE
from .reader import StoreReader

FOLDER, ABOUT = "between", "about"
BACKGROUND_KINDS = ("dark", "offset")


class SideReading(BaseModel):
    """The description of one, which its file holds as JSON beside any arrays."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    kind: str
    step: int
    """The first step that came after it."""
    job: str = ""
    """The `key` of the periodic job that it was made for."""
    time: float = Field(default_factory=time.time)
    point: list[float] = []
    values: dict[str, list[float]] = {}
    """Each feature of each of a visit's readings."""
    definitions: dict[str, Any] = {}
    """What those features were."""


class Background:
    """The offsets and darks that hold from some step on, by signal."""

    def __init__(self, arrays: Mapping[str, np.ndarray] | None = None) -> None:
        kept = (arrays or {}).items()
        self.arrays = {key: a for key, a in kept if key.partition(":")[0] in BACKGROUND_KINDS}

    def has_offset(self, signal: str) -> bool:
        return f"offset:{signal}" in self.arrays

    def scaling(self, signal: str, share: float) -> Scaling:
        """How to scale a spectrum that had this share of the full exposure."""
        offset, dark = self.arrays.get(f"offset:{signal}", 0.0), self.arrays.get(f"dark:{signal}")
        return Scaling(share, offset, dark)


class Backgrounds:
    """A store's backgrounds, each read when it is first needed."""

    def __init__(self, store: Path) -> None:
        self._files = [file for file in files(store) if file.name.split("-")[1] in BACKGROUND_KINDS]
        self._steps = [int(file.stem.rpartition("-")[2]) for file in self._files]
        self._read: dict[int, Background] = {-1: Background()}

    def at(self, step: int) -> Background:
        """The one that holds for a step."""
        number = max((n for n, since in enumerate(self._steps) if since <= step), default=-1)
        if number not in self._read:
            self._read[number] = Background(read(self._files[number])[1])
        return self._read[number]


def files(store: Path) -> list[Path]:
    """The files of a store's side readings, oldest first."""
    return sorted((store / SIDE / FOLDER).glob("*.npz"))


def save(store: Path, about: SideReading, arrays: Mapping[str, np.ndarray]) -> None:
    """Add one, durably. The caller holds the store's lock."""
    number = int(earlier[-1].name.partition("-")[0]) + 1 if (earlier := files(store)) else 0
    file = store / SIDE / FOLDER / f"{number:06d}-{about.kind}-step-{about.step}.npz"
    durable.write_arrays(file, {ABOUT: np.array(about.model_dump_json()), **arrays})


def read(file: Path, *, arrays: bool = True) -> tuple[SideReading, dict[str, np.ndarray]]:
    """A file's description and, if wanted, its arrays."""
    try:
        with file.open("rb") as opened, np.load(opened, allow_pickle=False) as content:
            about = SideReading.model_validate_json(str(content[ABOUT]))
            return about, {key: content[key] for key in content if arrays and key != ABOUT}
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise ValueError(
            f"{file} is damaged. Restore it from a backup, or delete it to do without it."
        ) from None


def related_stores(reader: StoreReader) -> list[StoreReader]:
    """All the stores of one sample: the overview's, and those of its follow-up stages."""
    top = reader.parent() or reader
    return [top, *top.stages()]


def of_sample(reader: StoreReader) -> list[tuple[Path, SideReading]]:
    """The side readings of a store and those related to it, oldest first."""
    found = (file for store in related_stores(reader) for file in files(store.path))
    return sorted(((file, read(file, arrays=False)[0]) for file in found), key=lambda f: f[1].time)
