"""An Xspress3, under the PV names of the EPICS community's IOC."""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from ...common.signals import Description, Signal, SpectralAxis
from ..elements import ElementsSettings
from ..errors import Fault
from ..protocols import DetectorState
from ..writes import PV
from .camera import Camera, as_prefix
from .detector import whole

if TYPE_CHECKING:
    from .client import Client

INTERNAL = 1
Number = Annotated[int, Field(ge=1, le=64)]


class Xspress3Settings(ElementsSettings):
    """An Xspress3. Its signal is the sum of its elements, corrected for dead time."""

    needs = sources = ("prefix", "elements")

    kind: Literal["xspress3"] = "xspress3"
    """The kind of detector."""
    prefix: PV | None = None
    """What comes before `det1:`, `MCA1:` and `C1SCA:`, such as `BL1:xsp3:`."""
    elements: Annotated[tuple[Number, ...], Field(min_length=1)] | Number | None = None
    """How many elements it has, or the numbers of those to use, from 1."""

    def numbers(self) -> list[int]:
        if isinstance(self.elements, int):
            return list(range(1, self.elements + 1))
        return list(self.elements or ())

    def lock_names(self) -> list[str]:
        return [f"{as_prefix(self.prefix)}det1:Acquire"]

    def timing(self) -> dict[str, float]:
        return {f"{as_prefix(self.prefix)}det1:AcquireTime": self.exposure or 0}

    def open(self, client: "Client") -> "Xspress3":
        return Xspress3(self, client)

    @field_validator("elements")
    @classmethod
    def _each_once(cls, elements: tuple[int, ...] | int | None) -> tuple[int, ...] | int | None:
        if isinstance(elements, tuple) and len(set(elements)) < len(elements):
            raise ValueError("name each element once")
        return elements


class Xspress3(Camera[Xspress3Settings]):
    """Takes each element's raw counts and its dead-time factor from plugins, of the same frame.

    The IOC's own `DTFactor_RBV` is only scanned, and so may belong to another frame.
    """

    def __init__(self, settings: Xspress3Settings, client: "Client") -> None:
        prefix, numbers = as_prefix(settings.prefix), settings.numbers()
        spectra = [f"{prefix}MCA{number}:" for number in numbers]
        scalers = [f"{prefix}C{number}SCA:" for number in numbers]
        regions = [f"{prefix}ROI{number}:" for number in numbers]
        super().__init__(settings, client, f"{prefix}det1:", [*spectra, *scalers], regions)
        self.for_scanning |= {f"{self.camera}EraseOnStart": 1, f"{self.camera}CTRL_DTC": 0}
        self.unless_chosen = {f"{self.camera}TriggerMode": INTERNAL}
        self.arrays = [f"{plugin}ArrayData" for plugin in spectra]
        self._factors = [f"{plugin}9:Value_RBV" for plugin in scalers]

    def pvs(self) -> list[str]:
        return [*super().pvs(), *self._factors]

    def describe(self) -> dict[str, Description]:
        spectrum = Description(1, axis=self._axis(), exposure=self.exposure())
        return dict.fromkeys(self.settings.parts(), spectrum)

    def read(self) -> tuple[dict[str, Signal], DetectorState]:
        self.delivered()
        values, axis, elements = self.get([*self.arrays, *self._factors]), self._axis(), []
        for data, pv in zip(self.arrays, self._factors, strict=True):
            if not (values[pv].valid and 1 <= (factor := values[pv].number) < np.inf):
                raise Fault(
                    f"{pv} reads {values[pv]}, which is no dead-time factor: the element is "
                    "swamped, or the IOC's NDAttributesFile is not loaded"
                )
            counts = whole(data, values[data], self.client.describe(data)[0])
            elements.append(Signal(counts, axis, live=1 / factor))
        return self.settings.with_sum(elements), DetectorState(self.seconds(self.timing(values)))

    def _axis(self) -> SpectralAxis:
        return SpectralAxis(np.arange(float(self.client.describe(self.arrays[0])[0])))
