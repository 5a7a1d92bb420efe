import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labscout.campaign.config.file import read_settings
from labscout.spectra import FEATURES, Extractor, SpectralMap
from labscout.spectra.features import Band, Peak

AXIS = np.linspace(400, 900, 501)
RECORDED = {
    "beps_pto": {"kind": "loop_area", "zero_above": 8e-4},
    "cafm_iv_bfo": {"kind": "band"},
    "sts_grid": {"kind": "band", "range": [0.10, 0.16]},
    "raman_cartilage": {"kind": "band", "range": [765, 800]},
    "pl_labram": {"kind": "band", "range": [505, 545]},
    "xrd_fegapd": {"kind": "peak", "range": [44.0, 45.2]},
}
SHAPES = {
    "mean": {"kind": "band", "range": [560, 640]},
    "area": {"kind": "band", "range": [560, 640], "measure": "integral", "baseline": "linear"},
    "height": {"kind": "peak", "range": [560, 640], "baseline": "linear"},
    "position": {"kind": "peak", "range": [560, 640], "baseline": "linear", "measure": "position"},
    "width": {"kind": "peak", "range": [560, 640], "baseline": "linear", "measure": "width"},
    "ratio": {"kind": "ratio", "numerator": "area", "denominator": "height"},
}


def extractor(features, axis=AXIS, **corrections):
    built = {name: FEATURES[f["kind"]].model_validate(f) for name, f in features.items()}
    return Extractor(built, axis, **corrections)


def line(centre, width, height, axis=AXIS):
    return height * np.exp(-4 * np.log(2) * ((axis - centre) / width) ** 2)


def saved(path, *columns):
    np.savetxt(path, np.column_stack(columns))
    return path


