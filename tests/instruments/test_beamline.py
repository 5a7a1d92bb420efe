"""Guards, the monitor and the log, writes at start and end, parking, and `check`."""

import numpy as np
import pytest

from labscout.instruments import (
    Fault,
    Held,
    InstrumentSettings,
    Interrupted,
    LockFiles,
    Refusal,
    Unreachable,
    Write,
    check,
    describe,
)
from labscout.instruments.waiting import wait_until

HERE = (2, 3)


def test_guards_wait_for_beam_and_then_settle(sim, settings_of, take):
    instrument = take(settings_of(sim, guards=[{"pv": "SIM:beam", "above": 50, "settle": 600}]))
    assert instrument.blocked() is None
    instrument.move(HERE)
    sim.put("beam", 12)
    assert instrument.blocked() == "SIM:beam is 12, not above 50"
    sim.put("beam", 200)
    assert "settling" in instrument.blocked()
    frames = sim.get("spec:Frames")
    with pytest.raises(Interrupted):
        instrument.acquire(HERE)
    assert sim.get("spec:Frames") == frames


@pytest.mark.parametrize(
    ("guard", "reason"),
    [
        ({"pv": "SIM:shutter", "equals": "Open"}, None),
        ({"pv": "SIM:shutter", "equals": 0}, None),
        ({"pv": "SIM:shutter", "equals": "Closed"}, "SIM:shutter is 'Open', not 'Closed'"),
        ({"pv": "SIM:temperature", "above": 20, "below": 21}, "is 21.5, not below 21"),
        ({"pv": "SIM:nothing", "above": 0}, "SIM:nothing is disconnected"),
    ],
)
def test_kinds_of_guard(sim, settings_of, take, guard, reason):
    found = take(settings_of(sim, guards=[guard], timeout=1)).blocked()
    assert reason in found if reason else found is None


def test_a_flapping_beam_spoils_long_exposures_until_it_steadies(sim, settings_of, take, is_true):
    guards = [{"pv": "SIM:beam", "above": 50, "settle": 0}]
    instrument = take(settings_of(sim, "mca", guards=guards, detector={"exposure": 60}))
    instrument.move(HERE)
    sim.put("flap", 0.2)
    for _ in range(2):
        with pytest.raises(Interrupted, match="SIM:beam is 0"):
            instrument.acquire(HERE)
    sim.client.put("SIM:flap", 0)
    assert wait_until(lambda: not instrument.blocked(), 20)
    assert is_true(instrument.acquire(HERE, exposure=0.5), HERE)


def test_monitor_and_log_come_with_the_raw_spectrum(sim, settings_of, take, measure, is_true):
    log = {"room": "SIM:temperature", "absent": "SIM:nothing"}
    instrument = take(settings_of(sim, monitor="SIM:I0", log=log))
    instrument.start()
    sim.put("I0", 0.5)
    reading = measure(instrument, HERE)
    assert reading.monitor == 0.5
    assert reading.logged["room"] == 21.5
    assert np.isnan(reading.logged["absent"])
    reading.spectrum[:] *= 2
    assert is_true(reading, HERE)
    sim.put("I0", 0)
    with pytest.raises(Fault, match="monitor SIM:I0 reads 0"):
        measure(instrument, HERE)


@pytest.mark.parametrize("held", [False, True])
def test_the_shutter_always_closes_but_a_hold_forbids_parking(sim, settings_of, take, held):
    sim.put("shutter", "Closed")
    writes = {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}
    instrument = take(settings_of(sim, park={"x": 9}, **writes))
    instrument.start()
    assert sim.get("shutter") == 0
    instrument.move(HERE)
    if held:
        sim.put("m2.STOP", 1)
    instrument.finish()
    assert sim.get("shutter") == 1
    assert list(instrument.position()) == [2 if held else 9, 3]
    if held:
        with pytest.raises(Held):
            instrument.write({"SIM:shutter": "Open"})


