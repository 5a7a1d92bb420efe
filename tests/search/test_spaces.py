"""Spaces, their limits, their neighbour graphs and constraints on inputs."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import peak_prominences

from labscout.search import Box, Grid, Pool, Search
from labscout.search.model.terrain import Hills

AXIS = np.linspace(0, 1, 11)
MIXTURE = {"sum": ["x0", "x1", "x2"], "equals": 1}


def picks(search, function, count):
    chosen = []
    for _ in range(count):
        chosen.append(search.ask())
        search.tell(chosen[-1], function(chosen[-1].point))
    return np.array([pick.point for pick in chosen])


def hill(point):
    return -np.sum((point[:2] - [0.2, 0.5]) ** 2)


def test_a_pool_or_a_stepped_box_that_forms_a_grid_is_searched_as_the_grid():
    grid = Grid([AXIS, AXIS])
    expected = picks(Search(grid, "ei"), hill, 16)
    box = Box([(0, 1), (0, 1.04)], steps={"x0": 0.1, "x1": 0.1})
    for space in (Pool(grid.points), box):
        np.testing.assert_allclose(picks(Search(space, "ei"), hill, 16), expected)


def test_a_shuffled_grid_with_a_hole_keeps_grid_neighbours():
    points = np.random.default_rng(0).permutation(Grid([AXIS, 50 * AXIS]).points[1:])
    steps = np.abs(points[Pool(points).candidates.neighbours] - points[:, None]) / [0.1, 5]
    assert steps.max() == pytest.approx(1)
    assert (steps.sum(axis=2) > 0).sum() == 2 * (2 * 110 + 2 * 100) - 6


def test_repeated_rows_are_one_candidate_and_index_is_the_pools_row():
    points = np.array([[3.0], [1], [3], [2], [1]])
    search = Search(Pool(points), "ei")
    assert {(pick := search.ask()).index: pick.point[0] for _ in range(3)} == {0: 3, 1: 1, 3: 2}


def test_every_change_of_one_category_is_a_neighbour_so_one_good_variant_is_one_region():
    sites = {site: list("ACDEFGHIKLMN") for site in "abc"}
    pool = Pool(Grid([range(12)] * 3).points, list(sites), sites)
    changed = (pool.points[pool.candidates.neighbours] != pool.points[:, None]).sum(axis=2)
    assert ((changed == 1).sum(axis=1) == 33).all()
    search = Search(pool, initial=0)
    for point, value in (([0, 1, 2], 0.3), ([3, 4, 5], 1.0), ([11, 10, 9], 8.7)):
        search.tell(point, value)
    assert [region.peak.tolist() for region in search.regions()] == [[11, 10, 9]]


def test_categories_have_no_order():
    frame = pd.DataFrame({"solvent": np.repeat(list("abcde"), 11), "heat": np.tile(AXIS, 5)})
    pool = Pool.from_frame(frame)
    assert pool.categories == {"solvent": tuple("abcde")}
    search = Search(pool, "ei", initial=0)
    for point in pool.points[[0, 5, 10, 22, 27, 32]]:
        search.tell(point, point.sum())
    near, far = search.predict([[1, 0.5], [4, 0.5]])[0]
    assert near == pytest.approx(far)
    with pytest.raises(ValueError, match="solvent"):
        search.tell([0.5, 0.5], 1.0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Grid([np.arange(10_000)] * 3), "larger step"),
        (lambda: Box([(0, 10), (0, 10)], {"x0": 1e-4, "x1": 1e-4}), "larger step"),
        (lambda: Pool(np.arange(2000), ["id"], {"id": list(map(str, range(2000)))}), "category"),
        (lambda: Search(Box([(0, 1)]), budget=10**9), "Lower the budget"),
        (lambda: Pool([[0, 1], [2, np.nan]], ["a", "b"]), "Candidate 1 .* 'b'"),
        (lambda: Pool([[0, 1]], ["a", "a"]), "own name"),
        (lambda: Pool([]), "not empty"),
        (lambda: Search(np.eye(3)), "use Pool"),
        (lambda: Grid({"x": []}), "'x'"),
        (lambda: Box({"x": (1, 0)}), "'x' needs a range"),
        (lambda: Box({"x": (0, 1)}, {"y": 1}), "'y'"),
        (lambda: Search(Box([(0, 1)]), "eii"), "did you mean 'ei'"),
        (lambda: Search(Box([(0, 1)]), "ei", maximize=["a", "b"]), "pareto"),
        (lambda: Search(Box([(0, 1)]), model={"device": "cuda:99"}), "no GPU"),
        (lambda: Search(Box([(0, 1)]), constraints=[MIXTURE]), "the inputs are x0"),
        (lambda: Search(Box([(0, 0.3)] * 3), constraints=[MIXTURE]), "No point"),
        (lambda: Search(Grid([[0, 0.3]] * 3), constraints=[MIXTURE]), "No candidate"),
        (lambda: Search(Box([(0, 1)]), constraints=[{"feature": "w", "equals": 1}]), "never exact"),
    ],
)
def test_bad_input_is_refused_before_anything_is_allocated(make, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            make()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "space",
    [
        Box([(0, 1)] * 3),
        Box([(0, 1)] * 3, {"x0": 0.1}),
        Box([(0, 1)] * 3, {"x0": 0.1, "x1": 0.1, "x2": 0.1}),
        Grid([AXIS] * 3),
        Pool(np.random.default_rng(0).permutation(Grid([AXIS] * 3).points)),
    ],
)
def test_fractions_sum_to_one_and_the_best_mixture_is_found(space):
    limit = {"sum": ["x2"], "below": 0.6}
    chosen = picks(Search(space, "ei", constraints=[MIXTURE, limit]), hill, 22)
    np.testing.assert_allclose(chosen.sum(axis=1), 1, atol=1e-6)
    assert chosen.min() >= 0
    assert chosen[:, 2].max() <= 0.6 + 1e-6
    assert np.abs(chosen - [0.2, 0.5, 0.3]).max(axis=1).min() < 0.03


@given(st.integers(0, 10**6), st.floats(-9, 9), st.floats(-1e3, 1e3))
def test_every_candidate_is_located_in_any_units(seed, power, offset):
    rng = np.random.default_rng(seed)
    pool = Pool((rng.integers(0, 6, (60, 3)) + offset) * 10**power)
    for point in pool.points:
        assert pool.index(point) == np.flatnonzero((pool.points == point).all(axis=1))[0]
    assert pool.index(pool.points[0] + 0.01 * 10**power) is None


@given(st.integers(0, 10**6))
def test_prominence_agrees_with_scipy(seed):
    values = np.concatenate([[-9], np.random.default_rng(seed).random(40), [-9]])
    hills = Hills(values, Grid([np.arange(42)]).candidates.neighbours)
    assert hills.prominence[0] == np.inf
    np.testing.assert_allclose(hills.prominence[1:], peak_prominences(values, hills.peaks[1:])[0])


def test_a_grid_too_large_to_weigh_whole_still_yields_its_best_cell():
    axis = np.linspace(0, 1, 401)
    chosen = picks(Search(Grid([axis, axis]), "ei"), hill, 24)
    assert np.abs(chosen - [0.2, 0.5]).max(axis=1).min() <= 0.0051


def test_a_raster_goes_line_by_line():
    search = Search(Pool([[1, 1], [0, 0], [0, 1], [1, 0]]), "raster")
    assert picks(search, sum, 4).tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
