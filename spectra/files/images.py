"""Survey images."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..maps import SpectralMap
from .limits import check_cells, check_size


def read_image(path: str | Path) -> np.ndarray:
    """A PNG, TIFF, JPEG or npy image, or a recorded map's own, in the file's order of rows.

    The result is float32: (rows, columns), or (rows, columns, colours) with no transparency.
    """
    path = Path(path)
    check_size(path, path.stat().st_size)
    readers = {".npy": _array, ".npz": _of_map}
    pixels = readers.get(path.suffix.lower(), _picture)(path)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "biuf" or not pixels.size:
        raise ValueError(f"{path} is no image: it holds {pixels.dtype} of shape {pixels.shape}")
    check_cells(path, pixels.size)
    return np.array(pixels, dtype=np.float32)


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


def _picture(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            check_cells(path, image.width * image.height)
            grey = image.mode != "P" and len(image.getbands()) == 1
            return np.asarray(image if grey else image.convert("RGB"))
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path} is too large; save it at a lower resolution") from error
