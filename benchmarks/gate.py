"""How well votes keep a search away from faulty spectra: `python -m benchmarks.gate`.

Thirty starts are voted on by a rule that the search never sees, and a hundred steps follow.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import sem

from labscout.search import DEFAULT_STRATEGY, Pool, Search

from .problems import DATA

STARTS, STEPS = 30, 100
GATES = {"no votes": None, "by position": {"by": "position"}, "default": {}}


@dataclass(frozen=True)
class Faulty:
    """A map in which the `broken` spectra give misleadingly high values."""

    points: np.ndarray
    spectra: np.ndarray
    values: np.ndarray
    broken: np.ndarray


def _load(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    with np.load(DATA / "maps" / f"{name}.npz") as file:
        return file["positions"], file["spectra"].astype(float), file["axis"], file["grid_shape"]


def _patches(shape: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A fault's strength: 0.5 to 1.5 on a quarter of the map, in ragged patches; else 0."""
    field = gaussian_filter(rng.standard_normal(shape), shape.min() / 10).ravel()
    field += 0.3 * field.std() * rng.standard_normal(len(field))
    return (field > np.quantile(field, 0.75)) * rng.uniform(0.5, 1.5, len(field))


def spikes(seed: int) -> Faulty:
    """Recorded hysteresis loops, a quarter of them failed fits, scored by their raw area."""
    points, loops, volts, _ = _load("beps_pto")
    area = np.trapezoid(np.c_[loops, loops[:, :1]], np.r_[volts, volts[:1]])
    return Faulty(points, loops, np.abs(area), np.abs(loops).max(axis=1) > 0.003)


def fluorescence(seed: int) -> Faulty:
    """Recorded Raman spectra, with a broad background added in patches."""
    points, spectra, shift, shape = _load("raman_cartilage")
    band = (shift >= 765) & (shift <= 800)
    strength = _patches(shape, np.random.default_rng(seed))
    glow = np.ptp(np.nanmean(spectra[:, band], axis=1)) * np.exp(-(((shift - 600) / 900) ** 2))
    spectra += strength[:, None] * glow
    return Faulty(points, spectra, np.nanmean(spectra[:, band], axis=1), strength > 0)


def ringing(seed: int) -> Faulty:
    """Recorded tunnelling spectra, with an oscillation added in patches; scored by their peak."""
    points, spectra, bias, shape = _load("sts_grid")
    rng, band = np.random.default_rng(seed), (bias >= 0.10) & (bias <= 0.16)
    strength = _patches(shape, rng) * 2 * spectra[:, band].max(axis=1).std()
    phase = np.arange(len(bias)) * 0.6 + rng.uniform(0, 2 * np.pi, (len(points), 1))
    spectra += strength[:, None] * np.sin(phase)
    return Faulty(points, spectra, spectra[:, band].max(axis=1), strength > 0)


FAULTS: dict[str, Callable[[int], Faulty]] = {
    fault.__name__: fault for fault in (spikes, fluorescence, ringing)
}


def trial(sample: Faulty, strategy: str, gate: dict[str, str] | None, seed: int) -> list[float]:
    """The share of picks on broken spectra, broken regions in the top five, and good finds.

    A good find is a pick among the best 5% of the sound spectra.
    """
    pool, picks = Pool(sample.points), []
    search = Search(pool, strategy, seed, STARTS + STEPS, STARTS, gate=gate)
    for step in range(STARTS + STEPS):
        picks.append((pick := search.ask()).index)
        search.tell(pick, sample.values[pick.index], sample.spectra[pick.index])
        if step < STARTS and gate is not None:
            search.vote(pick, good=not sample.broken[pick.index])
    top = [sample.broken[pool.index(region.peak)] for region in search.regions()[:5]]
    good = ~sample.broken & (sample.values >= np.quantile(sample.values[~sample.broken], 0.95))
    return [
        100 * sample.broken[picks[STARTS:]].mean(),
        sum(top),
        len(top),
        good[picks[STARTS:]].sum(),
    ]


def main() -> None:
    """Print a table row for each fault, strategy and gate."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 110), metavar=("FROM", "TO"))
    parser.add_argument("--strategies", nargs="+", default=sorted({DEFAULT_STRATEGY, "ei"}))
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--gates", nargs="+", choices=GATES, default=list(GATES))
    options = parser.parse_args()
    print(
        "| fault | strategy | gate | picks on broken (%) | broken in top five | of | good finds |"
    )
    print("|---" * 7 + "|")
    for fault in options.faults:
        samples = {seed: FAULTS[fault](seed) for seed in range(*options.seeds)}
        for strategy in options.strategies:
            for gate in options.gates:
                runs = [trial(s, strategy, GATES[gate], seed) for seed, s in samples.items()]
                cells = [
                    f"{np.mean(column):.1f} ± {sem(column):.1f}" for column in np.transpose(runs)
                ]
                print("|", " | ".join([fault, strategy, gate, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
