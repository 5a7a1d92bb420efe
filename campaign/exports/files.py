"""Write a file whole or not at all, and never in place of anything but an earlier export."""

import glob
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..store.columns import SIDE
from ..store.durable import sync_folder

MAX_BYTES = 100 * 10**9
SPARE_BYTES = 100 * 10**6
"""What an export leaves free, since a campaign may be writing to the same disk."""

IsOurs = Callable[[Path], bool]
"""Whether a file is an earlier output of the same kind."""


def starts_with(text: str) -> IsOurs:
    """Knows a text file by how it starts, in either case."""

    def is_ours(file: Path) -> bool:
        with file.open(encoding="utf-8-sig", errors="replace") as old:
            return old.read(len(text)).lower() == text.lower()

    return is_ours


def refuse_to_replace(file: Path, is_ours: IsOurs, campaign_file: str = "") -> None:
    """Refuse a path in a store, a file that the campaign's text names, and any of another kind."""
    for folder in (target := file.resolve(), *target.parents):
        if (folder / "zarr.json").exists() and (folder / SIDE).is_dir():
            raise ValueError(f"{file} is part of the store {folder}. Name a file outside it.")
    if file.is_dir():
        raise ValueError(f"{file} is a folder. Name a file.")
    if not file.is_file() or not file.stat().st_size:
        return
    if not is_ours(file):
        raise ValueError(f"{file} holds something else, and was left. Name another file.")
    settings = re.sub(r"(?m)(^|\s)#.*", "", campaign_file)
    for name in {file.name, target.name}:
        if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", settings):
            raise ValueError(f"The campaign file names {name}, so it was left. Name another file.")


def size_in_words(size: float) -> str:
    """A number of bytes, such as `4.2 GB`."""
    power = min(3, max(1, (len(str(int(size))) - 1) // 3))
    return f"{size / 1000**power:,.1f} {' kMG'[power]}B"


@contextmanager
def replacing(file: Path, size: int = 0) -> Iterator[Path]:
    """A hidden file to write about `size` bytes to, which becomes `file` if all goes well."""
    if file.exists() and not file.is_file():  # a pipe, such as /dev/stdout
        yield file
        return
    target = file.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {file.parent}. Make it, or name another.")
    for left in target.parent.glob(f".partial-{'?' * 8}-{glob.escape(target.name)}"):
        left.unlink(missing_ok=True)  # by an export that was killed
    _check_room(file, size, shutil.disk_usage(target.parent).free)
    partial = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        partial.touch()
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno else error
        raise OSError(f"{file} could not be written, and nothing was changed: {why}") from error
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(target.parent)


def _check_room(file: Path, size: int, free: int) -> None:
    taken = f"{file} would take {size_in_words(size)}"
    if size > MAX_BYTES:
        raise ValueError(
            f"{taken}, and the limit is {size_in_words(MAX_BYTES)}. Choose less with `--what`, or "
            "take pieces of it in Python with `load_results`."
        )
    if size + min(size, SPARE_BYTES) > free:
        raise ValueError(
            f"{taken}, and its disk has only {size_in_words(free)} free. Write it to another disk, "
            "or choose less with `--what`."
        )
