"""A shutter that is open only to expose, and exposures that a detector rounds."""

import pytest

from labscout.instruments import Fault, Interrupted, why_fixed_exposure

HERE = (2, 1)
SHUTTER = {"open": {"SIM:shutter": "Open"}, "close": {"SIM:shutter": "Closed"}}


@pytest.fixture
def shuttered(sim, settings_of, take):
    instrument = take(settings_of(sim, "mca", shutter=SHUTTER, detector={"exposure": 0.03}))
    instrument.start()
    instrument.move(HERE)
    return instrument


def is_open(sim):
    return sim.get("shutter") == 0


def test_it_is_open_only_to_expose_whatever_goes_wrong(sim, shuttered, is_true):
    assert not is_open(sim)
    assert is_true(shuttered.acquire(HERE), HERE) and not is_open(sim)
    assert not (shuttered.acquire(None, dark=True).spectrum > 0).any()
    for fault, error in [("stale_frame", Fault), ("beam_dip", Interrupted)]:
        sim.fault(fault)
        with pytest.raises(error):
            shuttered.acquire(HERE)
        assert not is_open(sim)
    for ending in (shuttered.shut, shuttered.finish):
        sim.put("shutter", "Open")
        ending()
        assert not is_open(sim)


def test_an_exposure_that_someone_shuts_out_is_not_believed(sim, shuttered, once):
    once(lambda: sim.get("mca1.ACQG"), lambda: sim.put("shutter", "Closed"))
    with pytest.raises(Fault, match="SIM:shutter reads 'Closed'"):
        shuttered.acquire(HERE, 1.0)


def test_a_shutter_that_will_not_close_loses_no_reading_and_stops_the_stage(
    sim, settings_of, take, is_true
):
    stuck = {"value": "Closed", "readback": "SIM:I0", "expect": 2, "timeout": 0.2}
    instrument = take(settings_of(sim, shutter=SHUTTER | {"close": {"SIM:shutter": stuck}}))
    sim.put("I0", 2)
    instrument.move(HERE)
    sim.put("I0", 1)
    assert is_true(instrument.acquire(HERE), HERE)
    with pytest.raises(Fault, match="SIM:I0 reads 1"):
        instrument.move((5, 5))
    assert tuple(instrument.position()) == HERE


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"at_start": {"SIM:shutter": "Open"}}, "remove the write to SIM:shutter"),
        ({"guards": [{"pv": "SIM:shutter.VAL", "equals": "Open"}]}, "remove the guard"),
        ({"shutter": SHUTTER | {"open": {"SIM:m1": 3}}}, "would move an axis"),
    ],
)
def test_what_would_work_against_the_shutter_is_refused(sim, settings_of, changes, words):
    with pytest.raises(ValueError, match=words):
        settings_of(sim, **{"shutter": SHUTTER} | changes)


def test_a_rounded_exposure_is_believed_by_its_read_back(sim, settings_of, take):
    instrument = take(settings_of(sim, detector={"exposure": 0.08}))
    instrument.move(HERE)
    sim.put("spec:Tick", 0.02)
    try:
        for asked, had in [(0.013, 0.02), (0.024, 0.02), (0.08, 0.08), (0.013, 0.02)]:
            reading = instrument.acquire(HERE, asked)
            assert reading.exposure == pytest.approx(had)
            assert reading.share == reading.signals["spectrum"].share == pytest.approx(had / 0.08)
    finally:
        sim.put("spec:Tick", 0)
    instrument.finish()
    assert sim.get("spec:Exposure") == 0.03


def test_repeats_are_the_dial_where_the_exposure_is_fixed(sim, settings_of, take):
    settings = settings_of(sim, detector={"exposure_pv": None, "repeats": 4})
    assert "`exposure` and `exposure_pv`" in why_fixed_exposure(settings)
    instrument = take(settings)
    instrument.move(HERE)
    frames = sim.get("spec:Frames")
    reading = instrument.acquire(HERE, repeats=1)
    assert (reading.share, reading.signals["spectrum"].share) == (0.25, 1)
    assert sim.get("spec:Frames") == frames + 1
