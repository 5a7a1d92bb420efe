"""The time and memory of each export: `python -m benchmarks.export`.

Both stores have 200 measurements of 1,000 channels and one feature. The small one is on a grid of
50 by 50, and the large one on 1,000 by 1,000, so that its cube takes 4 GB. Each command is a
process of its own, and its time is CPU time.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from .bench import COMMAND, environment, write_campaign

SIDES = {"small": 50, "large": 1000}
LINES = (
    "export bench.zarr table.csv",
    "export bench.zarr spectra.csv",
    "export bench.zarr maps.tif",
    "export bench.zarr cube.tif",
    "export bench.zarr cube.csv",
    "export bench.zarr all.nxs",
    "report bench.zarr --figures paper",
)
STATION = """
import numpy as np

def measure(point, exposure):
    x, y, axis = point["x"] / {side}, point["y"] / {side}, np.linspace(0, 1000, 1000)
    amounts = np.clip([np.sin(14 * x) * np.sin(9 * y), np.cos(5 * x + 3 * y), y - x], 0, None)
    bands = np.exp(-(((axis - [[500], [200], [750]]) / 20) ** 2))
    noise = np.random.default_rng([int(point["x"]), int(point["y"])]).normal(100, 3, 1000)
    return axis, noise + 100 * amounts @ bands
"""


def make_store(folder: Path, side: int) -> None:
    """Measure a sample of three species."""
    (folder / "station.py").write_text(STATION.format(side=side))
    axes = {name: {"range": [0, side - 1], "step": 1, "units": "um"} for name in "xy"}
    write_campaign(folder, {"python": "station:measure", "axes": axes}, budget=200)
    command = [*COMMAND, "run", "campaign.yaml", "--no-server"]
    subprocess.run(command, cwd=folder, env=environment(folder), check=True, capture_output=True)


def cost(folder: Path, line: str) -> str:
    """One command's CPU time and peak memory. What it wrote is removed, to spare the disk."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [*COMMAND, *line.split()], cwd=folder, env=environment(folder), **quiet
    )
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if (written := folder / line.split()[-1]).is_file():
        written.unlink()
    spent = f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss * 1024 / 1e6:.0f} MB"
    return f"refused: {spent}" if process.returncode else spent


def main() -> None:
    """Print a table for each size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SIDES)
    only = parser.parse_args().only
    for size in [only] if only else SIDES:
        with tempfile.TemporaryDirectory() as name:
            make_store(Path(name), SIDES[size])
            print(f"| command | {size} |\n|---|---|")
            for line in LINES:
                print(f"| `{line}` | {cost(Path(name), line)} |", flush=True)


if __name__ == "__main__":
    main()
