"""Exports that once read wrongly, or could: each gives its right value or names its cause."""

import struct
from unittest.mock import patch

import numpy as np
import pytest

from labscout.spectra import describe_spectrum, read_map, read_spectrum, read_table

AXIS = 610.0 + 3 * np.arange(12)


def saved(tmp_path, text, name="export.txt"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def lines(pattern):
    return "".join(pattern.format(w=w, i=i) + "\n" for i, w in enumerate(AXIS))


def long_map(header, pattern):
    places = (pattern.replace("X", str(x)).replace("Y", str(y)) for y in (0, 1) for x in (0, 2))
    return header + "\n" + "".join(map(lines, places))


def block(title, value, pattern="{w}, V"):
    pairs = lines(pattern.replace("V", value))
    return f"##TITLE= {title}\n##XYPOINTS= (XY..XY)\n{pairs}##END=\n"


def packed(rows):
    return (
        "##TITLE= t\n##XUNITS= 1/CM\n##YFACTOR= 0.5\n##FIRSTX= 610\n##LASTX= 615\n##NPOINTS= 6\n"
        f"##XYDATA= (X++(Y..Y)) $$ packed\n{rows}\n##END=\n"
    )


CHANNELS = "Wave;Dark;Ref;Absorbance\n[nm];[counts];[counts];[AU]\n" + lines("{w};3;900;7")
BLOCKS = "##TITLE= all\n##DATA TYPE= LINK\n" + block("dark", "3") + block("film", "7") + "##END=\n"
CALIBRATED = lines("{w}\t7") + "end of spectrum\ncalibration\n" + "0.25\n" * 40 + "end\n"


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (CHANNELS, "absorbance"),
        (BLOCKS, "film"),
        (BLOCKS, "2"),
        (block("commas", "7,0", "{w:.0f},0, V"), None),
        (CALIBRATED, None),
        ("Serial: A1\0\0\0\0\0\0\r\nWave;Sample\r\n" + lines("{w};7"), None),
        ("Pixel,Wavelength,Counts,Error\n" + lines("{i},{w},7,0.5"), None),
        (",Wavelength,Counts\n" + lines("{i},{w},7"), None),
        ("Wavelength (nm) Dark Sample\n" + lines("{w} 3 7"), "sample"),
        (block("indented", "14").replace("##XY", " ##YFACTOR= 0.5\n ##XY"), None),
        ("Counts,Wavelength\n" + lines("7,{w}"), None),
        (("λ (nm)\tI\n" + lines("{w}\t7")).encode("utf-16"), None),
    ],
)
def test_the_spectrum_is_the_one_meant(tmp_path, text, column):
    axis, values = read_spectrum(saved(tmp_path, text), column=column)
    assert (axis.tolist(), set(values)) == (AXIS.tolist(), {7})


def test_a_read_says_what_it_took(tmp_path):
    said = describe_spectrum(saved(tmp_path, CHANNELS), column="3")
    assert said.endswith(
        "one spectrum of 12 points from column 'Absorbance (AU)'; Wave 610 to 643 nm; "
        "values 7 to 7."
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CHANNELS, "several columns.*Dark, Ref, Absorbance"),
        ("Wave,Dark,Sample\n" + lines("{w},3,"), "several columns.*Dark, Sample"),
        (long_map("x,y,wave,dark,counts", "X,Y,{w},3,7"), "several columns.*dark, counts"),
        (BLOCKS, "2 JCAMP-DX blocks.*dark, film"),
        (packed("610 2 4 6"), "3 values where NPOINTS is 6"),
        (packed("610BKK\n612GKKK"), "fail their own checks"),
        (packed("610BKFKKK"), "two kinds of compression"),
        ("##TITLE= t\n##PEAK TABLE= (XY..XY)\n1,2\n3,4\n##END=", "PEAK TABLE is not one spectrum"),
        ("Wavelength,Counts\n" + lines("{w},"), "'Counts'.* are empty"),
        ("Wavelength,Counts\n" + lines("{w},n/a"), "'Counts'.* are empty"),
        ("W,P\n" + lines("{w}"), "are empty"),
        ("0,1,2,3,4,5,6,7\n" + lines("{w},9,7,8,9,7,8,1"), "line 1 looks like a spectral axis"),
        (lines("{w},"), "column 2.* are empty"),
        ("Wavelength\n" + lines("{w}"), "no column of intensities"),
        (long_map("x,y,wave,counts", "X,Y,{w},"), "'counts'.* are empty"),
        (long_map("x,y,wave", "X,Y,{w}"), "no column of intensities"),
        (long_map("x,y,wave,I", "X,Y,{w},7").replace("2,1,613", ",1,613"), "line 39 has no posit"),
        ("dark\n" + lines("{w},3") + "film\n" + lines("{w},7"), "sections: lines 2 to 13.*line 15"),
        (lines("{w},3") + "film\n" + lines("{w},7,8,9"), "several sections"),
        (lines("{w},3") + "\n" + lines("{w},7"), "starts again at channel 13"),
        (",5,10,20\n" + lines("{w},7,9,8"), "along the top .5 to 20.*down the side .610 to 643"),
        ("1,2,3,4,5,6\n" + "9,7,8,9,7,8\n7,7,8,9,7,8\n" * 3, "line 1 looks like a spectral axis"),
        ("a1,a2,a3\n" + "9,7,8\n7,7,9\n8,1,2\n3,7,8\n6,7,9\n1,1,2\n", "is in no order"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"export.txt: .*{message}"):
        read_map(saved(tmp_path, text))


