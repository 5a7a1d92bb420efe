"""Mask images, of a sample or of a camera's pixels."""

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
        image = _read_edf(path) if path.suffix.lower() == ".edf" else read_image(path)
    except OSError as error:
        raise ValueError(f"{path} is no PNG, TIFF, EDF or npy image: {error}") from None
    if (count := image.shape[0] * image.shape[1]) > MAX_PIXELS:
        raise ValueError(f"{path} has {count:,} pixels, and the limit is {MAX_PIXELS:,}")
    return np.any(np.atleast_3d(image) != 0, axis=2)


def _read_edf(path: Path) -> np.ndarray:
    from ..spectra.files.limits import check_size

    check_size(path, path.stat().st_size)
    with needing("scattering", f"reading {path}", ValueError):
        import fabio
    with fabio.open(str(path)) as image:
        return np.atleast_2d(image.data)
