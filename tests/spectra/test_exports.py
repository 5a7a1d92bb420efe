import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labscout.spectra import SpectralMap, read_image, read_map, read_spectrum

EXPORTS = {
    "renishaw_wire_map.txt": (6, 1272, 1802.15, 295.077),
    "renishaw_wire_series.txt": (84, 140, 99.9344, 70.6955),
    "horiba_labspec_map.txt": (12, 1020, 553.967, 15.7283),
    "horiba_labspec_series.txt": (4, 1873, 400.053, 1439.2),
    "witec_map.txt": (25, 512, 87.7367, 994.0),
    "jasco_absorbance.txt": (1, 1801, 2500.0, 0.10852),
    "jasco_semicolon_converted.csv": (1, 1801, 2500.0, 0.10852),
    "cary_single.csv": (1, 141, 899.9957886, 0.03348613903),
    "perkinelmer_fluorescence.txt": (1, 181, 405.0, 27.15),
    "nanonis_bias_spectroscopy.dat": (1, 256, -2.0, -1.00007e-08),
}
AXIS = 500.5 + np.arange(9)
POSITIONS = np.array([[x, y] for y in range(4) for x in range(3)], dtype=float)
SPECTRA = np.arange(108).reshape(12, 9) + 0.25
LONG = pd.DataFrame(
    {"x": POSITIONS[:, 0].repeat(9), "y": POSITIONS[:, 1].repeat(9)}
    | {"Wavelength (nm)": np.tile(AXIS, 12), "counts": SPECTRA.ravel()}
)
WIDE = pd.DataFrame(np.c_[POSITIONS, SPECTRA], columns=["X", "Y", *AXIS])
PIXELS = [f"Spectrum ({x:g}/{y:g})" for x, y in POSITIONS]
LAYOUTS = {
    "long": (LONG, True),
    "long, y first, no header": (LONG.iloc[:, [1, 0, 2, 3]], False),
    "long, other order": (LONG.iloc[:, ::-1], True),
    "long, a plane at a time": (LONG.sort_values("Wavelength (nm)", kind="stable"), True),
    "wide": (WIDE, True),
    "wide, blank corner": (WIDE.set_axis(["", "", *AXIS], axis=1), True),
    "columns": (pd.DataFrame(np.c_[AXIS, SPECTRA.T], columns=["nm", *PIXELS]), True),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports_are_read_right(shared_data, name):
    found = read_map(shared_data / "raw" / name)
    assert (*found.spectra.shape, found.axis[0], found.spectra[0, 0]) == EXPORTS[name]
    assert np.isfinite(found.spectra).all()


@pytest.mark.parametrize(
    ("export", "name"),
    [("renishaw_wire_map.txt", "raman_cartilage.npz"), ("horiba_labspec_map.txt", "pl_labram.npz")],
)
def test_excerpts_match_their_whole_maps_position_by_position(shared_data, export, name):
    found = read_map(shared_data / "raw" / export)
    whole = SpectralMap.load(shared_data / "maps" / name)
    for position, spectrum in zip(found.positions, found.spectra, strict=True):
        (row,) = np.flatnonzero(np.isclose(whole.positions, position).all(axis=1))
        np.testing.assert_allclose(spectrum[::-1], whole.spectra[row], rtol=1e-6)


def test_units_come_from_the_file(shared_data):
    horiba = read_map(shared_data / "raw" / "horiba_labspec_map.txt")
    assert (horiba.position_units, horiba.axis_units) == (("um", "um"), "nm")
    witec = read_map(shared_data / "raw" / "witec_map.txt")
    assert (witec.grid_shape, witec.axis_units) == ((5, 5), "rel. 1/cm")


def test_unrelated_scans_are_named_and_can_be_chosen(shared_data):
    path = shared_data / "raw" / "cary_multi.csv"
    with pytest.raises(ValueError, match=r"11 unrelated scans.*600LP, 600LP1"):
        read_map(path)
    lengths = [read_spectrum(path, column=str(scan))[0].size for scan in range(1, 12)]
    assert lengths == [121, 196, *[301] * 7, 401, 101]
    axis, values = read_spectrum(path, column="600lp")
    assert (axis[0], values[0]) == (800.0541382, 0.02885507233)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), ("\t", ","), (";", ",")])
