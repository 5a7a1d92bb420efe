"""What every reader of spectra does with what it finds: choose, check and wrap it."""

import numpy as np

from ..maps import SpectralMap


def choices(names: list[str]) -> str:
    listed = ", ".join(name or str(number) for number, name in enumerate(names[:40], start=1))
    return f"save one alone, or choose with --column (a name, or 1 to {len(names)}): {listed}"


def index_of(choice: str, names: list[str]) -> int:
    """Where `choice` is among the names: by name, with or without units, or counted from 1."""
    whole = [name.lower() for name in names]
    for spelled in (whole, [name.replace("[", "(").split("(")[0].strip() for name in whole]):
        if choice.lower() in spelled:
            if whole.count(whole[index := spelled.index(choice.lower())]) > 1:
                raise ValueError(f"several are called {choice!r}; {choices(names)}")
            return index
    if choice.isdecimal() and 1 <= int(choice) <= len(names):
        return int(choice) - 1
    raise ValueError(f"it has no column {choice!r}; {choices(names)}")


def pick(names: list[str], choice: str | None, what: str) -> int:
    """The index of the chosen one of a file's blocks or signals, or of its only one."""
    if choice is None and len(names) > 1:
        raise ValueError(f"it holds {len(names)} {what}; {choices(names)}")
    return 0 if choice is None else index_of(choice, names)


def check_axis(axis: np.ndarray) -> None:
    """Refuse what cannot be one spectrum's axis. A loop's may turn, and a stitched one overlap."""
    if axis.size < 2:
        raise ValueError(f"its spectra have {axis.size} channel; a spectrum needs at least two")
    steps = np.diff(axis)
    moves = steps[steps != 0]
    turns = np.count_nonzero(np.diff(np.sign(moves)))
    if 2 * moves.size <= steps.size or turns > max(2, axis.size // 6):
        shown = ", ".join(f"{value:g}" for value in axis[:6])
        raise ValueError(
            f"what should be its spectral axis ({shown}, ...) is in no order; check that it has "
            "an axis and intensities, and name its columns or give --layout"
        )
    back = -steps * np.sign(np.median(moves))
    if back.max() > 0.9 * np.ptp(axis) and moves.size > 2:
        raise ValueError(
            f"its spectral axis starts again at channel {back.argmax() + 2}, so it holds several "
            "spectra, one after another; save one alone"
        )


def numbered(
    spectra: np.ndarray, axis: np.ndarray, name: str, units: str, source: str
) -> SpectralMap:
    """Spectra that have no positions, at x = 0, 1, 2, ..."""
    positions = np.arange(len(spectra), dtype=float)[:, None]
    return SpectralMap(
        positions, ("x",), ("",), spectra, axis, name or "axis", units, source=source
    )
