"""Link a campaign's store with those of its follow-up stages, which lie inside it."""

from collections.abc import Mapping
from contextlib import closing
from os.path import relpath
from pathlib import Path
from typing import Any

from .columns import SIDE
from .reader import StoreReader, read_attributes
from .writer import StoreWriter, create, locked

STAGES = "stages"


def stage_store(parent: StoreWriter, number: int, settings: Mapping[str, Any]) -> Path:
    """The store of a stage, counted from 1. The next one is made and linked if need be.

    The parent names it last, so a kill leaves no link to a store that is not there.
    """
    stages = read_attributes(parent.path).get(STAGES, [])
    if not 1 <= number <= len(stages) + 1:
        raise ValueError(f"{parent.path} has {len(stages)} stages, so {number} cannot be the next.")
    path = parent.path / SIDE / STAGES / f"{number}.zarr"
    if number > len(stages):
        parent.catch_up()
        link = {"stage": number, "after_steps": StoreReader(parent.path).count}
        create(path)
        with locked(path), closing(StoreWriter(path)) as stage:
            stage.publish(parent=link | {"path": relpath(parent.path, path)})
        link |= {"path": relpath(path, parent.path), "settings": dict(settings)}
        parent.publish(stages=[*stages, link])
    return path
