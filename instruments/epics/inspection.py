"""Looking the hardware over, without a lock and without a write."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np

from ..errors import Fault, Refusal
from ..locks import PrivateClaims
from ..options import Write
from ..settings import InstrumentSettings
from .client import Client, unreachable
from .hardware import drivers
from .positioner import Positioner


def problems(settings: InstrumentSettings) -> list[str]:
    """Everything wrong that reading alone can show."""
    found: list[str] = []

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except (Fault, Refusal) as problem:
            found.append(str(problem))

    writes = [*settings.at_start.items(), *settings.at_end.items()]
    written = [*settings.axis_pvs, *(pv for pv, _ in writes), *filter(None, [settings.lock])]
    read = [write.readback for _, write in writes if isinstance(write, Write) and write.readback]
    read += [*settings.log.values(), *(guard.pv for guard in settings.guards)]
    with closing(Client(settings.addresses, settings.timeout)) as client, noting():
        stage, detector, guards, beamline = drivers(settings, client, PrivateClaims([]))
        if missing := client.missing([*beamline.essential, *written, *read]):
            found.append(str(unreachable(missing)))
        for pv in written:
            if pv not in missing and not client.describe(pv)[2]:
                found.append(f"this account or machine has no write access to {pv}")
        for axis in stage.axes.values():
            if set(missing).isdisjoint(axis.state_pvs + axis.setup_pvs):
                with noting():
                    found += _of_axis(axis, settings.park.get(axis.name))
        if set(missing).isdisjoint(detector.pvs()):
            for look in (detector.exposure, detector.axis):
                with noting():
                    look()
        for guard, rule in zip(guards, settings.guards, strict=True):
            if rule.pv not in missing:
                guard.refresh()
                if reason := guard.objection(np.inf):
                    found.append(f"the campaign would wait: {reason}")
        if settings.monitor not in missing:
            beamline.read()
    return list(dict.fromkeys(found))


def detector_axis(settings: InstrumentSettings) -> np.ndarray | None:
    """The detector's own spectral axis, if it has one and answers."""
    with closing(Client(settings.addresses, settings.timeout)) as client, suppress(Fault, Refusal):
        return settings.detector.open(client).axis().values if settings.detector else None
    return None


def _of_axis(axis: Positioner, park: float | None) -> list[str]:
    values = axis.client.get(axis.state_pvs + axis.setup_pvs, optional=axis.optional_pvs)
    axis.position(values)
    targets = [*(axis.settings.range or ()), park]
    found = [str(problem) for target in targets for problem in axis.problems(values, target)]
    paused = axis.paused(values)
    return [*found, f"{axis} {paused}"] if paused else found
