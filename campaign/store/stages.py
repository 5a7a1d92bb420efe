"""Link a campaign's store with those of its follow-up stages, which lie inside it."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from os.path import relpath
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from . import durable
from .columns import SIDE
from .paths import STAGES
from .reader import StoreReader, read_attributes
from .writer import StoreWriter, create, locked


class Link(BaseModel, frozen=True):
    """What a campaign's store says of one store of a stage. `around` has one for each place."""

    stage: int
    """Its place in `then`, from 1."""
    path: str
    settings: dict[str, Any]
    after_steps: int
    """The campaign's rows when the stage began."""
    title: str = ""
    kind: Literal["points", "grid", "search"] = "points"
    follows: Literal["region", "component", "row"] = "region"
    """What the stage's places are. A row is one of a table."""
    place: int | None = None
    """For `around`, the number that the region or component had when the stage began."""
    centre: list[float] | None = None
    """For `around`, where its peak then was."""
    planned: int = 0
    """The most measurements that it makes."""
    ended: str = ""
    """Why it is complete, once it is."""

    @property
    def label(self) -> str:
        """Such as `stage 2, region 1`."""
        return f"stage {self.stage}" + (f", {self.follows} {self.place}" if self.place else "")


class Targets(NamedTuple):
    """The points of one store of a stage, (points, inputs), in the order of measuring."""

    points: np.ndarray
    places: np.ndarray
    """For each point, the number of its region, component or row, from 1."""


def read_links(store: Path, stage: int | None = None) -> list[Link]:
    """A store's links: all, or those of one stage. A stage's store that was deleted has none."""
    links = map(Link.model_validate, read_attributes(store).get(STAGES, []))
    return [link for link in links if stage in (None, link.stage) and (store / link.path).is_dir()]


def as_attribute(links: Iterable[Link]) -> dict[str, Any]:
    """The attribute that holds these links, in the order of the stages."""
    ordered = sorted(links, key=lambda link: (link.stage, link.place or 0))
    return {STAGES: [link.model_dump() for link in ordered]}


def stage_path(stage: int, follows: str, place: int | None) -> str:
    """Where a store of a stage lies, inside its campaign's."""
    return f"{SIDE}/{STAGES}/stage-{stage}{f'-{follows}-{place}' if place else ''}.zarr"


def create_stores(parent: Path, parts: Sequence[tuple[Link, Targets]]) -> None:
    """Make a stage's empty stores, with their targets. The parent is to link them afterwards.

    So a kill leaves no link to a store that is not there, and no row in a store without a link.
    """
    for link, targets in parts:
        path = parent / link.path
        shutil.rmtree(path, ignore_errors=True)
        create(path)
        durable.write_arrays(path / SIDE / "targets.npz", targets._asdict())
        back = {"stage": link.stage, "after_steps": link.after_steps, "path": relpath(parent, path)}
        with locked(path), closing(StoreWriter(path)) as store:
            store.publish(parent=back)


def read_targets(store: Path) -> Targets:
    """The targets that were fixed when the stage began."""
    with np.load(store / SIDE / "targets.npz", allow_pickle=False) as arrays:
        return Targets(arrays["points"], arrays["places"])


def places_of(part: StoreReader) -> np.ndarray:
    """For each row of a stage's store, the number of its region, component or table row."""
    if not part.count:
        return np.zeros(0, int)
    points, places = read_targets(part.path)
    first = dict(zip(map(tuple, points[::-1].tolist()), places[::-1].tolist(), strict=True))
    return np.array([first.get(tuple(point), 0) for point in part.column("target").tolist()])
