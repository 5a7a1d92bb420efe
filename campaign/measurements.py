"""What features are computed from: the same whether a reading is new or comes from a store."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..common.signals import Description, Signal, SpectralAxis
from ..instruments import DetectorSettings, Reading
from ..spectra import Extracted, Extractor
from ..spectra.by_signal import Measurement, SignalFeatures
from ..spectra.joint import Raw
from ..spectra.scaling import Scaling
from .config.schema import CampaignSettings
from .store.columns import EXPOSURE_SHARE, LIVE_SHARE, LOWEST_REPEAT, SATURATED, Key
from .store.reader import StoreReader
from .store.side_readings import Background, Backgrounds

MAX_STORED_VALUES = 250_000_000
"""Budget times channels. The spectra are held in memory, 2 GB of them at this limit."""


def make_extractor(settings: CampaignSettings, signal: str | None, axis: np.ndarray) -> Extractor:
    """The features of one signal, on its axis. Users' code beside the file is importable."""
    if isinstance(settings.budget, int) and len(axis) * settings.budget > MAX_STORED_VALUES:
        raise ValueError(
            f"{settings.budget:,} spectra of {len(axis):,} channels are more than the limit of "
            f"{MAX_STORED_VALUES:,} values. Lower `budget`, or have the detector bin its channels."
        )
    if str(settings.file.parent) not in sys.path:
        sys.path.append(str(settings.file.parent))
    detector = settings.signals[signal] if signal else DetectorSettings()
    own = settings.features_of(signal)
    others = {*settings.features, *settings.scalars} - own.keys()
    return Extractor(own, axis, dark=detector.dark, reference=detector.reference, given=others)


def make_features(settings: CampaignSettings, signals: Mapping[str, Description]) -> SignalFeatures:
    """The campaign's features, of the signals whose axes are known. Refuses any that cannot be."""
    extractors = {
        name: make_extractor(settings, name, axis)
        for name in settings.used_spectra
        if (axis := axis_values(signals.get(name))) is not None
    }
    of_numbers, instrument = make_extractor(settings, None, np.empty(0)), settings.instrument
    recorded = bool(instrument and instrument.stand_in and instrument.simulate != "synthetic")
    return SignalFeatures(of_numbers, extractors, settings.main_signal, recorded=recorded)


def axis_values(signal: Description | None) -> np.ndarray | None:
    """What a signal's channels stand for, if that is known."""
    return signal.axis.values if signal and signal.axis else None


def describe_signal(signal: Signal) -> Description:
    """A signal as it has come. Channels that stand for nothing else are numbered."""
    values, axis = signal.values, signal.axis or SpectralAxis(None)
    if values.ndim and axis.values is None:
        axis = SpectralAxis(np.arange(float(values.shape[-1])), axis.name, axis.units)
    axis = axis if values.ndim else None
    return Description(values.ndim, values.shape, values.dtype.name, axis, signal.units)


def lowest_repeat(signal: Signal) -> np.ndarray | None:
    """Each channel's least value over the repeats: a line is in it, and a cosmic ray is not.

    One exposure says nothing of that, nor do the identical repeats of a recording.
    """
    repeats = signal.repeats
    if repeats is None or all(np.array_equal(one, repeats[0], True) for one in repeats[1:]):
        return None
    return repeats.min(axis=0).astype(float)


def from_reading(
    settings: CampaignSettings, point: np.ndarray, reading: Reading, background: Background
) -> Measurement:
    """A reading that was aimed at a point."""
    spectra, numbers = {}, Extracted({})
    scalars, used = settings.scalars, settings.used_spectra
    for name, signal in reading.signals.items():
        if name in scalars:
            value = _scaling(settings, background, name, signal.share).to_full(signal.values)
            _add_number(numbers, name, value, signal.saturated)
        elif name in used:
            values = settings.signals[name].spectrum_of(signal).values.astype(float)
            divisor, lowest = _divisor(reading.monitor, signal.live), lowest_repeat(signal)
            scaling = _scaling(settings, background, name, signal.share)
            spectra[name] = raw = Raw(point, values, signal.saturated, divisor, lowest, scaling)
            if signal.values.ndim == 2:
                spectra[name] = _with_frame(raw, settings.signals[name], signal.values.view)
    return Measurement(spectra, numbers)


