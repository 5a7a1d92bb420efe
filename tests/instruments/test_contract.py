"""What every driver must do, provoked only through PVs that real IOCs have.

To run it against IOCs of your own, set LABSCOUT_TEST_IOC to a YAML file that holds a list of
`instrument:` blocks. It moves those axes over their whole range, and writes to their fields.
"""

import json
import os
import signal
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from marks import slow
from ruamel.yaml import YAML

from labscout.instruments import (
    DetectorSettings,
    Fault,
    Held,
    InstrumentSettings,
    LockFiles,
    Refusal,
    SpectralAxis,
    check,
    connect,
    current_hold,
    describe,
)
from labscout.instruments.epics.client import Client
from labscout.instruments.waiting import pause, wait_until


def detectors_of(block):
    return block.get("detectors") or {"spectrum": block.get("detector", {})}


if own := os.environ.get("LABSCOUT_TEST_IOC"):
    RIGS = {f"own-{i}": block for i, block in enumerate(YAML(typ="safe").load(Path(own)))}
    KINDS = {
        name: {d.get("kind", "waveform") for d in detectors_of(block).values()}
        | {"epics"}
        | ({"motor"} if "motor" in next(iter(block["axes"].values())) else set())
        for name, block in RIGS.items()
    }
else:
    KINDS = {
        "replay": set(),
        "simulated-mca": {"epics", "motor", "mca"},
        "simulated-area_detector": {"epics", "area_detector"},
        "simulated-waveform": {"epics", "waveform"},
        "softIoc": {"epics", "waveform"},
        "softIocPVA": {"epics", "waveform"},
        "pva-mca": {"epics", "motor", "mca"},
        "pva-area_detector": {"epics", "area_detector"},
        "pva-xspress3": {"epics", "xspress3"},
        "scalar": {"epics", "scalar"},
        "microprobe": {"epics", "xspress3", "scaler"},
        "multi_mca": {"epics", "multi_mca"},
        "plug-in": {"epics"},
        "together": {"epics", "mca", "area_detector", "waveform", "scalar"},
    }


class Simple(DetectorSettings):
    """A detector in the simple form, as another package would write it."""

    kind: str = "simple"

    def open(self, client):
        return SimpleDetector(client)


class SimpleDetector:
    def __init__(self, client):
        self.client = client

    def pvs(self):
        return ["SIM:spec:Go", "SIM:spec:Counts"]

    def exposure(self):
        return None

    def axis(self):
        return SpectralAxis(None)

    def expose(self, meanwhile):
        before = self.client.stamp("SIM:spec:Counts")
        self.client.put("SIM:spec:Go", 1)
        assert wait_until(lambda: meanwhile() or self.client.stamp("SIM:spec:Counts") != before, 30)
        return self.client.get(["SIM:spec:Counts"])["SIM:spec:Counts"].array[None]

    def close(self):
        pass


def with_rigs(names, also_slow=()):
    rigs = [slow(name) if name.startswith("pva-") or name in also_slow else name for name in names]
    return pytest.mark.parametrize("rig", rigs, indirect=True)


def on(*needs):
    return with_rigs(name for name, kinds in KINDS.items() if kinds >= set(needs))


class Rig:
    """An instrument, and a person with a client of their own."""

    def __init__(self, block, recorded, stack):
        self.block, self.recorded, self.stack = block, recorded, stack
        self.settings = InstrumentSettings(**block)
        axes = self.settings.layout(recorded).axes
        self.low, self.high = np.array([(axis.low, axis.high) for axis in axes]).T
        self.slack = (self.high - self.low) / 100
        self.motor = next(iter(self.settings.axis_pvs), None)
        self.client = stack.enter_context(closing(Client(self.settings.addresses, timeout=20)))

    def connect(self, **detector):
        """Take the instrument, with these options for every detector that has an exposure."""
        changes = {}
        if detector:
            named = {
                name: own if own.get("kind") == "scalar" else own | detector
                for name, own in detectors_of(self.block).items()
            }
            lone = self.block.get("detector")
            changes = {"detector": named["spectrum"]} if lone else {"detectors": named}
        return connect(InstrumentSettings(**self.block | changes), self.recorded, holder="a test")

    def detector(self, *kinds):
        return next(d for d in self.settings.signals.values() if d.kind in kinds)

    def get(self, pv):
        return self.client.get([pv])[pv].number

    def send(self, pv, value):
        self.get(pv)
        self.client.send(pv, value)
        self.get(pv)

    def change(self, pv, value):
        """Set a PV until the test ends."""
        self.stack.callback(self.send, pv, self.get(pv))
        self.send(pv, value)

    def field(self, name):
        return f"{self.motor}.{name}"

    def slow_down(self):
        self.change(self.field("VELO"), (self.high - self.low)[0] / 2)

    def is_under_way(self):
        return self.get(self.field("RBV")) > self.low[0] + 3 * self.slack[0]

    def rest_all(self):
        motors = [axis.pv for axis in self.settings.axes.values() if axis.motor]
        assert wait_until(lambda: all(self.get(f"{motor}.DMOV") for motor in motors), 30)

    def rest(self):
        self.rest_all()
        return self.get(self.field("RBV"))


