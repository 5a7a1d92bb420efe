"""How long until each region of a map is found, beside the rivals.

`python -m benchmarks.discovery` runs whatever is missing from `benchmarks/results/discovery`,
prints the tables and draws the plot. Delete a method's folder there to run it afresh.
"""

import argparse
import logging
import warnings
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from .problems import GROUPS, PROBLEMS
from .rivals import RIVALS
from .runs import BUDGET, RESULTS, ours, picks_of

METHODS = {"discover": partial(ours, "discover"), **RIVALS, "sane": partial(ours, "sane")}
MAIN = [*GROUPS["real"], *GROUPS["synthetic"]]
SCOPE = {
    "xopt": MAIN,
    "gpcam": MAIN,
    "botorch": MAIN,
    "ax": [],
}
"""The maps on which the slower rivals run, unless `--everything` is given."""
SEEDS = {"botorch": 10, "gpcam": 10, "sane": 10, "xopt": 10}
PLOT = RESULTS / "discovery.png"

Waits = dict[str, dict[str, list[np.ndarray]]]
"""By method and map: for each seed, each region's wait."""


def measure(seeds: int, rivals: list[str], maps: list[str], everything: bool) -> Waits:
    """The waits of `discover` and of these rivals on these maps."""
    waits: Waits = {name: {} for name in ["discover", *rivals]}
    for name in waits:
        method = METHODS[name]
        count = seeds if everything else min(seeds, SEEDS.get(name, seeds))
        for problem in [one for one in maps if everything or one in SCOPE.get(name, maps)]:
            waits[name][problem] = [
                PROBLEMS[problem](seed).truth.waits(picks_of(name, method, problem, seed), BUDGET)
                for seed in range(count)
            ]
    return {name: runs for name, runs in waits.items() if runs}


def summary(runs: list[np.ndarray], budget: int = BUDGET) -> tuple[float, float]:
    """The mean wait and its standard error over seeds, had the budget been `budget`."""
    means = [np.minimum(run, budget + 1).mean() for run in runs]
    return float(np.mean(means)), float(np.std(means, ddof=1) / np.sqrt(len(means)))


def gain(waits: Waits, rival: str, maps: list[str], budget: int = BUDGET) -> tuple[float, float]:
    """The geometric mean of the rival's wait over ours, and its standard error."""
    table = np.array([[summary(waits[m][p], budget) for p in maps] for m in (rival, "discover")])
    ratio = np.exp(np.log(table[0, :, 0] / table[1, :, 0]).mean())
    return ratio, ratio * float(np.linalg.norm(table[..., 1] / table[..., 0])) / len(maps)


def tabulate(waits: Waits) -> None:
    """Print the waits, and the gains over the best rival and over a raster scan."""
    print("| map | regions |", " | ".join(waits), "| best rival / discover |")
    print("|---" * (len(waits) + 3) + "|")
    for problem in waits["discover"]:
        cells = {m: summary(runs[problem]) for m, runs in waits.items() if problem in runs}
        row = ["{:.0f} ± {:.0f}".format(*cells[m]) if m in cells else "" for m in waits]
        ratio = min(cells[m][0] for m in cells if m != "discover") / cells["discover"][0]
        regions = np.mean([len(run) for run in waits["discover"][problem]])
        print(f"| {problem} | {regions:.0f} |", " | ".join(row), f"| {ratio:.2f} |")
    print("\n| maps | budget | best rival | its wait / discover's | raster's / discover's |")
    print("|---" * 5 + "|")
    for group, members in GROUPS.items():
        maps = list(members)
        rivals = [m for m in waits if m != "discover" and set(maps) <= waits[m].keys()]
        for budget in (50, 100, BUDGET) if maps and rivals else ():
            gains = {m: gain(waits, m, maps, budget) for m in rivals}
            best = min(gains, key=gains.__getitem__)
            cells = ["{:.2f} ± {:.2f}".format(*gains[m]) for m in (best, "raster")]
            print(f"| {group} | {budget} | {best} |", " | ".join(cells), "|")


def full_scan(seeds: int) -> None:
    """Print the waits of a raster scan that is allowed to finish."""
    print("\n| map | points | wait of a whole raster scan |\n|---|---|---|")
    for name in MAIN:
        problems = [PROBLEMS[name](seed) for seed in range(seeds)]
        size = len(problems[0].points)
        runs = [p.truth.waits(list(RIVALS["raster"](p, s)), size) for s, p in enumerate(problems)]
        print("| {} | {} | {:.0f} ± {:.0f} |".format(name, size, *summary(runs, size)))


def plot(waits: Waits) -> None:
    """Draw the share of regions found against the number of measurements."""
    figure, steps = Figure(figsize=(11, 9.5), layout="constrained"), np.arange(BUDGET + 1)
    panels = figure.subplots(-(-len(MAIN) // 4), 4, sharex=True, sharey=True).ravel()
    for panel in panels[len(MAIN) :]:
        panel.remove()
    for panel, problem in zip(panels, MAIN, strict=False):
        for number, name in enumerate(waits):
            if runs := waits[name].get(problem):
                found = np.mean([(run[:, None] <= steps).mean(axis=0) for run in runs], axis=0)
                style = {"color": "black", "lw": 2.2, "zorder": 3} if number == 0 else {"lw": 1}
                panel.plot(steps, 100 * found, **{"color": f"C{number - 1}", **style}, label=name)
        panel.set(title=problem, xlim=(0, BUDGET), ylim=(0, 102))
    figure.supxlabel("measurements")
    figure.supylabel("regions found (%)")
    figure.legend(*panels[2].get_legend_handles_labels(), loc="outside right center", frameon=False)
    PLOT.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(PLOT, dpi=90)


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="for the quicker methods")
    parser.add_argument("--everything", action="store_true", help="all rivals on all maps: hours")
    others = [name for name in METHODS if name != "discover"]
    parser.add_argument("--rivals", nargs="+", choices=others, default=others)
    parser.add_argument("--groups", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    maps = [name for group in options.groups for name in GROUPS[group]]
    waits = measure(options.seeds, [*options.rivals, "raster"], maps, options.everything)
    tabulate(waits)
    if set(MAIN) <= set(maps):
        full_scan(options.seeds)
        plot(waits)


if __name__ == "__main__":
    main()