def recorded_values(shared_data, folder, name, **options):
    """The values that a campaign file's feature gives on a whole map, and the right ones."""
    path = shared_data / "maps" / f"{name}.npz"
    campaign = {"name": name, "store": "map.zarr", "instrument": {"replay": str(path)}}
    campaign |= {"features": {"f": RECORDED[name] | options}, "maximize": "f", "budget": 20}
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    recorded = SpectralMap.load(path)
    extract = Extractor(read_settings(folder / "campaign.yaml").features, recorded.axis)
    values = np.array([extract(spectrum).values["f"] for spectrum in recorded.spectra])
    return values, np.load(shared_data / "features" / f"{name}.npy").ravel()


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_maps_give_their_published_values(shared_data, tmp_path, name):
    options = {} if name == "beps_pto" else {"despike": False}
    values, right = recorded_values(shared_data, tmp_path, name, **options)
    np.testing.assert_allclose(values, right, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("name", RECORDED)
def test_cosmic_ray_removal_leaves_recorded_maps_alone(shared_data, tmp_path, name):
    values, right = recorded_values(shared_data, tmp_path, name)
    changed = ~np.isclose(values, right, rtol=1e-9, atol=1e-15)
    assert changed.mean() < 0.005
    assert not changed[right > np.quantile(right, 0.9)].any()


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("gaps", [[], [165, 166, 193]])
def test_a_gaussian_on_a_slope_is_measured_right(direction, gaps):
    spectrum = line(600.3, 12, 50) + 0.1 * AXIS
    spectrum[gaps] = np.nan
    values = extractor(SHAPES, AXIS[::direction])(spectrum[::direction]).values
    area = 50 * 12 * math.sqrt(math.pi / (4 * math.log(2)))
    assert values["position"] == pytest.approx(600.3, abs=0.02)
    assert values == pytest.approx(
        {"mean": 60 + area / 81, "area": area, "height": 50, "position": 600.3, "width": 12}
        | {"ratio": area / 50},
        rel=0.005,
    )


def test_a_smooth_baseline_removes_fluorescence():
    spectrum = np.random.default_rng(0).normal(line(600, 10, 500) + line(550, 500, 3000), 3)
    band = {"kind": "band", "range": [580, 620], "measure": "integral", "baseline": "arpls"}
    assert extractor({"f": band})(spectrum).values["f"] == pytest.approx(5322, rel=0.05)


def test_loop_area_is_raw_unless_asked():
    phase = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    loop = {"kind": "loop_area"}
    extract = extractor({"raw": loop, "cut": loop | {"zero_above": 3}}, 5 * np.sin(phase))
    response = 2 * np.cos(phase)
    assert extract(response).values["raw"] == pytest.approx(10 * np.pi, rel=1e-3)
    assert extract(-response).values["raw"] == pytest.approx(10 * np.pi, rel=1e-3)
    response[3] = 1000
    assert extract(response).values["raw"] > 150
    assert extract(response).values["cut"] == pytest.approx(10 * np.pi, rel=0.02)


def test_similarity_ignores_scale_offset_and_sampling(tmp_path):
    coarse = np.linspace(800, 500, 131)
    reference = saved(tmp_path / "known.txt", coarse, line(600, 30, 1, coarse))
    extract = extractor({"f": {"kind": "similarity", "reference": reference}})
    assert extract(line(600, 30, 70) + 9).values["f"] == pytest.approx(1, abs=1e-4)
    assert extract(line(700, 30, 70)).values["f"] < 0


def test_the_users_function_sees_its_range_and_may_fail(tmp_path, monkeypatch):
    (tmp_path / "my_analysis.py").write_text(
        "def centre(axis, spectrum):\n"
        "    assert spectrum.max() > 1, 'too weak'\n"
        "    return axis @ spectrum / spectrum.sum()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    feature = {"kind": "function", "function": "my_analysis:centre", "range": [500, 700]}
    extract = extractor({"f": feature})
    spectrum = line(610, 10, 5) + line(800, 10, 50)
    spectrum[120] = np.nan
    assert extract(spectrum).values["f"] == pytest.approx(610)
    assert "too weak" in extract(spectrum / 10).problems["f"]


@pytest.mark.parametrize("axis", [[AXIS], [], [np.arange(501)]], ids=["axis", "bare", "pixels"])
def test_dark_reference_and_monitor(tmp_path, axis):
    dark, lamp = 100 + np.sin(AXIS), 2000 + AXIS
    dark[200] = 5000  # a hot pixel
    extract = extractor(
        {"f": {"kind": "peak", "range": [590, 610]}},
        dark=saved(tmp_path / "dark.txt", *axis, dark),
        reference=saved(tmp_path / "lamp.txt", AXIS[::-1], (dark + lamp)[::-1]),
    )
    assert extract(dark + 0.6 * lamp, monitor=2).values["f"] == pytest.approx(0.3)


def test_a_dark_of_another_range_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no values for 60% of the spectral axis"):
        extractor(SHAPES, dark=saved(tmp_path / "dark.txt", AXIS[:200], np.ones(200)))


@pytest.mark.parametrize(
    ("spectrum", "monitor", "reason"),
    [
        ([], None, "empty"),
        (np.zeros(501), None, "empty"),
        (np.full(501, np.nan), None, "empty"),
        (np.ones(400), None, "400 channels"),
        (np.ones(501), 0.0, "monitor read 0"),
        (np.ones(501), math.nan, "monitor read nan"),
        (np.where(AXIS < 700, np.nan, 1), None, "NaN"),
    ],
)
def test_bad_data_fail_with_a_reason(spectrum, monitor, reason):
    result = extractor(SHAPES)(spectrum, monitor=monitor)
    assert all(map(math.isnan, result.values.values()))
    assert reason in result.problems["mean"]


@given(arrays(float, 40, elements=st.floats()))
def test_every_feature_is_finite_or_has_a_reason(spectrum):
    result = extractor(SHAPES, np.linspace(550, 650, 40))(spectrum)
    assert {name for name, v in result.values.items() if not math.isfinite(v)} == {*result.problems}


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"kind": "band", "range": [1, 2]}, "runs from 400 to 900"),
        ({"kind": "ratio", "numerator": "mean", "denominator": "meen"}, "no feature meen"),
        ({"kind": "ratio", "numerator": "f", "denominator": "mean"}, "need each other"),
        ({"kind": "loop_area"}, "goes up and down"),
        ({"kind": "function", "function": "analysis.py"}, "module:function"),
        ({"kind": "function", "function": "no_such_module:f"}, "cannot import no_such_module"),
        ({"kind": "function", "function": "math:pi"}, "not a function"),
    ],
)
def test_mistaken_settings_are_named(feature, message):
    with pytest.raises(ValueError, match=message):
        extractor(SHAPES | {"f": feature})


