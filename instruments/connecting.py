"""Taking an instrument for one campaign: its locks, its connections and its drivers."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from .axis_settings import AxisSettings
from .connections import Connections
from .errors import Refusal
from .instrument import Instrument
from .locks import LockFiles, MemoryLockFiles
from .parts import hardware_parts, replay_parts
from .settings import InstrumentSettings
from .standins.replay import RecordedSample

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
    if unknown := origin.keys() - {*layout.names, *settings.axes}:
        raise ValueError(f"the origin names {', '.join(unknown)}, but the axes are {layout.names}")
    settings.refuse_origin(origin)
    if not settings.named_detectors:
        raise Refusal("this instrument has no PVs: measure by hand, with `suggest` and `tell`")
    with ExitStack() as stack:
        sample_axis = None
        if settings.simulate:
            from .simulator.process import EXPOSURE, Simulator

            served = None if settings.simulate == "synthetic" else recorded
            (detector,) = settings.named_detectors.values()
            full = detector.exposure or EXPOSURE
            simulator = Simulator(served, seed=seed, exposure=full, proportional=True)
            stack.enter_context(simulator)
            settings, sample_axis = simulator.in_place_of(settings), simulator.spectral_axis
            files, origin = MemoryLockFiles(settings.axis_pvs), {}
        elif settings.replay:
            axes = {name: AxisSettings(speed=axis.speed) for name, axis in settings.axes.items()}
            ignored = {"axes": axes, "order": (), "park": {}, "settle": 0, "shutter": None}
            settings, files, origin = settings.model_copy(update=ignored), MemoryLockFiles([]), {}
        else:
            files = LockFiles(settings.axis_pvs)
            stack.enter_context(files.locked(holder, settings.detector_locks))
        connections = Connections(files, settings.addresses, settings.timeout)
        stack.enter_context(closing(connections))
        if settings.replay and recorded:
            parts = replay_parts(settings, connections, layout, RecordedSample.of(recorded, seed))
        else:
            parts = hardware_parts(settings, connections, sample_axis)
        stack.enter_context(parts.beamline.locked())
        stack.enter_context(parts.stage.watched())
        yield stack.enter_context(closing(Instrument(settings, layout, parts, connections, origin)))
