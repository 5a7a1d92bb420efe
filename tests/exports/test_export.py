"""Each exported file is read by a reader that is not ours, and compared with the store."""

import errno
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray
from hypothesis import given
from hypothesis import strategies as st
from nexusformat.nexus import nxload
from nexusformat.nexus.validate import validate_file
from rsciio import nexus as rsciio_nexus
from rsciio import tiff as rsciio_tiff

from labscout.campaign import load, load_results
from labscout.campaign.exports import files, nexus, pieces, sheets, tiff
from labscout.campaign.follow import Follower
from labscout.campaign.results.findings import including_inbox, read_findings
from labscout.campaign.store.lazy import lazy_array
from labscout.campaign.store.reader import StoreReader
from labscout.spectra import SpectralMap
from rig import labscout, snapshot

FORMATS = Path(__file__).parents[1] / "formats"
ODD = "=b/2 $µ$"


def axis(low, high, **more):
    return {"range": [low, high], **more}


@pytest.fixture(scope="module")
def results(wafer):
    return load_results(wafer).load()


@pytest.fixture(scope="module")
def wafer_nexus(wafer, tmp_path_factory):
    labscout("export", wafer, file := tmp_path_factory.mktemp("nexus") / "all.nxs")
    return file


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PLACES", 37)


def test_predictions_lie_where_the_search_makes_them_and_near_the_sample(wafer, results):
    search, maps = including_inbox(Follower(wafer)).search, results["maps"].to_dataset()
    points = search.space.candidates.points
    at = {name: xarray.DataArray(column) for name, column in zip("xy", points.T, strict=True)}
    here, spectra = maps.sel(at), results["cube"]["predicted_spectrum"].sel(at)
    shown = search.view(points)
    np.testing.assert_allclose(
        [here.predicted_a, here.predicted_a_sd], [shown["mean"], shown["sd"]]
    )
    np.testing.assert_allclose(spectra, search.reconstruct(points), rtol=1e-4)
    np.testing.assert_allclose(here.predicted_component_2, search.cube().amounts(points)[0][:, 1])
    assert here.inside.all() and maps.inside.sum() == len(points) < maps.inside.size
    assert (maps.predicted_a.notnull() == maps.inside).all()

    recorded = SpectralMap.load(wafer.parent / "map.npz")
    truth = recorded.spectra[:, (recorded.axis >= 65) & (recorded.axis <= 75)].mean(axis=1)
    errors = maps["predicted_=b_2 $µ$"] - truth.reshape(16, 16)
    assert np.nanstd(errors) < truth.std() / 10


def test_the_mask_has_the_measurements_that_count_and_no_other(wafer, results):
    rows, maps = load(wafer).drop_sel(step=2), results["maps"].to_dataset()
    marked = maps.measured.transpose("x", "y").to_series()
    assert set(marked.index[marked]) == set(map(tuple, rows.target.values))
    assert (maps.measured_a.notnull() == maps.measured).all()
    x, y = rows.target.values[-1]
    assert maps.measured_a.sel(x=x, y=y) == rows.a[-1]
    assert results["cube"]["predicted_spectrum"].measured.equals(maps.measured)


def test_whatever_a_model_gives_is_named_for_it(results):
    for part in ("maps", "cube", "regions", "outlines", "components", "amounts"):
        for name, array in results[part].data_vars.items():
            assert name.startswith(array.kind) or name in (
                *("probability", "is_lower_bound", "nearest_step", "nearest_measured_a"),
                "is_misfit",
            )
    assert {one.kind for one in results["cube"].data_vars.values()} == {"predicted"}


def test_regions_keep_their_outlines_and_areas(wafer, results):
    regions, corners = read_findings(StoreReader(wafer)).regions, results["outlines"].to_dataset()
    assert results["regions"]["predicted_area"].values.tolist() == [one.area for one in regions]
    assert results["regions"]["predicted_area"].units == "nm^2"
    first = corners.query(corner="(region == 1) & (ring == 1)")
    np.testing.assert_array_equal(
        np.c_[first.predicted_x, first.predicted_y], regions[0].outline[0]
    )
    assert (results["maps"]["predicted_region"] == 1).sum() * 250 * 500 == regions[0].area


