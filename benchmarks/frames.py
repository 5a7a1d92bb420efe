"""A 1-megapixel camera: `python -m benchmarks.frames dead-time`, or `... memory`.

`labscout run` takes the simulator's Pilatus 1M, stores each frame and integrates it. The
simulator's journal gives the time from the moment at which a frame is ready to the next move.
Memory is the resident size of the campaign's process, and of the live page's.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from scipy.stats import sem

from labscout.instruments.simulator import Simulator
from labscout.instruments.simulator.pilatus import poni_of
from labscout.spectra import SpectralMap

from .bench import COMMAND, environment, journal, peaked_map, write_campaign

CAMERA = "pilatus1m"
WARMING_UP = 20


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


def memory_of(run: psutil.Popen) -> tuple[float, float]:
    """The MB of a campaign's process and of its live page's."""
    try:
        pages = [one for one in run.children() if "publisher" in " ".join(one.cmdline())]
        return run.memory_info().rss / 1e6, sum(page.memory_info().rss for page in pages) / 1e6
    except psutil.Error:  # It has just ended.
        return 0, 0


def measure(folder: Path, steps: int, *, pva: bool, server: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each step but the last, its dead time in seconds and both sizes of memory then."""
    log, made, times, sizes = folder / "journal", peaked_map(60), [], []
    sample = SpectralMap(made.positions, ("x", "y"), ("um", "um"), made.spectra, made.axis / 100)
    with Simulator(sample, speed=2000, exposure=0.05, journal=log, pva=pva) as simulator:
        command = [*COMMAND, "run", campaign(folder, simulator, steps, pva=pva)]
        command += [] if server else ["--no-server"]
        with psutil.Popen(command, env=environment(folder), stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                times.append(time.time())
                sizes.append(memory_of(run))
                time.sleep(0.5)
    if run.returncode:
        raise SystemExit("The campaign failed.")
    ready = np.array([line["time"] for line in journal(log, "frame")])
    moves = np.array([line["time"] for line in journal(log, "move")])
    ready = ready[ready < moves[-1]]
    dead = moves[np.searchsorted(moves, ready)] - ready
    return dead, np.array(sizes)[np.searchsorted(times, ready)]


def print_dead_time(steps: int, *, server: bool) -> None:
    """Print it by each protocol, without the first steps, in which libraries are loaded."""
    print("| frames come by | mean dead time (ms) | median (ms) |\n|---|---|---|")
    for name, pva in (("Channel Access", False), ("PVAccess", True)):
        with tempfile.TemporaryDirectory() as folder:
            dead = 1e3 * measure(Path(folder), steps, pva=pva, server=server)[0][WARMING_UP:]
        print(f"| {name} | {dead.mean():.0f} ± {sem(dead):.0f} | {np.median(dead):.0f} |")


def print_memory(steps: int, *, server: bool) -> None:
    """Print it for each fifth of the campaign, and the size of a stored frame."""
    with tempfile.TemporaryDirectory() as folder:
        _, memory = measure(Path(folder), steps, pva=False, server=server)
        chunks = list((Path(folder) / "bench.zarr" / "saxs_frame").glob("c.*"))
        stored = sum(chunk.stat().st_size for chunk in chunks) / len(chunks) / 1e6
    print("| steps | the campaign's most memory (MB) | the live page's (MB) |\n|---|---|---|")
    for part in np.array_split(np.arange(len(memory)), 5):
        own, page = memory[part].max(axis=0)
        print(f"| {part[0]:,} to {part[-1]:,} | {own:.0f} | {page:.0f} |")
    print(f"{len(chunks)} frames of 4.09 MB are stored in {stored:.2f} MB each.")


def main() -> None:
    """Run one part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["dead-time", "memory"])
    parser.add_argument("--steps", type=int, help="by default 100, and 2,000 for memory")
    parser.add_argument("--no-server", action="store_true", help="run without Prefect's server")
    options = parser.parse_args()
    if options.part == "memory":
        print_memory(options.steps or 2000, server=not options.no_server)
    else:
        print_dead_time(options.steps or 100, server=not options.no_server)


if __name__ == "__main__":
    main()
