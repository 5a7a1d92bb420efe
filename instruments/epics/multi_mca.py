"""A detector with an mca record for each element."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from ...common.signals import Description, Signal
from ..changes import exposure_change
from ..checked_detector import refuse_stale
from ..connections import Connections
from ..elements import ElementsSettings
from ..errors import Refusal, try_all
from ..protocols import OWN, DetectorDriver, DetectorState
from ..writes import PV
from .mca import Mca, McaSettings

if TYPE_CHECKING:
    from .client import Client


class MultiMcaSettings(ElementsSettings):
    """Several mca records. Its signal is their sum, corrected for dead time."""

    needs = sources = ("records",)

    kind: Literal["multi_mca"] = "multi_mca"
    """The kind of detector."""
    records: Annotated[tuple[PV, ...], Field(min_length=1)] | None = None
    """Each element's mca record. They are numbered from 1, in this order."""
    start: PV | None = None
    """A PV that erases and starts all, such as a DXP's EraseStart. By default, each one's ERST."""

    def numbers(self) -> range:
        return range(1, len(self.records or ()) + 1)

    def each(self) -> list[McaSettings]:
        """The elements, as detectors of their own."""
        shared = {"exposure": self.exposure, "timeout": self.timeout}
        return [McaSettings(record=record, **shared) for record in self.records or ()]

    def lock_names(self) -> list[str]:
        return [name for element in self.each() for name in element.lock_names()]

    def timing(self) -> dict[str, float]:
        return {pv: value for element in self.each() for pv, value in element.timing().items()}

    def open(self, client: "Client") -> "MultiMca":
        return MultiMca(self, client)


class MultiMca(DetectorDriver):
    """Makes each record's proofs, and has them all count for the same time."""

    def __init__(self, settings: MultiMcaSettings, client: "Client") -> None:
        self._settings = settings
        self._elements = self._started = [Mca(element, client) for element in settings.each()]
        self._before: list[DetectorState] = []
        if settings.start:
            self._started = self._elements[:1]
            self._started[0].trigger_pv = settings.start

    def attach(self, connections: Connections) -> None:
        for element in self._elements:
            element.attach(connections)

    def answers(self) -> bool:
        return all(element.answers() for element in self._elements)

    def describe(self) -> dict[str, Description]:
        each = [element.describe()[OWN] for element in self._elements]
        if any(exposure_change(each[0].exposure, other.exposure) for other in each):
            raise Refusal(f"the presets of {self._records()} differ: give an `exposure`")
        return dict(zip(self._settings.parts(), [each[0], *each], strict=True))

    def prepare(self, exposure: float | None) -> DetectorState:
        self._before = [element.prepare(exposure) for element in self._elements]
        return DetectorState(self._before[0].exposure)

    def trigger(self) -> None:
        for element in self._started:
            element.trigger()

    def wait(self, meanwhile: Callable[[], None]) -> None:
        for element in self._started:
            element.wait(meanwhile)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        signals = []
        for element, before in zip(self._elements, self._before, strict=True):
            parts, after = element.read()
            refuse_stale(str(element.settings.record), before, after)
            signals.append(parts[OWN])
        return self._settings.with_sum(signals), DetectorState(self._before[0].exposure)

    def abort(self) -> None:
        for element in self._elements:
            element.abort()

    def recover(self) -> None:
        self.close()

    def close(self) -> None:
        try_all(element.close for element in self._elements)

    def _records(self) -> str:
        return ", ".join(self._settings.records or ())
