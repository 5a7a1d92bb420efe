"""The page's pictures, made small enough to send: the survey image, and detectors' frames."""

import base64
import io
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..campaign.store.reader import StoreReader
from ..instruments.frames import gaps_of
from .packing import pack_values

if TYPE_CHECKING:
    from ..campaign.plan import Plan

SURVEY_SIDE, FRAME_SIDE = 800, 256
"""The most pixels along a side."""


def survey_axes(plan: "Plan") -> list[int] | None:
    """The two inputs along which the survey image lies, in the order of a map's axes."""
    if not plan.survey_extent:
        return None
    return [n for n, axis in enumerate(plan.inputs) if axis.name in plan.survey_extent]


def pack_survey(plan: "Plan") -> dict[str, Any] | None:
    """The survey image as a PNG that lies as the map does, with its edges. Gaps are clear."""
    from PIL import Image

    if not plan.survey_extent or not (axes := survey_axes(plan)):
        return None
    names = [plan.inputs[axis].name for axis in axes]
    (left, right), (top, bottom) = (plan.survey_extent[name] for name in names)
    image = np.atleast_3d(plan.arrays["survey"])
    image = image if list(plan.survey_extent) == names else image.swapaxes(0, 1)
    image = image[:: 1 if top > bottom else -1, :: 1 if left < right else -1]
    colours = image[..., :3] if image.shape[2] > 2 else image.mean(axis=2, keepdims=True)
    known = np.asarray(np.isfinite(colours).all(axis=2, keepdims=True))
    low, high = np.quantile(colours[known[..., 0]], [0.001, 0.999]) if known.any() else (0, 1)
    levels = np.where(known, np.clip((colours - low) / (high - low or 1), 0, 1), 0)
    picture = Image.fromarray(np.rint(255 * np.dstack([levels, known])).astype(np.uint8))
    picture.thumbnail((SURVEY_SIDE, SURVEY_SIDE), Image.Resampling.BOX)
    picture.save(file := io.BytesIO(), "png")
    return {
        "source": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}",
        "x": sorted([left, right]),
        "y": sorted([top, bottom]),
    }


def frame_signals(reader: StoreReader) -> list[str]:
    """The signals that are frames."""
    return [name for name, signal in reader.signals.items() if signal.dimensions == 2]


def pack_frames(reader: StoreReader, steps: Iterable[int]) -> dict[int, dict[str, Any]]:
    """The frames of some steps, by step and signal. Those that are lacking are left out."""
    measured, found = reader.has_signals(), {}
    for step in (step for step in steps if measured[step]):
        for name in frame_signals(reader):
            (frame,) = reader.column(name, step, step + 1)
            small, bins = binned(np.where(gaps_of(frame), np.nan, frame), FRAME_SIDE)
            if np.isfinite(small).any() and not reader.is_lost(name, step):
                packed = {"shape": small.shape, "bins": bins, "values": pack_values(small.ravel())}
                found.setdefault(step, {})[name] = packed
    return found


def binned(frame: np.ndarray, most: int) -> tuple[np.ndarray, list[int]]:
    """The means of blocks of pixels, at `most` so many a side, and the shape of a block."""
    bins = [-(-size // most) for size in frame.shape]
    sums, counts = np.where(known := np.isfinite(frame), frame, 0), known
    for axis, width in enumerate(bins):
        starts = np.arange(0, frame.shape[axis], width)
        sums, counts = (np.add.reduceat(a, starts, axis, dtype=float) for a in (sums, counts))
    return sums / np.where(counts, counts, np.nan), bins
