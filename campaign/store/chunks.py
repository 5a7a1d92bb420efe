"""Read and write rows straight from and to their chunks' files, several times faster than Zarr."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import zarr
from numcodecs import VLenUTF8
from zarr.codecs import BytesCodec, Crc32cCodec, VLenUTF8Codec

from . import durable

PLAIN = [
    (values, Crc32cCodec())
    for values in (BytesCodec(endian="little"), BytesCodec(endian=None), VLenUTF8Codec())
]
"""A chunk's numbers, bytes or texts as they are, followed by their checksum."""


def is_plain(array: zarr.Array) -> bool:
    """Whether an array is stored in a way that this module knows."""
    return getattr(array.metadata, "codecs", ()) in PLAIN and array.chunks[1:] == array.shape[1:]


def chunk_name(array: zarr.Array, step: int) -> str:
    """The file that holds a step of a column, relative to the store."""
    index = (step // array.chunks[0], *[0] * (array.ndim - 1))
    return f"{array.path}/{array.metadata.encode_chunk_key(index)}"


def chunk_files(store: Path, array: zarr.Array, steps: Iterable[int]) -> Iterator[str]:
    """The file of each step, as text: making a `Path` takes as long as reading the file."""
    folder, name = f"{store}/{array.path}", array.metadata.encode_chunk_key
    length, rest = array.chunks[0], (0,) * (array.ndim - 1)
    return (f"{folder}/{name((step // length, *rest))}" for step in steps)


def read_plain_rows(store: Path, array: zarr.Array, steps: range) -> np.ndarray | None:
    """Rows of a column of numbers; None if it is stored in another way, or a chunk is unsound."""
    if not is_plain(array) or array.dtype.kind == "T":
        return None
    length, dtype = array.chunks[0], array.dtype.newbyteorder("<")
    firsts = range(steps.start - steps.start % length, steps.stop, length)
    chunks = np.full((len(firsts), *array.chunks), array.fill_value, array.dtype)
    for values, file in zip(chunks, chunk_files(store, array, firsts), strict=True):
        try:
            with open(file, "rb", buffering=0) as stored:  # noqa: PTH123
                chunk = stored.read()
        except FileNotFoundError:  # Zarr writes no chunk that is blank.
            continue
        numbers, checksum = chunk[:-4], int.from_bytes(chunk[-4:], "little")
        if len(numbers) != values.nbytes or google_crc32c.value(numbers) != checksum:
            return None
        values[:] = np.frombuffer(numbers, dtype).reshape(values.shape)
    rows = chunks.reshape(len(firsts) * length, *array.shape[1:])
    return rows[steps.start % length :][: len(steps)]


class OpenChunk:
    """The chunk of a plain column that holds a step, kept in memory while its rows are written."""

    def __init__(self, store: Path, array: zarr.Array, step: int) -> None:
        first = step - step % array.chunks[0]
        self.steps = range(first, first + array.chunks[0])
        self._file = store / chunk_name(array, step)
        self._values = np.full(array.chunks, array.fill_value, array.dtype)
        if len(self.steps) > 1:
            stored = np.asarray(array[first : self.steps.stop])
            self._values[: len(stored)] = stored

    def write(self, step: int, value: Any) -> None:
        """Put a row in the chunk, and the chunk on disk."""
        values = self._values.copy()
        values[step - self.steps.start] = value
        if values.dtype.kind == "T":
            content = bytes(VLenUTF8().encode(values.astype(object)))
        else:
            content = values.astype(values.dtype.newbyteorder("<")).tobytes()
        checksum = google_crc32c.value(content).to_bytes(4, "little")
        durable.write_bytes(self._file, content + checksum)
        self._values = values
