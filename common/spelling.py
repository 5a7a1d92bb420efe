"""Suggest what a mistyped name was meant to be."""

import difflib
from collections.abc import Iterable


def nearest(word: str, valid: Iterable[str]) -> str:
    """The end of an error message: the valid spelling closest to `word`, or all of them."""
    known = {name.lower(): name for name in valid}
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"; did you mean {known[close[0]]!r}?"
    return f"; choose from {', '.join(known.values())}" if known else ""