def test_finish_does_all_it_can_and_then_names_what_it_could_not(sim, settings_of, take):
    at_end = {"SIM:nothing": 1, "SIM:shutter": "Closed"}
    settings = settings_of(sim, at_end=at_end, detector={"data": "SIM:gone"}, timeout=1)
    with pytest.raises(Unreachable, match="SIM:nothing"):
        take(settings).finish()
    assert sim.get("shutter") == 1


def test_writes_are_verified(sim, settings_of, take):
    instrument = take(settings_of(sim))
    instrument.write({"SIM:p1:SP": Write(value=8, readback="SIM:p1:RBV")})
    assert sim.get("p1:RBV") == 8
    with pytest.raises(Fault, match=r"reads 21\.5, not 30"):
        instrument.write({"SIM:I0": Write(value=30, readback="SIM:temperature", timeout=0.5)})
    with pytest.raises(Refusal, match="39 bytes"):
        instrument.write({"SIM:lock": "x" * 40})
    with pytest.raises(ValueError, match="would move an axis"):
        instrument.write({"SIM:m1.VAL": 3})


def test_an_origin_shifts_the_sample_but_not_the_limits(sim, settings_of, take, measure):
    axes = sim.block()["axes"]
    with pytest.raises(ValueError, match="x would go to 5001, which is outside"):
        take(settings_of(sim, axes=axes), origin={"x": 5000})
    axes["x"]["limits"] = [0, 15]
    with pytest.raises(ValueError, match="x would go to 16, which is outside"):
        take(settings_of(sim, axes=axes), origin={"x": 5})
    instrument = take(settings_of(sim, axes=axes), origin={"x": 4})
    assert list(measure(instrument, HERE).position) == [2, 3]
    assert sim.get("m1.RBV") == 6


def test_axes_move_in_the_order_given(sim, settings_of, take):
    instrument = take(settings_of(sim, order=["y"]))
    instrument.move(HERE)
    sim.fault("miss")
    with pytest.raises(Fault, match=r"y \(SIM:m2\) ended"):
        instrument.move((9, 9))
    assert sim.get("m1.RBV") == 2
    assert (instrument.together, instrument.speeds) == (False, (200, 200))


def test_a_later_axis_is_checked_again_when_its_turn_comes(sim, settings_of, take, once):
    instrument = take(settings_of(sim, order=["y"]))
    instrument.move(HERE)
    sim.put("m2.VELO", 8)
    once(lambda: not sim.get("m2.DMOV"), lambda: sim.put("m1.SET", 1))
    offset = sim.get("m1.OFF")
    with pytest.raises(Refusal, match="Set mode"):
        instrument.move((9, 11))
    assert sim.get("m1.OFF") == offset


def test_rows_calibration_and_saturation(sim, settings_of, take, measure, recorded):
    options = {"rows": [0, 1], "calibration": [400, 2, 0.5], "saturation": 30, "axis_units": "nm"}
    instrument = take(settings_of(sim, "area_detector", detector=options))
    reading, truth = measure(instrument, (2, 1)), recorded.spectra[1]
    assert np.array_equal(reading.spectrum, truth / 4)
    assert np.array_equal(reading.signals["spectrum"].saturated, truth >= 120)
    assert list(reading.signals["spectrum"].axis.values[:3]) == [400, 402.5, 406]
    assert instrument.describe()["spectrum"].axis.units == "nm"


def test_rows_outside_the_frame_are_refused(sim, settings_of, take, measure):
    with pytest.raises(Refusal, match="rows 0 to 3"):
        measure(take(settings_of(sim, "area_detector", detector={"rows": [2, 4]})), HERE)


def test_a_waveform_without_an_axis_must_be_whole_from_the_first(sim, settings_of, take, measure):
    instrument = take(settings_of(sim, detector={"axis": None, "counter": "SIM:spec:Frames"}))
    sim.fault("short_frame")
    with pytest.raises(Fault, match="12 of its 24"):
        measure(instrument, HERE)
    assert list(measure(instrument, HERE).signals["spectrum"].axis.values) == list(range(24))


