"""How large a file may be."""

from pathlib import Path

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
