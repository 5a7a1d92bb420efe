"""What the detector adds to a spectrum: cosmic rays, and the flat top of a clipped signal."""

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


def remove_cosmic_rays(spectrum: np.ndarray) -> np.ndarray:
    """A copy with each cosmic ray replaced by a straight line. Every other channel is untouched.

    Height alone cannot tell a ray from a strong line. A line comes through the optics, so it has
    shoulders however narrow it is; a ray hits the chip directly, and has none.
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
    steps = np.abs(np.diff(padded))
    # Among sparse counts most steps are zero, yet a single photon is no ray.
    noise = max(np.median(steps), steps[steps > 0].min(initial=1.0))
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
