"""Numbers that describe any spectrum, whatever the technique, for the gate to learn from."""

import numpy as np

BANDS = 16
TINY = 1e-300


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(values + TINY)


def _rms(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(rows**2, axis=1))


def _filled(spectra: np.ndarray) -> np.ndarray:
    """Missing channels take the value of the channel before them, or else of the first there is."""
    known = np.isfinite(spectra)
    source = np.where(known, np.arange(spectra.shape[1]), known.argmax(axis=1)[:, None])
    return np.take_along_axis(np.where(known, spectra, 0), np.maximum.accumulate(source, 1), 1)


def shapes(spectra: np.ndarray) -> np.ndarray:
    """Spectra (n, channels) without their level and size: zero mean and unit spread."""
    centred = _filled(spectra)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred / (_rms(centred)[:, None] + TINY)


def describe(spectra: np.ndarray, typical: np.ndarray) -> list[np.ndarray]:
    """Two tables with a row per spectrum: of the whole curve, and of each part of the axis.

    `typical` is the mean shape of sound spectra, against which novelty is measured.
    """
    curves, shape = _filled(spectra), shapes(spectra)
    low, floor, middle, high = np.quantile(curves, [0, 0.1, 0.5, 1], axis=1)
    steps, bends = np.abs(np.diff(shape)), np.abs(np.diff(shape, 2))
    size = curves.std(axis=1)
    likeness = shape @ typical / shape.shape[1]
    whole = [
        *(low, floor, middle, high),
        _log(np.abs(curves).max(axis=1)),
        _log(size),
        curves.mean(axis=1) / (_rms(curves) + TINY),
        np.arcsinh(np.mean(shape**3, axis=1)),
        _log(np.mean(shape**4, axis=1)),
        _log(_rms(steps)),
        _log(steps.max(axis=1)),
        _log(steps.max(axis=1) * size),
        _log(bends.mean(axis=1)),
        _log(bends.mean(axis=1) * size),
        _log(bends.max(axis=1)) - _log(bends.mean(axis=1)),
        np.mean((curves == high[:, None]) | (curves == low[:, None]), axis=1),
        np.mean(~np.isfinite(spectra), axis=1),
        likeness,
        _log(np.abs(shape - typical).max(axis=1)),
        shape @ np.linspace(-1, 1, shape.shape[1]) / shape.shape[1],
    ]
    count = min(BANDS, shape.shape[1])
    parts = [part.mean(axis=1) for c in (curves, shape) for part in np.array_split(c, count, 1)]
    parts += [_log(part.std(axis=1)) for part in np.array_split(shape, count, 1)]
    return [np.column_stack(whole), np.column_stack(parts)]
