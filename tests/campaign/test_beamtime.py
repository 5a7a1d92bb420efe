"""Whole campaigns that scout, go by the clock, and take care of the sample."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
import xarray

from labscout.campaign import load
from labscout.campaign.build import make_plan, read_recorded
from labscout.campaign.campaign import Campaign
from labscout.campaign.config.file import read_settings
from labscout.campaign.rehearsal import clock_of, on_map, trials, truth_of
from labscout.campaign.results.drift import read_drift
from labscout.campaign.results.rehearsal import Clock, Rehearsal
from labscout.campaign.store import side_readings
from labscout.campaign.store.doses import read_doses
from labscout.campaign.store.reader import StoreReader
from labscout.flows.rehearsal import trial
from labscout.instruments.simulator import Simulator
from labscout.search import Travel
from labscout.search.scoring import Truth
from rig import block_of, labscout, run, status, two_bands, write_campaign

REPLAY = {"replay": "map.npz", "detector": {"exposure": 2}}
SCOUTING = {"instrument": REPLAY, "scout": {"shortest": 0.125, "overhead": 0.2}}
SHUTTER = {"open": {"SIM:shutter": "Open"}, "close": {"SIM:shutter": "Closed"}}
MAP = two_bands()


def true_band(data):
    """The band `a` of the map, at each row's point."""
    x, y = data.target.values.T.astype(int)
    return MAP.spectra[16 * y + x, 25:36].mean(axis=1)


@pytest.fixture(scope="module")
def scouted(tmp_path_factory):
    file = write_campaign(tmp_path_factory.mktemp("scouted"), **SCOUTING, budget="30s")
    return file, run(file)


def test_scouting_spends_a_time_and_ends_with_full_spectra(scouted):
    file, output = scouted
    data, found = load(file.with_suffix(".zarr")), status(file)
    short = data.exposure.values < 2
    assert short.sum() == found["short"] > 14 and "the budget of 30 s of measuring" in output
    assert (
        30 <= found["seconds"] == pytest.approx((data.exposure + 0.2).sum())
        and found["seconds"] < 32.2
    )
    assert found["dose"] == pytest.approx(data.exposure.sum()) and "with a dose of" in output
    errors = data.a.values - true_band(data)
    assert abs(errors[short].mean()) < 1.5 and 0.2 < errors[short].std() < 4
    np.testing.assert_allclose(errors[~short], 0, atol=1e-9)
    assert len(found["regions"]) == 2
    assert not short[[one["step"] for one in (*found["regions"], *found["best"])]].any()


def test_a_scouting_campaign_resumes_exactly(scouted, tmp_path, monkeypatch):
    file, finish = write_campaign(tmp_path, **SCOUTING, budget="30s"), Campaign.finish_step

    def finish_or_fail(campaign, *arguments):
        if campaign.count in (2, 17):
            raise OSError("cut off between the spectrum and its features")
        return finish(campaign, *arguments)

    monkeypatch.setattr(Campaign, "finish_step", finish_or_fail)
    for expected in (1, 1, 0):
        run(file, expect=expected)
    same = ["target", "exposure", "share", "spectrum", "a", "reason", "measuring_time"]
    whole = load(scouted[0].with_suffix(".zarr"))
    xarray.testing.assert_equal(load(file.with_suffix(".zarr"))[same], whole[same])


def test_short_rows_are_never_taken_for_full_ones(scouted, tmp_path):
    store = shutil.copytree(scouted[0].with_suffix(".zarr"), tmp_path / "old.zarr")
    data = load(store)
    as_map = read_recorded(store).spectra[:, 25:36].mean(axis=1)
    np.testing.assert_allclose(np.sort(as_map), np.sort(data.a), rtol=1e-6)
    settings = read_settings(write_campaign(tmp_path, instrument=REPLAY, warm_start="old.zarr"))
    assert len(make_plan(settings, MAP).arrays["earlier_points"]) == (data.exposure == 2).sum()
    write_campaign(scouted[0].parent, "plain.yaml", instrument=REPLAY, store=str(store))
    assert "without `scout`" in labscout("check", scouted[0].with_name("plain.yaml"), expect=1)


def test_a_region_with_only_short_measurements_says_so(tmp_path):
    file = write_campaign(tmp_path, **SCOUTING, budget=100, initial=30, stop_when={"time": 9})
    assert "no full-exposure spectrum" in run(file)
    assert not all(region["has_full_spectrum"] for region in status(file)["regions"])


