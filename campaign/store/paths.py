"""The paths of the stores and reports that a campaign file leads to."""

import glob
import re
from datetime import datetime
from pathlib import Path

from .columns import SIDE

STAMP = "%Y-%m-%d-%H%M"
STAGES = "stages"


def top_store(store: Path) -> Path:
    """The campaign's own store, if this is that of a follow-up stage, and else this one.

    It keeps the state, the log and people's commands for all its stages.
    """
    folder = store.absolute().parent
    return folder.parents[1] if folder.parts[-2:] == (SIDE, STAGES) else store


def beside(store: Path, label: str) -> Path:
    """The store of one sample of a queue, or of one dated run."""
    return store.with_stem(f"{store.stem}-{re.sub(r'[^-_0-9A-Za-zÀ-￿]+', '-', label)}")


def relatives(store: Path) -> list[Path]:
    """A store, and those named after it: of samples, dated runs and fresh starts."""
    named_after = store.parent.glob(f"{glob.escape(store.stem)}[-.]*{store.suffix}")
    return [path for path in (store, *named_after) if path.is_dir()]


def numbered(store: Path, generation: int) -> Path:
    """One of `a.zarr`, `a.2.zarr`, `a.3.zarr` and so on."""
    return store if generation == 1 else store.with_stem(f"{store.stem}.{generation}")


def dated(store: Path, moment: datetime) -> Path:
    """The store of a run that was due at this moment."""
    return beside(store, f"{moment:{STAMP}}")


def report_path(store: Path) -> Path:
    return store.with_name(f"{store.stem}.report.html")
