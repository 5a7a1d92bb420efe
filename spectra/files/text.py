"""A table file as text, whatever it was saved as, within the limits on size."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from .limits import MAX_BYTES, check_size
from .workbook import workbook_as_csv


def open_text(path: Path) -> io.TextIOWrapper:
    """The file's lines. A workbook or an array comes as CSV."""
    check_size(path, path.stat().st_size)
    readers = {".gz": _unzipped, ".xlsx": workbook_as_csv, ".xlsm": workbook_as_csv, ".npy": _array}
    try:
        data = readers.get(path.suffix.lower(), Path.read_bytes)(path)
    except (EOFError, KeyError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or is not a {path.suffix} file: {error}") from error
    if b"\0" in data[:4096]:
        raise ValueError(
            f"{path} is binary or UTF-16, not UTF-8 text; save it as CSV UTF-8 or as .xlsx"
        )
    # Instruments write stray Latin-1 bytes in headers that are otherwise of no use to us.
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace")


def _unzipped(path: Path) -> bytes:
    with gzip.open(path) as file:
        data = file.read(MAX_BYTES + 1)
    check_size(path, len(data))
    return data


def _array(path: Path) -> bytes:
    array = np.load(path, allow_pickle=False)
    if array.ndim not in (1, 2):
        raise ValueError(f"{path} has {array.ndim} dimensions, and a table has one or two")
    return pd.DataFrame(array).to_csv(header=False, index=False).encode()