@pytest.fixture
def rig(request, recorded):
    name = request.param
    if name == "replay":
        block = {"replay": "map.npz"}
    elif name == "softIoc":
        block = request.getfixturevalue("soft_ioc")[0]
    elif name == "softIocPVA":
        block = request.getfixturevalue("pva_ioc").block
    elif name.startswith("pva-"):
        kind = name.partition("-")[2]
        block = request.getfixturevalue("pva_sim").block("mca" if kind == "xspress3" else kind)
        if kind == "xspress3":
            xrf = {"kind": kind, "prefix": "SIM:xsp3:", "elements": 2}
            block |= {"detector": None, "detectors": {"xrf": xrf}}
        if kind == "area_detector":
            block["detector"] |= {"plugin": "SIM:Pva1:", "image": "SIM:Pva1:Image"}
        block = json.loads(json.dumps(block).replace('"SIM:', '"pva://SIM:'))
    elif name.startswith("simulated"):
        kind = name.partition("-")[2]
        block = request.getfixturevalue("sim").block(kind, plain=kind == "waveform")
    elif name in ("scalar", "microprobe", "multi_mca", "together"):
        block = request.getfixturevalue("several")(*KINDS[name] - {"epics"})
    elif name == "plug-in":
        block = request.getfixturevalue("sim").block() | {"detector": Simple()}
    else:
        block = RIGS[name]
    with ExitStack() as stack:
        rig = Rig(block, recorded, stack)
        yield rig
        rig.rest_all()


@pytest.fixture
def it(rig):
    """The instrument, at the low end of every axis."""
    with rig.connect() as instrument:
        instrument.start()
        instrument.move(rig.low)
        yield instrument


@contextmanager
def cancelled(once, condition):
    """Ctrl-C, as soon as a condition holds."""
    handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            once(condition, lambda: signal.raise_signal(signal.SIGUSR1))
            yield
    finally:
        signal.signal(signal.SIGUSR1, handler)


@on()
def test_measures_where_it_was_sent(rig, it, measure):
    readings = [measure(it, point) for point in (rig.low, rig.high, rig.high)]
    for reading, point in zip(readings, (rig.low, rig.high, rig.high), strict=True):
        assert np.all(np.abs(reading.position - point) < rig.slack)
        for name, description in it.describe().items():
            signal = reading.signals[name]
            assert (signal.values.shape, signal.values.dtype) == (
                description.shape,
                description.dtype,
            )
            assert signal.saturated.shape == signal.values.shape[-1:]
            assert np.isfinite(signal.values).any()
            if description.dimensions:
                assert np.array_equal(signal.axis.values, description.axis.values)
                assert signal.axis.values.shape == signal.saturated.shape
    foreseen = {name: d.dimensions for name, d in describe(rig.settings, rig.recorded).items()}
    assert foreseen == {name: signal.values.ndim for name, signal in readings[0].signals.items()}
    assert readings[1].started <= readings[1].ended <= readings[2].started
    assert np.all(np.abs(it.position() - rig.high) < rig.slack)


@on()
def test_refuses_what_is_out_of_range_and_stays_put(rig, it):
    for point in (rig.high + rig.slack, rig.low - rig.slack, rig.low * np.nan, [*rig.low, 1]):
        with pytest.raises(Refusal):
            it.move(point)
    with pytest.raises(Fault, match="not at"):
        it.acquire(rig.high)
    assert np.all(np.abs(it.position() - rig.low) < rig.slack)


@on()
def test_another_exposure_lasts_one_reading_or_is_refused(rig, it):
    full = it.acquire(rig.low).exposure
    for bad in (0, -1, np.nan):
        with pytest.raises(Refusal, match="positive"):
            it.acquire(rig.low, bad)
    if full is None:
        with pytest.raises(Refusal, match="cannot be set"):
            it.acquire(rig.low, 0.01)
        return
    for share in (0.5, 2, 0.5):
        assert it.acquire(rig.low, share * full).exposure == pytest.approx(share * full, rel=0.02)
        assert it.exposure == full
    assert it.acquire(rig.low).exposure == full