def test_nexusformat_finds_the_plots_and_no_fault(wafer, wafer_nexus, results):
    root = nxload(wafer_nexus)
    plot = root.plottable_data
    assert (plot.nxname, [one.nxname for one in plot.nxaxes]) == ("predicted_a", ["y", "x"])
    np.testing.assert_allclose(plot.nxsignal.nxdata, results["maps"]["predicted_a"])
    np.testing.assert_allclose(plot.nxerrors.nxdata, results["maps"]["predicted_a_sd"])
    np.testing.assert_array_equal(plot["measured"].nxdata, results["maps"]["measured"])
    entry = root["entry"]
    np.testing.assert_array_equal(entry["measured_spectrum"].nxsignal, load(wafer).spectrum)
    assert np.flatnonzero(entry["measured_spectrum/rejected"].nxdata).tolist() == [2]
    assert entry["predicted__b_2_"].nxsignal.attrs["long_name"] == f"predicted {ODD}"
    assert entry["measurements/ended"].nxvalue[0].endswith("Z")
    np.testing.assert_array_equal(root["stage_1/measurements/a"], load(wafer, stage=1).a)
    assert root["stage_2_region_1/measured_a"].nxsignal.shape == (3, 3)
    assert validate_file(wafer_nexus) == (0, 0)
    with h5py.File(wafer_nexus) as file:
        file.visit(lambda path: None if re.fullmatch(r"(\w{1,63}/?)+", path, re.ASCII) else 1 / 0)


def test_rosettasciio_reads_the_cube_with_its_axes(wafer_nexus, results):
    (read,) = rsciio_nexus.file_reader(wafer_nexus, dataset_path="/entry/predicted_spectrum")
    np.testing.assert_allclose(read["data"], results["cube"]["predicted_spectrum"], rtol=1e-4)
    axes = [(a["name"], a["offset"], a["scale"], a["units"], a["navigate"]) for a in read["axes"]]
    assert axes == [
        ("y", -2000, 500, "nm", True),
        ("x", 1000, 250, "nm", True),
        ("spectral_axis", 0, pytest.approx(99 / 59), "cm-1", False),
    ]


def test_tiffs_have_their_pixel_size_and_a_label_on_each_image(
    wafer, results, tmp_path, small_pieces
):
    labscout("export", wafer, tmp_path / "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as read:
        images = dict(zip(read.imagej_metadata["Labels"], read.asarray(), strict=True))
    assert set(images) == {*results["maps"].data_vars, "measured", "inside"}
    for name, image in images.items():
        np.testing.assert_allclose(image, results["maps"][name], rtol=1e-5, atol=1e-6)

    assert "a-cube.mask.tif" in labscout("export", wafer, tmp_path / "a-cube.tif")
    (read,) = rsciio_tiff.file_reader(tmp_path / "a-cube.tif")
    assert [(a["scale"], a["units"]) for a in read["axes"][1:]] == [(0.5, "µm"), (0.25, "µm")]
    cube = results["cube"]["predicted_spectrum"]
    np.testing.assert_allclose(read["data"], cube.transpose("channel", ...), rtol=1e-4)
    assert read["original_metadata"]["IJMetadata"]["Labels"][-1] == "predicted at 99 cm-1"
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a-cube.mask.tif")[0], cube.measured)


def test_a_cube_too_large_for_a_classic_tiff_still_reads(results, tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "CLASSIC_BYTES", 1000)
    tiff.write_cube(cube := results["cube"].to_dataset(), tmp_path / "cube.tif")
    expected = cube.predicted_spectrum.transpose("channel", ...)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "cube.tif"), expected)


def test_each_part_is_a_csv(wafer, results, tmp_path, small_pieces):
    def read(name, *options):
        labscout("export", wafer, tmp_path / f"{name}.csv", *options)
        return pd.read_csv(tmp_path / f"{name}.csv")

    cube, expected = read("cube"), results["cube"].to_dataset().stack(point=["y", "x"])
    expected = expected.isel(point=expected.inside.values)
    assert list(cube)[:4] == ["x", "y", "measured", "predicted_0"]
    np.testing.assert_array_equal(cube[["y", "x"]], expected.point.values.tolist())
    np.testing.assert_allclose(cube.filter(like="predicted_").T, expected.predicted_spectrum, 1e-4)
    assert cube.measured.sum() == 39
    spectra = read("out", "--what", "spectra", "--signal", "corrected")
    np.testing.assert_allclose(spectra.filter(like="measured_"), load(wafer).corrected, 1e-6)
    assert read("regions").predicted_a.tolist() == pytest.approx(
        results["regions"]["predicted_a"].values
    )
    assert list(read("outlines")) == ["region", "ring", "predicted_x", "predicted_y"]
    assert read("stage", "--stage", 1).place.tolist() == [1, 1]
    labscout("export", wafer, "--csv", tmp_path / "old-regions.csv")
    assert read("table").equals(pd.read_csv(tmp_path / "old-regions.csv"))


