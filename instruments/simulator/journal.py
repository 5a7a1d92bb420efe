"""The simulator's own record of what it really did, to check a campaign's against."""

import json
import os
import time
import zlib
from collections import defaultdict
from itertools import pairwise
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


def doses(journal: Path, until: float | None = None) -> dict[tuple[float, ...], float]:
    """Seconds for which each true position stood in the beam, up to `until` or else now.

    Time in motion is not counted, nor that from a killed simulator's last line to its restart.
    """
    end = time.time() if until is None else until
    lines = [json.loads(line) for line in Path(journal).read_text("utf-8").splitlines()]
    lines = [line for line in lines if line["time"] <= end]
    lines += [line | {"event": "end", "time": end} for line in lines[-1:]]
    seconds: dict[tuple[float, ...], float] = defaultdict(float)
    for line, following in pairwise(lines):
        if line["lit"] and line["at"] == following["at"] and following["event"] != "boot":
            seconds[tuple(round(x, 9) for x in line["at"])] += following["time"] - line["time"]
    return dict(seconds)
