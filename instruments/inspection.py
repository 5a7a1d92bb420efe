"""Looking an instrument over, with no lock, no write and no exposure."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np

from ..common.signals import SPECTRUM, Description, SpectralAxis
from .connections import Connections
from .errors import Fault, Refusal
from .locks import LockFiles, MemoryLockFiles
from .parts import Parts, hardware_parts
from .settings import InstrumentSettings
from .stage import read_axes
from .standins.synthetic import SyntheticSample
from .tracked_axis import TrackedAxis

if TYPE_CHECKING:
    from ..spectra import SpectralMap


def check(settings: InstrumentSettings, recorded: "SpectralMap | None" = None) -> list[str]:
    """Every problem that can be found without moving or changing anything."""
    try:
        settings.layout(recorded)
    except ValueError as problem:
        return [str(problem)]
    if not settings.axis_pvs:
        return []
    found: list[str] = []

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except (Fault, Refusal, ValueError) as problem:
            found.append(str(problem))

    with noting(), _opened(settings) as (connections, parts):
        found += connections.problems()
        for axis in parts.stage.axes.values():
            if axis.driver.answers():
                with noting():
                    found += _problems_of(axis, settings.park.get(axis.name))
        for detector in parts.detectors.members:
            with noting():
                detector.options.load()
                if detector.driver.answers():
                    detector.describe()
        for guard in parts.guards:
            if guard.answers():
                guard.refresh()
                if reason := guard.objection(np.inf):
                    found.append(f"the campaign would wait: {reason}")
        if parts.beamline.answers():
            parts.beamline.read()
    return list(dict.fromkeys(found))


def describe(
    settings: InstrumentSettings, recorded: "SpectralMap | None" = None
) -> dict[str, Description]:
    """Each signal, as far as is known. Of a detector that is silent, only what the file says."""
    own = SyntheticSample.axis if settings.simulate == "synthetic" else None
    if settings.stand_in and recorded and not own:
        own = SpectralAxis(np.asarray(recorded.axis), recorded.axis_name, recorded.axis_units)
    signals = {}
    for name, options in settings.signals.items():
        dimensions = 1 if settings.detector or settings.stand_in else options.dimensions
        axis = options.spectral_axis(own) if dimensions else None
        shape = None if axis is None or axis.values is None else axis.values.shape
        dtype = None if dimensions == 2 else "float64"
        signals[name] = Description(dimensions, shape, dtype, axis, exposure=options.exposure)
    if settings.axis_pvs:
        with suppress(Refusal), _opened(settings) as (_, parts):
            for detector in parts.detectors.members:
                with suppress(Fault, Refusal, ValueError):
                    signals |= detector.describe()
    return signals


def why_fixed_exposure(settings: InstrumentSettings) -> str | None:
    """Why no exposure but the full one can be taken, with the fix, if that is so."""
    named = {name: d for name, d in settings.named_detectors.items() if d.dimensions or d.exposure}
    for name, options in (named or settings.named_detectors).items():
        if not options.exposure:
            needs = options.model_copy(update={"exposure": 1.0}).missing()
            wanted = " and ".join(f"`{o}`" for o in ["exposure", *needs * (not settings.stand_in)])
            return f"the exposure of {_called(name)} cannot be set: give it {wanted}"
    if settings.axis_pvs and not settings.code:
        with _opened(settings) as (_, parts):
            for detector in parts.detectors.members:
                if not detector.driver.adjustable:
                    return f"{_called(detector.name)} is of a kind whose exposure cannot be set"
    return None


def _called(name: str) -> str:
    return "the detector" if name == SPECTRUM else name


def current_hold(settings: InstrumentSettings) -> str | None:
    """Why the instrument waits for a person, if it does. Connects to nothing."""
    return LockFiles(settings.axis_pvs).hold


@contextmanager
def _opened(settings: InstrumentSettings) -> Iterator[tuple[Connections, Parts]]:
    connections = Connections(MemoryLockFiles([]), settings.addresses, settings.timeout)
    with closing(connections):
        yield connections, hardware_parts(settings, connections)


def _problems_of(axis: TrackedAxis, park: float | None) -> list[str]:
    read_axes([axis])
    paused, targets = axis.now.paused, [*(axis.settings.range or ()), park]
    found = [str(problem) for target in targets for problem in axis.problems(target)]
    return [*found, f"{axis} {paused}"] if paused else found