def test_a_library_is_predicted_at_its_members(library, tmp_path):
    labscout("export", library, tmp_path / "out.h5")
    entry, recorded = (
        nxload(tmp_path / "out.h5")["entry"],
        SpectralMap.load(library.parent / "map.npz"),
    )
    cube = entry["predicted_spectrum"]
    np.testing.assert_array_equal(np.c_[cube["Fe"], cube["Ga"]], recorded.positions)
    assert cube["measured"].nxdata.sum() == 24 and "regions" not in entry
    errors = cube.nxsignal.nxdata - recorded.spectra
    assert errors.std() < 0.75 * (recorded.spectra - recorded.spectra.mean(axis=0)).std()
    labscout("export", library, tmp_path / "components.csv")
    assert pd.read_csv(tmp_path / "components.csv").share.sum() == pytest.approx(1)
    assert "lie on none. Write NeXus" in labscout("export", library, tmp_path / "a.tif", expect=1)
    assert "an objective" in labscout("export", library, tmp_path / "regions.csv", expect=1)


def test_recipes_keep_their_labels_and_notes_as_text(recipes, tmp_path):
    labscout("export", recipes, tmp_path / "maps.csv")
    table = pd.read_csv(tmp_path / "maps.csv")
    assert set(table.solvent) == {"water", "'=1+1"} and table.notes[0] == "'@water 20"
    assert table.measured.tolist() == [True, False, True, True, True, False, False, True]
    assert table.measured_yield[2] == 3 and table.predicted_yield.idxmax() == 7
    labscout("export", recipes, tmp_path / "out.nxs")
    assert nxload(tmp_path / "out.nxs")["entry/predicted_yield/solvent"].nxvalue[-1] == "=1+1"
    assert "has no cube" in labscout("export", recipes, tmp_path / "cube.csv", expect=1)


def test_a_continuous_area_becomes_pixels(measured_over, tmp_path):
    corners = [{"x": 0, "y": 0}, {"x": 4, "y": 0}, {"x": 0, "y": 2}]
    store = measured_over({"x": axis(0, 4), "y": axis(0, 2)}, area={"polygon": corners})
    maps = load_results(store, points=21**2)["maps"].to_dataset()
    assert dict(maps.sizes) == {"y": 21, "x": 21}
    assert (maps.inside == (maps.x / 4 + maps.y / 2 <= 1 + 1e-9)).all()
    for x, y in load(store).target.values:
        assert maps.measured.sel(x=x, y=y, method="nearest")
    said = labscout("export", store, tmp_path / "a.nxs", "--points", 10**9, expect=1)
    assert "from 1 to 2,500,000" in said


@pytest.mark.parametrize(
    ("axes", "shape", "as_tiff"),
    [
        ({"t": axis(0, 9)}, (1000,), (1, 1000)),
        ({name: axis(0, n, step=1) for n, name in enumerate("xyz", 2)}, (5, 4, 3), (4, 3)),
        ({"measured": axis(1, 1e4), "n": {"values": [1, 2, 5]}}, (3, 243), "no even step"),
        ({name: axis(0, 2, step=1) for name in "abcdef"}, (3,) * 6, "up to 3 inputs"),
    ],
)
def test_any_number_of_inputs(measured_over, tmp_path, axes, shape, as_tiff, monkeypatch):
    features = {"up": {"kind": "band", "range": [25, 35]}}
    store = measured_over(axes, features=features, maximize="up", strategy="sobol")
    points = ["--points", 729] * ("measured" in axes)
    labscout("export", store, tmp_path / "a.nxs", "--what", "maps,cube", *points)
    entry = nxload(tmp_path / "a.nxs")["entry"]
    predicted = entry["predicted_up"]
    assert [one.nxname for one in predicted.nxaxes] == list(axes)[::-1]
    assert predicted.nxsignal.shape == entry["predicted_spectrum"].nxsignal.shape[:-1] == shape
    values = predicted.nxsignal.nxdata
    assert values.flat[0] < values.mean() < values.flat[-1]
    if isinstance(as_tiff, str):
        assert as_tiff in labscout("export", store, tmp_path / "a.tif", *points, expect=1)
    else:
        monkeypatch.setattr(pieces, "PLACES", 30 if len(shape) > 1 else 600)
        labscout("export", store, tmp_path / "a.tif")
        first = tifffile.imread(tmp_path / "a.tif", squeeze=False)
        first = first.reshape(len(values) if len(shape) > 2 else 1, -1, *as_tiff)[:, 0]
        np.testing.assert_allclose(first.reshape(shape), values, rtol=1e-6)


