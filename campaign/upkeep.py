"""What is due between two steps, and what is kept of it: offsets, darks and reference visits."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..instruments import Reading
from ..spectra.artefacts import clipped_channels
from ..spectra.scaling import find_offset, shows_no_growth, without_rays
from .budget import FULL
from .config.measuring import PeriodicJob
from .config.schema import CampaignSettings
from .dial import Dial
from .measurements import describe_signal, from_reading, make_features
from .store import durable, side_readings
from .store.reader import StoreReader
from .store.side_readings import BACKGROUND_KINDS, Background, Backgrounds, SideReading

READINGS = 3
"""Full measurements to a dark or a visit: enough to outvote a cosmic ray, and to show the noise."""
MOST_SHORT = 8
"""The most short exposures that go into an offset."""
TOTAL = "total signal"
"""What a visit follows if the campaign has no features."""


def unknown_offsets(settings: CampaignSettings) -> list[str]:
    """The signals whose offset must be measured before their exposure may vary."""
    if not settings.instrument or settings.instrument.stand_in:
        return []
    return [
        name
        for name in settings.used_spectra
        if (one := settings.signals[name]).offset is None
        and one.integrates is not False
        and not one.counts_photons
    ]


def offset_exposures(dial: Dial, share: float) -> list[float]:
    """The exposures that measure the offset for this share: short ones around one long one.

    In that order, a sample that fades meanwhile has the same strength in both.
    """
    least = min(share, dial.share(dial.shortest))
    short, long = (least, 1) if least < FULL else (1, 3)
    count = min(MOST_SHORT, max(4, math.floor(long / short)))
    shares = [*[short] * (count // 2), long, *[short] * (count - count // 2)]
    return [one * (dial.exposure or 1) for one in shares]


class Upkeep:
    """A campaign's side readings. A follow-up stage carries on from those of the overview."""

    def __init__(self, settings: CampaignSettings, reader: StoreReader) -> None:
        self._settings, self._unknown = settings, unknown_offsets(settings)
        if not reader.count:  # With no row, the file may yet have changed in any way.
            for file in side_readings.files(reader.path):
                durable.remove(file)
        earlier = side_readings.of_sample(reader)
        inherited = [file for file, about in earlier if about.kind in BACKGROUND_KINDS]
        if inherited and not reader.count and reader.parent():
            about, arrays = side_readings.read(inherited[-1])
            copy = about.model_copy(update={"step": 0})
            side_readings.save(reader.path, copy, Background(arrays).arrays)
        self._done = {about.job: about.time for _, about in earlier}
        self.background = Backgrounds(reader.path).at(reader.count)
        """The offsets and darks that hold now."""
        is_real = bool(settings.instrument and not settings.instrument.stand_in)
        jobs = (job for job in settings.periodic if is_real or job.revisit)
        self._jobs = [(job.key, job) for job in sorted(jobs, key=lambda job: bool(job.revisit))]

    def due(self, since: float) -> PeriodicJob | None:
        """The next job whose time has come. None is done twice `since` the last step or wait."""
        now = time.time()
        for key, job in self._jobs:
            last = self._done.get(key, 0)
            if last < since and now - last >= job.every:
                return job
        return None

    def offset_exposures(self, dial: Dial, seconds: float | None) -> list[float]:
        """The exposures that must measure the offset before a measurement of this length."""
        share, is_known = dial.share(seconds), all(map(self.background.has_offset, self._unknown))
        return [] if is_known or dial.by_repeats or share == 1 else offset_exposures(dial, share)

    def dark_exposures(self, dial: Dial) -> list[float]:
        """The short exposures that go with a dark, since the offset drifts with it."""
        share = dial.share(dial.shortest)
        scouts = self._unknown and not dial.by_repeats and share < FULL
        return [share * (dial.exposure or 1)] * MOST_SHORT if scouts else []

    def keep_offset(self, store: Path, step: int, readings: Sequence[Reading]) -> None:
        """Store the offsets that readings of `offset_exposures` show."""
        short, arrays = list(readings), {}
        long = short.pop((len(readings) - 1) // 2)
        if long.monitor and short[0].monitor and long.share * FULL > short[0].share:
            growth = math.log(long.monitor / short[0].monitor, long.share / short[0].share)
            if growth > 0.5:
                raise ValueError(
                    "The monitor grows with the exposure. List it under `detectors` as a scalar "
                    "with `integrates: true`, and name that as the `monitor`."
                )
        for name in self._unknown:
            shorts, whole = self._spectra(name, short), self._spectra(name, [long])[0]
            ratio = short[0].signals[name].share / long.signals[name].share
            if ratio < FULL and shows_no_growth(shorts, whole, ratio):
                raise ValueError(
                    f"{name} is about as strong in a short exposure as in a long one. If it is a "
                    "rate or a mean, give its detector `integrates: false`; if not, its `offset`."
                )
            arrays |= _offset(name, shorts, whole, ratio) | {f"long:{name}": whole}
        self._save(store, SideReading(kind="offset", step=step), arrays)

    def keep_dark(
        self,
        store: Path,
        step: int,
        job: PeriodicJob,
        full: Sequence[Reading],
        short: Sequence[Reading],
    ) -> None:
        """Store a new dark, and with any readings of `dark_exposures`, a new offset."""
        arrays = {}
        for name in self._settings.used_spectra:
            darks = self._spectra(name, full, masked=False)
            dark = without_rays(darks).mean(axis=0)
            arrays |= {f"dark:{name}": dark, f"full:{name}": darks}
            if short and name in self._unknown:
                ratio = short[0].signals[name].share
                arrays |= _offset(name, self._spectra(name, short, masked=False), dark, ratio)
        self._save(store, SideReading(kind="dark", step=step, job=job.key), arrays)

    def keep_visit(
        self, store: Path, step: int, job: PeriodicJob, point: np.ndarray, readings: list[Reading]
    ) -> None:
        """Store the raw signals of a visit to a reference point, with their features."""
        settings = self._settings
        signals = {name: describe_signal(one) for name, one in readings[0].signals.items()}
        taken = (from_reading(settings, point, one, self.background) for one in readings)
        found = make_features(settings, signals).extract_all(dict(enumerate(taken))).values()
        values = {name: [one.values[name] for one in found] for name in settings.results}
        totals = [float(np.nansum(one.corrected)) for one in found if one.corrected is not None]
        about = SideReading(
            kind="revisit",
            step=step,
            job=job.key,
            point=point.tolist(),
            values=values or {TOTAL: totals},
            definitions=settings.feature_definitions,
        )
        raw = {f"full:{n}": np.array([one.signals[n].values for one in readings]) for n in signals}
        self._save(store, about, raw)

    def keep_done(self, store: Path, step: int, job: PeriodicJob) -> None:
        """Store that a job has had its turn, with nothing to show for it."""
        self._save(store, SideReading(kind=job.kind, step=step, job=job.key), {})

    def _spectra(
        self, name: str, readings: Sequence[Reading], *, masked: bool = True
    ) -> np.ndarray:
        """A signal's raw spectra, (readings, channels). If `masked`, saturated channels are NaN."""
        rows = []
        for signal in (self._settings.signals[name].spectrum_of(r.signals[name]) for r in readings):
            values = signal.values.astype(float)
            at_limit = clipped_channels(values) | np.asarray(signal.saturated, bool)
            rows.append(np.where(at_limit & masked, np.nan, values))
        return np.array(rows)

    def _save(self, store: Path, about: SideReading, arrays: dict[str, np.ndarray]) -> None:
        changes_background = about.kind in BACKGROUND_KINDS
        arrays = self.background.arrays | arrays if changes_background else arrays
        side_readings.save(store, about, arrays)
        self.background = Background(arrays) if changes_background else self.background
        self._done[about.job] = about.time


def _offset(name: str, short: np.ndarray, long: np.ndarray, ratio: float) -> dict[str, np.ndarray]:
    """A signal's offset, with the short exposures behind it. One that does not vary needs none."""
    offset = find_offset(short, long, ratio) if ratio < 1 else np.zeros_like(long)
    return {f"offset:{name}": offset, f"short:{name}": short}
