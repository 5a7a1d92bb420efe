"""Runs a method on a problem, and keeps its picks so that a rerun does only what is missing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from labscout.search import Pool, Search
from labscout.search.strategies import Strategy

from .problems import PROBLEMS, Problem
from .rivals import Method

RESULTS = Path(__file__).parent / "results"
BUDGET = 200


def drive(search: Search, problem: Problem) -> Iterator[int]:
    """Ask and tell for as long as the caller wants, giving each index once it is told."""
    for _ in problem.points:
        pick = search.ask()
        assert pick.index is not None
        search.tell(pick, problem.values[pick.index])
        yield pick.index


def ours(strategy: str | Strategy, problem: Problem, seed: int) -> Iterator[int]:
    """The picks of one of labscout's strategies."""
    return drive(Search(Pool(problem.points), strategy, seed, BUDGET), problem)


def picks_of(name: str, method: Method, problem: str, seed: int, least: int = 0) -> np.ndarray:
    """The method's picks: at least `least`, until every region is found or the budget is spent."""
    path = RESULTS / "discovery" / name / f"{problem}-{seed}.npy"
    if not path.exists() or len(np.load(path)) < least:
        instance = PROBLEMS[problem](seed)
        picks, found = [], np.zeros(len(instance.truth.caps), bool)
        for index in method(instance, seed):
            picks.append(index)
            found |= instance.truth.caps[:, index]
            if (found.all() and len(picks) >= least) or len(picks) == BUDGET:
                break
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, picks)
    return np.load(path)
