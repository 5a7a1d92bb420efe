"""Tell narrow lines from cosmic rays: a line recurs in its channel, and a ray does not."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .artefacts import SIGNIFICANCE, Spike, find_spikes, narrow_peaks, typical_step

ALIKE = 0.5
"""A peak that has this share of a spike's height accounts for all of it."""

TALLER = 1.5
"""A spike this many times as tall as any other in a line's channel may hold a ray as well."""

FALSE_LINES = 0.02
"""The chance accepted that, anywhere in a campaign, rays share a channel as often as a line did."""

NEAREST, FALSE_NEIGHBOURS = 8, 5e-4
"""How many spectra are a spike's neighbours, and the chance accepted that rays in them match it."""


@dataclass
class Verdict:
    """What is known so far of one spike."""

    spike: Spike
    share: float = 0.0
    """How much of the spike is real: 0 for a ray, 1 for a line, and between for a ray on a line."""
    doubtful: bool = True
    """Whether another measurement is needed to be sure."""
    repeated: bool = False
    """Whether another exposure of the same point has settled it."""


@dataclass
class _Exposure:
    """One distinct spectrum."""

    number: int
    steps: list[int]
    verdicts: list[Verdict]
    values: np.ndarray
    noise: float
    length: float
    """Its share of the full exposure."""

    def would_show(self, spike: Spike, seen_in: "_Exposure") -> bool:
        """Whether a spike of another exposure, if it were real, would stand out of this noise."""
        return self.length >= seen_in.length or spike.height > SIGNIFICANCE * self.noise


class _Sighting(NamedTuple):
    """A narrow peak in some channel of an exposure."""

    exposure: _Exposure
    height: float
    is_spike: bool

    def supports(self, spike: Spike) -> bool:
        # A peak with shoulders is never removed, so it must not shelter a far taller ray.
        return self.is_spike or self.height >= ALIKE * spike.height


