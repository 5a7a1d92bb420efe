"""Putting the drivers together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from ..claims import Claims
from ..protocols import Detector
from ..settings import InstrumentSettings
from .beamline import EpicsBeamline
from .client import Client
from .guard import PvGuard
from .stage import EpicsStage

Parts = tuple[EpicsStage, Detector, list[PvGuard], EpicsBeamline]


def drivers(settings: InstrumentSettings, client: Client, claims: Claims) -> Parts:
    """The drivers that the settings call for."""
    assert settings.detector
    stage, detector = EpicsStage(settings, client, claims), settings.detector.open(client)
    guards = [PvGuard(guard, client) for guard in settings.guards]
    return stage, detector, guards, EpicsBeamline(settings, client, stage.pvs() + detector.pvs())


@contextmanager
def assemble(settings: InstrumentSettings, claims: Claims) -> Iterator[Parts]:
    """The drivers, for as long as the instrument is ours."""
    with ExitStack() as stack:
        client = stack.enter_context(closing(Client(settings.addresses, settings.timeout)))
        stage, detector, _, beamline = parts = drivers(settings, client, claims)
        if beamline.lease:
            stack.enter_context(beamline.lease.held())
        stack.enter_context(stage.watched())
        stack.callback(detector.close)
        yield parts
