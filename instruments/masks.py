"""Mask images, of a sample or of a camera's pixels."""

import math
import zlib
from pathlib import Path

import numpy as np

from .extras import needing
from .frames import MAX_PIXELS


def read_mask(path: Path) -> np.ndarray:
    """Which pixels of an image are not black, or not 0."""
    from ..spectra import read_image

    if not path.is_file():
        raise ValueError(f"there is no mask {path}")
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise ValueError(f"{path} is a JPEG, whose black is never quite black: save it as a PNG")
    try:
        image = _read_edf(path) if path.suffix.lower() == ".edf" else read_image(path, MAX_PIXELS)
    except OSError as error:
        raise ValueError(f"{path} is no PNG, TIFF, EDF or npy image: {error}") from None
    return np.any(np.atleast_3d(image) != 0, axis=2)


def _read_edf(path: Path) -> np.ndarray:
    from ..spectra.files.images import check_pixels
    from ..spectra.files.limits import check_size

    check_size(path, path.stat().st_size)
    with needing("scattering", f"reading {path}", ValueError):
        from fabio.edfimage import EdfImage
    try:
        with EdfImage().read(str(path)) as image:  # That reads only its header.
            check_pixels(path, math.prod(image.shape), MAX_PIXELS)
            return np.atleast_2d(np.asarray(image.data))
    except (LookupError, RuntimeError, TypeError, AttributeError, zlib.error) as error:
        raise OSError(f"its header or data are damaged ({error!r})") from None
