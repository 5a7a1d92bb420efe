"""Stores of every released format open, whole, and resume. Their folders are never regenerated."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

from labscout.campaign import load
from labscout.campaign.config.file import read_settings
from labscout.campaign.manual.exchange import pending
from labscout.campaign.opening import open_campaign
from labscout.campaign.store.reader import FORMAT, StoreReader
from labscout.spectra import SpectralMap
from rig import assert_true_to, labscout, run, snapshot, status
from station import measure, reading_at

HERE = Path(__file__).parent


def copy_of(name, tmp_path):
    return Path(shutil.copytree(HERE / name, tmp_path / "copy"))


def assert_exports_as_expected(folder):
    expected = pd.read_csv(folder / "expected.csv")
    labscout("export", folder / "store.zarr", "--csv", folder / "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "out.csv")[expected.columns], expected)
    return expected


@pytest.mark.parametrize("name", ["1", "1-manual"])
def test_format_1_opens_whole_and_stays_as_it_is(name, tmp_path):
    folder = copy_of(name, tmp_path)
    store = folder / "store.zarr"
    before = snapshot(store)
    expected, data = assert_exports_as_expected(folder), load(store)
    assert_true_to(SpectralMap.load(folder / "map.npz"), data.dropna("step", subset=["position"]))
    np.testing.assert_allclose(xarray.open_zarr(store).a[: len(expected)], expected.a)
    assert status(store)["measured"] == len(expected)
    labscout("report", store)
    assert {file: content for file, content in snapshot(store).items() if file in before} == before


def test_format_1_resumes_with_its_rows_and_its_events(tmp_path):
    folder = copy_of("1", tmp_path)
    file, before = folder / "campaign.yaml", load(folder / "store.zarr")
    file.write_text(file.read_text().replace("budget: 8", "budget: 28"))
    assert "at step 8" in run(file)
    after = load(folder / "store.zarr")
    xarray.testing.assert_allclose(after.isel(step=slice(8))[list(before)], before)
    assert after.attrs["labscout_format"] == FORMAT and after.committed.all()
    np.testing.assert_allclose(after.corrected, after.spectrum.where(after.status == "ok"), 1e-6)
    assert len(np.unique(after.target, axis=0)) == 28
    assert (after.target[8:, 0] < 4.5).all(), "the stored exclusion must still hold"


def test_format_1_keeps_its_pending_suggestions_and_features_named_like_new_columns(tmp_path):
    folder = copy_of("1-manual", tmp_path)
    file, store = folder / "campaign.yaml", folder / "store.zarr"
    before = load(store)
    listed = labscout("suggest", file, "-n", 0).splitlines()[1:4]
    assert [line.split()[0] for line in listed] == ["5", "7", "8"]
    assert_exports_as_expected(folder)
    labscout("tell", file, "--id", 7, "a=12", "exposure=3", "--note", "cloudy")
    for after in load(store), xarray.open_zarr(store).isel(step=slice(7)):
        for name in before:
            np.testing.assert_array_equal(after[name][:6], before[name])
        np.testing.assert_array_equal(after.suggestion, [2, 1, 3, 6, 4, np.nan, 7])
        assert (after.exposure[6], after.note_[6]) == (3, "cloudy") and after.committed_.all()
    labscout("suggest", file, "-n", 8, "--csv", folder / "next.csv")
    assert (pd.read_csv(folder / "next.csv").x[2:] < 4.5).all(), "the exclusion must still hold"


def test_format_2_opens_whole_and_resumes(tmp_path):
    folder = copy_of("2", tmp_path)
    store = folder / "store.zarr"
    assert_exports_as_expected(folder)
    labscout("report", store)
    before = load(store).load()
    for step in (0, 1, 2, 4, 5):
        for name, one in reading_at(before.target[step].values).signals.items():
            np.testing.assert_array_equal(xarray.open_zarr(store)[name][step], one.values)
    assert StoreReader(store).stages()[0].parent().count == 7
    with open_campaign(read_settings(folder / "campaign.yaml")) as campaign:
        assert list(pending(campaign)) == [2]
        measure(campaign, 4)
    after = load(store)
    xarray.testing.assert_equal(after.isel(step=slice(7))[list(before)], before)
    assert (after.target[7:, 0] < 5.5).all(), "the stored exclusion must still hold"


def resume_until_write(file, writes):
    """Open a campaign in a forked process, which is killed at that many writes. Says if it was."""
    if not (child := os.fork()):
        try:
            replace, made = Path.replace, itertools.count()

            def replace_or_die(*arguments):
                if next(made) >= writes:
                    os.kill(os.getpid(), signal.SIGKILL)
                return replace(*arguments)

            Path.replace = replace_or_die
            with open_campaign(read_settings(file)):
                os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
def test_a_migration_survives_a_kill_at_any_write(stride, tmp_path):
    whole = copy_of("1-manual", tmp_path / "whole")
    before = load(whole / "store.zarr")
    with open_campaign(read_settings(whole / "campaign.yaml")):
        migrated = load(whole / "store.zarr").load()
    for writes in itertools.count(0, stride):
        folder = copy_of("1-manual", tmp_path / str(writes))
        store = folder / "store.zarr"
        was_killed = resume_until_write(folder / "campaign.yaml", writes)
        xarray.testing.assert_equal(load(store)[list(before)], before)
        np.testing.assert_array_equal(xarray.open_zarr(store).a[:6], before.a)
        told = StoreReader(store).corrected_spectra()
        np.testing.assert_allclose(told, before.spectrum, rtol=1e-6)
        with open_campaign(read_settings(folder / "campaign.yaml")):
            xarray.testing.assert_equal(load(store), migrated)
        if not was_killed:
            break
    assert writes >= 15
