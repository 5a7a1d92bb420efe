"""Surveys made from points, and what `discover` makes of an image."""

import numpy as np
import pytest
import torch

from labscout.search import Box, Grid, Pool, Search, Survey
from labscout.search.model.layers import Layers
from labscout.search.scoring import Truth

AXIS = np.arange(32.0)
GRID = Grid({"x": AXIS, "y": AXIS})
EXTENT = {"x": (-0.5, 31.5), "y": (-0.5, 31.5)}
CENTRES = np.array([[5, 7], [24, 5], [15, 17], [6, 26], [26, 25]])


def grains(points):
    squares = np.square(points[..., None, :] - CENTRES).sum(axis=-1)
    return np.exp(-squares / 2 / 1.6**2) @ [1, 0.9, 0.8, 0.7, 0.6]


def picture(shift=(0, 0)):
    return grains(GRID.points - shift).reshape(32, 32)


def run(search, steps):
    points = []
    for _ in range(steps):
        search.tell(pick := search.ask(), grains(pick.point))
        points.append(pick.point)
    return np.array(points)


def in_one_hue_with_holes():
    """Red grains, no brighter than the ground, under uneven light, with a tenth of it unknown."""
    light = 0.3 * np.sin(AXIS / 4)[:, None, None]
    image = np.kron(light + picture()[..., None] * [1, -1, 0], np.ones((3, 3, 1)))
    image[np.random.default_rng(0).random((96, 96)) < 0.1] = np.nan
    image[40:56, 70:90] = np.nan
    return image


@pytest.mark.parametrize(
    "image", [picture((2, -1)), -picture(), in_one_hue_with_holes()], ids=["shifted", "dark", "hue"]
)
def test_an_image_of_small_grains_leads_to_them_all(image):
    truth = Truth.of(GRID.points, grains(GRID.points), smooth=False)
    search = Search(GRID, survey=Survey(image, EXTENT))
    assert truth.waits(truth.nearest(run(search, 40)), 40).max() <= 40
    assert sorted(truth.claims([region.peak for region in search.regions()])) == [0, 1, 2, 3, 4]


def test_the_shift_of_an_image_is_learned():
    search = Search(GRID, survey=Survey(picture((2, -1)), EXTENT))
    run(search, 30)
    with search._settled() as choice:
        assert choice.view.belief.posterior.prior.shift.tolist() == pytest.approx([-1, 2], abs=0.3)


@pytest.mark.parametrize(("depth", "first"), [(0.5, [5, 7]), (5, [20, 11])])
def test_the_first_point_is_the_one_that_stands_out_however_the_image_lies(depth, first):
    pit = np.exp(-np.square(GRID.points - [20, 11]).sum(axis=1) / 8).reshape(32, 32)
    image = picture() - depth * pit
    turned = Survey(image.T[::-1], {"y": EXTENT["y"], "x": EXTENT["x"][::-1]})
    for survey in (Survey(image, EXTENT), turned):
        assert run(Search(GRID, survey=survey), 1).tolist() == [first]


def test_an_image_of_something_else_is_set_aside():
    image = np.random.default_rng(0).random((32, 32))
    search = Search(GRID, survey=Survey(image, EXTENT))
    run(search, 40)
    assert "position_theta" in "".join(search.checkpoint()[1])


@pytest.mark.parametrize(
    "survey",
    [Survey(np.full((4, 1), 7, np.uint8), EXTENT), Survey(picture(), {"x": (50, 60), "y": (0, 9)})],
    ids=["flat", "elsewhere"],
)
def test_an_image_that_shows_nothing_of_the_space_leaves_the_design_alone(survey):
    assert not Layers(survey, GRID).levels.any()
    np.testing.assert_array_equal(run(Search(GRID, survey=survey), 6)[:4], run(Search(GRID), 4))


@pytest.mark.parametrize(
    "space",
    [
        Box({"x": (0, 31), "y": (0, 31)}),
        Pool(31 * np.random.default_rng(0).random((900, 2)), ["x", "y"]),
        Grid({"x": AXIS, "y": [7.0]}),
        Pool(np.indices((32, 32, 2)).reshape(3, -1).T, ["x", "y", "c"], {"c": ("a", "b")}),
    ],
    ids=["box", "scattered", "line", "category"],
)
def test_any_space_takes_an_image_and_resumes_with_the_same_pick(space):
    def new():
        return Search(space, survey=Survey(picture(), EXTENT), model={"trend": "linear"})

    search, resumed, values = new(), new(), []
    for _ in range(9):
        values.append(grains((pick := search.ask()).point[:2]))
        search.tell(pick, values[-1])
        resumed.tell(pick.point, values[-1])
    assert values[0] > 0.75
    np.testing.assert_array_equal(search.ask().point, resumed.ask().point)


def test_the_kernel_is_a_covariance_with_the_variance_on_its_diagonal():
    problem = Search(GRID, survey=Survey(in_one_hue_with_holes(), EXTENT)).problem
    centre, spread = problem.model.fit.hyperprior(2, "constant")
    for normal in np.random.default_rng(0).standard_normal((5, 1, len(centre))):
        prior = problem.model.fit.prior(problem, {"theta": centre + spread * normal})
        features = prior.embed(problem.inputs(GRID.points[::13]))
        gram = prior.covariance(features, features)
        torch.testing.assert_close(gram.diagonal(dim1=1, dim2=2), prior.variance(features))
        assert torch.linalg.eigvalsh(gram).min() > -1e-9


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
