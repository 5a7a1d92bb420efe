"""Spectra of different exposures give the same features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.instruments.standins.exposures import ExposureModel
from labscout.spectra import FEATURES, Extractor
from labscout.spectra.joint import JointExtractor, Raw
from labscout.spectra.scaling import Scaling, find_offset, shows_no_growth

AXIS = np.arange(400.0)
LIGHT = 300 + 4000 * np.exp(-(((AXIS - 200) / 12) ** 2))
BAND = {"band": FEATURES.build({"kind": "band", "range": [180, 220]})}
HERE = np.zeros(2)


def ccd(rng, share, offset, light=LIGHT):
    return offset + rng.poisson(share * light) + rng.normal(0, 3, AXIS.size)


@given(share=st.floats(0.01, 30), offset=st.floats(-500, 5000), monitor=st.floats(0.1, 10))
def test_the_offset_and_the_dark_do_not_scale_with_the_signal(share, offset, monitor):
    current, extractor = 40 + AXIS / 10, Extractor(BAND, AXIS)
    raw = offset + share * (current + monitor * LIGHT)
    found = extractor(raw, monitor=monitor, scaling=Scaling(share, offset, offset + current))
    assert found.values["band"] == pytest.approx(LIGHT[180:221].mean())


@pytest.mark.parametrize(("level", "pattern"), [(0, 0), (600, 0), (600, 25)])
def test_an_offset_is_found_through_noise_and_cosmic_rays(level, pattern):
    rng = np.random.default_rng(0)
    offset = level + rng.normal(0, pattern, AXIS.size)
    short, long = np.array([ccd(rng, 1 / 32, offset) for _ in range(8)]), ccd(rng, 1, offset)
    short[2, 50] += 9000
    long[300] += 20000
    error = find_offset(short, long, 1 / 32) - offset
    assert abs(error.mean()) < 0.3 and error.std() < (2.5 if pattern else 1e-9)
    assert level or not error.any()


def test_a_rate_is_told_from_counts():
    rng = np.random.default_rng(0)
    counts = np.array([ccd(rng, 1 / 32, 600) for _ in range(8)])
    assert not shows_no_growth(counts, ccd(rng, 1, 600), 1 / 32)
    assert shows_no_growth((counts - 600) * 32, ccd(rng, 1, 0), 1 / 32)
    unlit = np.array([ccd(rng, 1, 600, 0 * LIGHT) for _ in range(9)])
    assert not shows_no_growth(unlit[1:], unlit[0], 1 / 32)


def test_single_photons_are_no_cosmic_rays_and_no_count_is_a_result():
    sparse = np.zeros(AXIS.size)
    sparse[[185, 203, 350]] = 1
    raws = [Raw(HERE + n, s, scaling=Scaling(1 / 64)) for n, s in enumerate([sparse, 0 * sparse])]
    found = JointExtractor(Extractor(BAND, AXIS)).extract_all(raws)
    assert [one.values["band"] for one in found.values()] == [pytest.approx(2 * 64 / 41), 0]


def test_a_flat_top_is_seen_under_an_uneven_offset():
    offset = np.random.default_rng(0).normal(600, 25, AXIS.size).round()
    raw = np.minimum(offset + (LIGHT / 2).round(), 2000)
    assert Extractor(BAND, AXIS)(raw, scaling=Scaling(0.5, offset)).lower_bounds == {"band"}


def spiked(rng, share, height):
    return Raw(HERE, ccd(rng, share, 0, LIGHT + height * (AXIS == 60)), scaling=Scaling(share))


def test_only_an_exposure_that_could_show_a_spike_settles_it():
    rng, joint = np.random.default_rng(0), JointExtractor(Extractor(BAND, AXIS))
    joint.extract_all([spiked(rng, 1, 400), spiked(rng, 1 / 64, 400)])
    (verdict,) = joint.lines.verdicts(0)
    assert verdict.doubtful
    joint.add(2, spiked(rng, 1, 400))
    assert (verdict.doubtful, verdict.share) == (False, 1)


@pytest.mark.parametrize("recorded", [False, True])
def test_two_exposures_of_one_recording_do_not_make_its_ray_a_line(recorded):
    rng = np.random.default_rng(0)
    joint = JointExtractor(Extractor(BAND, AXIS), recorded=recorded)
    joint.extract_all([spiked(rng, 1 / 8, 9000), spiked(rng, 1, 9000)])
    assert [joint.lines.verdicts(step)[0].share for step in (0, 1)] == [not recorded] * 2


@pytest.mark.parametrize("counts", [False, True])
def test_a_simulated_short_exposure_has_the_noise_of_a_real_one(counts):
    rng, share = np.random.default_rng(0), 1 / 16
    spectra = rng.poisson(5, (50, 400)) if counts else rng.normal(100, 2, (50, 400))
    model = ExposureModel(spectra)
    short = np.array([model.expose(spectrum, share, rng) for spectrum in spectra]) / share
    variance = 5 / share if counts else 2**2 * (0.8 / share + 0.2 / share**2)
    assert model.holds_counts == counts
    assert short.var() == pytest.approx(variance, rel=0.08)
    assert short.mean() == pytest.approx(spectra.mean(), rel=0.04)
    assert np.array_equal(model.expose(spectra[0], 1, rng), spectra[0])


def test_a_few_bright_pixels_do_not_make_a_whole_map_noisy():
    spectra = np.random.default_rng(0).normal(100, 2, (400, 200))
    spectra[:3] += 1e5
    assert ExposureModel(spectra).noise == pytest.approx(2, rel=0.05)