def from_store(
    settings: CampaignSettings,
    reader: StoreReader,
    steps: range,
    stored_as: Mapping[str, str] | None = None,
) -> dict[int, Measurement]:
    """Those of some steps that have signals.

    For another campaign's store, `stored_as` gives its name for each signal that is to be read.
    """

    def rows(key: Key) -> Any:
        """A column's rows, with None for each that is blank."""
        if key not in reader.arrays:
            return [None] * len(steps)
        values = reader.column(key, steps.start, steps.stop)
        return [None if np.isnan(row).all() else row for row in values]

    found = {
        step: Measurement({}, Extracted({}))
        for step, has_signals in zip(
            steps, reader.has_signals(steps.start, steps.stop), strict=True
        )
        if has_signals
    }
    points, monitors = rows("target"), rows("monitor")
    backgrounds = Backgrounds(reader.path)
    for name in (*settings.scalars, *settings.used_spectra):
        stored = name if stored_as is None else stored_as.get(name)
        if stored is None or stored not in reader.signals:
            continue
        saturated, lives, lowest = (
            rows(column.key(stored)) for column in (SATURATED, LIVE_SHARE, LOWEST_REPEAT)
        )
        shares = reader.shares(EXPOSURE_SHARE.key(stored), steps.start, steps.stop).tolist()
        is_number = name in settings.scalars
        values = rows(stored) if is_number else _spectra(reader, stored, settings, name, steps)
        for step, (spectra, numbers) in found.items():
            row = step - steps.start
            scaling = _scaling(settings, backgrounds.at(step), name, shares[row], stored)
            if is_number:
                value = None if values[row] is None else scaling.to_full(values[row])
                _add_number(numbers, name, value, saturated[row])
            elif not np.isnan(values[row]).all():
                divisor = _divisor(monitors[row], lives[row])
                spectra[name] = raw = Raw(
                    points[row], values[row], saturated[row], divisor, lowest[row], scaling
                )
                if reader.signals[stored].dimensions == 2:
                    read = partial(_stored_frame, reader, stored, step)
                    spectra[name] = _with_frame(raw, settings.signals[name], read)
    return found


def _spectra(
    reader: StoreReader, stored: str, settings: CampaignSettings, name: str, steps: range
) -> np.ndarray:
    """A signal's raw spectra. A frame is read only if the store lacks its spectrum."""
    spectra = reader.spectra(steps.start, steps.stop, stored)
    if reader.signals[stored].dimensions == 2:
        lacking = np.isnan(spectra).all(axis=1) & reader.has_signals(steps.start, steps.stop)
        for row in np.flatnonzero(lacking).tolist():
            frame = reader.column(stored, steps[row], steps[row] + 1)[0]
            if not reader.is_lost(stored, steps[row]):
                spectra[row] = settings.signals[name].spectrum_of(Signal(frame)).values
    return spectra


def _stored_frame(reader: StoreReader, stored: str, step: int) -> np.ndarray:
    frame = reader.column(stored, step, step + 1)[0]
    if reader.is_lost(stored, step):
        raise ValueError("its frame is damaged")
    return frame


def _with_frame(raw: Raw, detector: DetectorSettings, read: Callable[[], np.ndarray]) -> Raw:
    """A frame's spectrum, from which a feature can get the frame, scaled as the spectrum is."""

    def corrected() -> np.ndarray:
        frame = read()
        left_out = detector.left_out(frame)
        summed = np.maximum((~detector.rows_of(left_out)).sum(axis=0), 1)
        by_pixel = raw.scaling._replace(offset=raw.scaling.offset / summed)
        return by_pixel.to_full(np.where(left_out, np.nan, frame.astype(float))) / (
            raw.monitor or 1
        )

    return raw._replace(frame=corrected)


def _divisor(monitor: float | None, live: float | None) -> float:
    """What a spectrum is divided by, once it is scaled to the full exposure and has no dark."""
    return float(np.prod([factor for factor in (monitor, live) if factor is not None]))


def _scaling(
    settings: CampaignSettings,
    background: Background,
    name: str,
    share: float,
    stored: str | None = None,
) -> Scaling:
    """The file's own `offset` comes before one that was measured. A stand-in has none."""
    scaling, offset = background.scaling(stored or name, share), settings.signals[name].offset
    if offset is None or (settings.instrument and settings.instrument.stand_in):
        return scaling
    return scaling._replace(offset=offset)


def _add_number(numbers: Extracted, name: str, value: Any, saturated: Any) -> None:
    numbers.values[name] = number = np.nan if value is None else float(value)
    if not np.isfinite(number):
        numbers.problems[name] = "the detector gave no number"
    elif np.any(saturated):
        numbers.lower_bounds.add(name)
