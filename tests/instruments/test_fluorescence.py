"""Detectors of several elements, and a scaler that counts over their exposure."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labscout.instruments import DETECTORS, Fault, InstrumentSettings, Refusal, Signal, check
from labscout.instruments import SpectralAxis as Axis
from labscout.instruments.elements import rebinned

HERE, ROW = (2, 1), 1


def test_an_xspress3_left_in_any_state_gives_raw_elements_and_their_true_sum(sim, taken, recorded):
    left = {"det1:CTRL_DTC": 1, "det1:EraseOnStart": 0, "ROI2:EnableCallbacks": 0}
    usual = {pv: sim.get(f"xsp3:{pv}") for pv in left}
    for pv, value in (left | {"dead": 40}).items():
        sim.put(f"xsp3:{pv}", value)
    instrument, truth = taken("xspress3", xspress3={"elements": 8}), recorded.spectra[ROW]
    for _ in range(2):
        signals = instrument.acquire(HERE).signals
        assert signals["xspress3"].values == pytest.approx(truth)
        assert signals["xspress3"].live is None
        for number in range(1, 9):
            element, live = signals[f"xspress3_{number}"], 1 - 0.05 * number
            assert element.live == pytest.approx(live)
            assert element.values == pytest.approx(truth * live / 8)
    instrument.finish()
    assert {pv: sim.get(f"xsp3:{pv}") for pv in left} == left
    for pv, value in usual.items():
        sim.put(f"xsp3:{pv}", value)


def test_an_element_whose_dead_time_is_old_or_impossible_spoils_the_frame(sim, taken, monkeypatch):
    instrument = taken("xspress3", xspress3={"elements": [3, 8]})
    assert list(instrument.acquire(HERE).signals) == ["xspress3", "xspress3_3", "xspress3_8"]
    sim.put("xsp3:dead", 120)
    with pytest.raises(Fault, match=r"C8SCA:9:Value_RBV reads -5, which is no dead-time factor"):
        instrument.acquire(HERE)
    driver = instrument.detectors.members[0].driver
    trigger, driver.client.timeout = driver.trigger, 1.5

    def disable_and_trigger():
        sim.put("xsp3:C3SCA:EnableCallbacks", 0)
        trigger()

    monkeypatch.setattr(driver, "trigger", disable_and_trigger)
    with pytest.raises(Fault, match="no new frame reached SIM:xsp3:C3SCA"):
        instrument.acquire(HERE)


@pytest.mark.parametrize("start", [None, "SIM:xmap:EraseStart"])
def test_mca_records_are_kept_raw_and_summed_by_their_live_times(sim, taken, recorded, start):
    instrument, truth = taken("multi_mca", multi_mca={"start": start}), recorded.spectra[ROW]
    sim.put("xmap:mca2.DTIM", 50)
    signals = instrument.acquire(HERE).signals
    assert signals["multi_mca"].values == pytest.approx(truth)
    assert signals["multi_mca_2"].values == pytest.approx(truth / 8)
    assert [signals[f"multi_mca_{n}"].live for n in range(1, 5)] == pytest.approx([1, 0.5, 1, 1])
    sim.fault("stale_frame")
    with pytest.raises(Fault, match=r"xmap:mca\d still holds its last data"):
        instrument.acquire(HERE)


def test_mca_records_with_unlike_presets_are_refused(sim, several):
    block = several("multi_mca", multi_mca={"records": ["SIM:xmap:mca1", "SIM:xmap:mca3"]})
    sim.put("xmap:mca3.PRTM", 1)
    problems = check(InstrumentSettings(**block))
    sim.put("xmap:mca3.PRTM", 0.03)
    assert problems == ["the presets of SIM:xmap:mca1, SIM:xmap:mca3 differ: give an `exposure`"]


def test_a_line_is_summed_at_its_energy_and_saturates_by_element():
    settings = DETECTORS["multi_mca"](records=["a", "b"], saturation=10)
    energies = np.arange(5.0)
    first = Signal(np.array([0.0, 6, 8, 0, 0]), Axis(energies, "energy"))
    second = Signal(np.array([6.0, 10, 0, 0, 0]), Axis(energies + 1, "energy"), live=0.5)
    total = settings.with_sum([first, second])[""]
    np.testing.assert_array_equal(total.values, [np.nan, 18, 28, 0, 0])
    assert list(total.saturated) == [0, 0, 1, 0, 0]
    with pytest.raises(Refusal, match="calibrate all or none"):
        settings.with_sum([first, Signal(second.values, Axis(energies))])


@given(
    arrays(float, 8, elements=st.integers(1, 10**6)),
    st.floats(-3, 3),
    st.floats(0.8, 1.25),
    st.sampled_from([1, -1]),
)
def test_rebinning_keeps_the_counts_and_their_centre(counts, offset, gain, direction):
    own, onto = direction * (offset + gain * np.arange(8)), np.arange(-20.0, 20)
    shared = rebinned(counts, own, onto)
    assert shared.sum() == pytest.approx(counts.sum())
    assert abs(np.average(onto, weights=shared) - np.average(own, weights=counts)) <= 0.5


def test_a_scaler_counts_over_each_exposure_of_the_others(sim, taken):
    options = {"scaler": {"others": {"it": 3}}, "xspress3": {"exposure": 0.1, "repeats": 2}}
    instrument = taken("scaler", "xspress3", **options)
    sim.put("I0", 0.5)
    for exposure, counts in ((None, 5000), (0.05, 2500), (None, 5000)):
        signals = instrument.acquire(HERE, exposure).signals
        assert [signals["scaler"].values, signals["scaler_it"].values] == [counts, 0.4 * counts]
        assert instrument.detectors.monitor("scaler", signals) == 5000
    sim.put("I0", 0)
    with pytest.raises(Fault, match="the monitor scaler reads 0"):
        instrument.detectors.monitor("scaler", instrument.acquire(HERE).signals)
    instrument.finish()
    assert [sim.get("scaler1.TP"), sim.get("scaler1.CONT")] == [1, 1]


def test_a_scaler_alone_must_reach_its_time(sim, taken, once):
    instrument = taken("scaler", scaler={"exposure": 0.0105})
    assert instrument.acquire(HERE).signals["scaler"].values == 1050
    sim.put("scaler1.G2", 1)
    with pytest.raises(Fault, match=r"stopped after 0\.01 s .* another of its channels"):
        instrument.acquire(HERE)
    sim.put("scaler1.G2", 0)
    once(lambda: sim.get("scaler1.CNT"), lambda: sim.put("scaler1.CNT", 0))
    with pytest.raises(Fault, match="ended after"):
        instrument.acquire(HERE, 100)


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ({"kind": "scalar", "pv": "a", "scaler": "b"}, "not both"),
        ({"kind": "scalar", "scaler": "b.S2"}, "names a record: write b"),
        ({"kind": "scalar", "pv": "a", "channel": 2}, "without a `scaler`"),
        ({"kind": "scalar", "scaler": "b"}, "needs `channel`"),
        ({"kind": "xspress3", "prefix": "a"}, "needs `elements`"),
        ({"kind": "xspress3", "prefix": "a", "elements": [1, 1]}, "each element once"),
        ({"kind": "multi_mca", "records": ["a", "a"]}, "started by a"),
        ({"kind": "multi_mca", "records": ["a"], "dark": "d.txt"}, "cannot fit the sum"),
    ],
)
def test_mistakes(block, words):
    with pytest.raises(ValueError, match=words):
        InstrumentSettings(axes={"x": {"motor": "m", "range": [0, 1]}}, detectors={"d": block})
