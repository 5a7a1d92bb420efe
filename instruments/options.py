"""The parts of a campaign file's `instrument:` block."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ..common.options import Options
from ..common.signals import Description, Signal, SpectralAxis
from .connections import Connections
from .epics.access import ChannelAccess
from .epics.simple import SimpleDriver
from .frames import gaps_of, sum_rows
from .protocols import OWN, Detector, DetectorDriver
from .writes import PV

if TYPE_CHECKING:
    from .epics.client import Client


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str)


def signal_name(detector: str, part: str) -> str:
    """The name under which one of a detector's signals is stored."""
    return "_".join(filter(None, [detector, part]))


class DetectorSettings(Options):
    """What every kind of detector can be told. A kind adds its own options, and its driver."""

    needs: ClassVar[tuple[str, ...]] = ()
    """The options that only a stand-in may leave out."""
    sources: ClassVar[tuple[str, ...] | None] = None
    """The options that say what is read. By default, each of the kind's own that holds text."""
    dimensions: ClassVar[int] = 1
    """Of its signal under `detectors`: 0 for a number, 1 for a spectrum, 2 for a frame."""
    counts_photons: ClassVar[bool] = False
    """Whether it reads nothing at no exposure, so that there is no `offset` to measure."""
    despiked: ClassVar[bool] = True
    """Whether its features take a narrow spike for a cosmic ray, unless they say otherwise."""

    exposure: PositiveFloat | None = None
    """Seconds per exposure. Without it, the detector's own setting is kept."""
    repeats: PositiveInt = 1
    """Exposures to average at each point."""
    timeout: PositiveFloat = 30
    """Seconds to wait for a frame beyond the exposure, where that is known."""
    saturation: PositiveFloat | None = None
    """The reading, of either sign, at which a channel or pixel is saturated."""
    calibration: Annotated[tuple[float, ...], Field(min_length=2)] | None = None
    """Coefficients `[a, b, c, ...]` that put channel `i`, from 0, at `a + b*i + c*i^2 + ...`."""
    axis_name: str | None = None
    """What the spectral axis is called, such as Raman shift."""
    axis_units: str | None = None
    """The units of the spectral axis."""
    dark: Path | None = None
    """A spectrum to subtract before features are computed. Stored spectra stay raw."""
    reference: Path | None = None
    """A spectrum to divide by before features are computed."""
    offset: float | None = None
    """What a channel reads at no exposure, such as a CCD's bias. It matters only where exposures
    differ, and by default it is then measured."""
    integrates: bool | None = None
    """Whether its values grow with the exposure, as counts do and rates do not. By default those
    of spectra, frames and scalers do."""

    def missing(self) -> list[str]:
        """The options still needed to drive real hardware."""
        return [name for name in self.needs if getattr(self, name) is None]

    def identity(self) -> dict[str, Any]:
        """The options that must not change within a store, as JSON values."""
        names = self.sources
        if names is None:
            own = self.model_dump(exclude=set(DetectorSettings.model_fields))
            names = [name for name, value in own.items() if value is None or _holds_text(value)]
        return self.model_dump(mode="json", include={"kind", "rows", *names})

    def lock_names(self) -> list[str]:
        """What no other campaign or detector may drive at the same time."""
        return []

    def signal_names(self, name: str) -> list[str]:
        """The names of the signals that it gives, if it is called `name`."""
        return [signal_name(name, OWN)]

    def signals(self, name: str) -> dict[str, "DetectorSettings"]:
        """Each of its signals, with the options that apply to it."""
        return dict.fromkeys(self.signal_names(name), self)

    def load(self) -> None:
        """Read the files that its readings need. Raises ValueError if one cannot be used."""

    def described(self, parts: dict[str, Description]) -> dict[str, Description]:
        """Its driver's signals, with those that `derived` adds."""
        return parts

    def derived(self, parts: dict[str, Signal]) -> dict[str, Signal]:
        """One exposure's signals, with any that are worked out from them and stored too."""
        return parts

    def left_out(self, frame: np.ndarray) -> np.ndarray:
        """Which pixels of a frame hold no counts."""
        return gaps_of(frame) | np.isnan(frame)

    def saturated(self, values: np.ndarray) -> np.ndarray:
        """Which values have reached the saturation level."""
        level = (self.saturation or np.inf) * (1 - 1e-6)
        return np.asarray((values >= level) | (values <= -level))

    def rows_of(self, frame: np.ndarray) -> np.ndarray:
        """The rows of a frame that make up its spectrum."""
        return frame

    def spectrum_of(self, signal: Signal) -> Signal:
        """A frame summed over its `rows`, without the pixels left out. Other signals pass."""
        if signal.values.ndim < 2:
            return signal
        rows, gaps = map(self.rows_of, (signal.values, self.left_out(signal.values)))
        return replace(signal, values=sum_rows(rows, gaps))

    def timing(self) -> dict[str, float]:
        """The PVs that set the exposure, with the values that make it `exposure`, or else 0."""
        return {}

    def spectral_axis(self, own: SpectralAxis | None, channels: int | None = None) -> SpectralAxis:
        """A detector's own axis, or else its channels' numbers, with this calibration and names."""
        own = own or SpectralAxis(None)
        values = np.arange(float(channels)) if own.values is None and channels else own.values
        if values is not None and self.calibration:
            values = np.polynomial.Polynomial(self.calibration)(np.arange(len(values)))
        return SpectralAxis(values, self.axis_name or own.name, self.axis_units or own.units)

    def open(self, client: "Client") -> Detector | DetectorDriver:
        """The detector, for a kind that uses Channel Access. It touches no hardware yet."""
        raise NotImplementedError

    def driver(self, connections: Connections) -> DetectorDriver:
        """The driver. A kind that has no use for Channel Access replaces this, and not `open`."""
        access = connections.shared(ChannelAccess)
        opened = self.open(access.client)
        if not isinstance(opened, DetectorDriver):
            return SimpleDriver(opened, access, self.dimensions)
        opened.attach(connections)
        return opened


class GuardSettings(Options):
    """A condition that must hold throughout every exposure."""

    pv: PV
    """The PV to watch. While it is disconnected or INVALID, the guard is not satisfied."""
    above: float | None = None
    """It must be greater than this."""
    below: float | None = None
    """It must be less than this."""
    equals: float | str | None = None
    """It must be this number, or the state or text of this name."""
    settle: NonNegativeFloat = 2
    """Seconds to wait after it recovers."""

    @model_validator(mode="after")
    def _satisfiable(self) -> Self:
        if (self.above is None and self.below is None) == (self.equals is None):
            raise ValueError("a guard needs `above` or `below` (or both), or else `equals`")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(f"nothing is above {self.above:g} and below {self.below:g}")
        return self
