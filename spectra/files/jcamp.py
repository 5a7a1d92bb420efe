"""JCAMP-DX spectra, through the jcamp library."""

import io
import re
from contextlib import redirect_stdout

import jcamp
import numpy as np

from ..maps import SpectralMap
from .found import check_axis, numbered, pick
from .limits import MAX_CELLS

_DATA = re.compile(r"(?im)^##(XY ?DATA|XY ?POINTS|PEAK ?TABLE|DATA ?TABLE) *=.*\n([^#]*)")
_INDENT = re.compile(r"(?m)^[ \t]+")
_MIXED = re.compile(r"[%J-Rj-r]\d*[S-Zs]? *[-+@A-Ia-i]|[@A-Ia-i]\d*[S-Zs]|[%J-Rj-r]\d* +\S")
"""Compression that the library decodes wrongly: a value after a difference, or a repeated one."""


def is_jcamp(text: str) -> bool:
    return bool(_DATA.search(_INDENT.sub("", text[:1_000_000])))


def read_jcamp(text: str, choice: str | None) -> SpectralMap:
    """The spectrum in the file's one block, or in the chosen one."""
    text = re.sub(r"\$\$.*", "", _INDENT.sub("", text))
    parts = re.split(r"(?im)^(?=##TITLE *=)|^##END *=.*", text)
    blocks = [part for part in parts if _DATA.search(part)]
    titles = [(re.findall(r"(?i)##TITLE *=(.*)", block) or [""])[0].strip() for block in blocks]
    chosen = pick(titles, choice, "JCAMP-DX blocks")
    block = blocks[chosen]
    (kind, lines), *more = _DATA.findall(block)
    if not kind.upper().startswith("XY") or any(k.upper().startswith("XY") for k, _ in more):
        raise ValueError(f"its JCAMP-DX {kind} is not one spectrum; export one as XYDATA or CSV")
    if re.search(r"(?im)^##(FIRSTX|LASTX|[XY]FACTOR) *= *-?\d+,\d|^-?\d+,\d+[,;\t]\s", block):
        block = re.sub(r"(?<=\d),(?=\d)", ".", block)  # saved with decimal commas
    block = block[: next(_DATA.finditer(block)).end()]
    complaints = io.StringIO()
    try:
        if _MIXED.search(lines):
            raise ValueError("it mixes two kinds of compression")
        for count in re.findall(r"(?i)##NPOINTS *=(.*)", block):
            if float(count) > MAX_CELLS:
                raise ValueError(f"NPOINTS is {count.strip()}")
        with redirect_stdout(complaints):  # the library prints the checks that fail
            found = jcamp.read(block.splitlines())
    except Exception as error:
        raise ValueError(f"its JCAMP-DX data cannot be read ({error!r}); export CSV") from error
    axis, values = found["x"], found["y"]
    if not len(axis) == len(values) == found.get("npoints", len(axis)):
        raise ValueError(
            f"its JCAMP-DX data give {len(values)} values where NPOINTS is "
            f"{found.get('npoints', len(axis))}; it is cut short or oddly packed, so export CSV"
        )
    if "Y-Check" in complaints.getvalue() or not np.isfinite(axis).all():
        raise ValueError("its JCAMP-DX data fail their own checks; export it again, or as CSV")
    check_axis(axis)
    units = f" ({found['yunits']})" if found.get("yunits") else ""
    source = f"JCAMP-DX block {titles[chosen]!r}{units}"
    return numbered(values[None], axis, "axis", str(found.get("xunits", "")), source)
