"""The campaigns that a file stands for, each with the store that it is to use."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from .config.schema import CampaignSettings
from .identity import is_begun
from .store import durable
from .store.paths import dated, report_path
from .store.reader import StoreReader, read_attributes
from .store.state import read_state
from .store.writer import Busy, StoreWriter, create, locked


def samples(
    settings: CampaignSettings, due: datetime | None = None, *, new: bool = False
) -> list[CampaignSettings]:
    """The file's campaigns, each with the store that it is to use: the newest, or a `new` one.

    Where stores are dated, it is that of the run `due` then, or else of the latest run.
    """
    queue, schedule, owner = settings.samples(), settings.schedule, settings.owner
    stores = [one.store for one in queue]
    if schedule and schedule.store == "dated":
        earlier = [] if due or new else [date for store in stores for date in owner.dates(store)]
        moment = max(earlier, default=schedule.local(due or datetime.now(UTC)))
        stores = [dated(store, moment) for store in stores]
    return [
        one.model_copy(update={"store": owner.generation(store, new=new)})
        for one, store in zip(queue, stores, strict=True)
    ]


@contextmanager
def fresh_stores(settings: CampaignSettings) -> Iterator[None]:
    """Make an empty store beside each that is there; later runs resume the newest.

    If the run fails with nothing in any of them, they are removed, lest they hide the old ones.
    """
    stores: list[Path] = []
    try:
        for one in samples(settings, new=True):
            create(one.store)
            with locked(one.store), closing(StoreWriter(one.store)) as store:
                stores.append(one.store)
                store.publish(name=one.name, sample=one.sample, campaign_file=one.text)
        yield
    except Exception:
        _remove_if_empty(stores)
        raise
    if all(map(_failed, stores)):
        _remove_if_empty(stores)


def _failed(store: Path) -> bool:
    """Whether its run failed, or was refused before it could open the store."""
    return store.exists() and (
        read_state(store).phase == "failed" or not read_attributes(store)["inputs"]
    )


def _is_empty(store: Path) -> bool:
    """Whether it holds no measurement, no suggestion and nothing needed to make things safe."""
    return store.exists() and not (is_begun(StoreReader(store)) or read_state(store).left_open)


def _remove_if_empty(stores: list[Path]) -> None:
    """All or none, so that a queue's samples stay of one generation."""
    for store in stores if all(map(_is_empty, stores)) else ():
        hidden = store.with_name(f".{store.name}.{uuid.uuid4().hex}.partial")
        with suppress(Busy):  # Another run has taken it up meanwhile.
            with locked(store, patience=0):
                durable.move(store, hidden)
            shutil.rmtree(hidden)
            report_path(store).unlink(missing_ok=True)
