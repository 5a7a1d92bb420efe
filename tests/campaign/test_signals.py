"""Campaigns whose readings are several named signals, and what format 2 keeps of them."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorstore
import xarray
import zarr

from labscout.campaign import load
from labscout.campaign.build import read_recorded
from labscout.campaign.config.file import read_settings
from labscout.campaign.follow import Follower
from labscout.campaign.opening import open_campaign
from labscout.campaign.plan import Plan
from labscout.campaign.store.columns import COLUMNS, RESERVED, SIGNAL_COLUMNS
from labscout.campaign.store.reader import StoreReader
from labscout.common.signals import Signal
from labscout.instruments.simulator import Simulator
from rig import block_of, labscout, run, snapshot, status, steps, two_bands, until, write_campaign
from station import FEATURES, INSTRUMENT, SHIFT, measure, reading_at, write_station

FAILED_STEP = 3


def opened(file):
    return open_campaign(read_settings(file))


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    with opened(write_station(folder)) as campaign:
        measure(campaign, FAILED_STEP)
        measure(campaign, 1, lambda _: None)
        measure(campaign, 6)
    return folder


@pytest.fixture
def folder(measured, tmp_path):
    return Path(shutil.copytree(measured, tmp_path / "copy"))


@pytest.fixture
def told(monkeypatch):
    """The spectra that each search has been told."""
    spectra, tell = {}, Plan.tell

    def noting(plan, search, point, values, spectrum, *rest):
        blank = spectrum is None or np.isnan(spectrum).all()
        spectra.setdefault(search, []).append(None if blank else spectrum.tolist())
        tell(plan, search, point, values, spectrum, *rest)

    monkeypatch.setattr(Plan, "tell", noting)
    return spectra


def test_each_signal_is_stored_raw_in_its_own_type(measured):
    ours = load(measured / "c.zarr")
    for data in ours, xarray.open_zarr(measured / "c.zarr").isel(step=slice(10)):
        assert (data.spec.dtype, data.cam.dtype) == ("int32", "uint16")
        assert data.cam.dims == ("step", "cam_row", "cam_channel")
        assert (data.spec.spec_axis.attrs["units"], data.i0.attrs["units"]) == ("cm-1", "nA")
        for step in {*range(10)} - {FAILED_STEP}:
            row, signals = data.isel(step=step), reading_at(data.target[step].values).signals
            for name, signal in signals.items():
                np.testing.assert_array_equal(row[name], signal.values)
            np.testing.assert_array_equal(row.spec_saturated, signals["spec"].saturated)
            assert (row.exposure, row.spec_live_share) == (0.5, 0.8)
        assert np.isnan([data.exposure[FAILED_STEP], data.i0[FAILED_STEP]]).all()


def test_features_come_from_their_own_signals(measured):
    data = load(measured / "c.zarr").drop_isel(step=FAILED_STEP)
    band = data.spec[:, (SHIFT.values >= 25) & (SHIFT.values <= 35)].mean("spec_channel")
    np.testing.assert_allclose(data.a, band / 2 / 0.8)
    np.testing.assert_allclose(data.ring, data.cam[:, :, 10:13].sum(axis=(1, 2)) / 3 / 2)
    np.testing.assert_allclose(data.both, data.ring / data.a)
    np.testing.assert_allclose(data.share, data.a / data.i0)
    np.testing.assert_allclose(data.spec_corrected, data.spec / 2 / 0.8, rtol=1e-6)


def test_frames_are_read_only_when_they_are_indexed(folder):
    whole = load(folder / "c.zarr").cam.values
    for key in (np.s_[4], np.s_[2:7:2, 3], np.s_[[5, 1], :, [2, 0]], np.s_[:0], np.s_[-1, 2, 3]):
        expected = xarray.DataArray(whole)[key]
        np.testing.assert_array_equal(load(folder / "c.zarr").cam[key], expected)
    (folder / "c.zarr" / "cam" / "c.5.0.0").write_bytes(b"spoilt")
    with opened(folder / "c.yaml") as campaign:
        assert not campaign.damage, "a resume needs no frame"
    assert "damaged" not in labscout("status", folder / "c.zarr")
    assert "damaged" not in labscout("report", folder / "c.zarr")
    data = load(folder / "c.zarr")
    np.testing.assert_array_equal(data.cam[4], whole[4])
    with pytest.warns(UserWarning, match=r"cam/c\.5\.0\.0 is damaged"):
        data.cam[5].load()


def test_a_frame_of_zeros_is_not_taken_for_a_lost_one(folder):
    def dark(point):
        reading = reading_at(point)
        return replace(reading, signals=reading.signals | {"cam": Signal(np.zeros((16, 24), "u2"))})

    with opened(folder / "c.yaml") as campaign:
        measure(campaign, 1, dark)
    (folder / "c.zarr" / "cam" / "c.5.0.0").unlink()
    reader = StoreReader(folder / "c.zarr")
    reader.column("cam")
    assert list(reader.damage) == ["cam/c.5.0.0"]


def test_a_signal_that_would_lose_digits_is_refused(folder):
    reading = reading_at((1, 1))
    mean = Signal(reading.signals["spec"].values + 0.5, SHIFT)
    with (
        opened(folder / "c.yaml") as campaign,
        pytest.raises(ValueError, match="holds it as int32"),
    ):
        campaign.record(replace(reading, signals=reading.signals | {"spec": mean}))


def test_a_scalar_can_be_the_objective_and_a_station_needs_no_spectrum(tmp_path):
    def only_i0(point):
        return replace(reading := reading_at(point), signals={"i0": reading.signals["i0"]})

    instrument = INSTRUMENT | {"detectors": {"i0": INSTRUMENT["detectors"]["i0"]}}
    file = write_station(tmp_path, instrument=instrument, features=None, maximize="i0")
    for count in (4, 8):
        with opened(file) as campaign:
            measure(campaign, count, only_i0)
    assert status(tmp_path / "c.zarr")["best"][0]["value"] == 17
    labscout("report", file)


def test_a_resume_with_another_objective_shows_and_tells_its_signal(folder):
    limit = [{"feature": "i0", "above": 11}]
    with opened(write_station(folder, maximize="ring", constraints=limit)) as campaign:
        measure(campaign, 1)
    reader, data = StoreReader(folder / "c.zarr"), load(folder / "c.zarr")
    sums = data.cam.sum("cam_row").where(data.status == "ok")
    np.testing.assert_array_equal(reader.spectra(), sums)
    np.testing.assert_array_equal(reader.corrected_spectra(), sums / 2)
    assert list(reader.attrs["spans"]) == ["ring"]


def test_a_run_and_its_replay_are_told_the_same_corrected_spectra(tmp_path, told):
    def with_spikes(point):
        """A ray in the first spectrum, and in all a line, which at first looks like one."""
        reading = reading_at(point)
        reading.signals["spec"].values[[5, 10]] += [5000 * (campaign.count == 0), 4000]
        return reading

    np.savetxt(tmp_path / "dark.txt", np.c_[SHIFT.values, np.full(100, 60)])
    spec = INSTRUMENT["detectors"]["spec"] | {"dark": "dark.txt"}
    instrument = INSTRUMENT | {"detectors": INSTRUMENT["detectors"] | {"spec": spec}}
    with opened(file := write_station(tmp_path, instrument=instrument)) as campaign:
        measure(campaign, 1, with_spikes)
        assert told[campaign.search][0][10] < 100
        measure(campaign, 7, with_spikes)
        in_the_run = told[campaign.search]
    assert in_the_run[0][5] == pytest.approx((100 - 60) / 1.6, abs=20)
    assert in_the_run[0][10] == pytest.approx((4100 - 60) / 1.6, abs=30)
    with opened(file) as campaign:
        assert told[campaign.search] == in_the_run
    file.unlink()
    (tmp_path / "dark.txt").unlink()
    assert told[Follower(tmp_path / "c.zarr").search] == in_the_run


def test_a_damaged_corrected_spectrum_is_made_anew(folder):
    before = load(folder / "c.zarr").load()
    (folder / "c.zarr" / "spec_corrected" / "c.2.0").write_bytes(b"spoilt")
    with opened(folder / "c.yaml") as campaign:
        assert not campaign.damage
    xarray.testing.assert_equal(load(folder / "c.zarr"), before)


def test_a_row_waits_for_few_files_and_keeps_its_own_exposure(folder, monkeypatch):
    with opened(folder / "c.yaml") as campaign:
        for exposure, extra in (0.5, set()), (0.1, {"exposure"}), (0.1, set()):
            campaign.begin_step(point := np.array([7.0, 0.0]), "a test")
            campaign.stored()
            reading, written, rename = reading_at(point, exposure), [], os.replace
            with monkeypatch.context() as patch:
                patch.setattr(
                    os, "replace", lambda a, b, w=written, r=rename: w.append(b) or r(a, b)
                )
                campaign.record(reading)
            campaign.finish_step(point, campaign.extract(reading), reading)
            own = {"position", "started", "ended", "monitor", "measuring_time", "status"}
            signals = {"spec", "spec_live_share", "cam", "i0"}
            assert {Path(file).parent.name for file in written} == own | signals | extra
    assert load(folder / "c.zarr").exposure[-3:].values.tolist() == [0.5, 0.1, 0.1]


def test_tensorstore_tells_the_committed_rows_and_reads_them(folder):
    def read(name):
        path = {"driver": "file", "path": str(folder / "c.zarr" / name)}
        return tensorstore.open({"driver": "zarr3", "kvstore": path}).result().read().result()

    with opened(folder / "c.yaml") as campaign:
        campaign.begin_step(np.zeros(2), "begun, and never measured")
    data, rows = load(folder / "c.zarr"), read("committed") == 1
    assert rows.tolist() == [True] * 10 + [False] * 6
    for name in ("cam", "spec", "i0", "a", "target", "exposure", "spec_corrected"):
        np.testing.assert_array_equal(read(name)[rows], data[name])


def test_export_sheet_replay_and_warm_start_take_named_signals(folder):
    store = folder / "c.zarr"
    data = load(store).drop_isel(step=FAILED_STEP)
    labscout("export", store, "--csv", folder / "out.csv")
    table = pd.read_csv(folder / "out.csv").drop(FAILED_STEP)
    for name in ("i0", "exposure", "spec_live_share", "share"):
        np.testing.assert_allclose(table[name], data[name])
    assert "Sheet" in labscout("vote", store)
    np.testing.assert_array_equal(read_recorded(store).spectra, data.spec)
    file = write_station(
        folder, file="w.yaml", store="w.zarr", warm_start="c.zarr", maximize="share"
    )
    with opened(file) as campaign:
        np.testing.assert_allclose(campaign.plan.arrays["earlier_values"][:, 0], data.share)
    changes = {"instrument": {"replay": "c.zarr"}, "warm_start": "c.zarr", "budget": 2}
    run(write_campaign(folder, "r.yaml", store="r.zarr", **changes))
    np.testing.assert_allclose(Plan.load(folder / "r.zarr").arrays["earlier_values"][:, 0], data.a)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"features": {"a": {"kind": "band"}}}, "features.a: say which .* `of`: spec or cam"),
        ({"features": {"a": {"kind": "band", "of": "spek"}}}, "did you mean 'spec'"),
        ({"features": {"a": {"kind": "band", "of": "i0"}}}, "i0 is a number"),
        ({"maximize": "cam"}, "cam is not one number"),
        ({"features": FEATURES | {"I0": FEATURES["a"]}}, "'I0' is taken by 'i0'"),
        ({"features": FEATURES | {"i0": FEATURES["a"]}}, "'i0' is taken"),
    ],
)
def test_a_mistake_about_signals_is_named(tmp_path, changes, said):
    with pytest.raises(ValueError, match=said):
        read_settings(write_station(tmp_path, **changes))


def test_another_set_of_detectors_is_refused_untouched(folder):
    before = snapshot(folder / "c.zarr")
    more = INSTRUMENT["detectors"] | {"i1": {"kind": "scalar", "pv": "LAB:I1"}}
    file = write_station(folder, instrument=INSTRUMENT | {"detectors": more})
    with pytest.raises(ValueError, match="was cam, i0, spec and is now cam, i0, i1"), opened(file):
        pass
    assert snapshot(folder / "c.zarr") == before


def test_a_feature_added_later_may_have_the_name_of_a_column(folder):
    with opened(write_station(folder, features=FEATURES | {"exposure": FEATURES["a"]})):
        data = load(folder / "c.zarr")
    np.testing.assert_array_equal(data.exposure, data.a)
    assert data.exposure_[0] == 0.5


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
def test_an_unknown_array_is_left_alone(folder):
    group = zarr.open_group(folder / "c.zarr", mode="r+", use_consolidated=False)
    group.create_array("mine", data=np.arange(3), dimension_names=["n"])
    zarr.consolidate_metadata(folder / "c.zarr")
    with opened(folder / "c.yaml") as campaign:
        measure(campaign, 1)
    assert load(folder / "c.zarr").sizes["step"] == 11
    assert xarray.open_zarr(folder / "c.zarr").mine.values.tolist() == [0, 1, 2]


def test_the_docs_follow_the_table_of_columns():
    page = (Path(__file__).parents[2] / "docs" / "store.md").read_text()
    for one in COLUMNS:
        assert f"| `{one.name}` | step{', axis' * one.by_axis} | {one.holds} |" in page
    for one in SIGNAL_COLUMNS:
        assert (
            f"| `NAME_{one.name}` | step{', NAME_channel' * one.by_channel} | {one.holds} |" in page
        )
    assert all(f"`{name}`" in page.partition("cannot be called")[2][:250] for name in RESERVED)


def test_three_detectors_on_the_simulator_are_killed_and_resumed(tmp_path, spawn):
    with Simulator(two_bands(), exposure=0.02) as simulator:
        block = block_of(simulator)
        detectors = {"spec": block.pop("detector"), "i0": {"kind": "scalar", "pv": "SIM:I0"}}
        detectors["cam"] = simulator.block("area_detector")["detector"]
        features = FEATURES | {"ring": {"kind": "band", "of": "cam"}}
        instrument = block | {"detectors": detectors}
        file = write_station(tmp_path, instrument=instrument, features=features, budget=12)
        assert "share: " in labscout("check", file, "--acquire")
        first = spawn("run", file, "--no-server")
        until(lambda: steps(tmp_path / "c.zarr") >= 4)
        first.kill_all()
        before = load(tmp_path / "c.zarr").load()
        run(file)
    data = load(tmp_path / "c.zarr")
    assert data.status.values.tolist() == ["ok"] * 12 and data.committed.all()
    for name in detectors:
        np.testing.assert_array_equal(data[name][: before.sizes["step"]], before[name])
    np.testing.assert_allclose(data.ring, data.cam.sum("cam_row").mean("cam_channel"))
    np.testing.assert_allclose(data.share, data.a / data.i0)
    np.testing.assert_allclose(data.exposure, 0.02)
