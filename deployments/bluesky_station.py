"""The devices and the RunEngine that bluesky.yaml names. Put your own in their place."""

from bluesky import RunEngine
from bluesky.suspenders import SuspendFloor
from ophyd import Component, Device, EpicsMotor, EpicsSignal, EpicsSignalRO
from ophyd.status import SubscriptionStatus


class Spectrometer(Device):
    """A spectrometer of plain PVs."""

    go = Component(EpicsSignal, "Go", kind="omitted")
    frames = Component(EpicsSignalRO, "Frames", kind="omitted")
    counts = Component(EpicsSignalRO, "Counts")
    shift = Component(EpicsSignalRO, "Axis")
    exposure = Component(EpicsSignal, "Exposure", kind="config")

    def trigger(self) -> SubscriptionStatus:
        """Start an exposure, which has finished once the frame counter has moved on."""
        before = self.frames.get(use_monitor=False)
        status = SubscriptionStatus(self.frames, lambda value, **_: value > before, run=False)
        self.go.put(1)
        return status


x = EpicsMotor("SIM:m1", name="x")
y = EpicsMotor("SIM:m2", name="y")
raman = Spectrometer("SIM:spec:", name="raman")
i0 = EpicsSignalRO("SIM:I0", name="i0")

RE = RunEngine()
RE.install_suspender(SuspendFloor(EpicsSignalRO("SIM:beam", name="beam"), 50))
