"""A table file as text, whatever it was saved as, within the limits on size."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path} holds more than {MAX_BYTES / 1e9:g} GB; export a smaller part")


def check_cells(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(
            f"{path} has room for {count:,} values and the limit is {MAX_CELLS:,}; "
            "export a smaller part"
        )


def open_text(path: Path) -> io.TextIOWrapper:
    """The file's lines. A workbook or an array comes as CSV."""
    check_size(path, path.stat().st_size)
    readers = {".gz": _unzipped, ".xlsx": _workbook, ".xlsm": _workbook, ".npy": _array}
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


def _workbook(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    with pd.ExcelFile(path, engine="openpyxl") as file:
        for sheet in file.book.worksheets:
            check_cells(path, (sheet.max_row or 0) * (sheet.max_column or 0))
        sheets = pd.read_excel(file, None, header=None, dtype=object, keep_default_na=False)
    filled = {name: sheet for name, sheet in sheets.items() if sheet.size}
    tables = {name: sheet for name, sheet in filled.items() if min(sheet.shape) > 1} or filled
    if len(tables) > 1:
        raise ValueError(
            f"{path} has tables on several sheets ({', '.join(tables)}); "
            "save the one you mean as a file of its own"
        )
    return b"".join(sheet.to_csv(header=False, index=False).encode() for sheet in tables.values())


def _array(path: Path) -> bytes:
    array = np.load(path, allow_pickle=False)
    if array.ndim not in (1, 2):
        raise ValueError(f"{path} has {array.ndim} dimensions, and a table has one or two")
    return pd.DataFrame(array).to_csv(header=False, index=False).encode()