def test_shares_of_a_sum_are_predicted_only_where_they_add_up(measured_over):
    axes, mixture = {name: axis(0, 1) for name in "pqr"}, [{"sum": [*"pqr"], "equals": 1}]
    maps = load_results(measured_over(axes, constraints=mixture), points=50)["maps"]
    np.testing.assert_allclose(maps["p"] + maps["q"] + maps["r"], 1, atol=1e-6)
    assert maps["measured"].sum() == 8 and maps.sizes["point"] >= 50


def test_frames_and_several_signals_keep_their_own_types(tmp_path):
    store = shutil.copytree(FORMATS / "2" / "store.zarr", tmp_path / "store.zarr")
    rows = load(store)
    labscout("export", store, tmp_path / "out.nxs")
    entry = nxload(tmp_path / "out.nxs")["entry"]
    labscout("export", store, tmp_path / "frames.tif")
    for frames in (entry["measured_cam"].nxsignal.nxdata, tifffile.imread(tmp_path / "frames.tif")):
        assert frames.dtype == "uint16" and np.array_equal(frames, rows.cam)
    np.testing.assert_array_equal(entry["measured_spec"].nxsignal, rows.spec)
    np.testing.assert_array_equal(entry["measured_spec"].nxaxes[1], rows.spec_axis)
    assert entry["measured_spec/status"].nxvalue == rows.status.values.tolist()
    assert entry["measurements/i0"].units == "nA" and "predicted_ring" in entry
    assert "(spec)" in labscout("export", store, tmp_path / "spectra.csv")
    assert "Write NeXus or TIFF" in labscout("export", store, tmp_path / "frames.csv", expect=1)


@pytest.mark.parametrize("name", ["1", "1-manual"])
def test_a_store_of_format_1_is_exported_and_left_as_it_is(name, tmp_path):
    store = shutil.copytree(FORMATS / name / "store.zarr", tmp_path / "store.zarr")
    before = snapshot(store)
    labscout("export", store, tmp_path / "out.nxs")
    entry = nxload(tmp_path / "out.nxs")["entry"]
    np.testing.assert_array_equal(entry["measured_spectrum"].nxsignal, load(store).spectrum)
    assert np.isfinite(entry["predicted_spectrum"].nxsignal.nxdata).all()
    assert before.items() <= snapshot(store).items()


def test_without_its_plan_a_store_still_gives_what_it_measured(tmp_path):
    store = shutil.copytree(FORMATS / "1" / "store.zarr", tmp_path / "store.zarr")
    (store / "labscout" / "plan.npz").unlink()
    assert "nothing is predicted" in labscout("export", store, tmp_path / "out.nxs")
    assert "measured_spectrum" in (entry := nxload(tmp_path / "out.nxs")["entry"])
    assert not [name for name in entry if "predicted" in name]
    assert "plan.npz is missing" in labscout("export", store, tmp_path / "a.tif", expect=1)