def test_no_spot_passes_the_dose_limit_in_any_stage(tmp_path):
    dose = {"limit": 7, "spot": {"x": 2, "y": 2}}
    then = [{"around": "regions", "top": 1, "size": {"x": 4, "y": 4}, "step": 1, "exposure": 3}]
    file = write_campaign(tmp_path, instrument=REPLAY, dose=dose, then=then, budget=20)
    assert "its dose is at the limit" in run(file)
    reader = StoreReader(file.with_suffix(".zarr"))
    rows = [load(one.path) for one in (reader, *reader.stages())]
    assert 0 < rows[1].sizes["step"] < 25
    np.testing.assert_allclose(rows[1].a, true_band(rows[1]))
    lit = Counter()
    for data in rows:
        for (x, y), seconds in zip(data.target.values, data.exposure.values, strict=True):
            lit.update({(x + dx, y + dy): seconds for dx in (-0.5, 0.5) for dy in (-0.5, 0.5)})
    assert 4 < max(lit.values()) <= 7


@pytest.fixture(scope="module")
def ccd(tmp_path_factory):
    """A simulator with a CCD's offset, whose journal is its `journal`."""
    journal = tmp_path_factory.mktemp("ccd") / "journal"
    with Simulator(MAP, speed=3000, exposure=0.04, proportional=True, journal=journal) as simulator:
        simulator.journal = journal
        yield simulator


def on_ccd(ccd, folder, instrument=(), **changes):
    for name, value in {"offset": 600, "dark_current": 0, "I0": 1}.items():
        ccd.put(name, value)
    ccd.journal.write_text("")
    block = block_of(ccd, **dict(instrument))
    block["detector"]["exposure"] = 0.04
    scouting = {"scout": {"shortest": 0.005, "overhead": 0}, "budget": 4, "initial": 8}
    return write_campaign(folder, instrument=block, **scouting | changes)


def exposures(ccd):
    lines = map(json.loads, ccd.journal.read_text().splitlines())
    return [line for line in lines if line["event"] == "exposure"]


def test_an_unknown_offset_is_measured_and_every_exposure_is_dose(ccd, tmp_path):
    file = on_ccd(ccd, tmp_path)
    ccd.fault("stale_frame")
    run(file)
    data = load(file.with_suffix(".zarr"))
    assert (data.exposure < 0.04).sum() >= 8
    np.testing.assert_allclose(data.a, 600 + true_band(data), atol=8)
    assert len(exposures(ccd)) == 1 + 9 + data.sizes["step"]
    assert status(file)["dose"] > data.exposure.sum() + 0.08


def test_darks_writes_and_visits_go_on_across_a_resume(ccd, tmp_path):
    def jobs(every):
        visit = {"every": every, "revisit": {"x": 4, "y": 4}}
        return [visit, {"every": every, "dark": True}, {"every": "1h", "write": {"SIM:grating": 0}}]

    def kinds():
        return [file.name.split("-")[1] for file in side_readings.files(store)]

    store, shutter = tmp_path / "c.zarr", {"shutter": SHUTTER}
    run(on_ccd(ccd, tmp_path, shutter, periodic=jobs("1h")))
    assert kinds() == ["dark", "write", "revisit"] and ccd.get("shutter") == 1
    lines = map(json.loads, ccd.journal.read_text().splitlines())
    assert not any(line["lit"] for line in lines if line["event"] not in ("exposure", "beam"))
    before = StoreReader(store).count
    file = on_ccd(ccd, tmp_path, shutter, periodic=jobs(0.3), budget=6)
    for name, value in {"offset": 700, "dark_current": 500, "I0": 0.5}.items():
        ccd.put(name, value)
    output = run(file)
    assert kinds()[3:5] == ["dark", "revisit"] and kinds().count("write") == 1
    data = load(store)
    strength = np.where(data.step < before, 1, 0.5)
    np.testing.assert_allclose(data.a, strength * true_band(data), atol=6)
    drift = status(file)["drift"][0]
    assert drift["passed"] and drift["values"][1] == pytest.approx(drift["values"][0] / 2)
    assert "At the reference point x = 4 um, y = 4 um, a drifted" in output


