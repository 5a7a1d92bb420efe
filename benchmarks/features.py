"""What cosmic-ray removal does to recorded maps, to rays added to them, and to narrow lines.

python -m benchmarks.features
"""

import time

import numpy as np

from labscout.spectra import Extractor, SpectralMap
from labscout.spectra.artefacts import remove_cosmic_rays
from labscout.spectra.features import RangeFeature

from .questions import FEATURES, MAPS

TRIALS = 1000


def recorded_map(name: str, feature: RangeFeature, rng: np.random.Generator) -> str:
    """A row of the table. Rays are 1 to 3 channels wide, and up to 10 times the map's maximum."""
    recorded = SpectralMap.load(MAPS / f"{name}.npz")
    right = np.load(MAPS.parent / "features" / f"{name}.npy").ravel()
    extract = Extractor({"f": feature}, recorded.axis)
    unguarded = Extractor({"f": feature.model_copy(update={"despike": False})}, recorded.axis)

    started = time.process_time()
    values = np.array([extract(spectrum).values["f"] for spectrum in recorded.spectra])
    milliseconds = 1000 * (time.process_time() - started) / len(values)

    rows, top = rng.integers(len(right), size=TRIALS), np.nanmax(recorded.spectra)
    struck = recorded.spectra[rows].astype(float)
    for spectrum in struck:
        start = rng.choice(np.flatnonzero(feature.channels(recorded.axis)))
        ray = spectrum[start : start + rng.integers(1, 4)]
        ray += top * 10 ** rng.uniform(-0.5, 1) * rng.uniform(0.3, 1, ray.size)
    false = [
        sum(each(spectrum).values["f"] > right.max() + 0.01 * np.ptp(right) for spectrum in struck)
        for each in (extract, unguarded)
    ]
    changed = np.sum(~np.isclose(values, right, rtol=1e-9))
    return f"| {name} | {changed} of {len(right)} | {false[0]} | {false[1]} | {milliseconds:.2f} |"


def lines_cut(width: float, rng: np.random.Generator) -> int:
    """How many Gaussian lines, 10 to 1,000 times the noise, lose a channel."""
    centres, heights = 100 + rng.random((TRIALS, 1)), 10 ** rng.uniform(1, 3, (TRIALS, 1))
    spectra = rng.normal(heights * 0.5 ** (2 * (np.arange(200) - centres) / width) ** 2)
    return sum(bool((remove_cosmic_rays(s) != s)[95:106].any()) for s in spectra)


def main() -> None:
    rng = np.random.default_rng(1)
    print(f"| map | values changed | false optima in {TRIALS} rays | without removal | ms |")
    print("|---|---|---|---|---|")
    for name, features in FEATURES.items():
        if isinstance(feature := features["a"], RangeFeature):
            print(recorded_map(name, feature, rng))
    for width in (1.5, 2, 2.5, 3):
        print(f"Lines {width} channels wide: {lines_cut(width, rng)} of {TRIALS} cut")


if __name__ == "__main__":
    main()
