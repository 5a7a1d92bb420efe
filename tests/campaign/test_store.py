import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

from labscout.campaign import load
from labscout.campaign.campaign import Campaign
from rig import assert_true_to, labscout, run, snapshot, status, two_bands, write_campaign


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run(write_campaign(folder, sample="knee-07"))
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "copy"))


def test_the_store_holds_the_whole_story_for_plain_xarray(finished):
    plain, ours = xarray.open_zarr(finished / "c.zarr"), load(finished / "c.zarr")
    assert_true_to(two_bands(), ours)
    for name in ("position", "spectrum", "a", "status", "reason", "ended"):
        np.testing.assert_array_equal(plain[name].values, ours[name].values)
    assert plain.attrs["campaign_file"] == (finished / "c.yaml").read_text()
    assert plain.attrs["labscout_format"] == 2
    assert {"labscout", "zarr"} <= set(plain.attrs["versions"])
    assert plain.position.attrs["axis_units"] == ["um", "um"]
    assert plain.spectrum.spectral_axis.attrs["units"] == "cm-1"
    assert (plain.started <= plain.ended).all() and plain.ended.dtype.kind == "M"
    assert all(plain.reason.values)
    inside = (ours.spectral_axis >= 25) & (ours.spectral_axis <= 35)
    np.testing.assert_allclose(ours.a, ours.spectrum[:, inside].mean("channel"))
    for side_file in (finished / "c.zarr" / "labscout").glob("*.npz"):
        assert dict(np.load(side_file, allow_pickle=False))


def test_a_spectrum_and_then_its_status_are_synced_before_it_is_used(tmp_path, monkeypatch):
    order, fsync, extract = [], os.fsync, Campaign.extract

    def noting_fsync(descriptor):
        fsync(descriptor)
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        order.append(f"{path.name}/" if path.is_dir() else f"{path.parent.name}/file")

    monkeypatch.setattr(os, "fsync", noting_fsync)
    monkeypatch.setattr(Campaign, "extract", lambda *a: order.append("extract") or extract(*a))
    run(write_campaign(tmp_path, budget=3))
    for before in " ".join(order).split("extract")[:-1]:
        assert "spectrum/ " in before.partition("spectrum/file ")[2]
        assert before.endswith("status/file status/ ")


def test_a_folder_that_is_not_our_store_is_never_written_into(tmp_path):
    xarray.Dataset({"mine": ("n", [1.0])}).to_zarr(tmp_path / "theirs.zarr", consolidated=False)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "thesis.txt").write_text("mine")
    for name in ("theirs.zarr", "notes"):
        before = snapshot(tmp_path / name)
        assert "not a labscout store" in run(write_campaign(tmp_path, store=name), expect=1)
        assert "not a labscout store" in labscout("pause", tmp_path / name, expect=1)
        assert snapshot(tmp_path / name) == before
        assert not (tmp_path / name / "labscout").exists()


def test_a_store_of_a_newer_format_is_refused_untouched(folder):
    root = folder / "c.zarr" / "zarr.json"
    metadata = json.loads(root.read_text())
    metadata["attributes"]["labscout_format"] = 3
    root.write_text(json.dumps(metadata))
    before = snapshot(folder)
    assert "format 3" in run(folder / "c.yaml", expect=1)
    assert "upgrade" in labscout("status", folder / "c.zarr", expect=1)
    assert snapshot(folder) == before


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_bit, lambda file: file.write_bytes(b""), Path.unlink])
def test_a_damaged_spectrum_is_named_and_the_campaign_goes_on(finished, folder, damage):
    damage(folder / "c.zarr" / "spectrum" / "c.5.0")
    with pytest.warns(UserWarning, match=r"spectrum/c\.5\.0 is damaged \(step 5\)"):
        data = load(folder / "c.zarr")
    assert data.spectrum[5].isnull().all()
    assert_true_to(two_bands(), data.drop_isel(step=5))
    assert "c.5.0 is damaged" in run(write_campaign(folder, sample="knee-07", budget=18))
    with pytest.warns(UserWarning):
        np.testing.assert_array_equal(load(folder / "c.zarr").a[:16], load(finished / "c.zarr").a)


@pytest.mark.parametrize("chunk", ["status/c.0", "target/c.0.0", "reason/c.0"])
@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink])
def test_a_damaged_column_is_named_and_the_rest_is_readable(finished, folder, chunk, damage):
    damage(folder / "c.zarr" / chunk)
    before = snapshot(folder)
    assert f"{chunk} is damaged" in run(folder / "c.yaml", expect=1)
    assert snapshot(folder) == before
    with pytest.warns(UserWarning, match=chunk):
        data = load(folder / "c.zarr")
    np.testing.assert_array_equal(data.spectrum, load(finished / "c.zarr").spectrum)


def test_an_array_that_has_lost_its_metadata_is_not_made_anew(folder):
    (folder / "c.zarr" / "position" / "zarr.json").unlink()
    before = snapshot(folder)
    assert "position/zarr.json is damaged" in run(folder / "c.yaml", expect=1)
    assert snapshot(folder) == before


def test_more_spectra_than_memory_should_hold_are_refused(tmp_path):
    two_bands(side=2, channels=30_000).save(tmp_path / "map.npz")
    assert "more than the limit" in run(write_campaign(tmp_path, budget=10_000), expect=1)
    assert not (tmp_path / "c.zarr").exists()


def test_status_and_export_agree_with_the_data(finished, tmp_path):
    data, said = load(finished / "c.zarr"), status(finished / "c.yaml")
    assert (said["state"], said["measured"], said["budget"]) == ("complete", 16, 16)
    assert said["best"][0]["value"] == data.a.max()
    labscout("export", finished / "c.zarr", "--csv", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.columns[:6]) == ["step", "x", "y", "a", "b", "status"]
    np.testing.assert_allclose(table[["x", "y", "a"]], np.c_[data.position, data.a], rtol=1e-14)


def test_names_that_look_like_formulas_or_paths_stay_names(tmp_path):
    name = "=1+1/../x"
    run(write_campaign(tmp_path, features={name: {"kind": "band"}}, maximize=name, budget=3))
    assert load(tmp_path / "c.zarr")[name].notnull().all()
    labscout("export", tmp_path / "c.zarr", "--csv", tmp_path / "out.csv")
    assert f"'{name}" in (tmp_path / "out.csv").read_text(encoding="utf-8-sig").split(",")


def test_reading_a_store_never_imports_the_code_that_it_names(tmp_path, spawn):
    code = "import pathlib\npathlib.Path(__file__).with_name('ran').touch()\nf = lambda x, y: y[30]"
    features = {"a": {"kind": "function", "function": "mine_once:f"}}
    file = write_campaign(tmp_path, features=features, budget=12)
    (tmp_path / "mine_once.py").write_text(code)
    run(file)
    (tmp_path / "ran").unlink()
    assert spawn("report", "c.zarr", cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}).wait() == 0
    assert not (tmp_path / "ran").exists()
