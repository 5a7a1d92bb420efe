"""Scouting by the wall clock, through `labscout run`: `python -m benchmarks.wall_clock`.

A recorded map is served over Channel Access. `discover` runs on it with and without `scout`, both
at once, so that they bear the same load.
"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from labscout.campaign import load
from labscout.instruments.simulator import Simulator
from labscout.spectra import SpectralMap

from .beamtime import SHORTEST
from .bench import COMMAND, environment, write_campaign
from .problems import DATA, features, listed, recorded
from .trials import options, table

FULL, SPEED = 2.0, 2000
"""The exposure in seconds, and the stage's speed in units a second."""
BUDGETS = {"bepfm_gpim.0": 150, "raman_streamline.0": 440}
"""The seconds given to each feature. On the simulator the first is strong and the second weak."""
ARMS = {"with `scout`": {"scout": {"shortest": SHORTEST * FULL}}, "without": {}}


def figures(key: str, seed: int, settings: dict) -> list[str]:
    """When each region had a full exposure, from the first one's start; and what the steps took."""
    (name, number), budget = features("real")[key], BUDGETS[key]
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
        settings = settings | {"features": {"band": band}, "budget": f"{budget}s", "seed": seed}
        file = write_campaign(Path(folder), block, **settings)
        command = [*COMMAND, "run", file, "--no-server"]
        subprocess.run(command, env=environment(file.parent), check=True, stdout=subprocess.DEVNULL)
        data = load(file.with_name("bench.zarr")).load()
    ends = (data.ended.values - data.started.values[0]) / np.timedelta64(1, "s")
    exposures = data.exposure.values
    hits = truth.caps[:, truth.nearest(data.target.values)] & (exposures == FULL)
    waits = np.sort(np.where(hits, ends, budget).min(axis=1))
    return [
        ", ".join(f"{wait:.0f}" if wait < budget else "never" for wait in waits),
        f"{waits.mean():.0f}",
        f"{len(ends)} ({(exposures < FULL).sum()})",
        f"{(ends[-1] - exposures.sum()) / len(ends):.2f}",
    ]


def main() -> None:
    """Print a row for each feature, seed and arm."""
    rows, chosen = {}, options(__doc__, 1, features=BUDGETS)
    for key, seed in product(chosen.features, chosen.seeds):
        with ThreadPoolExecutor() as pool:
            arms = zip(ARMS, pool.map(partial(figures, key, seed), ARMS.values()), strict=True)
            rows |= {f"{key}, seed {seed}, {arm}": row for arm, row in arms}
    table(["`discover`", "waits (s)", "mean", "steps (short)", "overhead a step (s)"], rows)


if __name__ == "__main__":
    main()
