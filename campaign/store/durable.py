"""Writes that survive a kill or a power cut: temporary file, sync, rename, sync the folder."""

import io
import os
import uuid
from collections.abc import Mapping
from pathlib import Path

import numpy as np


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path, *, parents: bool = False) -> None:
    """Create a folder, durably. Without `parents`, a store that has gone is never made anew."""
    if not folder.is_dir():
        if parents:
            make_folder(folder.parent, parents=True)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file's content, whole or not at all."""
    make_folder(path.parent)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Save plain arrays as one `.npz` file."""
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    write_bytes(path, content.getvalue())


def move(source: Path, destination: Path) -> None:
    """Rename a file or folder, durably."""
    make_folder(destination.parent)
    source.rename(destination)
    for folder in {destination.parent, source.parent}:
        sync_folder(folder)


def remove(path: Path) -> None:
    """Delete a file, if it is there, durably."""
    if path.exists():
        path.unlink()
        sync_folder(path.parent)