@pytest.mark.parametrize("title", ["", "Sample 7\r\n\r\n"])
def test_every_layout_gives_the_same_map(tmp_path, layout, sep, decimal, title):
    frame, header = LAYOUTS[layout]
    text = frame.to_csv(sep=sep, header=header, index=False).replace(".", decimal)
    (tmp_path / "map.txt").write_text(title + text)
    found = read_map(tmp_path / "map.txt")
    assert found.position_names == ("x", "y")
    np.testing.assert_array_equal(found.positions, POSITIONS)
    np.testing.assert_array_equal(found.spectra, SPECTRA)
    np.testing.assert_array_equal(found.axis, AXIS)


def test_options_settle_what_the_file_does_not_say(tmp_path):
    path = tmp_path / "map.txt"
    np.savetxt(path, LONG)
    found = read_map(path, names=["x", "y"], units=["mm"], axis_name="energy", axis_units="eV")
    np.testing.assert_array_equal(found.positions, POSITIONS)
    assert (found.position_units, found.axis_name, found.axis_units) == (
        ("mm",) * 2,
        "energy",
        "eV",
    )
    with pytest.raises(ValueError, match="2 position columns"):
        read_map(path, names=["x"])

    pd.DataFrame(SPECTRA, columns=AXIS).to_csv(path)
    assert read_map(path, layout="wide").spectra.tolist() == SPECTRA.tolist()
    assert read_map(path, layout="columns").spectra.tolist() == SPECTRA.T.tolist()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LONG[:-2], "from 7 to 9 channels"),
        (LONG.assign(**{"Wavelength (nm)": np.arange(108)}), "do not share one axis"),
        (LONG.assign(x="left"), "column 1 holds text"),
    ],
)
def test_a_broken_map_is_refused(tmp_path, frame, message):
    frame.to_csv(tmp_path / "map.csv", index=False)
    with pytest.raises(ValueError, match=message):
        read_map(tmp_path / "map.csv")


def test_one_spectrum_by_channel_or_from_an_array(tmp_path):
    (tmp_path / "sweep.dat").write_text(
        "Bias (V)\tCurrent (A)\tZ (m)\n0\t1\t7\n1\t2\t8\n2\tnan\t9\n"
    )
    np.testing.assert_array_equal(
        read_spectrum(tmp_path / "sweep.dat", column="1"), [[0, 1, 2], [1, 2, np.nan]]
    )
    assert read_spectrum(tmp_path / "sweep.dat", column="z")[1].tolist() == [7, 8, 9]
    with pytest.raises(ValueError, match=r"no column 'Y'.*Current"):
        read_spectrum(tmp_path / "sweep.dat", column="Y")
    np.save(tmp_path / "dark.npy", SPECTRA[0])
    np.testing.assert_array_equal(read_spectrum(tmp_path / "dark.npy"), [range(9), SPECTRA[0]])
    LONG.to_csv(tmp_path / "map.csv", index=False)
    with pytest.raises(ValueError, match="holds 12 spectra"):
        read_spectrum(tmp_path / "map.csv")


def test_a_vendor_file_written_by_rosettasciio(tmp_path):
    from rsciio.ripple import file_writer

    def axis(index, name, size, offset, units):
        place = {"index_in_array": index, "navigate": index < 2}
        return place | {"name": name, "size": size, "offset": offset, "scale": 1.0, "units": units}

    signal = {
        "data": SPECTRA.reshape(4, 3, 9),
        "axes": [axis(0, "y", 4, 0, "um"), axis(1, "x", 3, 0, "um"), axis(2, "E", 9, 500.5, "eV")],
        "metadata": {"General": {}, "Signal": {"signal_type": ""}},
    }
    file_writer(str(tmp_path / "map.rpl"), signal)
    found = read_map(tmp_path / "map.rpl")
    np.testing.assert_array_equal(found.positions, POSITIONS)
    np.testing.assert_array_equal(found.spectra, SPECTRA)
    np.testing.assert_array_equal(found.axis, AXIS)
    assert (found.position_units, found.axis_units) == (("um", "um"), "eV")


def test_vendor_files_that_cannot_be_read_say_why(tmp_path, monkeypatch):
    (tmp_path / "map.wdf").write_text("not a map")
    with pytest.raises(ValueError, match=r"cannot read .* as Renishaw"):
        read_map(tmp_path / "map.wdf")
    monkeypatch.setitem(sys.modules, "rsciio", None)
    with pytest.raises(ValueError, match=r"pip install '\.\[vendor\]'"):
        read_map(tmp_path / "map.wdf")


