"""The SANE paper's runs, and the time of a step with MCMC: `python -m benchmarks.sane`."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import maximum_filter
from scipy.spatial.distance import cdist

from labscout.search import Grid, Pool, Search

from . import gate
from .trials import cell, kept, options, picks, table

IMAGES = Path(__file__).parents[1] / "docs" / "img"
AXIS = np.linspace(-5, 15, 40)
GRID = Grid([AXIS, AXIS])
MCMC = {"fit": "mcmc", "trend": "linear"}
STRATEGIES = {"sane": "sane", "plain EI": {"kind": "ei", "margin": 0.01}}
NOISES = {"clean": (0.0, 50), "noisy": (0.5, 75)}
"""The noise's standard deviation, and the steps after the ten starts."""
GATES = {
    "sane, no votes": ("sane", None),
    "sane, relaxed gate": ("sane", {"by": "position", "penalty": 0.1}),
    "sane, hard gate": ("sane", {"by": "position"}),
    "plain EI, hard gate": ("ei", {"by": "position"}),
    "sane, default gate": ("sane", {}),
}


def branin(points: np.ndarray) -> np.ndarray:
    """Branin's function over 100."""
    x, y = points.T
    valley = y - 5.1 * (x / (2 * np.pi)) ** 2 + 5 * x / np.pi - 6
    return (valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10) / 100


def branin_trial(strategy: str, noise: str, seed: int) -> list[float]:
    """The regret, the local maxima with a pick within two pixels, and how many there are."""
    (sd, steps), exact, rng = NOISES[noise], branin(GRID.points), np.random.default_rng(seed)
    search = Search(GRID, STRATEGIES[strategy], seed, 10 + steps, 10, model=MCMC)
    starts = rng.choice(len(GRID), 10, replace=False)
    rows = list(picks(search, exact + rng.normal(0, sd, len(GRID)), starts))
    maxima = exact == maximum_filter(exact.reshape(len(AXIS), -1), 3).ravel()
    pixels = cdist(GRID.points[maxima], GRID.points[rows], "chebyshev") / (AXIS[1] - AXIS[0])
    return [exact.max() - exact[rows].max(), (pixels.min(axis=1) < 2.5).sum(), maxima.sum()]


def branin_runs(seeds: range) -> None:
    """SANE beside plain EI, clean and noisy."""
    runs = {
        f"{name}, {noise}": kept(f"sane/{name} {noise}", partial(branin_trial, name, noise), seeds)
        for noise in NOISES
        for name in STRATEGIES
    }
    rows = {name: map(cell, run.T) for name, run in runs.items()}
    table(["Branin", "regret", "local maxima found", "of"], rows)


def gate_runs(seeds: range) -> None:
    """The paper's comparison of gates on the hysteresis loops."""
    sample = gate.spikes(0)
    rows = {
        name: map(cell, kept(f"sane/{name}", partial(gate.trial, sample, *setup), seeds).T)
        for name, setup in GATES.items()
    }
    table(["beps_pto", "picks on broken (%)", "broken in top five", "of", "good finds"], rows)


def gate_maps(seeds: range) -> None:
    """Draw each gate by position just after the votes and at the end, for the first seed."""
    sample, names = gate.spikes(0), list(GATES)[1:4]
    figure = Figure(figsize=(8, 5.8), layout="constrained")
    for name, panels in zip(names, figure.subplots(2, len(names)).T, strict=True):
        strategy, settings = GATES[name]
        budget, rows = gate.STARTS + gate.STEPS, []
        search = Search(Pool(sample.points), strategy, seeds[0], budget, gate.STARTS, gate=settings)
        for panel, until in zip(panels, (gate.STARTS, budget), strict=True):
            for step in range(search.steps, until):
                rows.append((pick := search.ask()).index)
                search.tell(pick, sample.values[pick.index])
                if step < gate.STARTS:
                    search.vote(pick, good=not sample.broken[pick.index])
            side = search.view(sample.points)["gate"]
            panel.scatter(*sample.points.T, c=np.where(side > 0.5, "w", "0.8"), s=16, marker="s")
            colours = np.where(sample.broken[rows], "tab:red", "tab:blue")
            panel.scatter(*sample.points[rows].T, c=colours, s=9)
            panel.set(title=f"{name}\n{until} measured", xticks=[], yticks=[], aspect="equal")
    figure.supxlabel("grey: behind the gate; red: a broken loop; blue: a sound one")
    IMAGES.mkdir(exist_ok=True)
    figure.savefig(IMAGES / "sane-gates.png", dpi=80)


def step_times(seeds: range) -> None:
    """Time `tell` plus `ask` from 190 to 210 points, which include a refit."""
    means, slowest = [], []
    for seed in seeds:
        values = branin(GRID.points) + np.random.default_rng(seed).normal(0, 0.5, len(GRID))
        search = Search(GRID, "sane", seed, 211, model=MCMC)
        seconds = np.diff([time.perf_counter() for _ in picks(search, values)])[190:]
        means.append(seconds.mean())
        slowest.append(seconds.max())
    table(["seconds", "mean step", "step with a refit"], {"NUTS": map(cell, (means, slowest))})


PARTS = {"branin": branin_runs, "gates": gate_runs, "maps": gate_maps, "time": step_times}

if __name__ == "__main__":
    chosen = options(__doc__, 10, parts=PARTS)
    for part in chosen.parts:
        PARTS[part](chosen.seeds)
