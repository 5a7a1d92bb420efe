"""A table file as text, whatever it was saved as, within the limits on size."""

import gzip
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from .limits import MAX_BYTES, check_size
from .workbook import workbook_as_csv

ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def read_text(path: Path) -> str:
    """The file's text, with plain line ends. A workbook or an array comes as CSV."""
    check_size(path, path.stat().st_size)
    readers = {".gz": _unzipped, ".xlsx": workbook_as_csv, ".xlsm": workbook_as_csv, ".npy": _array}
    try:
        data = readers.get(path.suffix.lower(), Path.read_bytes)(path)
    except (EOFError, KeyError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or is not a {path.suffix} file: {error}") from error
    # Tables are not prose, so only the encodings' order counts, and not how the text looks.
    match = from_bytes(
        data, 1, 1, threshold=np.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    text = str(match)
    if re.search(r"[\x01-\x08\x0e-\x19]|(\w\0){4}", text[:4096]):
        raise ValueError(
            f"{path} is binary, or UTF-16 with no byte-order mark; export it as text, CSV or .xlsx"
        )
    # Instruments pad their fields with NUL, and old ones end a file with Ctrl-Z.
    return re.sub("[\0\x1a]+", " ", text).replace("\r\n", "\n").replace("\r", "\n")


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