def test_a_map_survives_saving(tmp_path):
    saved = SpectralMap(POSITIONS, ("x", "y"), ("um", ""), SPECTRA, AXIS, "E", "eV", np.eye(3))
    saved.save(tmp_path / "map.npz")
    np.testing.assert_equal(vars(SpectralMap.load(tmp_path / "map.npz")), vars(saved))
    assert np.load(tmp_path / "map.npz")["grid_shape"].tolist() == [4, 3]
    np.testing.assert_array_equal(read_image(tmp_path / "map.npz"), np.eye(3))


def test_what_is_not_a_map_is_refused(tmp_path):
    (tmp_path / "export.txt").write_text("1 2\n")
    with pytest.raises(ValueError, match="labscout import"):
        SpectralMap.load(tmp_path / "export.txt")
    np.savez(tmp_path / "other.npz", spectra=SPECTRA)
    with pytest.raises(ValueError, match="lacks the arrays positions"):
        SpectralMap.load(tmp_path / "other.npz")


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("deep.png", (SPECTRA * 500).astype(np.uint16)),
        ("heights.tiff", SPECTRA.astype(np.float32)),
        ("colour.png", SPECTRA.astype(np.uint8).reshape(4, 9, 3)),
    ],
)
def test_images_keep_their_values(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    np.save(tmp_path / "image.npy", pixels)
    np.testing.assert_array_equal(read_image(tmp_path / name), pixels)
    np.testing.assert_array_equal(read_image(tmp_path / "image.npy"), pixels)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, labscout.spectra; print({'pandas', 'scipy', 'PIL'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def wide_map(tmp_path, heads, positions):
    """Noisy spectra of 20 channels, under the given first cells of the axis line."""
    spectra = np.random.default_rng(0).normal(1000, 30, (len(positions), 20)).round(1)
    values = np.c_[positions, spectra]
    top = [*heads, *range(420 - values.shape[1] + len(heads), 420)]
    pd.DataFrame(values).to_csv(tmp_path / "map.csv", header=top, index=False)
    return tmp_path / "map.csv"


@pytest.mark.parametrize("names", [["x", "y"], ["", ""], ["t"], [""]])
@pytest.mark.parametrize("cell", ["", "4O0", "#VALUE!", "n/a", "oops"])
def test_a_damaged_first_axis_cell_does_not_become_a_position(tmp_path, names, cell):
    positions = np.indices([3] * len(names)).reshape(len(names), -1).T
    with pytest.raises(ValueError, match=f"column {len(names) + 1}"):
        read_map(wide_map(tmp_path, [*names, cell], positions))


def test_a_gap_within_the_axis_line_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no number above column 4"):
        read_map(wide_map(tmp_path, ["x", "y", 400, ""], [[0, 0], [0, 1], [1, 0], [1, 1]]))


@pytest.mark.parametrize(
    ("heads", "positions"),
    [
        (["", ""], [[0, 0], [1, 1], [2, 2]]),
        (["", ""], [[0, 1000], [0, 1001], [1, 1000], [1, 1001]]),
        (["", "", ""], [[0, 0, 5.1], [0, 1, 5.2], [1, 0, 5.4]]),
        (["", "", "z"], [[0, 0, 1000], [0, 1, 1001], [1, 0, 1002]]),
    ],
)
def test_line_scans_and_heights_are_still_positions(tmp_path, heads, positions):
    found = read_map(wide_map(tmp_path, heads, positions))
    assert found.positions.tolist() == positions
    assert found.axis.tolist() == list(range(400, 420))


def test_a_dark_is_not_taken_for_a_sample_column_that_holds_only_text(tmp_path):
    rows = "".join(f"{500 + n},{n},OVER\n" for n in range(5))
    (tmp_path / "over.csv").write_text(f"Wavelength,Dark,Sample\n{rows}")
    with pytest.raises(ValueError, match="column 3 holds text"):
        read_spectrum(tmp_path / "over.csv")
    (tmp_path / "flagged.csv").write_text(f"Wavelength,Counts,Flag\n{rows}")
    assert read_spectrum(tmp_path / "flagged.csv")[1].tolist() == [0, 1, 2, 3, 4]