@on("epics")
def test_check_passes_even_while_in_use_and_a_second_campaign_is_refused(rig, it):
    assert check(rig.settings) == []
    with pytest.raises(Refusal, match="in use by a test"), rig.connect():
        pass


@on("motor")
def test_cancel_stops_the_motor_and_places_no_hold(rig, it, once):
    rig.slow_down()
    with cancelled(once, rig.is_under_way):
        it.move(rig.high)
    assert rig.rest() < rig.high[0] - rig.slack[0]
    it.move(rig.low)
    assert it.hold is None


@on("motor")
@pytest.mark.parametrize(("field", "value"), [("STOP", 1), ("SPMG", 0), ("SPMG", 1)])
def test_a_persons_stop_holds_until_lifted(rig, it, once, field, value):
    rig.slow_down()
    rig.change(rig.field("SPMG"), 3)
    once(rig.is_under_way, lambda: rig.send(rig.field(field), value))
    with pytest.raises(Held):
        it.move(rig.high)
    stopped_at = rig.rest()
    rig.send(rig.field("SPMG"), 3)
    for attempt in (lambda: it.move(rig.low), lambda: it.acquire(it.position()), it.start):
        with pytest.raises(Held):
            attempt()
    assert rig.rest() == stopped_at < rig.high[0] - rig.slack[0]
    assert LockFiles(rig.settings.axis_pvs).lift_hold()
    it.move(rig.low)


@on("motor")
def test_stop_pressed_between_moves_holds_too(rig, it):
    rig.send(rig.field("STOP"), 1)
    with pytest.raises(Held, match="stopped by someone"):
        it.move(rig.high)
    assert not rig.is_under_way()


@on("motor")
def test_someone_elses_move_is_left_to_finish(rig, it, once):
    rig.slow_down()
    theirs = rig.low[0] + 40 * rig.slack[0]
    once(rig.is_under_way, lambda: rig.send(rig.motor, theirs))
    with pytest.raises(Held):
        it.move(rig.high)
    assert rig.rest() == pytest.approx(theirs, abs=rig.slack[0])


@pytest.fixture
def killed_in_mid_move(rig, elsewhere):
    with rig.connect() as instrument:
        instrument.move(rig.low)
    rig.slow_down()
    process = elsewhere(rig.settings, f"it.move({rig.high.tolist()})")
    assert wait_until(rig.is_under_way, 30)
    process.kill()
    process.wait()


@on("motor")
def test_a_stop_that_nobody_was_watching_holds(rig, killed_in_mid_move):
    rig.send(rig.field("STOP"), 1)
    stopped_at = rig.rest()
    with rig.connect() as instrument, pytest.raises(Held, match="stopped"):
        instrument.move(rig.high)
    assert current_hold(rig.settings)
    assert rig.rest() == stopped_at


@on("motor")
def test_a_killed_runs_move_can_be_stopped(rig, killed_in_mid_move):
    with rig.connect() as instrument:
        assert not rig.get(rig.field("DMOV"))
        instrument.finish()
    assert rig.rest() < rig.high[0] - rig.slack[0]
    with rig.connect() as instrument:
        instrument.move(rig.low)


@on("motor")
def test_a_killed_runs_move_is_waited_for(rig, killed_in_mid_move, measure):
    with rig.connect() as instrument:
        assert measure(instrument, rig.high).position == pytest.approx(rig.high, abs=rig.slack[0])


@on("motor")
@pytest.mark.parametrize(
    ("field", "value", "error", "words"),
    [
        ("SET", 1, Refusal, "Set mode"),
        ("DISP", 1, Fault, "interlocked"),
        ("DISV", 0, Fault, "disabled"),
        ("SPMG", 0, Held, "SPMG"),
        ("SPMG", 1, Held, "SPMG"),
    ],
)
def test_a_motor_that_would_not_move_is_not_asked_to(rig, it, field, value, error, words):
    before = [rig.get(rig.field(name)) for name in ("VAL", "OFF")]
    rig.change(rig.field(field), value)
    assert any(words in problem for problem in check(rig.settings))
    with pytest.raises(error, match=words):
        it.move(rig.high)
    assert [rig.get(rig.field(name)) for name in ("VAL", "OFF")] == before


@on("motor")
@pytest.mark.parametrize("backlash", [0, -10])
def test_soft_limits_are_respected_as_they_change(rig, it, backlash):
    if rig.get(rig.field("DIR")):
        backlash = -backlash
    limit = rig.get(rig.field("HLM"))
    rig.change(rig.field("BDST"), backlash * rig.slack[0])
    rig.change(rig.field("HLM"), rig.high[0] + (5 if backlash else -5) * rig.slack[0])
    for _ in range(2):
        with pytest.raises(Refusal, match="soft limits"):
            it.move(rig.high)
    assert not rig.is_under_way()
    rig.send(rig.field("HLM"), limit)
    it.move(rig.high)
    assert it.hold is None