def test_check_names_every_problem_at_once(sim, settings_of, take):
    axes = sim.block()["axes"]
    axes["x"] |= {"units": "mm"}
    axes["y"] |= {"range": [1, 500]}
    settings = settings_of(
        sim, axes=axes, detector={"data": "SIM:typo"}, log={"t": "SIM:typo2"}, timeout=1
    )
    sim.put("beam", 0)
    problems = "\n".join(check(settings))
    for words in ("SIM:typo, SIM:typo2", "is in um, but", "500 is beyond the soft", "would wait"):
        assert words in problems
    assert LockFiles(settings.axis_pvs).read("SIM:m1", "holder") is None
    with pytest.raises(Unreachable, match="SIM:typo"):
        take(settings).start()


def test_the_spectral_axis_is_known_without_an_exposure(sim, settings_of, recorded):
    def spectral_axis(settings):
        return describe(settings)["spectrum"].axis.values

    assert np.array_equal(spectral_axis(settings_of(sim)), recorded.axis)
    assert spectral_axis(settings_of(sim, "mca")) == pytest.approx(np.linspace(900, 300, 24))
    assert spectral_axis(settings_of(sim, detector={"axis": "SIM:typo"}, timeout=0.2)) is None


class TestAgainstTheCIoc:
    @pytest.fixture
    def ioc(self, soft_ioc):
        yield soft_ioc[1]
        normal = {"C:Beam": 200, "C:Counts.DISA": 0, "C:x:RBV.C": 5, "C:x:SP.DISP": 0}
        for pv, value in (normal | {"C:x:SP.DRVH": 10}).items():
            soft_ioc[1].put(pv, value)

    @pytest.fixture
    def instrument(self, soft_ioc, ioc, take):
        instrument = take(InstrumentSettings(**soft_ioc[0], lock="C:Lock"))
        instrument.move([2])
        return instrument

    def test_unsigned_counts_and_named_states(self, instrument, ioc):
        instrument.write({"C:Shutter": "Open"})
        assert ioc.get(["C:Shutter"])["C:Shutter"].number == 1
        assert list(instrument.acquire([2]).spectrum) == [3, 1, 40000, 1, 5, 9]
        assert instrument.describe()["spectrum"].axis.units == "nm"

    def test_a_waveform_that_does_not_update_is_stale(self, instrument, ioc):
        ioc.put("C:Counts.DISA", 1)
        with pytest.raises(Fault, match="last spectrum"):
            instrument.acquire([2])

    @pytest.mark.parametrize(("current", "words"), [(0, "not above"), (5000, "INVALID")])
    def test_a_dip_in_the_last_instant_is_seen(self, instrument, ioc, monkeypatch, current, words):
        driver = instrument.detectors.members[0].driver
        read = driver.read

        def read_and_dip():
            found = read()
            ioc.put("C:Beam", current)
            ioc.put("C:Beam", 200)
            return found

        monkeypatch.setattr(driver, "read", read_and_dip)
        with pytest.raises(Interrupted, match=words):
            instrument.acquire([2])

    def test_drive_limits_and_rejected_puts(self, instrument, ioc):
        ioc.put("C:x:SP.DRVH", 6)
        with pytest.raises(Refusal, match="drive limits"):
            instrument.move([7])
        ioc.put("C:x:SP.DISP", 1)
        with pytest.raises(Fault, match="status 160"):
            instrument.move([5])
        assert instrument.position() == [2]

    def test_someone_elses_setpoint_holds_and_stands(self, instrument, ioc, once):
        ioc.put("C:x:RBV.C", 0.2)
        once(lambda: ioc.get(["C:x:RBV"])["C:x:RBV"].number > 2.3, lambda: ioc.put("C:x:SP", 1.5))
        with pytest.raises(Held, match=r"sent to 1\.5"):
            instrument.move([9])
        assert wait_until(lambda: instrument.position() == [1.5], 20)
