"""The `instrument:` block of a campaign file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..common.options import Options
from ..common.signals import SPECTRUM
from .area_settings import AreaSettings
from .axis_settings import AxisSettings
from .epics.names import plain
from .frame_settings import forget_files
from .kinds import DETECTORS
from .layout import Layout, narrowed, recorded_layout, within
from .options import DetectorSettings, GuardSettings
from .shutter import ShutterSettings
from .standins.synthetic import SYNTHETIC_AXES
from .station.options import Code, NamedCode, StationSpectrum, station_signal, timed_alike
from .writes import PV, Write, Writes

if TYPE_CHECKING:
    from ..spectra import SpectralMap


def _of_its_kind(block: Any) -> Any:
    return DETECTORS.build({"kind": "waveform"} | block) if isinstance(block, dict) else block


NAMED = TypeAdapter(dict[str, Annotated[Any, BeforeValidator(_of_its_kind)]])
NAMED_BY_STATION = TypeAdapter(dict[str, Annotated[Any, BeforeValidator(station_signal)]])
Sample = Annotated[Literal["synthetic"] | Path, Field(union_mode="left_to_right")]


def _names_code(info: ValidationInfo) -> bool:
    """Whether the block names a station's code. A setting that was refused is not in `data`."""
    return bool(info.data.get("python", True) or info.data.get("bluesky", True))


def _any_gives(signals: Iterable[DetectorSettings], option: str) -> bool:
    return any(getattr(signal, option, None) for signal in signals)


