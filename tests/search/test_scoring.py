import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from labscout.search.scoring import Truth


def grid(rows, columns):
    return np.indices((rows, columns)).reshape(2, -1).T * [0.5, 30.0]


def bump(points, centre, height, sd=0.06):
    return height * np.exp(-0.5 * np.square(points - centre).sum(axis=1) / sd**2)


@given(st.integers(0, 10_000))
def test_regions_and_caps_follow_the_rules_as_image_labelling_reads_them(seed):
    rng = np.random.default_rng(seed)
    image = rng.lognormal(size=rng.integers(5, 18, 2))
    smooth = ndimage.gaussian_filter(image, 1, mode="nearest")
    span = smooth.max() - np.median(smooth)

    def area(cell, depth):
        labels = ndimage.label(smooth >= smooth[cell] - depth * span, np.ones((3, 3)))[0]
        return labels == labels[cell]

    caps = [
        area(cell, 0.1).ravel()
        for cell in sorted(np.ndindex(image.shape), key=lambda cell: -smooth[cell])
        if smooth[cell] >= np.median(smooth) + 0.3 * span
        and smooth[area(cell, 0.15)].max() == smooth[cell]
    ]
    order = rng.permutation(image.size)
    truth = Truth.of(grid(*image.shape)[order], image.ravel()[order])
    np.testing.assert_array_equal(truth.caps, np.array(caps)[:, order])


@pytest.fixture
def line():
    values = np.zeros(30)
    values[[5, 6, 20, 27]] = 1.0, 0.95, 0.6, 0.2
    return Truth.of(np.arange(30.0)[:, None], values, smooth=False)


def test_a_wait_is_the_number_of_the_first_measurement_in_the_cap(line):
    assert line.waits([4, 6, 5, 20], budget=10).tolist() == [2, 4]
    assert line.waits([4, 6, 5, 20], budget=3).tolist() == [2, 4]
    assert line.waits([27, 6], budget=10).tolist() == [2, 11]
    assert line.waits([], budget=10).tolist() == [11, 11]


def test_a_cap_is_claimed_once_and_from_two_pixels_at_most(line):
    assert line.claims([[8], [5], [23], [18], [27]]).tolist() == [0, -1, -1, 1, -1]
    assert line.claims([]).tolist() == []


def test_a_scattered_map_with_failures_and_repeats_has_the_same_regions():
    points = np.random.default_rng(0).random((1500, 2))
    points = np.vstack([points, points[:200]])
    values = bump(points, [0.3, 0.3], 1) + bump(points, [0.7, 0.8], 0.7)
    values[::17] = np.nan
    truth = Truth.of(points, values)
    np.testing.assert_allclose(points[truth.summits], [[0.3, 0.3], [0.7, 0.8]], atol=0.03)


def test_a_flat_map_has_no_region_and_an_empty_one_is_refused():
    assert not len(Truth.of(grid(6, 7), np.full(42, 0.1)).summits)
    with pytest.raises(ValueError, match="No point of the map has a value"):
        Truth.of(grid(6, 7), np.full(42, np.nan))
    with pytest.raises(ValueError, match="one value for each row"):
        Truth.of(grid(6, 7), np.zeros(41))
