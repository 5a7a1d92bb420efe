"""Saying how to install a package that only some stations need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, purpose: str, error: type[Exception]) -> Iterator[None]:
    """Turn a failed import into `error`, with the line that installs the extra."""
    try:
        yield
    except ImportError as missing:
        raise error(
            f"{purpose} needs {missing.name or missing}: in labscout's folder, run "
            f"pip install '.[{extra}]'"
        ) from None