def test_only_an_earlier_export_is_replaced(recipes, wafer, tmp_path):
    with h5py.File(tmp_path / "raw.h5", "w") as theirs:
        theirs["counts"] = [1, 2]
    tifffile.imwrite(tmp_path / "cube.mask.tif", np.ones((2, 2)))
    (tmp_path / "link.csv").symlink_to(recipes / "zarr.json")
    before, table = snapshot(tmp_path), (recipes.parent / "recipes.csv").read_bytes()
    for store, file, why, *options in [
        (recipes, tmp_path / "raw.h5", "something else"),
        (wafer, tmp_path / "cube.tif", "cube.mask.tif holds something else"),
        (recipes, recipes.parent / "recipes.csv", "something else", "--what", "maps"),
        (recipes, recipes / "out.csv", "part of the store"),
        (recipes, tmp_path / "link.csv", "part of the store"),
    ]:
        assert why in labscout("export", store, file, *options, expect=1)
    assert snapshot(tmp_path) == before and not (recipes / "out.csv").exists()
    assert (recipes.parent / "recipes.csv").read_bytes() == table
    for name in ("a.nxs", "maps.csv", "a.csv") * 2:
        labscout("export", recipes, tmp_path / name)


def test_an_export_that_has_become_an_input_is_left(tmp_path):
    (file := tmp_path / "last.csv").write_text("step,x,a\n")
    files.refuse_to_replace(
        file, files.starts_with("step,"), "store: a # see last.csv\nb: at-last.csv"
    )
    with pytest.raises(ValueError, match=r"campaign file names last\.csv"):
        files.refuse_to_replace(file, files.starts_with("step,"), "warm_start: [old/last.csv]")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_a_failure_half_way_leaves_the_earlier_file(recipes, tmp_path, monkeypatch, failure):
    labscout("export", recipes, file := tmp_path / "a.nxs")
    before, write = snapshot(tmp_path), nexus._write_part
    (tmp_path / ".partial-0123abcd-a.nxs").write_text("left by a kill")

    def fail(*arguments):
        write(*arguments)
        raise failure

    monkeypatch.setattr(nexus, "_write_part", fail)
    said = labscout("export", recipes, file, expect=1 if isinstance(failure, OSError) else 130)
    assert snapshot(tmp_path) == before
    assert isinstance(failure, KeyboardInterrupt) or "nothing was changed: No space left" in said


def test_too_much_is_refused_before_anything_is_predicted(wafer, tmp_path, monkeypatch):
    monkeypatch.setattr("labscout.search.cube.cube.Cube.reconstruct", None)
    monkeypatch.setattr(sheets, "MAX_CELLS", 1000)
    assert "cells that a CSV may have" in labscout("export", wafer, tmp_path / "cube.csv", expect=1)
    usage = shutil.disk_usage(tmp_path)._replace(free=50_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "only 50.0 kB free" in labscout("export", wafer, tmp_path / "cube.tif", expect=1)
    with pytest.raises(ValueError, match="limit is 100"), files.replacing(tmp_path / "a", 10**12):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("", "Name one file"),
        ("a.npz", "End it in .nxs"),
        ("a.xlsx", "name it a.csv"),
        ("--csv a.nxs", "leave out `--csv`"),
        ("a.csv --what region", "did you mean 'regions'"),
        ("a.csv --what maps,cube", "holds one part"),
        ("regions.tif", "Write NeXus or CSV"),
        ("spectra.csv --signal raw", "Choose from spectrum, corrected"),
        ("a.csv --stage 3", "--stage 1; --stage 2 --place 1"),
        ("none/a.csv", "There is no folder none"),
    ],
)
def test_a_mistake_is_named_with_its_fix(wafer, tmp_path, monkeypatch, words, why):
    monkeypatch.chdir(tmp_path)
    assert why in labscout("export", wafer, *words.split(), expect=1)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(1, 60), st.data())
def test_pieces_of_a_lazy_array_follow_one_another(shape, most, data):
    whole = np.arange(np.prod(shape) * 2).reshape(*shape, 2)
    lazy = lazy_array(tuple(shape), (2,), int, lambda at: whole.reshape(-1, 2)[at], at_once=3)
    dims = [*"abcd"[: len(shape)]]
    dataset = xarray.Dataset({"v": xarray.Variable([*dims, "channel"], lazy)})
    found = [one.v.values.ravel() for _, one in pieces.pieces(dataset, dims, 2 * most)]
    assert np.concatenate(found).tolist() == whole.ravel().tolist()
    assert max(map(len, found)) <= 2 * most
    key = tuple(
        data.draw(
            st.integers(0, n - 1) | st.lists(st.integers(0, n - 1), min_size=1) | st.slices(n)
        )
        for n in whole.shape
    )
    np.testing.assert_array_equal(dataset.v[key], xarray.DataArray(whole)[key])
