import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.spectra import Extractor
from labscout.spectra.features import Peak
from labscout.spectra.joint import JointExtractor, Raw

AXIS = np.arange(400.0)


def line(height, width=1.0, centre=200.0):
    return height * 0.5 ** (2 * (AXIS - centre) / width) ** 2


def heights(*rows, axis=AXIS):
    """The peak height of each row, which is a point, a spectrum and perhaps the lowest repeat."""
    spectra = JointExtractor(Extractor({"f": Peak()}, axis))
    raws = [Raw(np.array(row[0], float), row[1], None, None, *row[2:]) for row in rows]
    return [found.values["f"] for found in spectra.extract_all(raws).values()]


@given(st.integers(0, 9999), st.floats(1, 3), st.floats(20, 380), st.floats(3, 5), st.booleans())
def test_a_line_of_any_width_survives_a_repeat(seed, width, centre, power, descending):
    spectra = np.random.default_rng(seed).poisson(100 + line(10**power, width, centre), (2, 400))
    axis = AXIS[::-1] if descending else AXIS
    assert heights(*(([0, 0], one) for one in spectra), axis=axis) == spectra.max(axis=1).tolist()


@given(st.integers(0, 9999), st.floats(1, 3), st.floats(20, 380))
def test_a_line_of_any_width_survives_in_a_grain(seed, width, centre):
    rng = np.random.default_rng(seed)
    strengths = [0, 0, 0, 3000, 18_000, 9000, 0, 0]
    spectra = [rng.poisson(100 + line(one, width, centre)) for one in strengths]
    found = heights(*(([x], one) for x, one in enumerate(spectra)))
    assert found[3:6] == [one.max() for one in spectra[3:6]]


def test_a_copy_of_a_recording_is_no_evidence():
    struck = np.random.default_rng(0).poisson(100, 400) + line(9000)
    assert max(heights(([0], struck), ([0], struck), ([1], struck))) < 200


def test_a_ray_on_a_line_is_cut_down_to_what_a_repeat_shows():
    first, second = np.random.default_rng(0).poisson(100 + line(5000), (2, 400))
    first[200] += 40_000
    assert heights(([0], first), ([0], second)) == pytest.approx([5100, 5100], rel=0.05)


def test_repeats_keep_a_line_and_lose_a_ray():
    repeats = np.random.default_rng(0).poisson(100 + line(5000), (3, 400))
    repeats[1, 50] += 90_000
    [found] = heights(([0], repeats.mean(axis=0), repeats.min(axis=0)))
    assert found == repeats[:, 200].mean()


def test_thousands_of_rays_that_share_channels_by_chance_still_go():
    rng = np.random.default_rng(0)
    points = rng.permutation(np.argwhere(np.ones((45, 45))))
    spectra = rng.poisson(100, (len(points), 400)).astype(float)
    spectra[np.arange(len(points)), rng.integers(400, size=len(points))] += 5000
    grain = np.abs(points - 20).max(axis=1) <= 1
    spectra[grain] += line(20_000)
    found = np.array(heights(*zip(points, spectra, strict=True)))
    elsewhere = ~grain & (spectra.argmax(axis=1) != 200)
    assert (found[grain] > 20_000).all()
    assert (found[elsewhere] > 1000).mean() < 0.002
