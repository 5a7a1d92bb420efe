"""`replay`, `simulate`, and the simulator as a process."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from marks import slow

from labscout.instruments import InstrumentSettings, connect, describe, synthetic_sample
from labscout.instruments.simulator import Simulator
from labscout.instruments.standins.synthetic import SHIFT
from labscout.instruments.waiting import wait_until
from labscout.spectra import SpectralMap


def serves_exactly(settings, recorded, rows):
    with connect(settings, recorded, holder="a test") as instrument:
        instrument.start()
        for row in rows:
            instrument.move(recorded.positions[row])
            reading = instrument.acquire(recorded.positions[row])
            assert np.array_equal(reading.spectrum, recorded.spectra[row], equal_nan=True)
            assert np.array_equal(reading.position, recorded.positions[row])
            assert np.array_equal(reading.signals["spectrum"].axis.values, recorded.axis)
        assert instrument.describe()["spectrum"].axis.name == recorded.axis_name


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        slow("pl_labram", "waveform"),
        ("xrd_fegapd", "mca"),
        slow("raman_cartilage", "area_detector"),
    ],
)
def test_real_maps_come_back_exactly(shared_data, name, kind):
    recorded = SpectralMap.load(shared_data / "maps" / f"{name}.npz")
    with_gaps = np.isnan(recorded.spectra).any(axis=1).argmax()
    simulate = InstrumentSettings(
        simulate="map.npz", detector={"kind": kind, "repeats": 3, "exposure": 0.01}
    )
    serves_exactly(simulate, recorded, [-1, with_gaps])
    serves_exactly(InstrumentSettings(replay="map.npz"), recorded, range(len(recorded.spectra)))


@pytest.mark.parametrize("positions", [slow([(0, 5), (1, 5)]), [(1e-9, 0), (2e-9, 1e6), (3e-9, 0)]])
def test_a_single_row_and_unlike_scales(make_map, positions):
    for stand_in in ("simulate", "replay"):
        settings = InstrumentSettings(**{stand_in: "map.npz"})
        serves_exactly(settings, make_map(positions), range(len(positions)))


@pytest.mark.parametrize("stand_in", ["simulate", "replay"])
def test_the_first_spectral_detector_names_the_spectrum(recorded, take, measure, stand_in):
    camera = {"kind": "area_detector", "rows": [100, 200], "axis_units": "nm"}
    detectors = {"i0": {"kind": "scalar"}, "cam": camera, "xrf": {"kind": "mca"}}
    settings = InstrumentSettings(**{stand_in: "map.npz"}, detectors=detectors)
    instrument = take(settings, recorded)
    signals = measure(instrument, recorded.positions[1]).signals
    for described in (describe(settings, recorded), instrument.describe()):
        assert [*described] == [*signals] == [*settings.signals] == ["cam"]
        assert (described["cam"].shape, described["cam"].axis.units) == ((24,), "nm")
    spectrum = settings.signals["cam"].spectrum_of(signals["cam"])
    assert np.array_equal(spectrum.values, recorded.spectra[1])


def test_one_channel_and_units_beyond_ascii(recorded):
    changes = {"spectra": recorded.spectra[:, :1], "axis": recorded.axis[:1], "axis_units": "cm⁻¹"}
    odd = replace(recorded, position_units=("μm", "Å"), **changes)
    serves_exactly(InstrumentSettings(simulate="map.npz"), odd, [3])


@given(low=st.floats(-100, 100), step=st.floats(0.1, 10), count=st.integers(2, 40))
def test_a_grid_rounded_in_its_file_is_still_a_grid(make_map, low, step, count):
    xs = np.round(low + step * np.arange(count), 3)
    layout = InstrumentSettings(replay="map.npz").layout(make_map([(x, 0) for x in xs]))
    assert layout.axes[0].step == pytest.approx(step, abs=1.1e-3)
    assert np.array_equal(layout.points[:, 0], xs)


def test_a_stand_ins_range_can_be_narrowed(recorded):
    def layout(**axes):
        return InstrumentSettings(replay="map.npz", axes=axes).layout(recorded)

    narrow = layout(x={"range": [2.5, 40]})
    assert (narrow.axes[0].low, narrow.axes[0].high, len(narrow.points)) == (3, 11, 99)
    for axes, words in [
        ({"z": {}}, "its axes are x, y"),
        ({"x": {"range": [20, 30]}}, "spans 1 to 11"),
        ({"x": {"range": [2.2, 2.8]}}, "no position"),
        ({"x": {"units": "mm"}}, "is in um"),
    ]:
        with pytest.raises(ValueError, match=words):
            layout(**axes)


def test_two_simulations_at_once_share_nothing_and_touch_no_real_pv(sim, take, measure, tmp_path):
    real = sim.block() | {"at_start": {"SIM:shutter": "Closed"}}
    del real["axes"]
    first, second = (take(InstrumentSettings(**real, simulate="synthetic")) for _ in range(2))
    first.start()
    first.move((1, 2))
    assert list(measure(second, (30, 31)).position) == [30, 31]
    assert list(first.position()) == [1, 2]
    assert sim.get("shutter") == 0
    assert not (tmp_path / "locks").exists()


def test_the_simulator_keeps_to_loopback_and_its_port(sim):
    sockets = psutil.Process(sim.process.pid).net_connections()
    assert {end.ip for s in sockets for end in (s.laddr, s.raddr) if end} == {"127.0.0.1"}
    with pytest.raises(OSError, match="in use"), Simulator(port=sim.port):
        pass


def test_the_simulator_dies_with_a_killed_parent(elsewhere):
    parent = elsewhere(InstrumentSettings(simulate="synthetic"))
    (child,) = psutil.Process(parent.pid).children()
    parent.kill()

    def gone():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(gone, 20)


def test_stop_with_completion_queues_behind_the_move_as_in_a_real_record(sim):
    sim.client.put("SIM:m1", 1)
    sim.put("m1.VELO", 30)
    sim.client.begin("SIM:m1", 11)
    sim.client.put("SIM:m1.STOP", 1)
    assert sim.get("m1.RBV") == 11


def test_importing_loads_no_epics_library():
    code = (
        "import sys, labscout.instruments.simulator; print({'epics', 'caproto'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_synthetic_sample_has_grains_noise_and_cosmic_rays():
    sample, band = synthetic_sample(3), np.abs(SHIFT - 1086).argmin()
    for centre in sample.centres:
        assert sample.expected(centre)[band] > sample.expected(centre + 5)[band] + 300
    mean = sample.expected(sample.centres[0])
    scores = (np.array([sample.spectrum(sample.centres[0]) for _ in range(200)]) - mean) / mean**0.5
    assert 5 < np.sum(scores > 20) < 40
    assert np.std(scores[scores < 20]) == pytest.approx(1, abs=0.02)
    assert np.array_equal(synthetic_sample(3).centres, sample.centres)
