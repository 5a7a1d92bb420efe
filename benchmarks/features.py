"""What cosmic-ray removal does to recorded maps, to rays added to them, and to narrow lines.

python -m benchmarks.features
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from labscout.campaign.config.file import read_settings
from labscout.campaign.opening import open_campaign
from labscout.campaign.second_look import second_looks
from labscout.common.signals import SPECTRUM, Signal, SpectralAxis
from labscout.instruments import Reading
from labscout.instruments.standins.replay import RecordedSample
from labscout.instruments.standins.synthetic import SHIFT, SyntheticSample, synthetic_sample
from labscout.spectra import Extractor, SpectralMap
from labscout.spectra.artefacts import remove_cosmic_rays
from labscout.spectra.features import Peak, RangeFeature
from labscout.spectra.joint import JointExtractor, Raw

from .questions import FEATURES, MAPS

SHORT, BUDGET, SEEDS = 50, 200, range(3)
TRIALS = 1000


def together(extractor: Extractor, points: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Each spectrum's feature, as a campaign that measured them in this order would store it."""
    found = JointExtractor(extractor).extract_all(map(Raw, points, spectra))
    return np.array([one.values["f"] for one in found.values()])


def recorded_map(name: str, feature: RangeFeature, rng: np.random.Generator) -> str:
    """A row of the table. Rays are 1 to 3 channels wide, and up to 10 times the map's maximum."""
    recorded = SpectralMap.load(MAPS / f"{name}.npz")
    right = np.load(MAPS.parent / "features" / f"{name}.npy").ravel()
    extract = Extractor({"f": feature}, recorded.axis)
    unguarded = Extractor({"f": feature.model_copy(update={"despike": False})}, recorded.axis)
    top = np.nanmax(recorded.spectra)
    too_high = right.max() + 0.01 * np.ptp(right)

    started = time.process_time()
    values = together(extract, recorded.positions, recorded.spectra)
    milliseconds = 1000 * (time.process_time() - started) / len(values)

    inside, false = np.flatnonzero(feature.channels(recorded.axis)), np.zeros(3, dtype=int)
    for _ in range(TRIALS):
        rows, hit = rng.choice(len(right), SHORT, replace=False), rng.integers(SHORT)
        spectra = recorded.spectra[rows].astype(float)
        starts = {row: rng.integers(len(recorded.axis)) for row in rng.integers(SHORT, size=5)}
        for row, start in (starts | {hit: rng.choice(inside)}).items():
            ray = spectra[row, start : start + rng.integers(1, 4)]
            ray += top * 10 ** rng.uniform(-0.5, 1) * rng.uniform(0.3, 1, ray.size)
        alone = [each(spectra[hit]).values["f"] for each in (extract, unguarded)]
        false += [together(extract, recorded.positions[rows], spectra)[hit], *alone] > too_high
    changed = f"{np.sum(~np.isclose(values, right, rtol=1e-9))} of {len(right)}"
    return f"| {name} | {changed} | {' | '.join(map(str, false))} | {milliseconds:.2f} |"


def lines_cut(width: float, rng: np.random.Generator) -> tuple[int, int]:
    """How many Gaussian lines, 10 to 1,000 times the noise, are cut: alone, and with a repeat."""
    axis = np.arange(200)
    centres, heights = 100 + rng.random((TRIALS, 1)), 10 ** rng.uniform(1, 3, (TRIALS, 1))
    lines = heights * 0.5 ** (2 * (axis - centres) / width) ** 2
    pairs = np.stack([rng.normal(lines), rng.normal(lines)], axis=1)
    extract = Extractor({"f": Peak(range=(95, 105))}, axis)
    alone = sum(bool((remove_cosmic_rays(s) != s)[95:106].any()) for s in pairs[:, 0])
    repeated = sum(together(extract, np.zeros((2, 1)), p)[0] < p[0, 95:106].max() for p in pairs)
    return alone, repeated


def long_campaign(count: int, rng: np.random.Generator) -> str:
    """How many rays are kept when every spectrum of a long campaign has one."""
    sample, points = synthetic_sample(), rng.uniform(0, 40, (count, 2))
    spectra = rng.poisson([sample.expected(point) for point in points]).astype(float)
    spectra[np.arange(count), rng.integers(SHIFT.size, size=count)] += rng.uniform(2e3, 2e4, count)
    extract, started = Extractor({"f": Peak()}, SHIFT), time.process_time()
    kept = np.sum(together(extract, points, spectra) > 2200)
    milliseconds = 1000 * (time.process_time() - started) / count
    alone = sum(extract(spectrum).values["f"] > 2200 for spectrum in spectra)
    return f"Of {count} rays {kept} are kept, and {alone} alone; {milliseconds:.2f} ms a spectrum"


def looks(
    sample: SyntheticSample | RecordedSample, instrument: Any, feature: Any, seed: int
) -> tuple[int, int]:
    """The second looks of one campaign, and how many of its values a ray has doubled."""
    axis = np.asarray(sample.axis.values)
    block = {"name": "looks", "store": "looks.zarr", "instrument": instrument, "seed": seed}
    block |= {"features": {"f": feature}, "maximize": "f", "budget": BUDGET}
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "looks.yaml").write_text(json.dumps(block))
        with open_campaign(read_settings(file)) as campaign:
            for _ in range(BUDGET):
                campaign.take_inbox()
                pick = campaign.search.ask()
                signal = Signal(sample.spectrum(pick.point), SpectralAxis(axis))
                reading = Reading(pick.point, {SPECTRUM: signal}, None, 0.0, 0.0)
                campaign.begin_step(pick.point, pick.reason)
                campaign.record(reading)
                campaign.finish_step(pick.point, campaign.extract(reading), reading)
            values = campaign.stored().column("f")
            return len(second_looks(campaign.log)), int(np.sum(values > 2 * np.sort(values)[-10]))


def looks_table() -> None:
    """Second looks on the synthetic sample, and on the recorded maps of light."""
    cases: dict[str, tuple[Callable[[int], Any], Any, Any]] = {
        "synthetic": (synthetic_sample, {"simulate": "synthetic"}, (1070, 1100))
    }
    for name in ("raman_cartilage", "pl_labram"):
        sample = RecordedSample.of(SpectralMap.load(path := MAPS / f"{name}.npz"))
        cases[name] = (lambda _, one=sample: one, {"replay": str(path)}, FEATURES[name]["a"].span)
    print("| sample | feature | second looks | values that a ray doubled |\n|---|---|---|---|")
    for name, (make, instrument, span) in cases.items():
        for feature in ({"kind": "band", "range": span}, {"kind": "peak"}):
            taken, false = np.sum([looks(make(s), instrument, feature, s) for s in SEEDS], axis=0)
            print(f"| {name} | {feature['kind']} | {taken} of {BUDGET * len(SEEDS)} | {false} |")


def main() -> None:
    rng = np.random.default_rng(1)
    print("| map | values changed | false optima | each spectrum alone | without removal | ms |")
    print("|---|---|---|---|---|---|")
    for name, features in FEATURES.items():
        if isinstance(feature := features["a"], RangeFeature):
            print(recorded_map(name, feature, rng))
    for width in (1, 1.5, 2, 2.5, 3):
        alone, repeated = lines_cut(width, rng)
        print(f"Of {TRIALS} lines {width} channels wide, {alone} are cut; with a repeat {repeated}")
    for count in (200, 3000):
        print(long_campaign(count, rng))
    looks_table()


if __name__ == "__main__":
    main()