@pytest.mark.parametrize("level_known", [True, False])
def test_saturation_in_range_gives_lower_bounds(level_known):
    elsewhere = {"kind": "band", "range": [700, 800]}
    share = {"kind": "ratio", "numerator": "mean", "denominator": "elsewhere"}
    extract = extractor(SHAPES | {"elsewhere": elsewhere, "share": share})
    spectrum = np.minimum(np.random.default_rng(0).poisson(50 + line(600, 12, 6000)), 4095)
    result = extract(spectrum, saturated=spectrum >= 4095 if level_known else None)
    assert result.lower_bounds == {"mean", "area", "height", "share"}
    assert result.values["mean"] == pytest.approx(spectrum[160:241].mean())


def test_a_saturated_cosmic_ray_is_no_lower_bound():
    spectrum = np.random.default_rng(0).poisson(50, 501)
    spectrum[200] = 4095
    assert not extractor(SHAPES)(spectrum, saturated=spectrum >= 4095).lower_bounds


def test_the_clipped_spot_of_the_tunnelling_map_is_recognised(shared_data):
    recorded = SpectralMap.load(shared_data / "maps" / "sts_grid.npz")
    extract = extractor({"f": RECORDED["sts_grid"]}, recorded.axis)
    marked = [bool(extract(spectrum).lower_bounds) for spectrum in recorded.spectra]
    assert marked == ((recorded.spectra == 10).sum(axis=1) > 1).tolist()
    assert sum(marked) == 7


@pytest.mark.parametrize("baseline", [None, "linear", "arpls"])
def test_a_dip_is_found_when_sought_and_named_when_not(baseline):
    axis = np.arange(600.0, 801)
    noise = np.random.default_rng(0).normal(0, 0.05, axis.size)
    spectrum = 80 - 30 * 0.5 ** ((axis - 655) / 5) ** 2 + noise
    features = {
        measure: Peak(measure=measure, dip=True, baseline=baseline)
        for measure in ("height", "position", "width")
    }
    found = Extractor(features | {"peak": Peak(measure="position")}, axis)(spectrum)
    right = {"height": -30 if baseline else 50, "position": 655, "width": 10}
    assert {name: found.values[name] for name in right} == pytest.approx(right, abs=0.3)
    assert "only a dip" in found.problems["peak"]


def test_baseline_windows_remove_a_slope_with_less_noise():
    axis = np.arange(200.0)
    clean = 50 + 0.7 * axis + 20 * (np.abs(axis - 100) <= 5)
    band = {"range": (90, 110), "baseline": "linear", "despike": False}
    windows = Band(**band, baseline_windows=[(50, 89), (150, 111)])
    extract = Extractor({"ends": Band(**band), "windows": windows}, axis)
    assert extract(clean).values["windows"] == pytest.approx(20 * 11 / 21)
    noisy = clean + np.random.default_rng(0).normal(0, 3, (200, axis.size))
    ends, fitted = np.std(
        [[extract(one).values[n] for n in ("ends", "windows")] for one in noisy], 0
    )
    assert fitted < 0.7 * ends
    with pytest.raises(ValueError, match="holds no channel"):
        Extractor({"f": Band(**band, baseline_windows=[(300, 400)])}, axis)
    with pytest.raises(ValueError, match="needs `baseline: linear`"):
        Band(baseline_windows=[(1, 2)])
