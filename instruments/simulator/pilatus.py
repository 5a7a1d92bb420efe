"""Pilatus cameras, which see the sample's spectrum as rings: its axis is q, in 1/nm."""

from functools import cached_property

import numpy as np

from .detectors import Camera
from .world import World

MODULE, GAP = np.array([195, 487]), np.array([17, 7])
"""Rows and columns of pixels."""
PIXEL, WAVELENGTH = 172e-6, 1e-10
CAMERAS = {
    "saxs": ("Pilatus300k", (3, 1), 1.0, (300, 240)),
    "waxs": ("Pilatus100k", (1, 1), 0.12, (97, -60)),
    "pilatus1m": ("Pilatus1M", (5, 2), 0.5, (500, 480)),
}
"""By name: model, modules down and across, metres from the sample, the beam's row and column."""
BAD_PIXELS = np.array([(10, 20), (100, 300), (150, 41)])
HOT_PIXEL = (60, 200)
"""A bad pixel that the detector does not know of."""


def poni_of(name: str) -> str:
    """The text of pyFAI's poni file for one of the cameras."""
    model, _, distance, (row, column) = CAMERAS[name]
    place = {"Distance": distance, "Poni1": row * PIXEL, "Poni2": column * PIXEL}
    lines = {"poni_version": 2, "Detector": model, "Detector_config": {}, **place}
    lines |= {"Rot1": 0, "Rot2": 0, "Rot3": 0, "Wavelength": WAVELENGTH}
    return "".join(f"{key}: {value}\n" for key, value in lines.items())


class Pilatus(Camera):
    """Marks the gaps between modules with -1, or 0 if `GapFill` says so, and bad pixels with -2.

    In 16 bits, as a plugin may convert them, these marks wrap around.
    """

    manufacturer = "Dectris"
    types = ("Int32", "Int16", "UInt16")

    def __init__(self, world: World, exposure: float, name: str) -> None:
        _, modules, self._distance, self._beam = CAMERAS[name]
        self._shape = tuple(modules * (MODULE + GAP) - GAP)
        super().__init__(world, exposure, f"{name}:", np.zeros(np.prod(self._shape), np.int32))
        self._camera.add_setting("GapFill", ("N.A.", "0", "-1"))
        self._camera.add_setting("ThresholdEnergy", 6.2)
        self._rng = np.random.default_rng(0)

    @cached_property
    def _noise(self) -> np.ndarray:
        return self._rng.standard_normal(self._shape, np.float32)

    @cached_property
    def _pixels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's q, its solid angle as a share of the nearest one's, and the gaps."""
        rows, columns = np.ogrid[: self._shape[0], : self._shape[1]]
        radius = PIXEL * np.hypot(rows + 0.5 - self._beam[0], columns + 0.5 - self._beam[1])
        angle, pitch = np.arctan2(radius, self._distance), MODULE + GAP
        gaps = (rows % pitch[0] >= MODULE[0]) | (columns % pitch[1] >= MODULE[1])
        return 4e-9 * np.pi * np.sin(angle / 2) / WAVELENGTH, np.cos(angle) ** 3, gaps

    def frame_of(self, data: np.ndarray) -> np.ndarray:
        (q, solid_angle, gaps), axis = self._pixels, self._world.axis[: len(data)]
        order = np.argsort(axis)
        counts = np.interp(q, axis[order], np.nan_to_num(data)[order].clip(0)) * solid_angle
        noise = np.roll(self._noise, self._rng.integers(counts.size))  # Fresh draws are too slow.
        frame = (counts + noise * np.sqrt(counts)).clip(0).round().astype(np.int32)
        frame[gaps] = 0 if self._camera["GapFill"] == "0" else -1
        frame[tuple(BAD_PIXELS.T)], frame[HOT_PIXEL] = -2, 30_000
        return frame.astype(self._plugins[0]["DataType_RBV"].lower())
