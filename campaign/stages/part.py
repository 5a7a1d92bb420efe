"""The campaign that fills one store of a follow-up stage."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...common.axis import Axis
from ...common.signals import Description
from ...search import STRATEGIES, Exhausted, Pick
from .. import events
from ..campaign import Campaign
from ..config.schema import CampaignSettings, StopWhen
from ..config.stages import StageSettings
from ..events.inbox import read_all
from ..opening import open_campaign
from ..plan import Plan
from ..store.stages import Link, Targets, read_targets
from .targets import allowed


class Part(Campaign):
    """A stage's points, or its grid or search around one place, in a store of its own.

    People's commands and exclusions, and what the instrument must be like, are its parent's.
    """

    def __init__(self, *arguments: Any, parent: Campaign, link: Link, targets: Targets) -> None:
        super().__init__(*arguments)
        self.parent, self.link, self._targets = parent, link, targets
        self._stage = StageSettings.model_validate(link.settings)
        self.calibration = parent.calibration
        self._heard = 0
        """How many of the parent's events have been looked at."""

    @property
    def commands(self) -> list[events.Logged]:
        return self.parent.log

    def ask(self) -> Pick:
        pick = super().ask() if self.link.kind == "search" else self._next_listed()
        exposure = self._stage.exposure
        return replace(pick, exposure=self.dial.seconds_of(exposure)) if exposure else pick

    @cached_property
    def _listed(self) -> tuple[np.ndarray, np.ndarray]:
        """For each planned measurement, its candidate and how many come before it there."""
        candidates = self.search.space.candidates
        assert candidates is not None
        positions = np.repeat(candidates.locate(self._targets.points), self._stage.repeats)
        order, earlier = np.argsort(positions, kind="stable"), np.empty(len(positions), int)
        earlier[order] = np.arange(len(order)) - np.searchsorted(positions[order], positions[order])
        return positions, earlier

    def _next_listed(self) -> Pick:
        """The first planned measurement that has no row yet, and is not excluded."""
        search, repeats, (positions, earlier) = self.search, self._stage.repeats, self._listed
        candidates = search.space.candidates
        assert candidates is not None
        told = candidates.locate(search.evidence().points)
        rows = np.bincount(told[told >= 0], minlength=len(candidates))
        is_open = ~search.excluded(candidates.points)
        if not (due := np.flatnonzero((earlier >= rows[positions]) & is_open[positions])).size:
            raise Exhausted("every point is measured or excluded")
        number, repeat = divmod(int(due[0]), repeats)
        reason = f"{self.link.follows} {self._targets.places[number]}"
        reason = f"the grid around {reason}" if self.link.kind == "grid" else reason
        reason += f", {repeat + 1} of {repeats}" if repeats > 1 else ""
        point = self._targets.points[number].copy()
        return Pick(point, search.space.index(point), reason)

    def take_inbox(self) -> list[events.Logged]:
        """Also copy the parent's exclusions, so that this store alone replays its picks."""
        self.parent.take_events()
        taken = super().take_inbox()
        if len(self.parent.log) != self._heard:
            self._copy_exclusions()
            taken += self.take_events()
            self._heard = len(self.parent.log)
        return taken

    def _copy_exclusions(self) -> None:
        said = [event for _, event in self.parent.log]
        standing = events.exclusions(said)
        for one in events.exclusions(read_all(self.path)):
            if one in said and one not in standing:
                events.deliver(self.path, events.Reopen(area=one.area))
        ours = events.exclusions(read_all(self.path))
        for one in standing:
            if one not in ours:
                events.deliver(self.path, one)

    def ask_for_second_look(self) -> None:
        if self.link.kind == "search":  # Elsewhere it would take the place of a listed point.
            super().ask_for_second_look()

    def expected_signals(self) -> dict[str, Description]:
        return self.parent.expected_signals()

    def check_instrument(
        self, signals: Mapping[str, Description], travel: dict[str, Any] | None
    ) -> None:
        self.parent.check_instrument(signals, self.parent.plan.travel)
        super().check_instrument(signals, travel)

    def keep_calibration(self, calibration: dict[str, Any] | None) -> None:
        """The targets mean what the parent's positions do, so only a person changes that."""
        if calibration is None or self.parent.calibration is None:
            self.parent.keep_calibration(calibration)
        super().keep_calibration(self.parent.calibration)


def open_targets(parent: Campaign, link: Link) -> Targets:
    """The targets of a store, less any where the campaign file has since forbidden measuring."""
    targets = read_targets(parent.path / link.path)
    kept = slice(None) if link.ended else allowed(parent.plan, targets.points)
    return Targets(targets.points[kept], targets.places[kept])


@contextmanager
def open_part(parent: Campaign, link: Link) -> Iterator[Part]:
    """Hold one store of a stage, and bring it into line with the campaign file."""
    stage, targets = StageSettings.model_validate(link.settings), open_targets(parent, link)
    searching = stage.strategy or parent.settings.strategy
    strategy = searching if link.kind == "search" else STRATEGIES.build("raster")
    own = {"store": parent.path / link.path, "budget": link.planned, "strategy": strategy}
    of_the_overview = {"then": [], "stop_when": StopWhen(), "wait_for_votes": None, "scout": None}
    settings = parent.settings.model_copy(update=own | of_the_overview)
    plan = _plan(parent.plan, settings, stage, targets.points)
    kind = partial(Part, parent=parent, link=link, targets=targets)
    with open_campaign(settings, lambda *_: plan, kind) as part:
        assert isinstance(part, Part)
        yield part


def _plan(
    whole: Plan, settings: CampaignSettings, stage: StageSettings, points: np.ndarray
) -> Plan:
    """The campaign's plan, over these points alone. They are all within its area."""
    is_recorded, columns = "candidates" in whole.arrays, zip(whole.inputs, points.T, strict=True)
    inputs = [_spanning(axis, column, stage, is_recorded) for axis, column in columns]
    options = {name: one for name, one in whole.options.items() if name not in ("initial", "scout")}
    options |= settings.model_dump(mode="json", include={"strategy", "budget"})
    return Plan(inputs, options, whole.outcomes, whole.noise, arrays={"candidates": points})


def _spanning(axis: Axis, values: np.ndarray, stage: StageSettings, is_recorded: bool) -> Axis:
    """An input of the campaign as a stage has it: a grid's spans that grid."""
    if stage.at:
        return replace(axis, step=None)
    step = stage.steps.get(axis.name)
    if is_recorded:
        gaps = np.diff(np.unique(values))
        step = float(gaps.mean()) if len(gaps) and np.ptp(gaps) <= 0.05 * gaps.mean() else None
    return replace(axis, low=float(values.min()), high=float(values.max()), step=step)
