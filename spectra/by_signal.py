"""The features of measurements that have several signals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ..common.spelling import nearest
from .extractor import Extracted, Extractor
from .features import Feature
from .joint import JointExtractor, Raw


class Measurement(NamedTuple):
    """What one step's features are computed from."""

    spectra: dict[str, Raw]
    """By signal. One that is lacking, or was lost, is left out."""
    numbers: Extracted
    """The scalar signals."""


def signal_of(name: str, features: Mapping[str, Feature], signals: Mapping[str, int]) -> str | None:
    """The signal that a feature is computed with, or None if it needs only scalar signals.

    `signals` gives each one's number of dimensions. Their features are computed in that order, so
    one that needs others goes with the last signal among theirs.
    """
    spectral = [signal for signal, dimensions in signals.items() if dimensions]
    feature = features[name]
    used = [signal_of(other, features, signals) for other in feature.needs if other in features]
    last = max(filter(None, used), key=spectral.index, default=None)
    if feature.of is None:
        if feature.needs:
            return last
        if len(spectral) == 1:
            return spectral[0]
        if spectral:
            raise ValueError(f"say which signal it reads, with `of`: {' or '.join(spectral)}")
        raise ValueError("no detector gives a spectrum; a scalar signal can be named as it is")
    if feature.of not in spectral:
        if feature.of in signals:
            raise ValueError(f"{feature.of} is a number, and can be named as it is; remove this")
        raise ValueError(f"there is no signal {feature.of!r}{nearest(feature.of, spectral)}")
    if last and spectral.index(last) > spectral.index(feature.of):
        raise ValueError(f"it needs a feature of {last}, so list that detector before {feature.of}")
    return feature.of


class SignalFeatures:
    """Computes all of a campaign's features step by step, each from its own signal."""

    def __init__(
        self,
        of_numbers: Extractor,
        of_spectra: Mapping[str, Extractor],
        main: str | None,
        *,
        recorded: bool = False,
    ) -> None:
        """`main` is the signal whose corrected spectrum comes with the features."""
        self._of_numbers, self._main = of_numbers, main
        self.by_signal = {
            signal: JointExtractor(one, recorded=recorded) for signal, one in of_spectra.items()
        }
        self.outdated: set[int] = set()
        """The steps whose spikes were judged anew since their features were extracted."""

    def add(self, step: int, measurement: Measurement) -> None:
        """Take in a step's spectra as evidence of which spikes are lines."""
        for signal, raw in measurement.spectra.items():
            joint = self.by_signal[signal]
            joint.add(step, raw)
            self.outdated |= joint.outdated
            joint.outdated.clear()

    def extract(self, step: int, measurement: Measurement) -> Extracted:
        """The numbers and features of a step that was added, less those of a lacking signal."""
        found, corrected = self._of_numbers.of_numbers(measurement.numbers), None
        for signal, joint in self.by_signal.items():
            if signal in measurement.spectra:
                found = joint.extract(step, measurement.spectra[signal], found)
                corrected = found.corrected if signal == self._main else corrected
        return replace(found, corrected=corrected)

    def extract_all(self, measurements: Mapping[int, Measurement]) -> dict[int, Extracted]:
        """Add the measurements of some steps, and give their features."""
        for step, measurement in measurements.items():
            self.add(step, measurement)
        self.outdated.clear()
        return {step: self.extract(step, one) for step, one in measurements.items()}
