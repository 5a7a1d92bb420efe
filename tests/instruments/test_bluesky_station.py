"""ophyd devices under a RunEngine, against the simulator over Channel Access."""

import json
from pathlib import Path

import pytest

from labscout.instruments import (
    Fault,
    Held,
    InstrumentSettings,
    Refusal,
    check,
    connect,
    current_hold,
)
from labscout.instruments.waiting import pause, wait_until
from own_code import CONTRACT, ophyd_block

cancelled = CONTRACT["cancelled"]
DOCUMENTS = """
import json

def keep(kind, document):
    with open("documents", "a") as file:
        print(json.dumps([kind, document.get("exit_status")]), file=file)

RE.subscribe(keep)
"""
NOTES_TRIGGERS = """
RE.msg_hook = lambda message: message.command == "trigger" and open("triggered", "w").close()
"""


@pytest.fixture
def station(sim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(more=DOCUMENTS, **raman):
        block = ophyd_block(sim, tmp_path, more)
        lone = block.pop("detectors")["raman"] | {"device": "raman"} | raman
        return InstrumentSettings(**block, detector=lone)

    return make


@pytest.fixture
def pv(sim):
    return lambda name: sim.client.get([f"SIM:{name}"])[f"SIM:{name}"].number


def documents():
    return [tuple(json.loads(line)) for line in Path("documents").read_text().splitlines()]


def slow_move(sim, it):
    it.move([1, 1])
    sim.client.put("SIM:m1.VELO", 2)


@pytest.mark.slow
def test_subscribers_get_one_run_and_the_exposure_is_put_back(station, pv, measure, is_true):
    settings, before = station(), pv("spec:Exposure")
    assert check(settings) == []
    assert not Path("documents").exists()
    with connect(settings, holder="a test") as it:
        for point in ([2, 3], [7, 5]):
            assert is_true(measure(it, point), point)
        assert pv("spec:Exposure") == 0.1 != before
    assert [kind for kind, _ in documents()] == ["start", "descriptor", "event", "event", "stop"]
    assert documents()[-1] == ("stop", "success")
    assert pv("spec:Exposure") == before


@pytest.mark.slow
def test_a_suspender_makes_the_campaign_wait_and_repeats_what_it_cut_short(
    station, sim, pv, take, once, is_true
):
    it = take(station(NOTES_TRIGGERS, exposure=1, timeout=4))
    slow_move(sim, it)
    sim.client.put("SIM:beam", 0)
    assert wait_until(it.blocked, 30)
    assert "SuspendFloor" in it.blocked()
    sim.client.put("SIM:beam", 200)
    assert wait_until(lambda: not it.blocked(), 30)
    stood_at = []

    def dump(seconds):
        sim.client.put("SIM:beam", 0)
        pause(seconds)
        stood_at.append(pv("m1.RBV"))
        sim.client.put("SIM:beam", 200)

    once(lambda: pv("m1.RBV") > 1.5, lambda: dump(5))
    it.move([9, 1])
    assert stood_at[0] < 8
    frames = pv("spec:Frames")
    once(Path("triggered").exists, lambda: dump(6))
    assert is_true(it.acquire([9, 1]), [9, 1])
    assert len(stood_at) == 2, "the reading outwaited a suspension longer than its timeout"
    assert pv("spec:Frames") == frames + 2
    assert it.hold is None


@pytest.mark.slow
def test_a_subscriber_that_fails_to_close_the_run_is_reported(station, take, measure):
    it = take(station("RE.subscribe(lambda *_: open('no/catalog'), 'stop')"))
    measure(it, [2, 2])
    with pytest.raises(Fault, match="no/catalog"):
        it.finish()


def test_a_persons_stop_holds_and_the_motors_are_locked_by_their_pvs(
    station, sim, settings_of, pv, take, once
):
    it = take(station())
    slow_move(sim, it)
    with pytest.raises(Refusal, match="SIM:m1 is in use by a test"):
        take(settings_of(sim))
    once(lambda: pv("m1.RBV") > 1.5, lambda: sim.client.put("SIM:m1.STOP", 1))
    with pytest.raises(Held, match="someone stopped it"):
        it.move([11, 1])
    with pytest.raises(Held):
        it.move([1, 1])
    assert current_hold(settings_of(sim))


@pytest.mark.slow
def test_a_cancel_stops_the_motor_and_aborts_the_run(station, sim, pv, take, once, measure):
    it = take(station())
    measure(it, [1, 1])
    slow_move(sim, it)
    with cancelled(once, lambda: pv("m1.RBV") > 1.5):
        it.move([11, 1])
    it.finish()
    assert wait_until(lambda: pv("m1.DMOV"), 30)
    assert pv("m1.RBV") < 10
    assert documents()[-1] == ("stop", "abort")
    assert it.hold is None


@pytest.mark.slow
def test_a_kill_stops_the_motor(station, sim, pv, elsewhere):
    settings = station()
    with connect(settings, holder="a test") as it:
        slow_move(sim, it)
    process = elsewhere(settings, "it.move([11, 1])")
    assert wait_until(lambda: pv("m1.RBV") > 1.5, 60)
    process.kill()
    assert wait_until(lambda: pv("m1.DMOV"), 30)
    assert pv("m1.RBV") < 10


@pytest.mark.slow
def test_a_trigger_that_finishes_before_its_data_is_a_fault(station, take, measure):
    hasty = "raman.trigger = lambda: raman.go.set(1)"
    with pytest.raises(Fault, match="still holds its last data"):
        measure(take(station(hasty, exposure=5)), [2, 2])


def test_a_missing_extra_gives_the_install_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sitecustomize.py").write_text("import sys; sys.modules['bluesky'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    (problem,) = check(InstrumentSettings(bluesky="own:RE", axes={"x": {"range": [0, 1]}}))
    assert "pip install '.[bluesky]'" in problem
