"""The seconds for which each point of the sample has been exposed.

Each exposure is noted before it starts, so that one cut short by a kill still counts. A line holds
the step, the seconds and the point; a later line may correct the seconds, by a difference.
"""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from .columns import SIDE
from .reader import StoreReader


def _file(store: Path) -> Path:
    return store / SIDE / "doses.txt"


def note_dose(store: Path, step: int, point: np.ndarray, seconds: float, *, sync: bool) -> None:
    """Add a line. It starts with the line break, so that a torn one spoils no other."""
    line = " ".join(map(repr, [step, float(seconds), *point.tolist()]))
    with _file(store).open("a", encoding="ascii") as file:
        file.write(f"\n{line};")
        if sync:
            file.flush()
            os.fsync(file.fileno())


def read_doses(reader: StoreReader, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Points, (n, inputs), and seconds. A row with no line counts for as long as it took."""
    width, lines = 2 + inputs, []
    with suppress(FileNotFoundError):
        for line in _file(reader.path).read_bytes().splitlines():
            with suppress(ValueError):
                if line.endswith(b";") and len(numbers := line[:-1].split()) == width:
                    lines.append([float(number) for number in numbers])
    table = np.array(lines).reshape(-1, width)
    points, seconds = table[:, 2:], table[:, 1]
    if len(lacking := np.setdiff1d(np.arange(reader.count), table[:, 0].astype(int))):
        took = np.nan_to_num(reader.column("ended") - reader.column("started"))[lacking]
        points = np.vstack([points, reader.column("target")[lacking]])
        seconds = np.concatenate([seconds, took])
    return points, seconds