class Lines:
    """Judges the spikes in the spectra of one sample. The same spectra give the same verdicts.

    Another exposure of the same point settles a spike. Without one, a spike is a line if its
    channel shows one more often than rays would by chance, overall or at the nearest points.
    """

    def __init__(self, channels: int, *, recorded: bool = False) -> None:
        """With `recorded`, all exposures of one point hold the same rays, and so count as one."""
        self._recorded = recorded
        self._by_step: dict[int, _Exposure] = {}
        self._by_content: dict[bytes, _Exposure] = {}
        self._by_point: dict[bytes, list[_Exposure]] = defaultdict(list)
        self._points = np.empty((0, 0))
        """Of each exposure, (exposures, inputs)."""
        self._sightings: dict[int, list[_Sighting]] = defaultdict(list)
        self._unexplained: dict[int, list[tuple[_Exposure, Verdict]]] = defaultdict(list)
        self._spike_counts = np.zeros(channels, dtype=int)
        self._tallest = np.zeros((channels, 2))
        """The two greatest heights seen in each channel, ascending."""
        self._is_line = np.zeros(channels, dtype=bool)
        self._changed: set[int] = set()

    def verdicts(self, step: int) -> list[Verdict]:
        """The spikes of a step's spectrum, as they are judged now."""
        return self._by_step[step].verdicts if step in self._by_step else []

    def copies(self, step: int) -> list[int]:
        """The steps, this among them, that gave the very same spectrum, as a recording does."""
        return self._by_step[step].steps

    def has_point(self, point: np.ndarray) -> bool:
        """Whether a spectrum of this point has been taken in."""
        return point.tobytes() in self._by_point

    def add(
        self,
        step: int,
        point: np.ndarray,
        values: np.ndarray,
        lowest: np.ndarray | None = None,
        length: float = 1,
    ) -> set[int]:
        """Take in a spectrum, and return the earlier steps whose verdicts it changed.

        `lowest` is each channel's least value over the repeats of which `values` is the mean.
        Both were scaled from an exposure of this `length`, as a share of the full one.
        """
        content, here = _fingerprint(point, values), self._by_point[point.tobytes()]
        if original := self._by_content.get(content):
            original.steps.append(step)
            self._by_step[step] = original
            return set()
        counts = values * length  # Scaled up, a single photon would pass for a ray.
        verdicts = [Verdict(spike.times(1 / length)) for spike in find_spikes(counts)]
        noise = typical_step(counts[np.isfinite(counts)]) / length
        number = len(self._points)
        new = _Exposure(number, [step], verdicts, values.astype(np.float32), noise, length)
        self._by_step[step] = self._by_content[content] = new
        self._points = np.vstack([self._points.reshape(-1, point.size), point])
        self._changed = set()
        twins, others = (here, []) if self._recorded else ([], here)
        sighted = self._note_peaks(new, twins)

        for verdict in verdicts:
            repeats = [other.values for other in others if other.would_show(verdict.spike, new)]
            repeats += [] if lowest is None else [lowest]
            for repeat in repeats:
                self._settle(new, verdict, repeat)
            if not repeats:
                self._unexplained[verdict.spike.apex].append((new, verdict))
        for other in others:
            for verdict in other.verdicts:
                if new.would_show(verdict.spike, other):
                    self._settle(other, verdict, values)
        here.append(new)
        for channel in sighted:
            self._judge_channel(channel)
        return self._changed - {step}

    def _note_peaks(self, exposure: _Exposure, twins: list[_Exposure]) -> list[int]:
        """Record an exposure's spikes and other narrow peaks, and return their channels."""
        peaks = narrow_peaks(exposure.values, SIGNIFICANCE * exposure.noise)
        seen = {channel: _Sighting(exposure, height, False) for channel, height in peaks.items()}
        for spike in (verdict.spike for verdict in exposure.verdicts):
            seen |= dict.fromkeys(spike.core, _Sighting(exposure, spike.height, True))
        numbers = {twin.number for twin in twins}
        for channel, sighting in seen.items():
            if twins and any(one.exposure.number in numbers for one in self._sightings[channel]):
                continue
            self._spike_counts[channel] += sighting.is_spike
            self._sightings[channel].append(sighting)
            if sighting.height > self._tallest[channel, 0]:
                self._tallest[channel] = sorted([sighting.height, self._tallest[channel, 1]])
        return sorted(seen)

    def _settle(self, exposure: _Exposure, verdict: Verdict, repeat: np.ndarray) -> None:
        """Keep as much of a spike as another exposure of its point shows above the noise."""
        seen = verdict.spike.height_in(repeat)
        share = seen / verdict.spike.height if seen > ALIKE * SIGNIFICANCE * exposure.noise else 0.0
        share = max(share, verdict.share) if verdict.repeated else share
        verdict.repeated = True
        self._is_line[verdict.spike.apex] |= share >= ALIKE
        self._decide(exposure, verdict, 1.0 if share >= ALIKE else share, doubtful=False)

    def _decide(self, exposure: _Exposure, verdict: Verdict, share: float, doubtful: bool) -> None:
        if (share, doubtful) != (verdict.share, verdict.doubtful):
            verdict.share, verdict.doubtful = share, doubtful
            self._changed.update(exposure.steps)

    def _judge_channel(self, channel: int) -> None:
        """Go over the spikes in a channel that have been taken for rays so far."""
        waiting = [pair for pair in self._unexplained.pop(channel, []) if not pair[1].repeated]
        sightings = self._sightings[channel]
        newest = sightings[-1]
        if waiting and self._spike_counts[channel] > 1 and not self._is_line[channel]:
            expected = self._rays_per_channel(channel)
            chance = _at_least(self._spike_counts[channel] - 1, expected)
            self._is_line[channel] = chance * expected * self._is_line.size < FALSE_LINES
        for exposure, verdict in waiting:
            is_news = exposure is newest.exposure or newest.supports(verdict.spike)
            if self._is_line[channel] or (is_news and self._is_supported(exposure, verdict.spike)):
                towers = verdict.spike.height > TALLER * self._tallest[channel, 0]
                unsure = towers or len(sightings) < 3 or not self._is_line[channel]
                self._decide(exposure, verdict, 1.0, doubtful=bool(unsure))
            else:
                self._unexplained[channel].append((exposure, verdict))

    def _rays_per_channel(self, channel: int) -> float:
        """How many rays a channel has had, going by the others. It is never quite zero."""
        others = ~self._is_line
        others[max(channel - 1, 0) : channel + 2] = False
        counts = self._spike_counts[others]
        if not counts.size:
            return 1 / others.size
        # The cap keeps lines that are not yet known from passing for a flood of rays.
        return (np.minimum(counts, 2 * counts.mean() + 3).sum() + 1) / counts.size

    def _is_supported(self, exposure: _Exposure, spike: Spike) -> bool:
        """Whether the nearest spectra have a peak in the spike's channel too often for chance."""
        others = [
            one.exposure.number
            for one in self._sightings[spike.apex]
            if one.exposure is not exposure and one.supports(spike)
        ]
        distances = self._distances(exposure) if others else np.empty(0)
        if not (others := [number for number in others if distances[number] > 0]):
            return False
        # For each of the nearest, how many other spectra lie as near as it does.
        ranks = (distances <= np.sort(distances[others])[:NEAREST, None]).sum(axis=1) - 1
        ranks = ranks[ranks <= NEAREST]
        if not ranks.size:
            return False
        rate = self._rays_per_channel(spike.apex) / len(distances)
        return bool(_at_least(np.arange(ranks.size) + 1, rate * ranks).min() < FALSE_NEIGHBOURS)

    def _distances(self, exposure: _Exposure) -> np.ndarray:
        """Squared distances to every exposure, with each axis scaled to its extent."""
        offsets = (self._points - self._points[exposure.number]).T.copy()
        offsets /= np.maximum(np.ptp(offsets, axis=1, keepdims=True), 1e-300)
        return (offsets**2).sum(axis=0)


def _at_least(count: int | np.ndarray, expected: float | np.ndarray) -> np.ndarray:
    """The chance of `count` or more events, by Poisson's law."""
    from scipy.special import gammainc

    return gammainc(count, expected)


def _fingerprint(point: np.ndarray, values: np.ndarray) -> bytes:
    """The same for two copies of one exposure.

    Noise never comes out the same twice, but a computed spectrum may be the same at two points.
    """
    steps = np.diff(values[np.isfinite(values)])
    is_noisy = np.count_nonzero(steps[1:] * steps[:-1] < 0) > steps.size / 10
    return hashlib.sha256(values.tobytes() + (b"" if is_noisy else point.tobytes())).digest()
