"""Putting the drivers together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from ..locks import Claims
from ..protocols import Detector
from ..settings import InstrumentSettings
from .beamline import EpicsBeamline
from .client import Client
from .detector import EpicsDetector
from .guard import PvGuard
from .originals import Originals
from .stage import EpicsStage

Parts = tuple[EpicsStage, Detector, list[PvGuard], EpicsBeamline]


def drivers(settings: InstrumentSettings, client: Client, claims: Claims) -> Parts:
    """The drivers that the settings call for."""
    assert settings.detector
    stage, detector = EpicsStage(settings, client, claims), settings.detector.open(client)
    originals = Originals(client, claims)
    if isinstance(detector, EpicsDetector):
        detector.originals = originals
    guards = [PvGuard(guard, client) for guard in settings.guards]
    beamline = EpicsBeamline(settings, client, stage.pvs() + detector.pvs(), originals)
    return stage, detector, guards, beamline


@contextmanager
def assemble(settings: InstrumentSettings, claims: Claims) -> Iterator[Parts]:
    """The drivers, for as long as the instrument is ours."""
    with ExitStack() as stack:
        client = stack.enter_context(closing(Client(settings.addresses, settings.timeout)))
        stage, _, _, beamline = parts = drivers(settings, client, claims)
        if beamline.lease:
            stack.enter_context(beamline.lease.held())
        stack.enter_context(stage.watched())
        yield parts
