"""Gaps, masks, rings and features of whole frames."""

import struct
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image

from labscout.campaign import load
from labscout.campaign.config.file import read_settings
from labscout.common.signals import Signal
from labscout.instruments import InstrumentSettings, Refusal, connect
from labscout.instruments.frame_settings import forget_files
from labscout.instruments.frames import gaps_of, refuse_large, with_dectris_marks
from labscout.instruments.masks import read_mask
from labscout.instruments.repeats import Repeats
from labscout.instruments.simulator.pilatus import HOT_PIXEL, poni_of
from labscout.instruments.station.options import StationFrame
from own_code import copied, edit
from rig import labscout, run, write_campaign

STATION = """
import numpy as np

def measure(point, exposure):
    frame = np.full((4, 6), 10 + point["x"], "int32")
    frame[1], frame[2, 2], frame[3, 3] = -1, -2, 9999
    return {"camera": frame, "i0": 2}

def mean(frame):
    return np.nanmean(frame)
"""


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_gaps_and_bad_pixels_are_told_in_every_integer_type(dtype):
    frame = np.full((6, 5), 9)
    frame[2:4], frame[0, 1] = -1, -2
    assert np.array_equal(gaps_of(frame.astype(dtype)), frame < 0)


def test_a_saturated_ccd_has_no_gaps_unless_it_is_by_dectris():
    line, flooded = np.full((2, 4, 5), [[[900]], [[60_000]]], "uint16")
    line[:, 2] = flooded[1] = 65535
    assert not gaps_of(line).any() and not gaps_of(flooded).any()
    assert np.array_equal(gaps_of(with_dectris_marks(line)), line == 65535)
    assert np.isnan(with_dectris_marks(np.array([[-1.0, -2, -0.5]]))).tolist() == [[1, 1, 0]]
    assert not gaps_of(np.array([[-1, -7, 3]], "int16")).any()


@pytest.mark.parametrize(("kind", "fill"), [("Int32", "0"), ("Int16", "-1"), ("UInt16", "-1")])
def test_a_pilatus_gives_the_same_sums_in_any_type(sim, measure, kind, fill):
    camera = {"kind": "area_detector", "camera": "SIM:saxs:cam1:", "plugin": "SIM:saxs:image1:"}
    sim.client.put("SIM:saxs:image1:DataType_RBV", kind)
    sim.client.put("SIM:saxs:cam1:GapFill", fill)
    settings = InstrumentSettings(**sim.block() | {"detector": None, "detectors": {"a": camera}})
    with connect(settings, holder="a test") as instrument:
        signal = measure(instrument, (2, 1)).signals["a"]
    assert gaps_of(signal.values)[195:212].all()
    assert sim.get("saxs:cam1:GapFill") == ["N.A.", "0", "-1"].index(fill)
    good = np.delete(signal.values, np.r_[195:212, 407:424], axis=0)
    assert (good < 0).sum() == 3 and good.max() == 30_000
    assert np.array_equal(settings.signals["a"].spectrum_of(signal).values, good.clip(0).sum(0))


@pytest.fixture
def saxs(tmp_path):
    pytest.importorskip("pyFAI")
    (tmp_path / "a.poni").write_text(poni_of("saxs"))

    def make(**options):
        settings = StationFrame(poni=tmp_path / "a.poni", **{"bins": 100} | options)
        forget_files()
        settings.load()
        return settings

    return make


def test_rings_are_means_of_good_pixels_at_their_q(saxs, tmp_path):
    rows, columns = np.ogrid[:619, :487]
    angle = np.arctan(172e-6 * np.hypot(rows - 299.5, columns - 239.5))
    q = 40 * np.pi * np.sin(angle / 2)
    frame = (1000 * (1 + q) * np.cos(angle) ** 3).round().astype("int32")
    frame[195:212], frame[407:424], frame[100:130, 200:260], frame[HOT_PIXEL] = 0, -1, -2, 10**6
    frame[300, 340] = 9000
    mask = q < 0.2
    mask[HOT_PIXEL] = True
    np.save(tmp_path / "mask.npy", mask)
    parts = saxs(mask=tmp_path / "mask.npy", saturation=8000).derived({"": Signal(frame)})
    curve, axis = parts[""], parts[""].axis.values
    assert parts["frame"].values is frame and 0.15 < axis[0] < 0.25
    assert curve.values == pytest.approx(1000 * (1 + axis), rel=0.01)
    assert (
        0 < curve.saturated.sum() < 3 and np.abs(axis[curve.saturated] - q[300, 340]).max() < 0.05
    )
    with pytest.raises(Refusal, match=r"has 300 rows of 487 pixels, but .* is for 619"):
        saxs().derived({"": Signal(frame[:300])})