@pytest.mark.parametrize("rows", ["610 2 4 6\n613 8 10 12", "610+2+4+6+8+10+12", "610BKK\n612FKU"])
def test_packed_jcamp_rows_are_one_scaled_spectrum(tmp_path, rows):
    found = read_map(saved(tmp_path, packed(rows), "film.jdx"))
    assert found.spectra.tolist() == [[1, 2, 3, 4, 5, 6]]
    assert (found.axis.tolist(), found.axis_units) == (list(range(610, 616)), "1/CM")


def test_check_says_what_it_takes_from_a_dark(tmp_path, capsys):
    from labscout.cli.preparing import check

    dark = saved(tmp_path, "Wave,Dark\n" + lines("{w},3"))
    read_map(saved(tmp_path, long_map("x,y,wave,I", "X,Y,{w},7"), "m.txt")).save(tmp_path / "m.npz")
    campaign = (
        "{name: c, store: c.zarr, features: {f: band}, maximize: f, budget: 3,\n"
        " instrument: {replay: m.npz, detector: {dark: export.txt}}}"
    )
    check(saved(tmp_path, campaign, "c.yaml"))
    assert f"dark: {describe_spectrum(dark)}" in capsys.readouterr().out


def galactic(version=b"K"):
    header = struct.pack("<BcBbIddIB", 0, version, 0, -128, 12, 610, 643, 1, 3).ljust(512, b"\0")
    return header + b"\0\x80".ljust(32, b"\0") + np.arange(12, dtype="<f4").tobytes()


def test_galactic_spc_is_read_or_refused_by_name(tmp_path):
    found = read_map(saved(tmp_path, galactic(), "film.spc"))
    assert (found.axis.tolist(), found.axis_units) == (AXIS.tolist(), "nm")
    assert found.spectra.tolist() == [list(range(12))]
    with pytest.raises(ValueError, match=r"Galactic.*old format"):
        read_map(saved(tmp_path, galactic(b"M"), "old.spc"))


def test_a_nexus_stack_with_energy_first(tmp_path):
    import h5py

    cube = np.arange(72.0).reshape(12, 2, 3)
    with h5py.File(tmp_path / "stack.nxs", "w") as file:
        file.create_group("entry").attrs["NX_class"] = "NXentry"
        group = file.create_group("entry/counter")
        names = ["energy", "sample_x", "sample_y"]
        group.attrs.update(NX_class="NXdata", signal="data", axes=names)
        group.update(data=cube, energy=AXIS, sample_x=[5.0, 6], sample_y=[0.0, 1, 2])
    found = read_map(tmp_path / "stack.nxs")
    assert found.axis.tolist() == AXIS.tolist()
    assert len(found.spectra) == 6
    for (x, y), spectrum in zip(found.positions.astype(int), found.spectra, strict=True):
        assert spectrum.tolist() == cube[:, x - 5, y].tolist()


def test_a_photo_is_cut_to_the_map_as_its_survey_image(tmp_path):
    place = {"navigate": True, "units": "µm", "scale": 2}
    axes = [
        place | {"name": "Y", "offset": 3},
        place | {"name": "X", "offset": 1},
        {"name": "Shift"},
    ]
    pixels = np.zeros((9, 9), [(colour, "u1") for colour in "RGB"])
    pixels["R"], pixels["G"] = np.indices((9, 9))
    photo = {"data": pixels, "axes": [{"name": name, "units": "µm"} for name in "yx"]}
    signals = [{"data": np.ones((2, 3, 8)), "axes": axes}, photo]
    with patch("rsciio.renishaw.file_reader", return_value=signals):
        found = read_map(saved(tmp_path, "", "map.wdf"))
    assert found.spectra.shape == (6, 8)
    assert found.image[:, 0, 0].tolist() == [3, 4, 5]
    assert found.image[0, :, 1].tolist() == [1, 2, 3, 4, 5]