def test_noise_alone_is_no_drift(scouted, tmp_path):
    store, rng = (
        shutil.copytree(scouted[0].with_suffix(".zarr"), tmp_path / "c"),
        np.random.default_rng(0),
    )
    reader = StoreReader(store)
    for visit in range(20):
        values = {"a": rng.normal(50, 1, 3), "b": rng.normal(50 + visit / 3, 1, 3)}
        about = {"point": [1, 1], "values": values, "definitions": reader.attrs["feature_settings"]}
        side_readings.save(store, side_readings.SideReading(kind="revisit", step=0, **about), {})
    (steady, drifting), (warning,) = read_drift(reader)
    assert (steady.passed, drifting.passed) == (False, True) and " b drifted" in warning
    assert steady.noise == pytest.approx(1, abs=0.25)
    with (store / "labscout" / "doses.txt").open("a") as file:
        file.write("\n7 100.0 1.0 1")  # torn by a power cut
    assert read_doses(reader, 2)[1].sum() == pytest.approx(load(store).exposure.sum())


EVERY = {"every": "20m"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"scout": {"shortest": 3}}, "above the detector's `exposure` of 2 s; lower it"),
        ({"scout": {"shortest": "2500ms"}}, "2.5 s is above"),
        ({"scout": {}}, "give `shortest` or `repeats`"),
        ({"scout": {"repeats": 2}}, "raise the detector's `repeats`"),
        (SCOUTING | {"instrument": {"replay": "map.npz"}}, "`scout: {repeats: 1}`"),
        ({"budget": "5s"}, "raise it to 9s or more"),
        (SCOUTING | {"budget": 1}, "raise it to 2 or more"),
        (SCOUTING | {"budget": "1s"}, "raise it to 4s or more"),
        ({"budget": "soon"}, "such as 90s, 45m or 2h"),
        ({"budget": 2.5}, "valid integer"),
        ({"budget": "9m", "instrument": {"replay": "map.npz"}}, "a replay takes no time"),
        ({"dose": {"limit": 1}}, "raise it to the 2 s needed"),
        ({"dose": {"limit": 9, "spot": {"X": 1}}}, "did you mean 'x'"),
        ({"dose": {"limit": 9}, "then": [{"at": "regions", "exposure": 10}]}, "raise the limit"),
        ({"periodic": [EVERY]}, "give one of"),
        ({"periodic": [EVERY | {"dark": True}]}, "give the instrument a `shutter`"),
        ({"periodic": [EVERY | {"revisit": {"x": 1}}]}, "a number for each of x, y"),
        ({"periodic": [EVERY | {"revisit": {"x": 1, "y": 99}}]}, "y within its range, 0 to 15"),
        ({"periodic": [{"every": 5, "revisit": {"x": 1, "y": 1}}]}, "make `every` at least 12s"),
    ],
)
def test_check_and_run_refuse_with_the_line_and_the_fix(tmp_path, changes, words):
    file = write_campaign(tmp_path, **{"instrument": REPLAY} | changes)
    for output in (labscout("check", file, expect=1), run(file, expect=1)):
        assert words in output and "c.yaml, line" in output
    assert not file.with_suffix(".zarr").exists()


def test_a_rehearsal_counts_the_clock_and_says_when_the_raster_wins(tmp_path):
    settings = read_settings(write_campaign(tmp_path, **SCOUTING, budget=5))
    settings, recorded = on_map(settings, None, speed=5)
    clock = clock_of(settings)
    runs = dict(trials(settings, ["discover", "raster"], seeds=1))
    assert list(runs) == ["discover", "discover with scout"]
    assert clock.limit == pytest.approx(5 * (2.2 + 1))
    points, shares = trial(runs["discover with scout"])
    assert (
        shares.min() < 1
        and clock.ends(points, shares)[-2] < clock.limit <= clock.ends(points, shares)[-1]
    )
    truth = truth_of(settings, recorded)
    corners = np.array([[0, 0], [15, 15]] * 6)
    hopping = [("discover", np.vstack([corners, truth.points[truth.summits]]), np.ones(14))]
    slow = Clock(700, 0.1, 0, Travel(speeds=(1, 1), exposure=0), is_time=True)
    advice = Rehearsal.of(truth, Clock(200), hopping).advice()
    assert advice.startswith("Use discover, with a budget of at least 14")
    advice = Rehearsal.of(
        truth, slow, [(n, np.vstack([corners] * 2 + [p]), np.ones(38)) for n, p, _ in hopping]
    ).advice()
    assert "No search beats a plain raster" in advice and "fits in the budget" in advice


def test_a_raster_gains_nothing_from_a_region_in_its_first_line():
    points = MAP.positions
    truth = Truth.of(points, np.exp(-np.square(points - [3, 0]).sum(axis=1) / 4))
    assert Rehearsal.of(truth, Clock(256), []).wait("raster")[0] == pytest.approx(128, abs=3)
