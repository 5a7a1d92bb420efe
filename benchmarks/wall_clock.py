"""Scouting by the wall clock, through `labscout run`: `python -m benchmarks.wall_clock`.

The first recorded feature that figures are reported on is served over Channel Access. `discover`
runs on it with and without `scout`, both at once, so that they bear the same load.
"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from labscout.campaign import load
from labscout.instruments.simulator import Simulator
from labscout.spectra import SpectralMap

from .beamtime import SHORTEST
from .bench import COMMAND, environment, write_campaign
from .problems import DATA, features, listed, recorded
from .trials import options, table

FULL, BUDGET, SPEED = 2.0, 440, 2000
"""The exposure and the budget in seconds, and the stage's speed in micrometres a second."""
ARMS = {"with `scout`": {"scout": {"shortest": SHORTEST * FULL}}, "without": {}}


def figures(name: str, number: int, seed: int, settings: dict) -> list[str]:
    """When each region had a full exposure, from the first one's start; and what the steps took."""
    feature, truth = listed()[name]["features"][number], recorded(name, number).truth
    band = {"kind": "band", "range": feature["range"]}
    band |= {"baseline": "linear"} if feature["baseline"] else {}
    sample = SpectralMap.load(DATA / "maps" / f"{name}.npz")
    with (
        tempfile.TemporaryDirectory() as folder,
        Simulator(sample, speed=SPEED, exposure=FULL, proportional=True, seed=seed) as simulator,
    ):
        block = simulator.block()
        block["detector"] |= {"exposure": FULL, "offset": 0}
        settings = settings | {"features": {"band": band}, "budget": f"{BUDGET}s", "seed": seed}
        file = write_campaign(Path(folder), block, **settings)
        command = [*COMMAND, "run", file, "--no-server"]
        subprocess.run(command, env=environment(file.parent), check=True, stdout=subprocess.DEVNULL)
        data = load(file.with_name("bench.zarr")).load()
    ends = (data.ended.values - data.started.values[0]) / np.timedelta64(1, "s")
    exposures = data.exposure.values
    hits = truth.caps[:, truth.nearest(data.target.values)] & (exposures == FULL)
    waits = np.sort(np.where(hits, ends, BUDGET).min(axis=1))
    return [
        ", ".join(f"{wait:.0f}" if wait < BUDGET else "never" for wait in waits),
        f"{waits.mean():.0f}",
        f"{len(ends)} ({(exposures < FULL).sum()})",
        f"{(ends[-1] - exposures.sum()) / len(ends):.2f}",
    ]


def main() -> None:
    """Print a row for each seed and arm."""
    rows, which = {}, next(iter(features("real").values()))
    for seed in options(__doc__, 1).seeds:
        with ThreadPoolExecutor() as pool:
            arms = pool.map(partial(figures, *which, seed), ARMS.values())
            rows |= {f"{name}, seed {seed}": row for name, row in zip(ARMS, arms, strict=True)}
    table(["`discover`", "waits (s)", "mean", "steps (short)", "overhead a step (s)"], rows)


if __name__ == "__main__":
    main()
