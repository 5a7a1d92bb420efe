"""From settings to a working instrument."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

import numpy as np

from ..common.signals import Description, SpectralAxis
from .errors import Refusal
from .instrument import Instrument
from .layout import Layout
from .locks import Claims, PrivateClaims
from .settings import InstrumentSettings
from .standins.replay import NoBeamline, RecordedSample, ReplayDetector, ReplayStage
from .standins.synthetic import SyntheticSample

if TYPE_CHECKING:
    from ..spectra import SpectralMap


@contextmanager
def connect(
    settings: InstrumentSettings,
    recorded: "SpectralMap | None" = None,
    *,
    holder: str,
    origin: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Iterator[Instrument]:
    """Take the instrument for `holder`, and give it back afterwards.

    This takes the locks and nothing more, so that `finish` can close a shutter even if the
    detector is down. `recorded` is the map that a stand-in names, and `seed` picks the synthetic
    sample. `origin` is where the sample's zero lies on a real stage.
    """
    layout, origin = settings.layout(recorded), dict(origin or {})
    if unknown := origin.keys() - set(layout.names):
        raise ValueError(f"the origin names {', '.join(unknown)}, but the axes are {layout.names}")
    settings.refuse_origin(origin)
    if settings.replay and recorded:
        yield _replayed(settings, layout, RecordedSample.of(recorded))
        return
    if not (settings.simulate or settings.detector):
        raise Refusal("this instrument has no PVs: measure by hand, with `suggest` and `tell`")
    from .epics.hardware import assemble

    with ExitStack() as stack:
        if settings.simulate:
            from .simulator import Simulator

            served = None if settings.simulate == "synthetic" else recorded
            simulator = stack.enter_context(Simulator(served, seed=seed))
            settings, axis = simulator.in_place_of(settings), simulator.spectral_axis
            claims, origin = PrivateClaims(settings.axis_pvs), {}
        else:
            claims, axis = Claims(settings.axis_pvs), None
            stack.enter_context(claims.locked(holder))
        parts = stack.enter_context(assemble(settings, claims))
        instrument = Instrument(settings, layout, *parts, claims, origin, axis)
        yield stack.enter_context(closing(instrument))


def _replayed(settings: InstrumentSettings, layout: Layout, sample: RecordedSample) -> Instrument:
    stage = ReplayStage({axis.name: axis.low for axis in layout.axes})
    detector = ReplayDetector(sample, stage, settings.detector and settings.detector.exposure)
    settings = settings.model_copy(update={"park": {}, "settle": 0})
    return Instrument(settings, layout, stage, detector, [], NoBeamline(), PrivateClaims([]), {})


def check(settings: InstrumentSettings, recorded: "SpectralMap | None" = None) -> list[str]:
    """Every problem that can be found without moving or changing anything."""
    try:
        settings.layout(recorded)
    except ValueError as problem:
        return [str(problem)]
    if not settings.axis_pvs:
        return []
    from .epics.inspection import problems

    return problems(settings)


def spectral_axis(
    settings: InstrumentSettings, recorded: "SpectralMap | None" = None
) -> np.ndarray | None:
    """The calibrated spectral axis, if it can be known without a lock or an exposure."""
    values = None
    if settings.simulate == "synthetic":
        values = SyntheticSample.axis.values
    elif settings.stand_in and recorded:
        values = recorded.axis
    elif settings.axis_pvs:
        from .epics.inspection import detector_axis

        values = detector_axis(settings)
    return None if values is None else next(iter(settings.signals.values())).calibrated(values)


def describe(
    settings: InstrumentSettings, recorded: "SpectralMap | None" = None
) -> dict[str, Description]:
    """Each signal, as far as it can be known without a lock or an exposure."""
    values = spectral_axis(settings, recorded)
    shape = None if values is None else values.shape
    return {
        name: Description(1, shape, "float64", SpectralAxis(values), exposure=options.exposure)
        for name, options in settings.signals.items()
    }


def current_hold(settings: InstrumentSettings) -> str | None:
    """Why the instrument waits for a person, if it does. Connects to nothing."""
    return Claims(settings.axis_pvs).hold
