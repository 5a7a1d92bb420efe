"""Surveys made from points, and what `discover` makes of an image."""

import numpy as np
import pytest

from labscout.search import Grid, Survey


def test_a_survey_of_a_grid_of_points_is_that_grid_whatever_their_order():
    points = Grid([np.linspace(2, 10, 5), np.linspace(-1e-6, 1e-6, 3)]).points
    values, order = np.arange(15.0) ** 2, np.random.default_rng(0).permutation(15)
    survey = Survey.from_points(points[order], values[order], ["u", "v"])
    np.testing.assert_allclose(survey.image, values.reshape(3, 5), atol=1e-9)
    assert list(survey.extent) == ["u", "v"]
    np.testing.assert_allclose(list(survey.extent.values()), [(1, 11), (-1.5e-6, 1.5e-6)])


def test_a_survey_of_scattered_points_averages_repeats_and_skips_failures():
    points = np.vstack([[[0, 0], [0, 1], [1, 0], [1, 1]], np.random.default_rng(0).random((30, 2))])
    channels = points @ [[1, 0], [2, -1]]
    values = np.vstack([channels + 1, channels - 1, channels * np.nan])
    image = Survey.from_points(np.tile(points, (3, 1)), values, ["x", "y"]).image
    y, x = np.indices(image.shape[:2]) / (len(image) - 1)
    np.testing.assert_allclose(image, np.dstack([x + 2 * y, -y]), atol=1e-9)


@pytest.mark.parametrize(
    ("points", "values", "names", "message"),
    [
        ([[0, 0], [1, 1], [2, 2]], [1, 2, 3], "xy", "one line"),
        ([[0, 0], [1, 0], [0, 1]], [np.nan] * 3, "xy", "three points"),
        ([[0, 0], [1, 0], [0, 1]], [1, 2], "xy", "for each point"),
        ([[0, 0], [1, 0], [0, 1]], [1, 2, 3], "xx", "both axes"),
        (np.eye(3), [1, 2, 3], "xy", "shape"),
    ],
)
def test_points_that_make_no_image_are_refused(points, values, names, message):
    with pytest.raises(ValueError, match=message):
        Survey.from_points(points, values, list(names))
