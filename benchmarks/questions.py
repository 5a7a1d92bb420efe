"""`map`, `threshold` and `pareto` against Sobol sampling, on recorded maps.

python -m benchmarks.questions [map] [threshold] [pareto]
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from botorch.utils.multi_objective.box_decompositions import DominatedPartitioning

from labscout.search import Pool, Search
from labscout.spectra import Extractor, Feature, SpectralMap
from labscout.spectra.features import Band, LoopArea, Peak

MAPS = Path(__file__).parents[2] / "shared" / "data" / "maps"
RESULTS = Path(__file__).parent / "results" / "questions"
BUDGET, SEEDS = 100, range(10)

FEATURES: dict[str, dict[str, Feature]] = {
    "raman_cartilage": {"a": Band(range=(765, 800)), "b": Band(range=(1430, 1470))},
    "pl_labram": {"a": Band(range=(505, 545)), "b": Peak(range=(505, 545), measure="position")},
    "sts_grid": {"a": Band(range=(0.10, 0.16)), "b": Band(range=(-0.22, -0.15))},
    "xrd_fegapd": {"a": Peak(range=(44.0, 45.2)), "b": Peak(range=(40.5, 42.5))},
    "cafm_iv_bfo": {"a": Band(), "b": Band(range=(10900, 11200))},
    "beps_pto": {"a": LoopArea(zero_above=8e-4)},
}
"""Each map's suggested feature, and a second one for `pareto`."""


def run(points: np.ndarray, values: np.ndarray, strategy: Any, seed: int) -> tuple[Search, list]:
    """A finished search that maximised each column of `values`, and the rows it measured."""
    names = ["a", "b"][: values.shape[1]]
    search, rows = Search(Pool(points), strategy, seed, BUDGET, maximize=names), []
    for _ in range(BUDGET):
        pick = search.ask()
        search.tell(pick, dict(zip(names, values[pick.index], strict=True)))
        rows.append(pick.index)
    return search, rows


def error(points: np.ndarray, values: np.ndarray, kind: str, seed: int) -> float:
    """The root-mean-square error of the predicted map, over the map's standard deviation."""
    predicted = run(points, values[:, :1], kind, seed)[0].predict(points)[0]
    return float(np.sqrt(np.mean((predicted - values[:, 0]) ** 2)) / values[:, 0].std())


def overlap(points: np.ndarray, values: np.ndarray, kind: str, seed: int) -> float:
    """Intersection over union of the map's top fifth and the area predicted to reach it."""
    level = float(np.quantile(values[:, 0], 0.8))
    strategy = kind if kind == "sobol" else {"kind": kind, "level": level}
    predicted = run(points, values[:, :1], strategy, seed)[0].predict(points)[0] > level
    right = values[:, 0] > level
    return float((predicted & right).sum() / (predicted | right).sum())


def hypervolume(points: np.ndarray, values: np.ndarray, kind: str, seed: int) -> float:
    """The share of the whole map's hypervolume, above its medians, that was measured."""
    corner = torch.tensor(np.median(values, axis=0))
    found, whole = (
        DominatedPartitioning(corner, torch.tensor(part)).compute_hypervolume()
        for part in (values[run(points, values, kind, seed)[1]], values)
    )
    return float(found / whole)


Measure = Callable[[np.ndarray, np.ndarray, str, int], float]
MEASURES: dict[str, Measure] = {"map": error, "threshold": overlap, "pareto": hypervolume}


def scores(measure: Measure, name: str, kind: str) -> np.ndarray:
    """One score a seed, kept so that a rerun does only what is missing."""
    path = RESULTS / f"{measure.__name__}-{name}-{kind}.npy"
    if not path.exists():
        recorded = SpectralMap.load(MAPS / f"{name}.npz")
        extract = Extractor(FEATURES[name], recorded.axis)
        values = np.array([list(extract(s).values.values()) for s in recorded.spectra])
        RESULTS.mkdir(parents=True, exist_ok=True)
        np.save(path, [measure(recorded.positions, values, kind, seed) for seed in SEEDS])
    return np.load(path)


def main() -> None:
    for kind in sys.argv[1:] or MEASURES:
        measure = MEASURES[kind]
        print(f"\n| {measure.__name__} | `{kind}` | Sobol |\n|---|---|---|")
        for name, features in FEATURES.items():
            if measure is not hypervolume or len(features) > 1:
                runs = [scores(measure, name, method) for method in (kind, "sobol")]
                cells = [f"{r.mean():.3f} ± {r.std(ddof=1) / len(r) ** 0.5:.3f}" for r in runs]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
