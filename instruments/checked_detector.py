"""One detector, whatever its driver: the proofs that its data are new and mean what they did."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from ..common.signals import Description, Signal, SpectralAxis
from .changes import axis_change, calibration_change, exposure_change, frame_change
from .errors import Fault, Held, Refusal
from .frames import gaps_of, sum_rows
from .locks import LockFiles
from .options import DetectorSettings, signal_name
from .protocols import OWN, DetectorDriver, DetectorState
from .waiting import refuse_early


@dataclass
class Expected:
    """What a signal must show at every exposure. What is None is taken as next seen."""

    axis: np.ndarray | None = None
    own_axis: np.ndarray | None = None
    """The detector's own axis, which shows a moved grating even under a file's `calibration`."""
    exposure: float | None = None
    frame: tuple[tuple[int, ...], str] | None = None
    """The shape and pixel type, for a signal that is stored as a frame."""


class CheckedDetector:
    """Takes a driver through its exposures, and gives its signals as they are stored."""

    def __init__(
        self,
        name: str,
        options: DetectorSettings,
        driver: DetectorDriver,
        files: LockFiles,
        *,
        summed: bool,
        sample_axis: SpectralAxis | None = None,
    ) -> None:
        """`summed`: frames become spectra. `sample_axis` is a stand-in's, in the driver's place."""
        self.name, self.options, self.driver = name, options, driver
        self._files, self._summed, self._sample_axis = files, summed, sample_axis
        self._expected: dict[str, Expected] = {}
        self._last_seen: dict[str, tuple[tuple[int, ...], str]] = {}
        self._before = DetectorState()
        self._began = 0.0
        self.calibration: Mapping[str, float] = {}
        """What its driver must report. What is left out is taken as next seen."""
        self.leader: CheckedDetector | None = None
        """The detector whose exposure it takes, having none of its own."""

    @property
    def full_exposure(self) -> float | None:
        """Seconds of the full exposure, as last proved."""
        return next((e.exposure for e in self._expected.values() if e.exposure), None)

    @property
    def last_exposure(self) -> float | None:
        """Seconds of the latest exposure, by read-back."""
        return self._before.exposure

    @property
    def integrates(self) -> bool:
        """Whether its values grow with the exposure."""
        usual = bool(self.options.dimensions) or self.driver.triggered
        return usual if self.options.integrates is None else self.options.integrates

    @property
    def last_share(self) -> float | None:
        """The latest exposure over the full one, if it has an exposure of its own."""
        full, had = self.full_exposure, self.last_exposure
        if not (full and had):
            return None
        return had / full if exposure_change(full, had) else 1.0

    def describe(self) -> dict[str, Description]:
        """Its signals as they would be stored, read afresh."""
        return {name: self._as_stored(name, own) for name, own in self._own_descriptions().items()}

    def expect(self, signals: Mapping[str, Description]) -> None:
        """Say what earlier rows were taken with. From now on, anything else places a hold."""
        for name in self.options.signal_names(self.name):
            known = signals.get(name, Description(1))
            is_frame = known.dimensions == 2 and known.shape and known.dtype
            self._expected[name] = Expected(
                known.axis and known.axis.values,
                self._expected.get(name, Expected()).own_axis,
                known.exposure,
                (tuple(known.shape or ()), np.dtype(known.dtype).name) if is_frame else None,
            )

    def start(self, *, keep_expected: bool) -> None:
        """Forget what was seen, since the writes at a start may have changed it."""
        self._last_seen = {}
        if not keep_expected:
            self._expected, self.calibration = {}, {}

    def prove_settings(self) -> None:
        """Hold the instrument unless the axes and the full exposure are as expected."""
        for name, own in self._own_descriptions().items():
            self._prove(name, own.axis and own.axis.values, exposure=own.exposure)

    def prepare(self, share: float) -> None:
        """Get ready for an exposure of this share of the full one."""
        seconds = self.leader.last_exposure if self.leader else None
        if share != 1 and self.driver.triggered and not seconds:
            if not self.full_exposure:
                raise Refusal(f"the exposure of {self.name} is not known, so it cannot be changed")
            seconds = share * self.full_exposure
        self._before = self.driver.prepare(seconds)
        if seconds and self._before.exposure == 0:
            raise Refusal(f"{self.name} makes no exposure of {seconds:g} s: ask for a longer one")
        if seconds is None and not self.options.exposure:
            for name in self._expected:
                self._prove(name, None, exposure=self._before.exposure)

    def trigger(self) -> None:
        """Start the exposure."""
        self._began = time.monotonic()
        self.driver.trigger()

    def wait(self, meanwhile: Callable[[], None]) -> None:
        """Return once the exposure has ended, and no sooner than it can have."""
        self.driver.wait(meanwhile)
        if self.driver.timed:
            refuse_early(self.name, time.monotonic() - self._began, self._before.exposure)

    def read(self) -> dict[str, Signal]:
        """The signals of the exposure that has ended, proved new, whole and as expected."""
        parts, after = self.driver.read()
        refuse_stale(self.name, self._before, after)
        now = self.driver.calibration()
        if change := calibration_change(self.calibration, now):
            raise self._changed(self.name, change)
        self.calibration = {**now, **self.calibration}
        parts = self.options.derived(parts)
        named = {signal_name(self.name, part): signal for part, signal in parts.items()}
        return {name: self._checked(name, signal) for name, signal in named.items()}

    def _own_descriptions(self) -> dict[str, Description]:
        parts = self.options.described(self.driver.describe())
        if self.leader:
            parts = {part: replace(own, exposure=None) for part, own in parts.items()}
        if self._sample_axis:
            parts[OWN] = replace(parts[OWN], axis=self._sample_axis)
        return {signal_name(self.name, part): own for part, own in parts.items()}

    def _as_stored(self, name: str, own: Description) -> Description:
        shape, dtype = self._last_seen.get(name, (own.shape, own.dtype))
        if own.dimensions == 0:
            return replace(own, shape=(), dtype=dtype)
        axis = self.options.spectral_axis(own.axis, shape[-1] if shape else None)
        if own.dimensions == 2 and not self._summed:
            dtype = "float64" if self.options.repeats > 1 else dtype
            return replace(own, shape=shape, dtype=dtype, axis=axis)
        shape = None if axis.values is None else axis.values.shape
        return replace(own, dimensions=1, shape=shape, dtype="float64", axis=axis)

    def _checked(self, name: str, signal: Signal) -> Signal:
        values = signal.values
        if values.ndim == 0:
            if not np.isfinite(values):
                raise Fault(f"{name} reads {values}, which is not a number")
            return replace(signal, saturated=self.options.saturated(values))
        rows = self.options.rows_of(values) if values.ndim == 2 else values[None].astype(float)
        gaps = np.isnan(rows)
        if values.ndim == 2:
            gaps = self.options.rows_of(self.options.left_out(values))
        spectrum = sum_rows(rows, gaps)
        if not np.isfinite(spectrum).any():
            raise Fault(f"the detector gave an empty spectrum: no channel of {name} is a number")
        own, channels = self._sample_axis or signal.axis or SpectralAxis(None), len(spectrum)
        if own.values is not None and len(own.values) != channels:
            raise Fault(f"{name} has {channels} channels, but its axis has {len(own.values)}")
        if self._summed or values.ndim == 1:
            values = spectrum
        elif self.options.repeats > 1:  # A mean is in floats, where only NaN can mark a gap.
            values = np.where(gaps_of(values), np.nan, values.astype(float))
        seen = (values.shape, values.dtype.name)
        self._prove(name, own.values, channels=channels, frame=seen if values.ndim == 2 else None)
        self._last_seen[name] = seen
        axis = replace(self.options.spectral_axis(own), values=self._expected[name].axis)
        saturated = signal.saturated  # A driver gives it for a sum, in which it does not show.
        if saturated is None:
            saturated = (self.options.saturated(rows) & ~gaps).any(axis=0)
        return replace(signal, values=values, axis=axis, saturated=saturated)

    def _prove(
        self,
        name: str,
        own_axis: np.ndarray | None,
        *,
        channels: int | None = None,
        exposure: float | None = None,
        frame: tuple[tuple[int, ...], str] | None = None,
    ) -> None:
        """Hold the instrument if any of these, where known, is not as expected."""
        was = self._expected.setdefault(name, Expected())
        axis = self.options.spectral_axis(SpectralAxis(own_axis), channels).values
        now = Expected(axis, own_axis if self.options.calibration else None, exposure, frame)
        changes = [
            axis_change(was.axis, now.axis) or axis_change(was.own_axis, now.own_axis),
            exposure_change(was.exposure, now.exposure),
            frame_change(was.frame, now.frame),
        ]
        if any(changes):
            raise self._changed(name, "; ".join(filter(None, changes)))
        for field in fields(was):
            if getattr(was, field.name) is None:
                setattr(was, field.name, getattr(now, field.name))

    def _changed(self, name: str, how: str) -> Held:
        return self._files.place_hold(
            f"the detector has changed: for {name}, {how}. "
            "Change it back, or start afresh with --new"
        )


def refuse_stale(name: str, before: DetectorState, after: DetectorState) -> None:
    """Raise Fault unless a detector's data are new, and of the exposure that it was set to."""
    if change := exposure_change(before.exposure, after.exposure):
        raise Fault(f"{name} changed during the exposure: {change}")
    if after.mark is not None and after.mark == before.mark:
        raise Fault(f"{name} still holds its last data: nothing new came")
