"""Memory and dead time with a 1-megapixel camera: `python -m benchmarks.frames`.

`labscout run`, with its Prefect server and live page, takes the simulator's Pilatus 1M, stores each
frame and integrates it. The simulator's journal gives the time from the moment at which a frame is
ready to the next move. Memory is the resident size of the campaign's process.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from labscout.instruments.simulator import Simulator
from labscout.instruments.simulator.pilatus import poni_of
from labscout.spectra import SpectralMap

from .bench import COMMAND, environment, journal, peaked_map, write_campaign

CAMERA = "pilatus1m"


def campaign(folder: Path, simulator: Simulator, steps: int, *, pva: bool) -> Path:
    """A campaign that maximises a ring."""
    (folder / "camera.poni").write_text(poni_of(CAMERA))
    prefix = f"SIM:{CAMERA}:"
    camera = {"kind": "area_detector", "camera": f"{prefix}cam1:", "plugin": f"{prefix}image1:"}
    if pva:
        camera |= {"plugin": f"{prefix}Pva1:", "image": f"pva://{prefix}Pva1:Image"}
    block = simulator.block() | {"detectors": {"saxs": camera | {"poni": "camera.poni"}}}
    del block["detector"]
    ring = {"band": {"kind": "band", "of": "saxs", "range": [4.8, 5.2]}}
    return write_campaign(folder, block, budget=steps, features=ring)


def measure(folder: Path, steps: int, *, pva: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each step but the last, its dead time in seconds and the memory then, in MB."""
    log, made, sizes = folder / "journal", peaked_map(60), []
    sample = SpectralMap(made.positions, ("x", "y"), ("um", "um"), made.spectra, made.axis / 100)
    with Simulator(sample, speed=2000, exposure=0.05, journal=log, pva=pva) as simulator:
        command = [*COMMAND, "run", campaign(folder, simulator, steps, pva=pva)]
        with psutil.Popen(command, env=environment(folder), stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                sizes.append((time.time(), run.memory_info().rss / 1e6))
                time.sleep(0.25)
    if run.returncode:
        raise SystemExit("The campaign failed.")
    ready = np.array([line["time"] for line in journal(log, "frame")])
    moves = np.array([line["time"] for line in journal(log, "move")])
    ready = ready[ready < moves[-1]]
    return moves[np.searchsorted(moves, ready)] - ready, np.interp(ready, *np.transpose(sizes))


def main() -> None:
    """Print both for each fifth of the campaign."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--pva", action="store_true", help="take the frames over PVAccess")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        dead, memory = measure(Path(name), options.steps, pva=options.pva)
        chunks = list((Path(name) / "bench.zarr" / "saxs_frame").glob("c.*"))
        stored = sum(chunk.stat().st_size for chunk in chunks) / len(chunks) / 1e6
    print("| steps | median dead time (ms) | most memory (MB) |\n|---|---|---|")
    for part in np.array_split(np.arange(len(dead)), 5):
        figures = f"{1e3 * np.median(dead[part]):.0f} | {memory[part].max():.0f}"
        print(f"| {part[0]} to {part[-1]} | {figures} |")
    print(f"{len(chunks)} frames of 4.09 MB are stored in {stored:.2f} MB each.")


if __name__ == "__main__":
    main()
