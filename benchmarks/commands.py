"""Each command and strategy at a usual size and ten times that: `python -m benchmarks.commands`.

The usual size is 200 measurements among 2,500 candidates, with 1,000 channels. Commands are timed
once each as a whole process. A strategy's time is its mean `tell` plus `ask` over ten steps.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from labscout.search import STRATEGIES, Pool, Search

from .bench import COMMAND, environment, peaked_map, write_campaign

SIZES = ((50, 200), (158, 2000))
"""The side of the map, and the measurements."""
OPTIONS = {"threshold": {"level": 150}}


def timed(folder: Path, line: str) -> str:
    """The seconds that one command takes."""
    began, command = time.perf_counter(), [*COMMAND, *line.split()]
    subprocess.run(command, cwd=folder, env=environment(folder), check=True, capture_output=True)
    return f"{time.perf_counter() - began:.2f} s"


def commands(side: int, budget: int) -> Iterator[tuple[str, str]]:
    """Each command's name and cost, in the order of a campaign's life."""
    with tempfile.TemporaryDirectory() as name:
        folder, recorded = Path(name), peaked_map(side)
        header = "\t\t" + "\t".join(map(str, recorded.axis))
        table = np.c_[recorded.positions, recorded.spectra]
        np.savetxt(folder / "map.txt", table, "%.6g", "\t", header=header, comments="")
        write_campaign(folder, {"replay": "map.npz"}, budget=budget)
        for line in ("--help", "init new.yaml", "import map.txt", "check campaign.yaml"):
            yield line.split()[0], timed(folder, line)
        yield "run --no-server, replayed", timed(folder, "run campaign.yaml --no-server")
        for line in ("status", "pause", "resume", "vote", "report", "export --csv out.csv"):
            yield line.split()[0], timed(folder, f"{line} bench.zarr")
        write_campaign(folder, {"replay": "map.npz"}, budget=budget + 2)
        yield "suggest", timed(folder, "suggest campaign.yaml")
        yield "tell", timed(folder, "tell campaign.yaml 100")
        yield "run: resume, one step, report", timed(folder, "run campaign.yaml --no-server")


def strategies(side: int, measured: int) -> Iterator[tuple[str, str]]:
    """Each strategy's name and the time of a step."""
    recorded = peaked_map(side, channels=100)
    outcomes = [{"a": a, "b": b} for a, b in recorded.spectra[:, [50, 47]].tolist()]
    for kind in STRATEGIES:
        goals = ["a", "b"] if kind == "pareto" else ["a"]
        strategy = {"kind": kind, **OPTIONS.get(kind, {})}
        search = Search(Pool(recorded.positions), strategy, budget=2 * measured, maximize=goals)
        for row in np.random.default_rng(0).choice(side**2, measured, replace=False):
            search.tell(recorded.positions[row], {goal: outcomes[row][goal] for goal in goals})
        pick, began = search.ask(), time.perf_counter()
        for _ in range(10):
            search.tell(pick, {goal: outcomes[pick.index or 0][goal] for goal in goals})
            pick = search.ask()
        yield kind, f"{100 * (time.perf_counter() - began):.1f} ms"


def main() -> None:
    """Print a table of commands, and one of strategies."""
    parts = {part.__name__: part for part in (commands, strategies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        print(f"| {name} | usual | ten times |\n|---|---|---|")
        for (label, usual), (_, large) in zip(*(parts[name](*s) for s in SIZES), strict=True):
            print(f"| `{label}` | {usual} | {large} |", flush=True)


if __name__ == "__main__":
    main()
