"""The simulator's own record of what it really did, to check a campaign's against."""

import json
import os
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def checksum(spectrum: ArrayLike) -> int:
    """A number that identifies a spectrum, whether it is kept in single or double precision."""
    return zlib.crc32(np.nan_to_num(np.asarray(spectrum, dtype=np.float32), nan=-1).tobytes())


def record(path: str | None, event: str, **facts: Any) -> None:
    """Append one line of JSON, synced before the event can have any effect."""
    if path:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"event": event, "time": time.time(), **facts}) + "\n")
            file.flush()
            os.fsync(file.fileno())
