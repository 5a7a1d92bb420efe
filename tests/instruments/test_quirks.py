"""Healthy hardware that does not behave as the simplest would."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.instruments import (
    Fault,
    Held,
    InstrumentSettings,
    LockFiles,
    Refusal,
    check,
    connect,
    current_hold,
)
from labscout.instruments.waiting import wait_until

HERE, THERE = (2, 1), (4, 1)
INTERLOCK = "C:x:interlock:with:a:name:of:over:forty:letters"


@pytest.fixture
def ioc(soft_ioc):
    return soft_ioc[1]


@pytest.fixture
def on_ioc(soft_ioc):
    return lambda **changes: InstrumentSettings(**soft_ioc[0] | changes)


def test_a_camera_that_counts_from_zero_at_each_start(sim, settings_of, take, measure, recorded):
    xspress3 = {"camera": "SIM:xsp3:det1:", "plugin": "SIM:xsp3:MCA1:"}
    instrument = take(settings_of(sim, "area_detector", detector=xspress3, timeout=1.5))
    for point, row in ((HERE, 1), (THERE, 3)):
        spectrum = measure(instrument, point).spectrum
        assert np.array_equal(8 * spectrum, recorded.spectra[row], equal_nan=True)
        assert sim.get("xsp3:MCA1:UniqueId_RBV") == 1
    sim.fault("stale_frame")
    with pytest.raises(Fault, match="no new frame"):
        instrument.acquire(THERE)


def test_a_cameras_axis_is_read_and_proved(sim, settings_of, take, measure, recorded):
    instrument = take(settings_of(sim, "area_detector", detector={"axis": "SIM:spec:Axis"}))
    for signal in (instrument.describe(), measure(instrument, HERE).signals):
        assert np.array_equal(signal["spectrum"].axis.values, recorded.axis)
        assert signal["spectrum"].axis.units == "cm-1"
    sim.put("grating", 2)
    with pytest.raises(Held, match="spectral axis ran from"):
        instrument.acquire(HERE)


def test_a_dxp_is_told_which_preset_to_heed(sim, settings_of, take, measure, recorded):
    instrument = take(settings_of(sim, "mca", detector={"record": "SIM:xmap:mca2"}))
    assert np.array_equal(4 * measure(instrument, HERE).spectrum, recorded.spectra[1])
    assert sim.get("xmap:dxp2:PresetMode") == 1
    instrument.finish()
    assert sim.get("xmap:dxp2:PresetMode") == 0


def test_a_motor_goes_by_its_disable_link_and_not_by_its_copy(sim, settings_of, take):
    instrument = take(settings_of(sim))
    instrument.move(THERE)
    sim.put("m1.DISA", 1)
    instrument.move(HERE)
    sim.put("m1_able.VAL", 1)
    with pytest.raises(Fault, match=r"disabled: SIM:m1_able\.VAL is 1"):
        instrument.move(THERE)
    assert [sim.get("m1.DISA"), sim.get("m1.VAL")] == [0, 2]


def test_a_real_records_disa_is_stale_both_ways(ioc, on_ioc, take):
    instrument = take(on_ioc())
    instrument.move([2])
    ioc.put(INTERLOCK, 1)
    try:
        with pytest.raises(Fault, match=f"disabled: {INTERLOCK} is 1"):
            instrument.move([3])
        assert ioc.numbers(["C:x:SP", "C:x:SP.DISA"]) == {"C:x:SP": 2, "C:x:SP.DISA": 0}
        ioc.put("C:x:SP.PROC", 1)
    finally:
        ioc.put(INTERLOCK, 0)
    assert ioc.numbers(["C:x:SP.DISA"]) == {"C:x:SP.DISA": 1}
    instrument.move([3])


def test_arrays_come_in_their_own_type_or_name_the_limit(ioc):
    values = ioc.get(["C:Long", "C:Signed"])
    assert list(values["C:Long"].array) == [3, 2000000001, -9]
    assert list(values["C:Signed"].array) == [3, -4, 9]
    with pytest.raises(Refusal, match=r"C:TooLong .* raise EPICS_CA_MAX_ARRAY_BYTES"):
        ioc.get(["C:TooLong"])


def test_an_array_of_characters_is_text(ioc, on_ioc, take):
    instrument = take(on_ioc(guards=[{"pv": "C:Text", "equals": "Idle", "settle": 0}]))
    path = "/data/a folder with a name of well over forty letters/µ"
    instrument.write({"C:Text": path})
    assert bytes(ioc.get(["C:Text"])["C:Text"].array.astype("int8")) == path.encode() + b"\0"
    assert instrument.blocked() == f"C:Text is {path!r}, not 'Idle'"
    instrument.write({"C:Text": "Idle"})
    assert wait_until(lambda: not instrument.blocked(), 20)
    (guard,) = instrument.guards
    ioc.put("C:Text", "Busy")
    assert wait_until(lambda: guard.objection(np.inf) == "C:Text is 'Busy', not 'Idle'", 20)
    with pytest.raises(Refusal, match="holds 255 bytes"):
        instrument.write({"C:Text": "x" * 256})


def test_a_number_written_to_a_string_reads_back(ioc, on_ioc):
    with connect(on_ioc(), holder="a test") as instrument:

        @given(st.floats(-1e30, 1e30))
        def reads_back(number):
            instrument.write({"C:Label": number})
            assert ioc.get(["C:Label"])["C:Label"].number == pytest.approx(number, 1e-12, 0)

        reads_back()
        instrument.write({"C:Label": 12})
    assert ioc.get(["C:Label"])["C:Label"].text == "12"


def test_check_tests_write_access_to_a_detector(soft_ioc, on_ioc):
    guarded = {"trigger": "C:Guarded:Go", "exposure_pv": "C:Guarded:Time"}
    assert check(on_ioc(detector=soft_ioc[0]["detector"] | guarded)) == [
        "this account or machine has no write access to C:Guarded:Go, C:Guarded:Time"
    ]


def test_a_real_record_gives_one_timestamp_with_every_field(ioc):
    before = ioc.stamp("C:Beam.NAME")
    ioc.put("C:Beam", 200)
    assert ioc.stamp("C:Beam") == ioc.stamp("C:Beam.NAME") != before
    assert ioc.record_types(["C:Beam"]) == {"C:Beam": "ai"}


def test_a_gateway_is_refused_only_if_it_caches(sim, several, take, measure):
    settings = InstrumentSettings(**several("scalar", scalar={"pv": "SIM:gateway:reading"}))
    instrument = take(settings)
    instrument.start()
    sim.client.put("SIM:gateway:reading", 2)
    assert measure(instrument, HERE).signals["scalar"].values == 2
    assert check(settings) == []
    sim.put("gateway:cache", 1)
    sim.client.put("SIM:gateway:reading", 3)
    assert "-no_cache" in "".join(check(settings))
    with pytest.raises(Refusal, match="-no_cache"):
        instrument.acquire(HERE)


def test_the_simulated_motor_homes_and_shows_its_direction(sim):
    sim.client.put("SIM:m1", 1.5)
    sim.client.put("SIM:m1", 8)
    assert sim.get("m1.TDIR") == 1
    sim.client.put("SIM:m1.HOMR", 1)
    assert [sim.get(f"m1.{field}") for field in ("RBV", "TDIR", "HOMR", "DMOV")] == [1, 0, 0, 1]


def test_an_alias_shares_the_lock_and_the_hold_of_its_record(soft_ioc, on_ioc, ioc):
    axes = {"x": soft_ioc[0]["axes"]["x"] | {"setpoint": "C:sample:x"}}
    detector = {"trigger": "C:Short.PROC", "data": "C:Short"}
    aliased = on_ioc(axes=axes, detector=detector, at_end={"C:Shutter": "Closed"})
    ioc.put("C:Shutter", "Open")
    with connect(aliased, holder="the second") as second:
        with connect(on_ioc(), holder="the first"):
            for attempt in (second.start, lambda: second.move([2]), second.finish):
                with pytest.raises(Refusal, match="C:x:SP is in use by the first"):
                    attempt()
        assert ioc.numbers(["C:Shutter"]) == {"C:Shutter": 1}
        second.move([2])
        second.lock_files.place_hold("someone stopped it")
    assert current_hold(on_ioc())
    LockFiles(aliased.axis_pvs).lift_hold()
    assert not current_hold(on_ioc())
