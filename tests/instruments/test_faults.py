"""Each silent failure is caught, and the next try gives the true spectrum."""

import json

import numpy as np
import pytest
from marks import slow

from labscout.instruments import (
    Fault,
    Held,
    InstrumentSettings,
    Interrupted,
    LockFiles,
    Recalibrated,
    Refusal,
    Unreachable,
    connect,
)
from labscout.instruments.simulator import FAULTS, STICKY, Simulator, checksum
from labscout.instruments.waiting import wait_until

HERE, THERE = (2, 2), (10, 2)

# fault, how the axes and the detector are driven, what is raised, and with which words
CASES = [
    ("interlock", "mca", Fault, "rejected"),
    ("disabled", "mca", Fault, "ended at 2"),
    ("set_mode", "mca", Recalibrated, "recalibrated"),
    ("operator_stop", "mca", Held, "stopped"),
    ("retarget", "mca", Held, "someone"),
    ("limit_switch", "mca", Refusal, "limit switch"),
    ("stall", "mca", Fault, "stall"),
    ("comm_error", "mca", Fault, "communication error"),
    ("miss", "mca", Fault, "ended at 6"),
    ("hang", "mca", Fault, "did not reach 10"),
    ("movn_drop", "mca", None, ""),
    ("soft_motor", "mca", None, ""),
    ("overshoot", "plain", None, ""),
    ("no_readback", "plain", Fault, "did not reach 10"),
    ("clamp", "plain", Refusal, "clamped"),
    ("invalid_readback", "plain", Fault, "INVALID"),
    ("stale_frame", "waveform", Fault, "last spectrum"),
    ("stale_frame", "mca", Fault, "nothing new"),
    ("stale_frame", "area_detector", Fault, "no new frame"),
    ("short_frame", "waveform", Fault, "holds 12 values"),
    ("short_frame", "mca", Fault, "12 of its 24"),
    ("short_frame", "area_detector", Fault, "holds 48 values"),
    ("empty_frame", "mca", Fault, "0 of its 24"),
    ("nan_frame", "waveform", Fault, "empty spectrum"),
    ("early_stop", "waveform", Fault, "ended after"),
    ("early_stop", "mca", Fault, "ended after|short of its preset"),
    ("early_stop", "area_detector", Fault, "ended after|no new frame"),
    ("no_frame", "mca", Fault, "did not end"),
    ("no_frame", "area_detector", Fault, "did not end"),
    ("slow_idle", "area_detector", None, ""),
    ("unpolled", "mca", None, ""),
    ("bump", "mca", Fault, "moved during.* is 1 from its target, and its `tolerance` is 4e-05"),
    ("dither", "mca", None, ""),
    ("bump", "plain", Fault, "moved during"),
    ("drift", "mca", Fault, "not at 10"),
    ("beam_dip", "waveform", Interrupted, "not above 50"),
    ("beam_dip", "area_detector", Interrupted, "not above 50"),
    ("beam_invalid", "mca", Interrupted, "INVALID"),
]


def test_every_fault_has_a_case():
    assert {case[0] for case in CASES} == set(FAULTS)


@pytest.mark.parametrize(("fault", "kind", "error", "words"), CASES)
def test_fault(sim, settings_of, take, measure, is_true, fault, kind, error, words):
    plain = kind == "plain"
    detector = (
        {"exposure": 0.6, "timeout": 0.3} if (fault, kind) == ("early_stop", "waveform") else {}
    )
    axes = sim.block(plain=plain)["axes"]
    patience = {"timeout": 20 if fault == "soft_motor" else 1.5, "dwell": 0.15}
    axes = {name: axis | patience for name, axis in axes.items()}
    settings = settings_of(sim, "mca" if plain else kind, axes=axes, detector=detector, timeout=1.5)
    instrument = take(settings)
    assert is_true(measure(instrument, HERE), HERE)
    sim.fault(fault)
    if error:
        with pytest.raises(error, match=words) as caught:
            measure(instrument, THERE)
        assert type(caught.value) is error
        assert (instrument.hold is not None) == issubclass(error, Held)
        assert sim.get(f"fault:{fault}") == 0
        sim.put("m1.SET", 0)
        sim.put("home", 1)
        LockFiles(settings.axis_pvs).lift_hold()
        assert wait_until(lambda: sim.get("m1.DMOV") and not instrument.blocked(), 20)
        readback = sim.prefix + ("p1:RBV" if plain else "m1.RBV")
        assert wait_until(lambda: sim.client.get([readback])[readback].valid, 20)
    assert is_true(measure(instrument, THERE), THERE)


def test_a_stalled_motor_is_not_believed_even_at_its_target(sim, settings_of, take):
    instrument = take(settings_of(sim))
    instrument.move(HERE)
    sim.put("m1.MSTA", 1 << 6)
    with pytest.raises(Fault, match="stall"):
        instrument.acquire(HERE)
    instrument.move(HERE)
    assert sim.get("m1.MSTA") == 2


def test_a_sticky_fault_stays(sim, settings_of, take, measure):
    instrument = take(settings_of(sim))
    sim.fault("nan_frame", STICKY)
    for _ in range(3):
        with pytest.raises(Fault):
            measure(instrument, HERE)


def outage(sim, how):
    return {"kill": (sim.kill, sim.restart), "freeze": (sim.freeze, sim.thaw)}[how]


