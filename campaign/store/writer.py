"""Write a store. Only the process that holds its lock does.

Guarantees: every write is synced, in the order given; a row's status is written last; new and
resized arrays appear to readers in one atomic write, that of the consolidated metadata.
"""

import asyncio
import errno
import os
import shutil
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.core.buffer import Buffer
from zarr.errors import ZarrUserWarning
from zarr.storage import LocalStore

from ...common.flock import has_flock
from . import durable
from .chunks import OpenChunk, is_plain
from .columns import SIDE, Key, Own, SignalColumn, array_name
from .reader import FORMAT, ROWS_PER_CHUNK, StoreReader, columns_of, dimensions, read_attributes
from .state import ACTIVE, read_state

HEAD_START = 0.05
"""Seconds for which a write behind leaves the interpreter to the next decision and move."""
BLANK = {"f": np.nan, "U": "", "b": False, "i": 0, "u": 0}
"""What a row starts as, by the kind of its type."""


class Busy(ValueError):
    """Another process is writing the store."""


class SyncedStore(LocalStore):
    """A `LocalStore` whose writes are on disk when they return."""

    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(durable.write_bytes, self.root / key, value.to_bytes())

    async def delete(self, key: str) -> None:
        durable.remove(self.root / key)


@contextmanager
def locked(path: Path, patience: float = 3) -> Iterator[None]:
    """Hold a store's lock. The operating system frees it if the holder dies."""
    read_attributes(path)
    lock, advice = filelock.FileLock(path / SIDE / "lock", thread_local=False), ""
    if not has_flock(path / "zarr.json"):  # `lock` stays behind, and would pass for a holder.
        lock = filelock.SoftFileLock(path / SIDE / "holder", thread_local=False)
        advice = f" If it was killed on another machine, delete {lock.lock_file}."
    try:
        lock.acquire(timeout=patience)
    except filelock.Timeout:
        state = read_state(path)
        holder = state.process if state.phase in ACTIVE else "another labscout command"
        raise Busy(
            f"{path} is in use by {holder}. Let it finish, or end it with `labscout stop {path}`."
            + advice
        ) from None
    except OSError as error:
        raise OSError(
            error.errno, f"{path} cannot be written ({error.strerror}). It was left as it is."
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_taken(path: Path) -> bool:
    """Whether anything but an empty folder is there."""
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def create(path: Path) -> None:
    """Make an empty store, whole or not at all, unless something is there already."""
    if is_taken(path):
        return
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        durable.make_folder(draft / SIDE, parents=True)
        attributes = {"labscout_format": FORMAT, "created": datetime.now(UTC).isoformat()}
        blank = {"inputs": [], "features": [], "objectives": {}, "budget": 0}
        zarr.create_group(SyncedStore(draft), attributes=attributes | blank)
        with closing(StoreWriter(draft)) as store:
            store.declare("status", str)
            store.publish()
        durable.move(draft, path)
    except OSError as error:
        if error.errno != errno.ENOTEMPTY:  # another process made it first
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


class StoreWriter:
    """The arrays of a store, open for writing. It may be renamed meanwhile."""

    def __init__(self, path: Path) -> None:
        self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        held = Path(f"/proc/self/fd/{self._descriptor}")  # On Linux, the folder under any name.
        self._files = SyncedStore(held if held.exists() else path)
        self._is_closed = False
        self._backlog: deque[tuple[int, Mapping[Key, Any], str | None]] = deque()
        self._needed = threading.Event()
        self._behind = ThreadPoolExecutor(1, "store")
        self._columns = ThreadPoolExecutor(8, "column")
        self._open: dict[Key, OpenChunk] = {}
        self._group = zarr.open_group(self._files, mode="r+", use_consolidated=False)
        with _quietly():
            self.arrays = columns_of(self._group)
            self._folders = {name.casefold() for name in self._group}
        self._has_unpublished = False
        self.capacity = max((array.shape[0] for array in self._by_step().values()), default=1)

    @property
    def path(self) -> Path:
        """Where the store is now, or else where it was last."""
        now = self._files.root.resolve()
        if now != self._path.resolve() and now.is_dir() and not self._is_closed:
            self._path = now
        return self._path

    def _by_step(self) -> dict[Key, zarr.Array]:
        return {key: one for key, one in self.arrays.items() if dimensions(one)[:1] == ["step"]}

    def recover(self, reader: StoreReader) -> None:
        """Clear what a killed writer left: partial files, unpublished arrays, half a row."""
        for partial in (*self.path.glob("*.partial"), *self.path.glob("*/*.partial")):
            partial.unlink(missing_ok=True)
        for key in set(self.arrays) - set(reader.arrays if reader.count else ["status"]):
            folder = self.arrays.pop(key).basename
            del self._group[folder]
            self._folders.discard(folder.casefold())
        self.grow(reader.count)
        if reader.count < self.capacity:
            blank = {key: array.fill_value for key, array in self._by_step().items()}
            self.write(reader.count, blank)

    def declare(
        self, key: Key, dtype: Any, across: Mapping[str, int] | None = None, /, **attrs: Any
    ) -> None:
        """Add a column, unless it is there. `across` names and sizes its other dimensions."""
        if key in self.arrays:
            return
        dims, sizes = tuple(across or ()), tuple((across or {}).values())
        rows = ROWS_PER_CHUNK if dims in ((), ("axis",)) else 1
        self._create(key, dtype, ("step", *dims), (self.capacity, *sizes), (rows, *sizes), attrs)

    def declare_beside(self, signal: str, column: SignalColumn) -> Key:
        """Add one of the columns that go with a signal, unless it is there, and give its key."""
        array = self.arrays[signal]
        by_channel = column.by_channel and array.ndim > 1
        across = {dimensions(array)[-1]: array.shape[-1]} if by_channel else None
        self.declare(column.key(signal), column.dtype, across)
        return column.key(signal)

    def constant(self, key: Key, dim: str, values: Any, dtype: Any, **attrs: Any) -> str:
        """Add an array that is the same for every step, and give its name."""
        array = self._create(key, dtype, (dim,), (len(values),), (len(values),), attrs)
        array[:] = values
        return array.basename

    def label(self, key: Key, **attrs: Any) -> None:
        """Add attributes to an array."""
        if attrs:
            self.catch_up()
            self.arrays[key] = self.arrays[key].update_attributes(attrs)
            self._has_unpublished = True

    def _create(
        self,
        key: Key,
        dtype: Any,
        dims: tuple[str, ...],
        shape: tuple[int, ...],
        chunks: tuple[int, ...],
        attrs: dict[str, Any],
    ) -> zarr.Array:
        self.catch_up()
        if key in self.arrays:  # A write failed part of the way, and is being tried again.
            self._folders.discard(self.arrays[key].basename.casefold())
        name = key.name if isinstance(key, Own) else key
        while array_name(name).casefold() in self._folders:
            name += "_"
        names = {"column": name, "own": key.name} if isinstance(key, Own) else {"column": key}
        is_frame = len(dims) > 2
        packing = [BloscCodec(cname="lz4", clevel=3, shuffle="bitshuffle")] if is_frame else []
        self._has_unpublished = True
        self._open.pop(key, None)
        self.arrays[key] = self._group.create_array(
            array_name(name),
            shape=shape,
            chunks=chunks,
            dtype=dtype,
            fill_value=BLANK[np.dtype(dtype).kind],
            compressors=[*packing, Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=dims,
            attributes=names | attrs,
            overwrite=True,
        )
        self._folders.add(array_name(name).casefold())
        return self.arrays[key]

    def grow(self, rows: int) -> None:
        """Make room for at least this many rows in every column."""
        self.catch_up()
        self.capacity = max(self.capacity, rows)
        for array in self._by_step().values():
            if array.shape[0] != self.capacity:
                array.resize((self.capacity, *array.shape[1:]))

    def publish(self, **attributes: Any) -> None:
        """Show readers the arrays as they now are, and then any new attributes."""
        with _quietly():
            zarr.consolidate_metadata(self._files).update_attributes(attributes)
        self._has_unpublished = False

    def publish_new_arrays(self) -> None:
        """As `publish`, if any array has been added or labelled since."""
        if self._has_unpublished:
            self.publish()

    def write(self, steps: int | slice, columns: Mapping[Key, Any], status: Any = None) -> None:
        """Write columns of a row, or of several, and then the status."""
        self.catch_up()
        self._write(steps, columns, status)

    def write_behind(
        self, step: int, columns: Mapping[Key, Any], status: str | None = None
    ) -> None:
        """As `write`, but in the background: for what a resume could work out again."""
        self._backlog.append((step, columns, status))
        self._behind.submit(self._drain, time.monotonic() + HEAD_START)

    def catch_up(self) -> None:
        """Return once every write is on disk. One that failed behind is tried again, and raises."""
        if self._backlog:
            self._needed.set()
            try:
                self._behind.submit(self._drain).result()
            finally:
                self._needed.clear()

    def close(self) -> None:
        """Let no write outlive the lock."""
        self._behind.shutdown()
        self._columns.shutdown()
        self._is_closed = True
        os.close(self._descriptor)

    def _drain(self, start: float = 0) -> None:
        self._needed.wait(start - time.monotonic())
        while self._backlog:
            self._write(*self._backlog[0])
            self._backlog.popleft()

    def _write(self, steps: int | slice, columns: Mapping[Key, Any], status: Any) -> None:
        """Side by side, since the time goes into waiting for the disk."""
        writes = [
            self._columns.submit(self._write_column, key, steps, value)
            for key, value in columns.items()
        ]
        for finished in wait(writes).done:
            finished.result()
        if status is not None:
            self._write_column("status", steps, status)

    def _write_column(self, key: Key, steps: int | slice, value: Any) -> None:
        array = self.arrays[key]
        if isinstance(steps, int) and is_plain(array) and not _is_blank(array, value):
            if key not in self._open or steps not in self._open[key].steps:
                self._open[key] = OpenChunk(self._files.root, array, steps)
            self._open[key].write(steps, value)
            return
        self._open.pop(key, None)
        if array.dtype.kind in "iu" and np.ndim(value):  # Zeros must not pass for a lost chunk.
            array = array.with_config({"write_empty_chunks": True})
        array[steps] = value


def _is_blank(array: zarr.Array, value: Any) -> bool:
    """Whether a value clears a row, for which Zarr removes a chunk that is left empty."""
    return not np.ndim(value) and bool(
        np.array_equal(value, array.fill_value, array.dtype.kind == "f")
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """Zarr remarks on consolidated metadata, and on the side folder; both are intended."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ZarrUserWarning)
        yield
