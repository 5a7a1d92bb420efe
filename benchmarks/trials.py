"""Repeated trials over seeds: their options, their cache and their table."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from scipy.stats import sem

from labscout.search import Search

from .runs import RESULTS


def options(description: str | None, seeds: int, **choices: Iterable[str]) -> argparse.Namespace:
    """The command line: the number of seeds, and which of each of the `choices` to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=lambda count: range(int(count)), default=range(seeds))
    for name, values in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=list(values), default=list(values))
    return parser.parse_args()


def kept(name: str, trial: Callable[[int], Sequence[float]], seeds: range) -> np.ndarray:
    """Each seed's figures, (seeds, figures). Only those that are not on disk are computed."""
    paths = [RESULTS / f"{name}-{seed}.json".replace(" ", "_") for seed in seeds]
    for seed, path in zip(seeds, paths, strict=True):
        if not path.exists():
            figures = [float(figure) for figure in trial(seed)]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(figures))
    return np.array([json.loads(path.read_text()) for path in paths])


def picks(search: Search, values: np.ndarray, starts: Iterable[int] = ()) -> Iterator[int]:
    """The rows that a search measures within its budget, beginning with `starts`."""
    for index in starts:
        search.request(search.space.points[index])
    while search.steps < search.problem.budget:
        pick = search.ask()
        yield pick.index
        search.tell(pick, values[pick.index])


def cell(values: np.ndarray) -> str:
    """The mean and its standard error."""
    return f"{np.mean(values):.3g} ± {sem(values):.2g}"


def table(header: Sequence[str], rows: Mapping[str, Iterable[str]]) -> None:
    """Print a Markdown table."""
    lines = [header, ["---"] * len(header), *([name, *cells] for name, cells in rows.items())]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