def test_files_that_do_not_fit_are_refused(saxs, tmp_path, monkeypatch):
    import fabio.edfimage

    fabio.edfimage.EdfImage(np.zeros((5, 5), "int8")).write(str(tmp_path / "small.edf"))
    np.save(tmp_path / "all.npy", np.ones((619, 487), bool))
    for options, words in (
        ({"mask": tmp_path / "small.edf"}, "has 5 rows of 5 pixels"),
        ({"mask": tmp_path / "all.npy"}, "leaves out every pixel"),
        ({"mask": tmp_path / "a.poni"}, "is no PNG"),
        ({"calibration": (0, 1)}, "leave out `calibration`"),
    ):
        with pytest.raises(ValueError, match=words):
            saxs(**options)
    for old, words in (
        ("Wavelength", "no Wavelength"),
        ("Poni2", "no Poni2"),
        ("Det", "cannot read"),
    ):
        (tmp_path / "a.poni").write_text(poni_of("saxs").replace(old, "# "))
        with pytest.raises(ValueError, match=words):
            saxs()
    monkeypatch.setitem(sys.modules, "pyFAI", None)
    with pytest.raises(ValueError, match=r"pip install '.\[scattering\]'"):
        saxs()
    with pytest.raises(Refusal, match="limit is 25,000,000"):
        refuse_large("camera", (5001, 5000))


def test_a_mask_and_a_function_of_the_frame_hold_through_a_resume(tmp_path):
    (tmp_path / "frame_station.py").write_text(STATION)
    mask = np.zeros((4, 6), bool)
    mask[3, 3] = True
    Image.fromarray(mask).save(tmp_path / "mask.png")
    instrument = {"python": "frame_station:measure", "axes": {"x": {"range": [0, 9], "step": 1}}}
    instrument["detectors"] = {"camera": {"kind": "frame", "mask": "mask.png"}}
    instrument["detectors"]["i0"], instrument["monitor"] = {"kind": "scalar"}, "i0"
    mean = {"kind": "function", "function": "frame_station:mean", "frame": True}
    run(write_campaign(tmp_path, instrument=instrument, features={"a": mean}, budget=2))
    features = {"a": mean, "later": mean}
    run(file := write_campaign(tmp_path, instrument=instrument, features=features, budget=3))
    data = load(tmp_path / "c.zarr")
    level = 10 + data.target.values[:, 0]
    assert data.a.values.tolist() == data.later.values.tolist() == (level / 2).tolist()
    assert np.array_equal(data.camera_reduced, np.outer(level, [3, 3, 2, 2, 3, 3]))
    assert (data.camera[:, 3, 3] == 9999).all()
    Image.fromarray(mask.T.reshape(4, 6)).save(tmp_path / "mask.png")
    assert "camera's mask was" in " ".join(labscout("check", file, expect=1).split())
    assert "stand-in" in run(write_campaign(tmp_path, features={"a": mean}), expect=1)


def test_a_mask_past_the_limit_is_refused_by_its_header(tmp_path):
    """None of these files holds the pixels that it announces."""
    Image.new("RGB", (1, 1)).save(png := tmp_path / "a.png")
    whole = png.read_bytes()
    header = b"IHDR" + struct.pack(">II", 5001, 5000) + whole[24:29]
    png.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    np.lib.format.open_memmap(npy := tmp_path / "a.npy", "w+", bool, (5001, 5000))
    keys = "Dim_1 = 5001 ;\nDim_2 = 5000 ;\nDataType = SignedByte ;\nSize = 4 ;"
    (edf := tmp_path / "a.edf").write_text(f"{{\n{keys}".ljust(510) + "}\n0000")
    with pytest.raises(ValueError, match="damaged"):
        read_mask(edf)
    edf.write_text(f"{{\n{keys}\nByteOrder = LowByteFirst ;".ljust(510) + "}\n0000")
    for file in (png, npy, edf):
        with pytest.raises(ValueError, match="25,005,000 pixels, and the limit is 25,000,000"):
            read_mask(file)


def test_repeated_frames_are_averaged_without_being_kept():
    repeats, clear = Repeats(), np.zeros(100, bool)
    tracemalloc.start()
    for level in range(101):
        repeats.add(Signal(np.full((100, 100), level, "uint8"), saturated=clear | (level == 7)))
    mean, (_, most) = repeats.mean(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (mean.values == 50).all() and mean.saturated.all() and most < 6 * mean.values.nbytes


def test_a_curves_narrow_peaks_are_no_cosmic_rays_unless_the_file_says_so(tmp_path):
    edit(file := copied("scattering", tmp_path), "[24, 26]", "[24, 26], despike: true")
    despiked = {name: one.despike for name, one in read_settings(file).features.items()}
    assert despiked == {"lamellae": False, "crystal": True, "alignment": True}


def test_check_names_a_function_of_the_frame_that_does_not_exist(tmp_path):
    (tmp_path / "frame_station.py").write_text(STATION)
    instrument = {"python": "frame_station:measure", "axes": {"x": {"range": [0, 9], "step": 1}}}
    instrument["detectors"] = {"camera": {"kind": "frame"}}
    misspelt = {"kind": "function", "function": "frame_station:maen", "frame": True}
    file = write_campaign(tmp_path, instrument=instrument, features={"a": misspelt})
    assert "maen" in labscout("check", file, expect=1)
    edit(file, "maen", "mean")
    labscout("check", file)
