"""The store's log: each fault, wait and hold, and each error that a campaign carried on after."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .columns import SIDE
from .paths import top_store

logger = logging.getLogger(__name__)
_last_errors: dict[tuple[Path, str], str] = {}


def log_file(store: Path) -> Path:
    """Where a store keeps its log."""
    return top_store(store) / SIDE / "log.txt"


def write_log(store: Path, text: str) -> None:
    """Append an entry. If the store cannot take it, it goes to Python's logging."""
    try:
        with log_file(store).open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S %z')}  {text.rstrip()}\n")
    except OSError:
        logger.info(text)


@contextmanager
def logging_errors(store: Path, doing: str) -> Iterator[None]:
    """Log an error in something that the experiment can do without, and carry on.

    `doing` completes "An error in ...". An error that keeps coming is logged once.
    """
    try:
        yield
    except Exception as error:
        if _last_errors.get((store, doing)) != repr(error):
            _last_errors[store, doing] = repr(error)
            write_log(store, f"An error in {doing}:\n{''.join(traceback.format_exception(error))}")
    else:
        _last_errors.pop((store, doing), None)
