"""A grain whose only line is as narrow as a cosmic ray, beside a weak hump, in whole campaigns."""

import multiprocessing

import numpy as np
import pytest
import xarray
from kills import run_until_write

from labscout.campaign import load
from labscout.campaign.config.file import read_settings
from labscout.campaign.follow import Follower
from labscout.campaign.opening import open_campaign
from labscout.campaign.rehearsal import on_map, truth_of
from labscout.common.signals import Signal, SpectralAxis
from labscout.instruments import Reading
from labscout.spectra import SpectralMap
from rig import labscout, run, status, write_campaign

AXIS = np.arange(300.0)
GRAIN, RAY = (4, 4), (11, 2)
FEATURES = {"a": {"kind": "peak", "range": [130, 170]}}
PLANE = {"axes": {name: {"range": [0, 13], "step": 1} for name in "xy"}}
SAME = ["target", "spectrum", "a", "status", "reason"]


def expected(point, width=1.0):
    grain = 18_000 * np.exp(-np.sum(np.subtract(point, GRAIN) ** 2) / 3)
    hump = 600 * np.exp(-np.sum(np.subtract(point, (10, 10)) ** 2) / 8)
    line = 0.5 ** (2 * (AXIS - 150) / width) ** 2
    return 200 + grain * line * (grain > 800) + hump * np.exp(-(((AXIS - 145) / 10) ** 2))


def campaign_file(folder, width=1.0, **changes):
    """The map holds one recorded ray, taller than the grain's line."""
    points = np.argwhere(np.ones((14, 14))).astype(float)
    spectra = np.random.default_rng(0).poisson([expected(p, width) for p in points]).astype(float)
    spectra[(points == RAY).all(axis=1), 160] += 50_000
    folder.mkdir(exist_ok=True)
    recorded = SpectralMap(points, ("x", "y"), ("um", "um"), spectra, AXIS, "shift", "cm-1")
    recorded.save(folder / "map.npz")
    return write_campaign(folder, **{"features": FEATURES, "budget": 40} | changes)


def assert_the_line_is_whole(data):
    on_grain = data.spectrum.values[:, 150] > 1000
    assert on_grain.sum() > 1
    np.testing.assert_array_equal(data.a[on_grain], data.spectrum[on_grain, 150])
    assert data.a[~on_grain].max() < 1000


def measure(campaign, point, reason, *exposures):
    repeats = np.array(exposures, dtype=float)
    clear = np.zeros(AXIS.size, dtype=bool)
    signal = Signal(repeats.mean(axis=0), SpectralAxis(AXIS), saturated=clear, repeats=repeats)
    reading = Reading(point, {"spectrum": signal}, None, 0.0, 1.0)
    campaign.begin_step(point, reason)
    campaign.record(reading)
    campaign.finish_step(point, campaign.extract(reading), reading)
    campaign.stored()


@pytest.mark.parametrize(("stand_in", "width"), [("replay", 1), ("replay", 1.5), ("simulate", 1)])
def test_the_grain_wins_with_its_true_value(tmp_path, stand_in, width):
    file = campaign_file(tmp_path, width, instrument={stand_in: "map.npz"})
    run(file)
    data = load(tmp_path / "c.zarr")
    assert_the_line_is_whole(data)
    assert data.a.max() == SpectralMap.load(tmp_path / "map.npz").spectra[:, 150].max()
    assert status(file)["regions"][0]["peak"] == list(GRAIN)


def test_a_recorded_ray_goes_and_costs_at_most_four_neighbours(tmp_path):
    corner = {"x": {"range": [9, 13]}, "y": {"range": [0, 4]}}
    instrument = {"replay": "map.npz", "axes": corner}
    run(campaign_file(tmp_path, instrument=instrument, strategy="raster", budget=25))
    data = load(tmp_path / "c.zarr")
    looks = np.array([reason.startswith("second look") for reason in data.reason.values])
    assert data.spectrum.max() > 50_000 and data.a.max() < 1000
    assert 1 <= looks.sum() <= 4 and len(np.unique(data.target, axis=0)) == 25
    assert (np.abs(data.target[looks] - RAY).sum("axis") == 1).all()


