"""The dead time of `labscout run`, beside a bare Optuna loop: `python -m benchmarks.dead_time`.

A campaign on 10,000 candidates runs over Channel Access, with the Prefect server, the live page and
synced writes. The simulator's journal gives the time from each exposure's end to the next move,
over steps 190 to 230. Optuna's loop stores and moves nothing: its dead time is `tell` plus `ask`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy.stats import sem
from threadpoolctl import threadpool_limits

from labscout.instruments.simulator import Simulator

from .bench import COMMAND, environment, journal, peaked_map, write_campaign
from .decision import optuna, seconds

STEPS = slice(190, 230)


def dead_times(folder: Path, seed: int) -> np.ndarray:
    """Seconds from the end of each exposure to the start of the next move."""
    log = folder / "journal"
    with Simulator(peaked_map(100), speed=2000, exposure=0.15, journal=log) as simulator:
        file = write_campaign(folder, simulator.block(), budget=STEPS.stop + 1, seed=seed)
        command = [*COMMAND, "run", file]
        subprocess.run(command, env=environment(folder), check=True, capture_output=True)
    ends = np.array([line["ended"] for line in journal(log, "exposure")])[STEPS]
    moves = np.array([line["time"] for line in journal(log, "move")])
    return moves[np.searchsorted(moves, ends)] - ends


def main() -> None:
    """Print both dead times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    torch.set_num_threads(1)
    with threadpool_limits(1):  # on which Optuna is quickest
        rows = {"Optuna, bare": [seconds(optuna, 200, 20, seed) for seed in seeds]}
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            rows.setdefault("`labscout run`", []).append(dead_times(Path(folder), seed).mean())
    print("| loop | dead time (ms) | of Optuna's |\n|---|---|---|")
    for name, times in rows.items():
        ratio = np.mean(times) / np.mean(rows["Optuna, bare"])
        print(f"| {name} | {1e3 * np.mean(times):.1f} ± {1e3 * sem(times):.1f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
