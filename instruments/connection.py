"""From settings to a working instrument."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .claims import Claims
from .errors import Refusal
from .instrument import Instrument
from .replay import NoBeamline, RecordedSample, ReplayDetector, ReplayStage
from .settings import InstrumentSettings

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
    """Take the instrument for `holder`, and give it back afterwards."""
    layout = settings.layout(recorded)
    if not (settings.replay and recorded):
        raise Refusal("only `replay` can be connected to")
    stage = ReplayStage({axis.name: axis.low for axis in layout.axes})
    exposure = settings.detector.exposure if settings.detector else None
    detector = ReplayDetector(RecordedSample(recorded), stage, exposure)
    yield Instrument(settings, layout, stage, detector, [], NoBeamline(), Claims([]), origin or {})


def check(settings: InstrumentSettings, recorded: "SpectralMap | None" = None) -> list[str]:
    """Every problem that can be found without moving or changing anything."""
    try:
        settings.layout(recorded)
    except ValueError as problem:
        return [str(problem)]
    return []


def lift_hold(settings: InstrumentSettings) -> str | None:
    """Let the instrument move again. Gives the reason of the hold, if there was one."""
    return Claims(settings.axis_pvs).lift_hold()


def current_hold(settings: InstrumentSettings) -> str | None:
    """Why the instrument waits for a person, if it does. Connects to nothing."""
    return Claims(settings.axis_pvs).hold
