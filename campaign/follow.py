"""Rebuild a campaign's `Search` from its store: how a run resumes, and how the page follows one."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..search import Search
from .events.inbox import read_log
from .events.kinds import Logged, struck, votes
from .plan import Plan, load_checkpoint
from .store.columns import SIDE, bound_column
from .store.reader import MEASURED, OK, StoreReader
from .suggestions import planned_point, suggestion_ids

logger = logging.getLogger(__name__)


def apply(search: Search, events: Iterable[Logged]) -> None:
    """Tell the search of events. One it cannot use, say after a range was narrowed, is skipped."""
    for step, event in events:
        try:
            event.apply(search)
        except ValueError as error:
            logger.warning("The %s before step %d has no effect: %s", event.kind, step, error)


def _are_candidates(search: Search, points: np.ndarray) -> np.ndarray:
    candidates = search.space.candidates
    return np.zeros(len(points), bool) if candidates is None else candidates.locate(points) >= 0


class Follower:
    """A store, and a search that has been told all of it. It writes nothing."""

    def __init__(self, store: str | Path, until: int | None = None) -> None:
        """With `until`, the search is told no more than that many steps."""
        self.reader, self._until = StoreReader(store), until
        self._start_over()
        self.refresh()

    def _plan_written(self) -> int:
        file = self.reader.path / SIDE / "plan.npz"
        return file.stat().st_mtime_ns if file.exists() else 0

    def _start_over(self) -> None:
        self._plan_seen = self._plan_written()
        self.plan = Plan.load(self.reader.path)
        self.search = self.plan.search()
        self.events: list[Logged] = []
        """The events that the search has been told of."""

    def refresh(self) -> bool:
        """Catch up with the store, and say whether there was anything new."""
        replanned = self._plan_written() != self._plan_seen
        if replanned:
            self._start_over()
        # Read in this order, every event before the last row is in hand.
        reader = self.reader = self.reader.reopened()
        unseen = read_log(reader.path, skip=len(self.events))
        checkpoint = load_checkpoint(reader.path)
        search, start = self.search, self.search.steps
        stop = reader.count - int(reader.count > 0 and reader.status[-1] == MEASURED)
        stop = stop if self._until is None else min(stop, self._until)
        before = start, len(self.events)

        def rows(name: str) -> np.ndarray:
            return reader.column(name, start, stop)

        if stop > start:
            targets, values = rows("target"), {name: rows(name) for name in reader.features}
            spectra = reader.corrected_spectra(start, stop)
            labels = suggestion_ids(reader, start, stop)
            bounded = np.zeros(stop - start, dtype=bool)
            for name in reader.objectives:
                bounded |= rows(bound_column(name))
            listed = _are_candidates(search, targets)  # spares looking up each in turn
            shares, times = reader.shares().tolist(), reader.measuring_times().tolist()
            for row, step in enumerate(range(start, stop)):
                self._take(unseen, step)
                planned = planned_point(self.events, labels[row])
                self.plan.tell(
                    search,
                    targets[row],
                    {name: column[row] for name, column in values.items()},
                    None if spectra is None else spectra[row],
                    bool(bounded[row]),
                    planned or (targets[row].tolist() if listed[row] else None),
                    shares[step],
                    times[step],
                )
                if checkpoint and checkpoint[0] == step + 1:
                    search.restore(*checkpoint)
        self._take(unseen, stop)
        return replanned or before != (search.steps, len(self.events))

    def _take(self, unseen: list[Logged], step: int) -> None:
        while unseen and unseen[0].step <= step:
            self.events.append(unseen.pop(0))
            apply(self.search, self.events[-1:])


def trusted(reader: StoreReader) -> np.ndarray:
    """A mask of the steps that succeeded, and that neither a person nor the gate has rejected."""
    log = read_log(reader.path)
    bad = [step for step, good in votes(log).items() if not good]
    alike = Follower(reader.path).search.rejected().tolist() if bad else []
    return (reader.status == OK) & ~np.isin(np.arange(reader.count), [*struck(log), *bad, *alike])
