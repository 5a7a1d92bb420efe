"""The plot of a rehearsal."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..campaign.results.rehearsal import ENOUGH, Rehearsal


def plot_rehearsal(rehearsal: Rehearsal, out: Path) -> None:
    """Regions found against time or measurements, each strategy's mean with its standard error."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes, clock = figure.subplots(), rehearsal.clock
    steps = np.linspace(0, clock.limit, 500)
    for kind in rehearsal.ranking:
        found = rehearsal.found(kind, steps)
        mean, error = found.mean(axis=0), found.std(axis=0) / np.sqrt(max(1, len(found) - 1))
        axes.plot(steps, mean, label=kind, linewidth=2.5 if kind == rehearsal.ranking[0] else 1.3)
        axes.fill_between(steps, mean - error, mean + error, alpha=0.15, linewidth=0)
    axes.axhline(ENOUGH, color="0.6", linestyle=":", linewidth=1)
    axes.set(xlabel="seconds" if clock.is_time else "measurements")
    axes.set(ylabel=f"found, of {rehearsal.regions} regions")
    axes.set(xlim=(0, clock.limit), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(out, dpi=150)
