import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.spectra.artefacts import clipped_channels, remove_cosmic_rays

CHANNELS = np.arange(300)
SEEDS = st.integers(0, 10_000)


@given(
    SEEDS,
    st.integers(1, 296),
    st.lists(st.floats(1000, 60_000), min_size=1, max_size=3),
    st.sampled_from([1e-12, 1, 1e12]),
)
def test_a_ray_is_removed_and_nothing_else(seed, start, heights, unit):
    clean = np.random.default_rng(seed).poisson(200 + 300 * np.sin(CHANNELS / 40) ** 2) * unit
    struck = clean.astype(float)
    struck[start : start + len(heights)] += np.array(heights) * unit
    cleaned = remove_cosmic_rays(struck)
    assert np.abs(cleaned - clean).max() < 150 * unit
    np.testing.assert_array_equal(cleaned[struck == clean], clean[struck == clean])


@given(SEEDS, st.floats(20, 280), st.floats(2.5, 10), st.floats(10, 1e5), st.booleans())
def test_narrow_lines_survive(seed, centre, width, height, lorentzian):
    distance = (2 * (CHANNELS - centre) / width) ** 2
    shape = 1 / (1 + distance) if lorentzian else 0.5**distance
    spectrum = np.random.default_rng(seed).poisson(100 + height * shape)
    np.testing.assert_array_equal(remove_cosmic_rays(spectrum), spectrum)


@pytest.mark.parametrize("rate", [0.02, 0.5, 5, 100, 3000])
def test_counting_noise_is_neither_rays_nor_clipping(rate):
    for spectrum in np.random.default_rng(0).poisson(rate, (100, 300)).astype(float):
        assert remove_cosmic_rays(spectrum).sum() == pytest.approx(spectrum.sum(), rel=0.01)
        assert not clipped_channels(spectrum).any()


def test_a_rounded_summit_is_not_clipped():
    assert not clipped_channels(np.round(100 * np.sin(CHANNELS / 100))).any()


def test_a_few_counters_are_left_alone():
    counters = np.array([3.0, 4, 900, 2, 5, 3])
    np.testing.assert_array_equal(remove_cosmic_rays(counters), counters)