def brief_outage(sim, how, instrument):
    """An outage, only during which the instrument is impatient: connecting is slow under load."""
    client, (leave, come_back) = instrument.stage.axes["x"].driver.client, outage(sim, how)
    patience = client.timeout

    def begin():
        client.timeout = 1
        client.peek(["SIM:m1.VAL"], patience)  # Answered after any request made with patience.
        leave()

    def end():
        come_back()
        client.timeout = patience

    return begin, end


@pytest.mark.parametrize("how", ["kill", slow("freeze")])
def test_ioc_away_during_a_move(own_sim, settings_of, take, measure, is_true, once, how):
    instrument = take(settings_of(own_sim, timeout=20))
    leave, come_back = brief_outage(own_sim, how, instrument)
    instrument.move(HERE)
    own_sim.put("m1.VELO", 8)
    once(lambda: own_sim.get("m1.RBV") > 3, leave)
    with pytest.raises(Unreachable):
        instrument.move(THERE)
    come_back()
    assert wait_until(lambda: not instrument.blocked(), 20)
    assert is_true(measure(instrument, THERE), THERE)


@pytest.mark.parametrize(("how", "kind"), [slow("kill", "area_detector"), ("freeze", "waveform")])
def test_ioc_away_during_an_exposure(own_sim, settings_of, take, measure, is_true, once, how, kind):
    settings = settings_of(own_sim, kind, timeout=20, guards=[], detector={"exposure": 0.5})
    leave, come_back = brief_outage(own_sim, how, instrument := take(settings))
    instrument.move(HERE)
    once(lambda: own_sim.get("cam1:AcquireBusy") or own_sim.get("spec:Go"), leave)
    with pytest.raises(Unreachable):
        instrument.acquire(HERE)
    come_back()
    assert is_true(measure(instrument, THERE), THERE)


def test_a_restarted_detectors_new_timestamp_is_no_new_spectrum(own_sim, settings_of, take, once):
    own_sim.put("spec:Exposure", 20)
    instrument = take(settings_of(own_sim, detector={"exposure_pv": None, "timeout": 20}))
    once(lambda: own_sim.get("spec:Go"), own_sim.restart)
    with pytest.raises(Unreachable):
        instrument.detectors.measure(None, lambda: None)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill", "freeze"])
def test_ioc_back_a_minute_later(own_sim, settings_of, take, measure, is_true, once, how):
    instrument, (leave, come_back) = take(settings_of(own_sim)), outage(own_sim, how)
    instrument.move(HERE)
    own_sim.put("m1.VELO", 8)
    once(lambda: own_sim.get("m1.RBV") > 3, leave)
    with pytest.raises(Unreachable):
        instrument.move(THERE)
    assert not wait_until(lambda: not instrument.blocked(), 60)
    come_back()
    assert wait_until(lambda: not instrument.blocked(), 15)
    assert is_true(measure(instrument, THERE), THERE)


@pytest.mark.parametrize("plain", [False, slow(True)])
def test_a_position_lost_in_a_restart_holds(own_sim, settings_of, take, measure, is_true, plain):
    settings = settings_of(own_sim, plain=plain, guards=[])
    instrument = take(settings)
    instrument.move(HERE)
    own_sim.restart(remember=False)
    with pytest.raises(Held, match="reads 0 after its IOC was away, but was at 2"):
        instrument.move(THERE)
    own_sim.put("home", 1)
    LockFiles(settings.axis_pvs).lift_hold()
    assert is_true(measure(instrument, THERE), THERE)


def test_a_position_lost_while_no_campaign_was_alive_holds(own_sim, settings_of, elsewhere):
    settings = settings_of(own_sim)
    process = elsewhere(settings, f"it.move({HERE}); print(flush=True)")
    process.stdout.readline()
    process.kill()
    process.wait()
    own_sim.restart(remember=False)
    with connect(settings, holder="a test") as instrument, pytest.raises(Held, match="reads 0"):
        instrument.start()


def test_the_journal_tells_good_exposures_from_spoilt(recorded, settings_of, measure, tmp_path):
    journal = tmp_path / "journal.jsonl"
    with (
        Simulator(recorded, journal=journal) as sim,
        connect(settings_of(sim), holder="a test") as instrument,
    ):
        reading = measure(instrument, HERE)
        for fault in ("bump", "beam_dip"):
            sim.fault(fault)
            with pytest.raises((Fault, Interrupted)):
                measure(instrument, THERE)
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    exposures = [line for line in lines if line["event"] == "exposure"]
    assert [(e["still"], e["beam"]) for e in exposures] == [(1, 1), (0, 1), (1, 0)]
    assert exposures[0]["checksum"] == checksum(reading.spectrum) != exposures[1]["checksum"]
    assert np.array_equal(exposures[0]["position"], HERE)
    assert [line["target"] for line in lines if line["event"] == "move"] == [2, 2, 10]


@pytest.mark.slow
def test_the_journal_records_an_exposure_taken_with_the_beam_off(recorded, tmp_path):
    journal = tmp_path / "journal.jsonl"
    with Simulator(recorded, journal=journal) as sim:
        sim.put("beam", 0)
        settings = InstrumentSettings(**sim.block() | {"guards": []})
        with connect(settings, holder="a test") as instrument:
            instrument.acquire(instrument.position())
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    assert [line["beam"] for line in lines if line["event"] == "exposure"] == [False]