@pytest.mark.parametrize("is_line", [True, False])
def test_a_person_is_asked_to_repeat_a_lone_spike(tmp_path, is_line):
    file, rng = campaign_file(tmp_path, instrument=PLANE), np.random.default_rng(1)

    def tell(counts, *where):
        np.savetxt(tmp_path / "s.csv", np.c_[AXIS, rng.poisson(counts)], delimiter=",")
        labscout("tell", file, "--spectrum", tmp_path / "s.csv", *where)

    tell(expected((10, 10)), "--at", "x=10", "--at", "y=10")
    tell(expected(GRAIN), "--at", "x=4", "--at", "y=4")
    assert "second look" in labscout("suggest", file)
    tell(expected(GRAIN if is_line else (0, 13)))
    assert "second look" not in labscout("suggest", file)
    data = load(tmp_path / "c.zarr")
    assert data.target[2].values.tolist() == list(GRAIN) and "step 1" in str(data.reason.values[2])
    if is_line:
        assert_the_line_is_whole(data)
    else:
        assert data.a.max() < 1000


def test_a_repeat_that_gives_the_same_recording_is_followed_by_a_neighbour(tmp_path):
    settings = read_settings(campaign_file(tmp_path, instrument=PLANE))
    recording = np.random.default_rng(4).poisson(expected(GRAIN))
    with open_campaign(settings) as campaign:
        pick, distances = np.array(GRAIN, float), []
        for _ in range(2):
            measure(campaign, pick, "test", recording)
            campaign.ask_for_second_look()
            pick = campaign.search.ask().point
            distances.append(np.abs(pick - GRAIN).sum())
    assert distances == [0, 1] and load(settings.store).a.max() < 1000


def test_what_repeats_showed_outlasts_a_resume(tmp_path):
    settings = read_settings(campaign_file(tmp_path, instrument=PLANE))
    exposures = np.random.default_rng(2).poisson(expected(GRAIN), (3, AXIS.size))
    exposures[0, 160] += 90_000
    with open_campaign(settings) as campaign:
        measure(campaign, np.array(GRAIN, float), "test", *exposures)
    for _ in range(2):
        assert load(settings.store).a.values.tolist() == [exposures[:, 150].mean()]
        assert "second look" not in labscout("suggest", settings.file)


def test_a_follower_starts_over_when_a_row_is_revised(tmp_path):
    settings, rng = (
        read_settings(campaign_file(tmp_path, instrument=PLANE)),
        np.random.default_rng(3),
    )
    with open_campaign(settings) as campaign:
        for point in np.array([(10, 10), (0, 12), GRAIN], float):
            measure(campaign, point, "test", rng.poisson(expected(point)))
        follower = Follower(settings.store)
        assert follower.search.predict(GRAIN)[0] < 1000
        measure(campaign, np.array(GRAIN, float), "test", rng.poisson(expected(GRAIN)))
        follower.refresh()
        believed = follower.search.predict(GRAIN)[0]
        assert believed == campaign.search.predict(GRAIN)[0] == pytest.approx(18_200, rel=0.2)


def test_a_rehearsal_and_a_warm_start_see_the_line(tmp_path):
    file = campaign_file(tmp_path)
    truth = truth_of(*on_map(read_settings(file), None))
    assert truth.points[truth.summits[0]].tolist() == list(GRAIN)
    run(file)
    run(campaign_file(tmp_path, store="warm.zarr", warm_start="c.zarr", budget=1))
    earlier = Follower(tmp_path / "warm.zarr").plan.arrays["earlier_values"]
    np.testing.assert_array_equal(earlier[:, 0], load(tmp_path / "c.zarr").a)


@pytest.mark.slow
def test_a_kill_at_any_write_of_a_second_look_or_a_revision_changes_nothing(tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["labscout.flows.run", "labscout.campaign.config.file", "xarray"]
    )
    run(campaign_file(tmp_path / "whole", budget=22))
    whole = load(tmp_path / "whole" / "c.zarr")
    assert_the_line_is_whole(whole)
    hit = int(np.argmax(whole.a.values > 1000))
    assert whole.reason.values[hit + 1].startswith("second look")
    for writes in range(32):
        file = campaign_file(tmp_path / str(writes), budget=22)
        process = context.Process(target=run_until_write, args=[file, hit, writes])
        process.start()
        process.join()
        assert process.exitcode == -9
        run(file)
        xarray.testing.assert_equal(load(file.with_suffix(".zarr"))[SAME], whole[SAME])