class InstrumentSettings(Options):
    """The stage, the detectors and the beamline around them, or a stand-in for them all."""

    simulate: Sample | None = None
    """A recorded map, a finished store or `synthetic`, to serve from the built-in IOC."""
    replay: Path | None = None
    """A recorded map or a finished store to look spectra up in, with no EPICS."""
    python: NamedCode | None = None
    """A function that moves and measures, as `module:function`, in a module beside the file."""
    bluesky: NamedCode | None = None
    """A RunEngine, as `module:name`. Axes and detectors are that module's devices, by name."""
    axes: dict[str, AxisSettings] = Field(default_factory=dict)
    """The inputs, by name. A stand-in supplies its own, whose ranges these can narrow."""
    area: AreaSettings | None = None
    """The part of two axes' ranges to measure in: a circle, a polygon or a mask image."""
    detector: SerializeAsAny[DetectorSettings] | None = None
    """The detector. A stand-in needs none of its PVs."""
    detectors: dict[str, SerializeAsAny[DetectorSettings]] = Field(default_factory=dict)
    """In place of `detector`, several that are exposed together. Each is stored under its name."""
    guards: tuple[GuardSettings, ...] = ()
    """Conditions without which the campaign waits."""
    order: tuple[str, ...] = ()
    """Axes to move one after another, before the rest. By default all move together."""
    settle: NonNegativeFloat = 0
    """Seconds to wait between a move and the exposure."""
    monitor: PV | None = None
    """Beam intensity, which features divide by: a scalar detector, or a PV read after exposing."""
    log: dict[str, PV] = Field(default_factory=dict)
    """Numeric PVs to store with each point, by name. One that cannot be read is stored as NaN."""
    at_start: Writes = Field(default_factory=dict)
    """Values to write, in order, before the first move and after a pause: `{PV: value}`."""
    at_end: Writes = Field(default_factory=dict)
    """Values to write when a run ends, however it ends, and while it is paused or held."""
    shutter: ShutterSettings | None = None
    """A shutter that is open only during exposures."""
    park: dict[str, float] = Field(default_factory=dict)
    """Where to send axes after `at_end`, in the stage's own coordinates, unless it is held."""
    lock: PV | None = None
    """A string PV by which campaigns on different machines keep off each other's motors."""
    addresses: tuple[str, ...] = ()
    """Where to look for PVs, in place of `EPICS_CA_ADDR_LIST` and `EPICS_PVA_ADDR_LIST`: each
    `host`, `host:port` for Channel Access, or `pva://host:port`."""
    timeout: PositiveFloat = 5
    """Seconds that an IOC may take to answer before it counts as unreachable."""

    @property
    def code(self) -> Code | None:
        """The station's own code, if that drives the hardware."""
        return None if self.stand_in else self.python or self.bluesky

    @property
    def inputs(self) -> dict[str, AxisSettings]:
        """The axes that are searched over."""
        return {name: axis for name, axis in self.axes.items() if not axis.follows}

    @property
    def followers(self) -> dict[str, AxisSettings]:
        """The axes that follow the inputs. A stand-in has none."""
        return {} if self.stand_in else {n: axis for n, axis in self.axes.items() if axis.follows}

    @property
    def named_detectors(self) -> dict[str, DetectorSettings]:
        """The detectors in use. A stand-in has one, which is the first spectral one of the file."""
        named = {SPECTRUM: self.detector} if self.detector else self.detectors
        if self.python or self.bluesky:
            named = timed_alike(named or {SPECTRUM: StationSpectrum()})
        if not self.stand_in:
            return dict(named)
        spectral = [(name, options) for name, options in named.items() if options.dimensions]
        return dict(spectral[:1]) or {SPECTRUM: DetectorSettings()}

    @property
    def signals(self) -> dict[str, DetectorSettings]:
        """Each signal's name, with the options that apply to it."""
        named = self.named_detectors.items()
        return {signal: own for name, one in named for signal, own in one.signals(name).items()}

    @property
    def monitor_signal(self) -> str | None:
        """The signal that is the monitor, if `monitor` names one and not a PV."""
        return self.monitor if self.monitor in self.signals else None

    @property
    def closing(self) -> Writes:
        """The writes that leave the instrument safe: the shutter's, and then `at_end`."""
        return (self.shutter.close if self.shutter else {}) | self.at_end

    @property
    def detector_locks(self) -> list[str]:
        """The lock names of the real detectors."""
        if self.code:
            return [self.code.module]
        detectors = () if self.stand_in else self.named_detectors.values()
        return [name for options in detectors for name in options.lock_names()]

    @property
    def stand_in(self) -> bool:
        """Whether a simulation or a replay takes the hardware's place. Its PVs are then unused."""
        return bool(self.simulate or self.replay)

    @property
    def axis_pvs(self) -> list[str]:
        """The real PVs that a campaign would move, or the lock names of a station's own axes."""
        if self.code:
            return [self.code.lock_name(name) for name in self.axes]
        return [] if self.stand_in else [axis.pv for axis in self.axes.values() if axis.pv]

    def layout(self, recorded: "SpectralMap | None" = None) -> Layout:
        """Where this instrument can measure. `recorded` is the map that a stand-in names."""
        if self.simulate == "synthetic":
            return Layout(narrowed(SYNTHETIC_AXES, self.inputs), shape=self.area)
        if self.stand_in:
            if recorded is None:
                raise ValueError(f"load {self.simulate or self.replay} and pass it as `recorded`")
            return replace(recorded_layout(recorded, self.inputs), shape=self.area)
        axes = [axis.as_axis(name) for name, axis in self.inputs.items()]
        return Layout(axes, shape=self.area, followers=self.followers)

    def load_files(self) -> None:
        """Read the detectors' masks and geometries afresh, or raise ValueError."""
        forget_files()
        for detector in () if self.stand_in else self.named_detectors.values():
            detector.load()

    def refuse_writes(self, writes: Writes) -> None:
        """Raise ValueError for a write, ahead of measuring, that moves an axis or is undone."""
        self._refuse_axis_writes(writes)
        self._refuse_shutter_pvs(writes, "remove the write to")
        for detector in () if self.stand_in else self.named_detectors.values():
            timing = {plain(pv): value for pv, value in detector.timing().items()}
            for pv, write in writes.items() if detector.exposure else ():
                value = write.value if isinstance(write, Write) else write
                if timing.get(plain(pv), value) != value:
                    raise ValueError(
                        f"writing {value} to {pv} contradicts the detector's `exposure` of "
                        f"{detector.exposure:g} s: leave one of them out"
                    )

    def refuse_origin(self, origin: Mapping[str, float]) -> None:
        """Raise ValueError if a sample at this origin lies beyond where the axes may go."""
        if self.stand_in:
            return
        for name, shift in origin.items():
            for end in self._axis(name).range or ():
                what = f"with its origin at {shift:g}, {name} would go to {end + shift:g}, which"
                self._refuse_place(name, end + shift, what)

    def _axis(self, name: str) -> AxisSettings:
        if name not in self.axes:
            raise ValueError(f"there is no axis {name!r}; the axes are {', '.join(self.axes)}")
        return self.axes[name]

    def _refuse_place(self, name: str, place: float, what: str) -> None:
        allowed = self._axis(name).limits or self._axis(name).range
        if allowed and not within(place, *allowed):
            raise ValueError(
                f"{what} is outside {list(allowed)}: give the axis `limits` that include it"
            )

    def _refuse_axis_writes(self, writes: Writes) -> None:
        """A plain write to an axis would get round its range and its holds."""
        records = {plain(pv).partition(".")[0] for pv in self.axis_pvs}
        for pv in writes:
            record, _, field = plain(pv).partition(".")
            if record in records and re.fullmatch("|[DR]?VAL|RLV|(TW|JOG|HOM)[FR]|SPMG", field):
                raise ValueError(f"writing {pv} would move an axis unchecked: use `park` instead")

    def _refuse_shutter_pvs(self, pvs: Iterable[str], fix: str) -> None:
        for pv in pvs:
            if self.shutter and plain(pv) in self.shutter.pvs:
                raise ValueError(f"the `shutter` is open only during exposures: {fix} {pv}")

    def _check_station(self) -> None:
        """Refuse what a station's own code would ignore."""
        if self.detector and self.detector.dimensions == 2:
            raise ValueError("a lone `detector` gives a spectrum: name this one under `detectors`")
        if self.stand_in:
            return
        if with_pvs := [name for name, axis in self.axes.items() if axis.pv]:
            raise ValueError(f"{self.code} moves axis {with_pvs[0]}, so remove its PVs")
        if self.python and self.bluesky:
            raise ValueError("give `python` or `bluesky`, not both")
        signals = self.named_detectors.values()
        if self.bluesky:
            if self.park:
                raise ValueError("`labscout stop` could not `park` a bluesky station: remove it")
            if any(s.exposure for s in signals) and not _any_gives(signals, "exposure_signal"):
                raise ValueError("an `exposure` needs an `exposure_signal`, which it is written to")
            return
        for option in ("park", "order", "settle", "shutter"):
            if getattr(self, option):
                raise ValueError(f"{self.code} moves the stage, so `{option}` belongs there")
        for option in ("device", "field", "axis_field", "exposure_signal"):
            if _any_gives(signals, option):
                raise ValueError(f"a detector's `{option}` has no meaning for a function")

    @field_validator("detector", mode="before")
    @classmethod
    def _detector_of_its_kind(cls, block: Any, info: ValidationInfo) -> Any:
        return station_signal(block) if _names_code(info) else _of_its_kind(block)

    @field_validator("detectors", mode="before")
    @classmethod
    def _detectors_of_their_kinds(cls, blocks: Any, info: ValidationInfo) -> Any:
        if not isinstance(blocks, dict):
            return blocks
        named = NAMED_BY_STATION if _names_code(info) else NAMED
        return named.validate_python(blocks)  # So that a mistake is reported under its name.

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.detector and self.detectors:
            raise ValueError("give `detector` or `detectors`, not both")
        if self.detector and not self.detector.dimensions:
            raise ValueError("a lone `detector` gives a spectrum: name this one under `detectors`")
        if getattr(self.detector, "poni", None):
            raise ValueError("a lone `detector` keeps no frames: name this one under `detectors`")
        for name in self.detectors:
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
                raise ValueError(f"name the detector {name!r} with letters, digits and _ only")
        names = [s for name, one in self.detectors.items() for s in one.signal_names(name)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two detectors would both store {twice[0]}: rename one of them")
        if self.monitor_signal and self.signals[self.monitor_signal].dimensions:
            raise ValueError(f"the monitor must be one number, and {self.monitor} is not")
        if self.simulate and self.replay:
            raise ValueError("give `simulate` or `replay`, not both")
        if (self.python or self.bluesky) and self.named_detectors:
            self._check_station()
        if self.stand_in:
            return self
        if not self.inputs:
            raise ValueError("give `axes` to search over, or a stand-in: `simulate` or `replay`")
        if self.followers and not self.named_detectors:
            raise ValueError("only an instrument with a detector can have one axis follow others")
        for name, axis in self.axes.items():
            axis.as_axis(name)
            if self.named_detectors and not axis.pv and not self.code:
                raise ValueError(f"axis {name} needs a `motor`, or a `setpoint` and `readback`")
        if self.axis_pvs and not self.named_detectors:
            raise ValueError("axes with PVs need a `detector`")
        if len(set(map(plain, self.axis_pvs))) < len(self.axis_pvs):
            raise ValueError("two axes name the same PV")
        for name, detector in self.named_detectors.items():
            if missing := " and ".join(f"`{option}`" for option in detector.missing()):
                raise ValueError(
                    f"the detector {'' if self.detector else name + ' '}needs {missing}"
                )
        started = list(map(plain, self.detector_locks))
        if twice := [name for name in started if started.count(name) > 1]:
            raise ValueError(f"two detectors are started by {twice[0]}: keep one of them")
        for name in self.order:
            self._axis(name)
        for name, place in self.park.items():
            self._refuse_place(name, place, f"parking {name} at {place:g}")
        self.refuse_writes(self.at_start)
        self._refuse_axis_writes(self.closing | (self.shutter.open if self.shutter else {}))
        self._refuse_shutter_pvs(self.at_end, "it is closed at every end, so remove `at_end`'s")
        self._refuse_shutter_pvs((guard.pv for guard in self.guards), "remove the guard on")
        return self
