"""Survey images."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from ..maps import SpectralMap
from .limits import check_cells, check_size


def read_image(path: str | Path, most_pixels: float = math.inf) -> np.ndarray:
    """A PNG, TIFF, JPEG or npy image, or a recorded map's own, in the file's order of rows.

    The result is float32: (rows, columns), or (rows, columns, colours) with no transparency.
    """
    path = Path(path)
    check_size(path, path.stat().st_size)
    reader = {".npy": _array, ".npz": _of_map}.get(path.suffix.lower())
    pixels = reader(path) if reader else _picture(path, most_pixels)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "biuf" or not pixels.size:
        raise ValueError(f"{path} is no image: it holds {pixels.dtype} of shape {pixels.shape}")
    check_pixels(path, pixels.shape[0] * pixels.shape[1], most_pixels)
    check_cells(path, pixels.size)
    return np.array(pixels, dtype=np.float32)


def check_pixels(path: Path, count: int, most: float) -> None:
    """Raise ValueError for an image of too many pixels."""
    if count > most:
        raise ValueError(f"{path} has {count:,} pixels, and the limit is {most:,}")


def _array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not an array of numbers saved by numpy.save") from error


def _of_map(path: Path) -> np.ndarray:
    image = SpectralMap.load(path).image
    if image is None:
        raise ValueError(f"the map {path} has no survey image")
    return image


def _picture(path: Path, most_pixels: float) -> np.ndarray:
    try:
        with Image.open(path) as image:
            check_pixels(path, image.width * image.height, most_pixels)
            check_cells(path, image.width * image.height)
            grey = image.mode != "P" and len(image.getbands()) == 1
            return np.asarray(image if grey else image.convert("RGB"))
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path} is too large; save it at a lower resolution") from error
