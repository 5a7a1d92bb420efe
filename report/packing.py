"""Make numbers and spectra small enough to send to a page."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic_core import to_json

from ..campaign.store.reader import StoreReader

GAP = 2**16 - 1
"""The 16-bit level that stands for a missing channel; the others span a spectrum's range."""
ROWS_AT_ONCE = 128


def encode(content: Any) -> str:
    """JSON that is safe inside a script element, with null for NaN."""
    text = to_json(content, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()
    return text.replace("<", "\\u003c")


def rounded(values: np.ndarray) -> np.ndarray:
    """With no more digits than a plot of them could show."""
    finite = values[np.isfinite(values)]
    spread = np.ptp(finite) if finite.size else 0
    return values.round(5 - int(np.log10(spread))) if spread else values


def pack_axis(reader: StoreReader) -> np.ndarray | None:
    """The values of the spectral axis, if there is one."""
    axis = reader.spectral_axis()
    return None if axis is None or axis.values is None else rounded(axis.values)


def pack_spectra(
    reader: StoreReader, steps: Iterable[int], most: int | None = None
) -> dict[str, Any]:
    """The spectra of some steps, thinned to at most `most` points each. Blank ones are left out."""
    if (described := reader.spectral_axis()) is None or (axis := described.values) is None:
        return {"axis": [], "thinned": False, "rows": {}}
    width = 1 if most is None or len(axis) <= most else -(-len(axis) // (most // 2))
    rows = {}
    for run in _runs(steps):
        spectra = envelope(reader.spectra(run.start, run.stop), width)
        known = np.flatnonzero(np.isfinite(spectra).any(axis=1))
        rows |= zip((run.start + known).tolist(), _pack_rows(spectra[known]), strict=True)
    return {"axis": rounded(envelope(axis[None], width)[0]), "thinned": width > 1, "rows": rows}


def envelope(spectra: np.ndarray, width: int) -> np.ndarray:
    """The lowest and highest of every `width` channels, in their order, so that no peak is lost."""
    if width == 1:
        return spectra
    padded = np.pad(spectra, ((0, 0), (0, -spectra.shape[1] % width)), mode="edge")
    groups = padded.reshape(len(spectra), padded.shape[1] // width, width)
    lowest = np.where(np.isfinite(groups), groups, np.inf).argmin(axis=2)
    highest = np.where(np.isfinite(groups), groups, -np.inf).argmax(axis=2)
    kept = np.take_along_axis(groups, np.sort(np.stack([lowest, highest], axis=2)), axis=2)
    return kept.reshape(len(spectra), 2 * groups.shape[1])


def _runs(steps: Iterable[int]) -> list[range]:
    """Steps as short runs of consecutive ones, each of which is one read."""
    runs: list[range] = []
    for step in sorted(set(steps)):
        extends = runs and runs[-1].stop == step and len(runs[-1]) < ROWS_AT_ONCE
        runs.append(range(runs.pop().start if extends else step, step + 1))
    return runs


def unpack_values(packed: tuple[float, float, str]) -> np.ndarray:
    """The inverse of `pack_values`, to 16 bits."""
    low, unit, text = packed
    levels = np.frombuffer(base64.b64decode(text), "<u2")
    return np.where(levels == GAP, np.nan, low + unit * levels)


def pack_values(values: np.ndarray) -> tuple[float, float, str]:
    """The value of level 0, the size of a level, and the levels."""
    return _pack_rows(values[None])[0]


def _pack_rows(rows: np.ndarray) -> list[tuple[float, float, str]]:
    finite = np.isfinite(rows)
    known = np.where(finite, rows.astype(float), np.nan)
    low, high = (np.nan_to_num(end.reduce(known, 1, initial=np.nan)) for end in (np.fmin, np.fmax))
    unit = (high - low) / (GAP - 1)
    levels = np.rint((known - low[:, None]) / np.where(unit, unit, 1)[:, None])
    levels = np.where(finite, levels, GAP).astype("<u2")
    texts = (base64.b64encode(row.tobytes()).decode() for row in levels)
    return list(zip(low.tolist(), unit.tolist(), texts, strict=True))
