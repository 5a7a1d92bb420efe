"""Where a campaign's follow-up stages stand, and what they measured. Neither needs a model."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from ...common.numbers import duration
from .. import events
from ..store.columns import bound_column
from ..store.reader import FAILED, OK, StoreReader
from ..store.stages import Link, places_of, read_links
from ..store.state import ACTIVE, State
from .rejections import Rejection, rejections


class StageProgress(BaseModel):
    """Where one stage stands."""

    stage: int
    title: str
    state: Literal["not begun", "under way", "unfinished", "complete", "skipped"]
    measured: int = 0
    failed: int = 0
    planned: int
    """Until it has begun, the most that it may measure."""
    seconds_left: float | None = None

    def __str__(self) -> str:
        count = f"{self.measured} of {self.planned} measured, {self.failed} failed"
        count = count if self.measured or self.state == "under way" else ""
        left = f"about {duration(self.seconds_left)} left" if self.seconds_left else ""
        standing = ", ".join(filter(None, [self.state, count, left]))
        return f"Stage {self.stage}, {self.title}: {standing}"


class Spot(BaseModel):
    """The sound measurements that a stage made at one point."""

    place: int
    """The number of its region, component or table row when the stage began, from 1."""
    point: list[float]
    steps: list[int]
    """Rows of the stage's store."""
    values: dict[str, float]
    """Each feature's mean. Like the campaign's own values, it is per full exposure."""
    errors: dict[str, float]
    """The standard error of each mean of two or more."""
    lower_bounds: list[str]
    """The features in which the detector saturated."""


class FollowUp(Link, frozen=True):
    """One store of a stage, with what it holds. `path` is relative to the campaign's store."""

    measured: int = 0
    failed: int = 0
    rejected: dict[int, Rejection] = {}
    spots: list[Spot] = []
    """For `at`, each point that has a sound measurement."""
    best: Spot | None = None
    """For `around`, the best point in the first objective."""


def read_stages(reader: StoreReader, state: State) -> list[StageProgress]:
    """Each stage of the campaign file, and any that it once had and that has a store."""
    outline = dict(enumerate(reader.attrs.get("then", []), 1))
    stages, all_links = [], read_links(reader.path)
    for stage in sorted({*outline, *(link.stage for link in all_links)}):
        wish = outline.get(stage, {"skip": True})
        links = [link for link in all_links if link.stage == stage]
        parts = [StoreReader(reader.path / link.path) for link in links]
        measured = sum(part.count for part in parts)
        if stage in outline and not measured and (not links or links[0].title != wish["title"]):
            standing = "skipped" if wish["skip"] else "not begun"
            stages.append(StageProgress(stage=stage, state=standing, **wish))
            continue
        progress = StageProgress(
            stage=stage,
            title=links[0].title,
            state="skipped" if wish["skip"] else "unfinished",
            measured=measured,
            failed=sum(int((part.status == FAILED).sum()) for part in parts),
            planned=sum(link.planned for link in links),
        )
        if all(link.ended for link in links):
            progress.state = "complete"
        elif state.phase in ACTIVE and state.stage == stage:
            progress.state = "under way"
            if state.phase == "running" and (pace := _pace(parts)):
                pairs = zip(links, parts, strict=True)
                left = sum(link.planned - part.count for link, part in pairs if not link.ended)
                progress.seconds_left = pace * left
        stages.append(progress)
    return stages


def _pace(parts: list[StoreReader]) -> float | None:
    """The median seconds of the latest steps."""
    latest = next((part for part in reversed(parts) if part.count > 1), None)
    if not latest:
        return None
    return float(np.nanmedian(np.diff(latest.column("ended", max(0, latest.count - 30)))))


def read_follow_ups(reader: StoreReader) -> list[FollowUp]:
    """What each store of the campaign's stages holds, in order."""
    return [
        _follow_up(link, StoreReader(reader.path / link.path)) for link in read_links(reader.path)
    ]


def _follow_up(link: Link, part: StoreReader) -> FollowUp:
    if not part.count:
        return FollowUp(**dict(link))
    rejected = rejections(part, events.read_said(part.path, part.count), gated=[])
    targets, places = part.column("target").tolist(), places_of(part)
    values = {name: part.column(name) for name in part.features}
    bounds = {name: part.column(bound_column(name)) for name in part.features}
    by_point: dict[tuple[float, ...], list[int]] = {}
    for step in np.flatnonzero(part.status == OK).tolist():
        if step not in rejected:
            by_point.setdefault(tuple(targets[step]), []).append(step)

    def spot(steps: list[int]) -> Spot:
        known = {name: one[steps][np.isfinite(one[steps])] for name, one in values.items()}
        return Spot(
            place=places[steps[0]],
            point=targets[steps[0]],
            steps=steps,
            values={name: one.mean() for name, one in known.items() if len(one)},
            errors={  # from the first, so that equal repeats give 0 and not a rounding error
                name: (one - one[0]).std(ddof=1) / len(one) ** 0.5
                for name, one in known.items()
                if len(one) > 1
            },
            lower_bounds=[name for name, one in bounds.items() if one[steps].any()],
        )

    best = None
    if link.place and by_point and part.objectives:
        name, sign = next(iter(part.objectives.items()))
        best = spot(max(by_point.values(), key=lambda steps: sign * values[name][steps].mean()))
    return FollowUp(
        **dict(link),
        measured=part.count,
        failed=int((part.status == FAILED).sum()),
        rejected=rejected,
        spots=[] if link.place else [spot(steps) for steps in by_point.values()],
        best=best,
    )
