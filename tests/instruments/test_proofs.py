"""What gives a spectrum its meaning is proved at each exposure, and put back afterwards."""

import json
import re

import numpy as np
import pytest
from marks import slow
from typer.testing import CliRunner

from labscout.cli import app
from labscout.instruments import (
    Held,
    InstrumentSettings,
    LockFiles,
    Recalibrated,
    Refusal,
    Unreachable,
    connect,
)
from labscout.instruments.epics.pixels import true_pixels
from labscout.instruments.simulator import Simulator, doses
from labscout.instruments.waiting import pause, wait_until

HERE, THERE = (2, 3), (4, 3)


@pytest.mark.parametrize("kind", ["waveform", "mca"])
def test_a_grating_may_move_at_the_start_but_not_later(sim, settings_of, take, measure, kind):
    instrument = take(settings_of(sim, kind))
    before = instrument.describe()["spectrum"].axis.values
    instrument.start({"SIM:grating": 2})
    assert (
        measure(instrument, HERE).signals["spectrum"].axis.values[0]
        == instrument.describe()["spectrum"].axis.values[0]
        != before[0]
    )
    sim.put("grating", 0)
    with pytest.raises(Held, match="spectral axis ran from"):
        measure(instrument, THERE)


def test_an_exposure_written_at_the_start_is_kept_and_proved(own_sim, settings_of, take, measure):
    at_start = {"SIM:spec:Exposure": 0.07}
    with pytest.raises(ValueError, match="contradicts"):
        settings_of(own_sim, at_start=at_start, detector={"exposure": 1})
    instrument = take(settings_of(own_sim, at_start=at_start, guards=[]))
    instrument.start()
    measure(instrument, HERE)
    own_sim.restart()
    measure(instrument, THERE)
    assert instrument.exposure == own_sim.get("spec:Exposure") == 0.07
    own_sim.put("spec:Exposure", 0.2)
    with pytest.raises(Held, match=r"was 0\.07 s and is now 0\.2 s"):
        measure(instrument, HERE)


@pytest.mark.parametrize(("frozen", "words"), [(0, "offset was"), (1, "after Set mode")])
def test_a_motor_zeroed_between_moves_holds(sim, settings_of, take, measure, frozen, words):
    instrument = take(settings := settings_of(sim))
    instrument.expect({}, instrument.calibration())
    measure(instrument, HERE)
    for pv, value in [("m1.FOFF", frozen), ("m1.SET", 1), ("m1", 3), ("m1.SET", 0)]:
        sim.client.put(f"SIM:{pv}", value)
    with pytest.raises(Recalibrated, match=words):
        instrument.move(THERE)
    assert sim.get("m1.RBV") == 3
    LockFiles(settings.axis_pvs).lift_hold()
    measure(instrument, THERE)


def test_a_killed_runs_camera_is_put_back(sim, settings_of, take, elsewhere):
    settings = settings_of(sim, "area_detector", detector={"exposure": 0.11})
    process = elsewhere(settings, "it.acquire(it.position()); print(flush=True)")
    process.stdout.readline()
    process.kill()
    process.wait()
    assert sim.get("cam1:AcquireTime") == 0.11
    sim.put("cam1:ImageMode", 1)
    take(settings_of(sim, "area_detector")).finish()
    assert [sim.get("cam1:AcquireTime"), sim.get("cam1:ImageMode")] == [0.03, 1]
    sim.put("cam1:ImageMode", 2)


@pytest.mark.parametrize("kind", ["Float64", "Int32", "UInt32"])
def test_a_cameras_gaps_and_leftover_settings(sim, settings_of, take, measure, recorded, kind):
    left = {"cam1:NumExposures": 3, "cam1:NumImages": 5, "cam1:TriggerMode": 1}
    for pv, value in (left | {"image1:DataType_RBV": kind}).items():
        sim.put(pv, value)
    instrument = take(settings_of(sim, "area_detector"))
    (truth,) = recorded.spectra[(recorded.positions == HERE).all(axis=1)]
    assert measure(instrument, HERE).spectrum == pytest.approx(truth, abs=1.5 * (kind != "Float64"))
    instrument.finish()
    assert {pv: sim.get(pv) for pv in left} == left


def test_pixels_are_right_or_refused():
    assert true_pixels("pv", np.array([-25536.0]), "UInt16", 16) == 40000
    assert true_pixels("pv", np.array([65533.0]), "Int16", 16) == -3
    assert true_pixels("pv", np.array([-0.5]), "Float64", None) == -0.5
    with pytest.raises(Refusal, match="FTVL"):
        true_pixels("pv", np.array([1.0]), "UInt32", 16)


def test_dead_time_comes_with_the_raw_spectrum(sim, settings_of, take, measure):
    instrument = take(settings_of(sim, "mca"))
    whole = measure(instrument, HERE)
    sim.put("mca1.DTIM", 60)
    reading = measure(instrument, HERE)
    assert reading.signals["spectrum"].live == pytest.approx(0.4)
    assert np.allclose(
        reading.spectrum / reading.signals["spectrum"].live, whole.spectrum, equal_nan=True
    )


def test_the_journal_gives_each_spots_dose(recorded, settings_of, take, tmp_path):
    writes = {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}
    with Simulator(recorded, journal=tmp_path / "journal") as sim:
        instrument = take(settings_of(sim, **writes))
        instrument.move(HERE)
        pause(0.2)
        instrument.shut()
        instrument.move(THERE)
        dose = doses(tmp_path / "journal")
    assert dose[HERE] >= 0.2
    assert THERE not in dose