def test_a_renishaw_map_is_placed_by_its_own_coordinates(tmp_path):
    """A StreamLine map is taken with y varying fastest, though its axes say otherwise."""
    x, y = np.indices((3, 2)).reshape(2, -1).astype(float)
    header = struct.pack("<4sIQ44xIQQ", b"WDF1", 1, 512, 4, 6, 6).ljust(512, b"\0")
    origins = struct.pack("<I", 2) + b"".join(
        struct.pack("<II16x6d", kind, 5, *values) for kind, values in ((3, x), (4, y))
    )
    data = header + struct.pack("<4sIQ", b"ORGN", 0, 16 + len(origins)) + origins
    signal = {
        "data": (10 * x + y).repeat(4).reshape(2, 3, 4),
        "axes": [{"name": name, "navigate": name != "Shift"} for name in ("Y", "X", "Shift")],
        "original_metadata": {"WDF1_1": {}},
    }
    with patch("rsciio.renishaw.file_reader", return_value=[signal]):
        found = read_map(saved(tmp_path, data, "map.wdf"))
    assert found.grid_shape == (2, 3)
    assert found.spectra[:, 0].tolist() == (found.positions @ [10, 1]).tolist()


def in_a_random_dialect(random, positions, axis, spectra):
    """The bytes of a map in some layout, delimiter, decimal mark, encoding and surroundings."""

    def any_of(*options):
        return options[random.integers(len(options))]

    x, y = any_of(("x", "y"), ("X (µm)", "Y (µm)"), ("map_x", "map_y"))
    pairs = list(zip(positions.tolist(), spectra.tolist(), strict=True))
    long = [[*at, *point] for at, one in pairs for point in zip(axis.tolist(), one, strict=True)]
    rows = any_of(
        [[x, y, "Wavelength (nm)", "Counts"], *long],
        [["Counts", "Energy", y, x], *(row[::-1] for row in long)],
        [[row[1], row[0], *row[2:]] for row in long],
        [[x, y, *axis.tolist()], *([*at, *one] for at, one in pairs)],
        [["", "", *axis.tolist()], *([*at, *one] for at, one in pairs)],
        [[*axis.tolist(), x, y], *([*one, *at] for at, one in pairs)],
        [["nm", *(f"S ({a:g}/{b:g})" for a, b in positions)], *np.c_[axis, spectra.T].tolist()],
    )
    delimiter, mark = any_of((",", "."), ("\t", "."), ("\t", ","), (";", ","), (";", "."))
    text = [delimiter.join(str(cell).replace(".", mark) for cell in row) for row in rows]
    text = [*any_of([], ["Sample 7 at 20 °C", ""], ["# film\0\0\0"]), *text]
    text += any_of([], [""], ["", "Exported by LabBook"])
    return any_of("\n", "\r\n", "\r").join(text).encode(any_of("utf-8", "utf-16", "cp1252"))


def random_map(random):
    positions = np.indices(random.integers(2, 5, 2)).reshape(2, -1).T.astype(float)
    axis = (400.25 + 1.5 * np.arange(random.integers(4, 30)))[:: random.choice([1, -1])]
    return positions, axis, random.normal(500, 400, (len(positions), len(axis))).round(2)


def test_a_map_in_a_random_dialect_reads_back(tmp_path):
    for seed in range(120):
        random = np.random.default_rng(seed)
        known = random_map(random)
        found = read_map(saved(tmp_path, in_a_random_dialect(random, *known), f"{seed}.txt"))
        assert found.position_names == ("x", "y"), seed
        np.testing.assert_equal((found.positions, found.axis, found.spectra), known, str(seed))


def damaged(seed):
    random = np.random.default_rng(seed)
    texts = [CHANNELS, BLOCKS, CALIBRATED, packed("610BKK\n612FKU"), "s,T\nwater,1\nDMF,2\n"]
    files = [in_a_random_dialect(random, *random_map(random)) for _ in range(4)]
    data = bytearray([galactic(), *files, *map(str.encode, texts)][seed % 10])
    scraps = [b"", b"\n", b",", b";", b"\t", b" ", b'"', b"#", b"inf", b"x", b"\0", b"\xff", b"9"]
    for _ in range(random.integers(1, 6)):
        start = int(random.integers(len(data) + 1) * random.choice([0.1, 1]))
        data[start : start + random.choice([0, 1, 9, 999])] = scraps[random.integers(len(scraps))]
    return bytes(data), "fuzz.txt" if seed % 10 else "fuzz.spc"


def test_damaged_files_are_read_or_refused_in_our_own_words(tmp_path):
    refusals = []
    for seed in range(100):
        path = saved(tmp_path, *damaged(seed))
        for read in (read_map, read_table):
            try:
                read(path)
            except ValueError as error:
                assert str(path) in str(error), seed
                cause = error.__cause__.__traceback__
                while cause.tb_next:
                    cause = cause.tb_next
                code = cause.tb_frame.f_code
                refusals.append(error)
                assert "site-packages" not in code.co_filename or "quotation" in str(error), seed
    assert len(refusals) > 30
