"""The campaigns that a file stands for, each with the store that it is to use."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from .names import dated, dates, generation
from .schema import Settings
from .store import create


def samples(
    settings: Settings, due: datetime | None = None, *, new: bool = False
) -> list[Settings]:
    """The file's campaigns, each with the store that it is to use: the newest, or a `new` one.

    Where stores are dated, it is that of the run `due` then, or else of the latest run.
    """
    queue, schedule = settings.samples(), settings.schedule
    stores = [one.store for one in queue]
    if schedule and schedule.store == "dated":
        earlier = [] if due or new else [date for store in stores for date in dates(store)]
        moment = max(earlier, default=schedule.local(due or datetime.now(UTC)))
        stores = [dated(store, moment) for store in stores]
    return [
        one.model_copy(update={"store": generation(store, ahead=new)})
        for one, store in zip(queue, stores, strict=True)
    ]


@contextmanager
def fresh_stores(settings: Settings) -> Iterator[None]:
    """Make an empty store beside each that is there; later runs resume the newest."""
    for one in samples(settings, new=True):
        create(one.store)
    yield
