"""Read many spectra straight from their files, one chunk each, several times faster than Zarr."""

from pathlib import Path

import google_crc32c
import numpy as np
import zarr
from zarr.codecs import BytesCodec, Crc32cCodec

PLAIN = (BytesCodec(endian="little"), Crc32cCodec())
"""A chunk's numbers as they are, followed by their checksum."""


def read_plain_rows(store: Path, array: zarr.Array, steps: range) -> np.ndarray | None:
    """Rows of a column of spectra; None if it is stored in another way, or a chunk is unsound."""
    is_plain = array.ndim == 2 and getattr(array.metadata, "codecs", ()) == PLAIN
    if not is_plain or array.chunks != (1, array.shape[1]):
        return None
    rows = np.full((len(steps), *array.shape[1:]), array.fill_value, array.dtype)
    for row, step in enumerate(steps):
        try:
            chunk = (store / array.path / array.metadata.encode_chunk_key((step, 0))).read_bytes()
        except FileNotFoundError:  # Zarr writes no chunk that is blank.
            continue
        numbers, checksum = chunk[:-4], int.from_bytes(chunk[-4:], "little")
        if len(numbers) != rows[row].nbytes or google_crc32c.value(numbers) != checksum:
            return None
        rows[row] = np.frombuffer(numbers, array.dtype.newbyteorder("<"))
    return rows
