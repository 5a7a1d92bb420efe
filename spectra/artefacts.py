"""What the detector adds to a spectrum: cosmic rays, and the flat top of a clipped signal."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

WIDEST_RAY = 3
"""Channels that one cosmic ray may cover."""

SHORTEST = 16
"""In fewer channels the noise is unknown, and a lone high channel is probably the signal."""

SIGNIFICANCE = 6.0
"""How far a ray stands above its neighbours, in typical steps between channels."""

SHOULDER = 0.3
"""A real line lifts its neighbours by more than this share of its edge, divided by its width."""

NEARBY = 12
"""Channels on each side that set the local noise, which grows with the signal."""

POINTED = 0.4
"""A peak under about three channels wide has this share of its height in its top channel."""


@dataclass(frozen=True)
class Spike:
    """A run of channels that looks like a cosmic ray, though it may be a very narrow line."""

    channels: np.ndarray
    bridge: np.ndarray
    """What the channels hold with the spike removed."""
    excess: np.ndarray
    """How far they stand above that."""

    @property
    def height(self) -> float:
        return float(self.excess.max())

    @property
    def apex(self) -> int:
        return int(self.channels[self.excess.argmax()])

    @property
    def core(self) -> list[int]:
        """The channels that reach half its height."""
        return self.channels[self.excess >= self.height / 2].tolist()

    def height_in(self, other: np.ndarray) -> float:
        """How far another spectrum rises at the apex, above its own channels on either side."""
        outside = np.isfinite(other)
        outside[self.channels] = False
        if not (outside.any() and np.isfinite(other[self.apex])):
            return 0.0
        base = np.interp(self.apex, np.flatnonzero(outside), other[outside])
        return float(other[self.apex] - base)

    def times(self, factor: float) -> Self:
        """The same spike in a spectrum that is so many times as strong."""
        return replace(self, bridge=self.bridge * factor, excess=self.excess * factor)

    def leaving(self, share: float) -> Self:
        """The part of the spike that stands above this share of it."""
        kept = share * self.excess
        return replace(self, bridge=self.bridge + kept, excess=self.excess - kept)


def find_spikes(spectrum: np.ndarray) -> list[Spike]:
    """What `remove_cosmic_rays` takes out of a spectrum."""
    cleaned = remove_cosmic_rays(spectrum)
    changed = np.flatnonzero(np.isfinite(spectrum) & (cleaned != spectrum))
    runs = np.split(changed, np.flatnonzero(np.diff(changed) > 1) + 1) if changed.size else []
    spikes = (Spike(run, cleaned[run], spectrum[run] - cleaned[run]) for run in runs)
    return [spike for spike in spikes if spike.height > 0]


def narrow_peaks(spectrum: np.ndarray, least: float) -> dict[int, float]:
    """By channel, the height of each peak under about three channels wide, shoulders or not."""
    top, left, right = spectrum[2:-2], spectrum[1:-3], spectrum[3:-1]
    height = top - (spectrum[:-4] + spectrum[4:]) / 2
    found = np.flatnonzero((height > least) & (top - (left + right) / 2 > POINTED * height))
    return dict(zip((found + 2).tolist(), height[found].tolist(), strict=True))


def typical_step(values: np.ndarray) -> float:
    """The noise of a spectrum with no NaN, as the usual difference between adjacent channels."""
    steps = np.abs(np.diff(values))
    # Among sparse counts most steps are zero, yet a single photon is no ray.
    return float(max(np.median(steps), steps[steps > 0].min(initial=1.0))) if steps.size else 1.0


def remove_cosmic_rays(spectrum: np.ndarray) -> np.ndarray:
    """A copy with each cosmic ray replaced by a straight line. Every other channel is untouched.

    Height alone cannot tell a ray from a strong line. A line comes through the optics, so it has
    shoulders; a ray hits the chip directly, and has none. Nor has a line under two channels wide,
    which only other spectra can tell from a ray: see `Lines`.
    """
    cleaned = spectrum.astype(float)
    finite = np.isfinite(cleaned)
    values = cleaned[finite]
    if values.size < SHORTEST:
        return cleaned
    # An uneven ray comes off in layers: its tallest channel first, then the plateau that is left.
    for _ in range(WIDEST_RAY):
        rays = _find_rays(values)
        if not rays.any():
            break
        values[rays] = np.interp(np.flatnonzero(rays), np.flatnonzero(~rays), values[~rays])
    cleaned[finite] = values
    return cleaned


def _find_rays(values: np.ndarray) -> np.ndarray:
    margin = NEARBY + 2
    padded = np.pad(values, margin, mode="reflect")
    steps, noise = np.abs(np.diff(padded)), typical_step(padded)
    rays = np.zeros(padded.size, dtype=bool)
    for width in range(1, WIDEST_RAY + 1):
        windows = np.lib.stride_tricks.sliding_window_view(padded, width + 4).T
        outer_left, left, *run, right, outer_right = windows
        edge = np.min(run, axis=0) - np.maximum(left, right)
        shoulder = (left - outer_left + right - outer_right) / 2
        sharp = (edge > SIGNIFICANCE * noise) & (shoulder < SHOULDER / width * edge)
        for index in np.flatnonzero(sharp):
            start = index + 2
            nearby = steps[max(start - NEARBY, 0) : start + width + NEARBY]
            if edge[index] > SIGNIFICANCE * np.median(nearby):
                rays[start : start + width] = True
    return rays[margin:-margin]


def clipped_channels(spectrum: np.ndarray) -> np.ndarray:
    """A mask of the channels at the top of a raw spectrum that was cut off flat.

    That takes three or more channels at exactly the maximum. Whole counts tie by chance, so the
    ties must be improbable, given how finely values are resolved and how steeply they fall away.
    """
    top = spectrum == np.nanmax(spectrum)
    ties = int(top.sum())
    if ties >= 3:
        steps = np.nan_to_num(np.abs(np.diff(spectrum)))
        resolution = steps[steps > 0].min(initial=np.inf)
        levels = steps[top[:-1] != top[1:]].max(initial=0.0) / resolution
        if levels > 20 and levels ** (1 - ties) < 1e-6:
            return top
    return np.zeros_like(top)