@pytest.mark.parametrize("name", ["Slow", "Free", "Copy"])
def test_a_scanned_or_free_running_array_gives_this_points_light(soft_ioc, take, measure, name):
    detector = {"trigger": f"C:{name}:Go.PROC", "data": f"C:{name}:Counts", "timeout": 2}
    instrument = take(InstrumentSettings(**soft_ioc[0] | {"detector": detector}))
    for x in (2, 4):
        assert measure(instrument, [x]).spectrum == pytest.approx([x], abs=0.01)


@pytest.mark.parametrize("name", ["Scanned", "Passive"])
def test_a_slow_meter_gives_this_points_value(soft_ioc, take, measure, name):
    meter = {"detector": None, "detectors": {"m": {"kind": "scalar", "pv": f"C:Meter:{name}"}}}
    instrument = take(InstrumentSettings(**soft_ioc[0] | meter))
    for x in (2, 4, 3):
        assert measure(instrument, [x]).signals["m"].values == x


@pytest.mark.parametrize(("setting", "usual"), [("Gain", 1), slow("MinY", 0)])
def test_a_cameras_gain_and_region_hold_also_in_a_later_run(
    sim, settings_of, measure, setting, usual
):
    settings = settings_of(sim, "area_detector")
    with connect(settings, holder="a test") as instrument:
        stored = json.loads(json.dumps(instrument.calibration()))
        measure(instrument, HERE)
        sim.client.put(f"SIM:cam1:{setting}", 2)
        with pytest.raises(Held, match=f"its {setting} was {usual} and is now 2"):
            instrument.acquire(HERE)
    LockFiles(settings.axis_pvs).lift_hold()
    with connect(settings, holder="a test") as instrument:
        instrument.expect({}, stored)
        with pytest.raises(Held, match=f"its {setting} was"):
            measure(instrument, HERE)
        sim.client.put(f"SIM:cam1:{setting}", usual)
        instrument.lock_files.lift_hold()
        measure(instrument, HERE)


def test_wrapped_counts_are_right_or_refused(soft_ioc, measure):
    def spectrum(**options):
        detector = {"trigger": "C:Short.PROC", "data": "C:Short", "timeout": 1, **options}
        settings = InstrumentSettings(**soft_ioc[0] | {"detector": detector})
        with connect(settings, holder="a test") as instrument:
            return list(measure(instrument, [2]).spectrum)

    with pytest.raises(Refusal, match="signed: false"):
        spectrum()
    assert spectrum(signed=False) == [3, 40000, 9]
    assert spectrum(signed=True) == [3, -25536, 9]


def test_a_grating_moved_during_an_exposure_holds(sim, settings_of, take, monkeypatch):
    instrument = take(settings_of(sim))
    instrument.move(HERE)
    driver = instrument.detectors.members[0].driver
    trigger = driver.trigger

    def turn_and_trigger(*arguments):
        sim.client.put("SIM:grating", 2)
        return trigger(*arguments)

    monkeypatch.setattr(driver, "trigger", turn_and_trigger)
    with pytest.raises(Held, match="spectral axis ran from"):
        instrument.acquire(HERE)


def test_finish_closes_the_shutter_and_names_what_a_dead_ioc_kept(
    own_sim, soft_ioc, settings_of, take, measure, once
):
    block, ioc = soft_ioc
    settings = settings_of(
        own_sim,
        detector={"exposure": 0.05},
        addresses=[own_sim.address, *block["addresses"]],
        at_start={"C:Shutter": "Open"},
        at_end={"C:Shutter": "Closed"},
        timeout=1.5,
    )
    instrument = take(settings)
    instrument.start()
    measure(instrument, HERE)
    own_sim.put("m1.VELO", 2)
    once(lambda: own_sim.get("m1.RBV") > 2.2, own_sim.kill)
    with pytest.raises(Unreachable):
        instrument.move((11, 3))
    with pytest.raises(Unreachable, match=r"may still be on its way to 11.*not put back"):
        instrument.finish()
    assert ioc.get(["C:Shutter"])["C:Shutter"].number == 0


def test_check_acquires_from_a_free_running_waveform(soft_ioc, tmp_path):
    block, ioc = soft_ioc
    ioc.put("C:x:SP", 3)
    assert wait_until(lambda: ioc.numbers(["C:x:RBV"]) == {"C:x:RBV": 3}, 20)
    detector = {"trigger": "C:Free:Go.PROC", "data": "C:Free:Counts", "timeout": 5}
    campaign = {
        "instrument": block | {"detector": detector},
        "features": {"light": {"kind": "band", "range": [-1, 1]}},
        "name": "free",
        "store": "c.zarr",
        "maximize": "light",
        "budget": 5,
    }
    (file := tmp_path / "c.yaml").write_text(json.dumps(campaign))
    result = CliRunner().invoke(app, ["check", str(file), "--acquire"])
    assert result.exit_code == 0, result.output
    assert float(re.search(r"light: (\S+)", result.output)[1]) == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("field", ["MRES", "ERES"])
def test_a_motor_recalibrated_during_an_exposure_holds(sim, settings_of, take, field, request):
    instrument, usual = take(settings_of(sim)), sim.get(f"m2.{field}")
    request.addfinalizer(lambda: sim.put(f"m2.{field}", usual))
    instrument.move(HERE)
    place = dict(zip("xy", HERE, strict=True))
    with pytest.raises(Recalibrated, match="resolution was"), instrument.stage.standing_at(place):
        sim.client.put(f"SIM:m2.{field}", usual + 1e-4)
