"""Several detectors expose together, and each gives its signal in its own type."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labscout.instruments import (
    DETECTORS,
    Fault,
    Held,
    InstrumentSettings,
    Refusal,
    Signal,
    check,
    connect,
)
from labscout.instruments.waiting import wait_until

HERE, ROW = (2, 1), 1


def test_all_see_the_same_spot_at_the_same_time(sim, taken, recorded, once):
    kinds = ("area_detector", "mca", "waveform")
    instrument = taken(*kinds, "scalar", **{kind: {"exposure": 1} for kind in kinds})
    sim.put("I0", 0.5)
    busy, together = ["SIM:cam1:AcquireBusy", "SIM:mca1.ACQG"], []
    once(lambda: all(sim.client.numbers(busy).values()), lambda: together.append(True))
    signals = instrument.acquire(HERE).signals
    assert together
    assert signals["scalar"].values == 0.5 and signals["area_detector"].values.shape == (4, 24)
    for kind in kinds:
        spectrum = instrument.settings.signals[kind].spectrum_of(signals[kind])
        assert np.array_equal(spectrum.values, recorded.spectra[ROW] / 2)


def test_exposures_scale_in_proportion_and_are_put_back(sim, taken):
    instrument = taken("area_detector", "mca", "scalar", area_detector={"exposure": 0.2})

    def exposures():
        return [sim.get("cam1:AcquireTime"), sim.get("mca1.PRTM")]

    assert instrument.acquire(HERE, 0.1).exposure == pytest.approx(0.1)
    assert exposures() == pytest.approx([0.1, 0.015])
    assert instrument.acquire(HERE).exposure == 0.2
    assert exposures() == [0.2, 0.03]
    instrument.acquire(HERE, 0.05)
    instrument.finish()
    assert exposures() == [0.03, 0.03]


def test_a_run_killed_after_short_exposures_is_put_back(sim, settings_of, take, elsewhere):
    code = "[it.acquire(it.position(), t) for t in (0.01, 0.02)]; print(flush=True)"
    process = elsewhere(settings_of(sim, "mca"), code)
    process.stdout.readline()
    process.kill()
    process.wait()
    assert sim.get("mca1.PRTM") == pytest.approx(0.02)
    instrument = take(settings_of(sim, "mca"))
    instrument.start()
    assert instrument.exposure == 0.03


def test_an_exposure_that_cannot_scale_is_refused(taken):
    with pytest.raises(Refusal, match="exposure of waveform is not known"):
        taken("mca", "waveform", waveform={"exposure_pv": None}).acquire(HERE, 0.01)


def test_an_early_frame_is_caught_behind_a_longer_exposure(sim, taken, monkeypatch):
    instrument = taken(
        "mca", "waveform", mca={"exposure": 60}, waveform={"exposure": 0.6, "timeout": 0.3}
    )
    driver = instrument.detectors.members[1].driver
    trigger = driver.trigger

    def spoil_and_trigger():
        assert wait_until(lambda: sim.get("mca1.ACQG"), 20)
        sim.fault("early_stop")
        trigger()

    monkeypatch.setattr(driver, "trigger", spoil_and_trigger)
    with pytest.raises(Fault, match="spec:Go ended after"):
        instrument.acquire(HERE)
    assert wait_until(lambda: not sim.get("mca1.ACQG"), 20)


@pytest.mark.parametrize(("repeats", "dtype"), [(1, "uint32"), (2, "float64")])
def test_a_frame_keeps_its_type_and_its_gaps(sim, taken, recorded, repeats, dtype):
    sim.put("image1:DataType_RBV", "UInt32")
    options = {"rows": [0, 1], "repeats": repeats, "saturation": 30}
    instrument = taken("area_detector", area_detector=options)
    frame = instrument.acquire(HERE).signals["area_detector"]
    row = (recorded.spectra[ROW] / 4).round()
    assert (frame.values.dtype, frame.values.shape) == (dtype, (4, 24))
    assert np.array_equal(
        instrument.settings.detectors["area_detector"].spectrum_of(frame).values, row
    )
    assert np.array_equal(frame.saturated, row >= 30)


@pytest.mark.parametrize("earlier", [{"dtype": "uint16"}, {"shape": (8, 24)}])
def test_a_frame_unlike_the_stored_ones_holds(taken, earlier):
    instrument = taken("area_detector")
    instrument.acquire(HERE)
    described = instrument.describe()
    instrument.expect(described, {})
    instrument.acquire(HERE)
    instrument.expect({"area_detector": replace(described["area_detector"], **earlier)}, {})
    with pytest.raises(Held, match="is now 4 by 24 pixels of float64"):
        instrument.acquire(HERE)


def test_a_scalar_must_be_one_finite_number(sim, several, taken):
    array = InstrumentSettings(**several("scalar", scalar={"pv": "SIM:spec:Axis"}))
    assert "needs one number" in "".join(check(array))
    sim.put("I0", np.nan)
    with pytest.raises(Fault, match="scalar reads nan"):
        taken("scalar").acquire(HERE)


def test_a_detector_serves_one_campaign_even_on_other_motors(sim, settings_of, take):
    take(settings_of(sim, "mca"))
    with (
        pytest.raises(Refusal, match="SIM:mca1 is in use"),
        connect(settings_of(sim, "mca", plain=True), holder="another"),
    ):
        pass


@given(arrays("int32", (3, 4), elements=st.integers(-2, 2**31 - 1)))
def test_gaps_count_nothing_in_either_32_bit_type(frame):
    columns = [[int(pixel) for pixel in column if pixel >= 0] for column in frame.T]
    truth = [sum(column) if column else np.nan for column in columns]
    for pixels in (frame, frame.view("uint32")):
        summed = DETECTORS["area_detector"]().spectrum_of(Signal(pixels)).values
        assert np.array_equal(summed, truth, equal_nan=True)