@on("motor")
def test_limits_of_zero_are_no_limits(rig, it):
    rig.change(rig.field("DHLM"), 0)
    rig.change(rig.field("DLLM"), 0)
    it.move(rig.high)
    it.move(rig.low)
    assert it.position() == pytest.approx(rig.low, abs=rig.slack[0])


@on("motor")
def test_a_move_there_and_back_spoils_the_exposure(rig, it):
    target = dict(zip(it.layout.names, rig.low, strict=True))
    with pytest.raises(Fault, match="moved during"), it.stage.standing_at(target):
        rig.client.put(rig.motor, rig.low[0] + 5 * rig.slack[0], 30)
        rig.client.put(rig.motor, rig.low[0], 30)


CAN_ABORT = {"mca", "multi_mca", "area_detector", "xspress3"}


def controls(rig):
    """A detector's PVs: whether it is busy, how to abort it, and the settings a scan changes."""
    d = rig.detector(*CAN_ABORT)
    if d.kind in ("mca", "multi_mca"):
        record = d.record if d.kind == "mca" else d.records[-1]
        return f"{record}.ACQG", (f"{record}.STOP", 1), [f"{record}.PRTM"]
    if d.kind == "xspress3":
        camera = f"{d.prefix}det1:"
        settings = [camera + name for name in ("NumImages", "WaitForPlugins", "AcquireTime")]
        return f"{camera}AcquireBusy", (f"{camera}Acquire", 0), settings
    names = ("ImageMode", "ArrayCallbacks", "WaitForPlugins", "AcquireTime")
    settings = [*(d.camera + name for name in names), f"{d.plugin}EnableCallbacks"]
    return f"{d.camera}AcquireBusy", (f"{d.camera}Acquire", 0), settings


ABORTABLE = with_rigs(
    (name for name in KINDS if KINDS[name] & CAN_ABORT), also_slow=["multi_mca", "together"]
)


@ABORTABLE
def test_exposure_is_set_and_settings_are_put_back(rig, measure):
    settings = controls(rig)[2]
    before = [rig.get(pv) for pv in settings]
    with rig.connect(exposure=0.25, repeats=2) as instrument:
        reading = measure(instrument, rig.low)
        assert instrument.exposure == reading.exposure == 0.25
        assert reading.ended - reading.started >= 0.45
    assert [rig.get(pv) for pv in settings] == before


@ABORTABLE
def test_an_aborted_exposure_is_a_fault(rig, once, measure):
    busy, abort, _ = controls(rig)
    with rig.connect(exposure=1) as instrument:
        instrument.move(rig.low)
        once(lambda: rig.get(busy), lambda: rig.send(*abort))
        with pytest.raises(Fault, match=r"stopped after|ended after"):
            instrument.acquire(rig.low)
        assert measure(instrument, rig.low).exposure == 1


@with_rigs(name for name in KINDS if KINDS[name] & CAN_ABORT)
def test_cancel_aborts_the_exposure(rig, once):
    busy = controls(rig)[0]
    with rig.connect(exposure=100) as instrument:
        instrument.move(rig.low)
        with cancelled(once, lambda: rig.get(busy)):
            instrument.acquire(rig.low)
        assert wait_until(lambda: not rig.get(busy), 20)


@on("mca")
def test_an_mca_left_running_without_a_preset(rig, measure):
    record = rig.detector("mca").record
    rig.change(f"{record}.PRTM", 0)
    with rig.connect(exposure=None) as instrument, pytest.raises(Refusal, match="no preset"):
        measure(instrument, rig.low)
    rig.send(f"{record}.STRT", 1)
    with rig.connect(exposure=0.1) as instrument:
        measure(instrument, rig.low)
        assert rig.get(f"{record}.ERTM") == pytest.approx(0.1, rel=0.5)


@on("area_detector")
def test_a_camera_left_running_with_a_throttled_plugin(rig, measure):
    camera, plugin = rig.detector("area_detector").camera, rig.detector("area_detector").plugin
    rig.change(f"{camera}ImageMode", 2)
    rig.change(f"{plugin}MinCallbackTime", 100)
    rig.send(f"{camera}Acquire", 1)
    pause(0.1)
    with rig.connect() as instrument:
        measure(instrument, rig.low)
        frame = rig.get(f"{plugin}UniqueId_RBV")
        rig.send(f"{plugin}EnableCallbacks", 0)
        measure(instrument, rig.low)
        assert rig.get(f"{plugin}UniqueId_RBV") == frame + 1
