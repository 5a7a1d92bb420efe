"""A PV as the Channel Access gateway shows it."""

from typing import Any

from ..epics.gateway import GATEWAY
from .records import Record
from .world import World


class Gateway(Record):
    """One record. With `gateway:cache` set, each field keeps the timestamp of its last update."""

    def __init__(self, world: World) -> None:
        super().__init__(world.database, f"{world.prefix}gateway:", cache=0)
        self.add("reading", 1.0, self._processed, reported_record_type=GATEWAY)
        self.add("reading.NAME", f"{self.prefix}reading", reported_record_type=GATEWAY)

    async def boot(self) -> None:
        """Give the fields one timestamp."""
        await self._processed(None)

    async def _processed(self, _: Any) -> None:
        if not self["cache"]:
            stamp = self.fields["reading"].epics_timestamp
            await self.fields["reading.NAME"].write_metadata(timestamp=stamp, publish=False)
