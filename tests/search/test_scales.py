"""Log scales, mixed spaces, achieved settings and batches."""

import copy

import numpy as np
import pytest
from gest_api.vocs import VOCS, ContinuousVariable
from scipy.spatial.distance import pdist

from labscout.search import STRATEGIES, Box, Grid, Pool, Search
from labscout.search.generator import SearchGenerator


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0, 0.1, 1, 10], "log"),
        ([0, *(100 / 2.0 ** np.arange(8))], "log"),
        ([0.01, 0.1, 0.5, 1, 2, 5, 10], "log"),
        (10 ** np.random.default_rng(0).uniform(-6, 0, 80), "log"),
        ([1, 25, 50, 75, 100], "linear"),
        ([-1, 0.1, 1, 10, 100], "linear"),
        ([1e-17, *np.linspace(0, 1, 11)], "linear"),
        (np.arange(1000), "linear"),
        (np.random.default_rng(0).random(80), "linear"),
    ],
)
def test_a_column_is_log_only_if_it_is_spaced_by_ratios(values, scale):
    assert Pool(values).scales == Grid([values]).scales == {"x0": scale}


def test_a_range_is_log_over_three_decades_unless_it_is_stepped_summed_or_told():
    wide = dict.fromkeys("abcde", (0.001, 1)) | {"f": (1, 100), "g": (1, 100)}
    box = Box(wide, {"b": 0.001}, scale={"c": "linear", "g": "log"})
    scales = Search(box, constraints=[{"sum": ["d", "e"], "below": 1}]).space.scales
    assert [name for name, scale in scales.items() if scale == "log"] == ["a", "g"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Box({"c": (0, 1)}, scale={"c": "log"}), "start above 0"),
        (lambda: Box({"c": (1, 2)}, scale={"d": "log"}), "the inputs are"),
        (lambda: Box({"c": (1, 2)}, scale={"c": "ln"}), "'linear' or 'log'"),
        (lambda: Box({"c": ["a", "b"]}, scale={"c": "log"}), "holds categories"),
        (lambda: Box({"c": ["a", 1]}), "needs a range"),
        (lambda: Pool([-1, 1], scale={"x0": "log"}), "goes down to -1"),
    ],
)
def test_an_impossible_scale_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("seed", range(3))
def test_distinct_candidates_are_never_merged(scale, seed):
    values = np.r_[0, 10 ** np.random.default_rng(seed).uniform(-18, 3, 20), 1000, 1000.00001]
    search = Search(Pool(np.r_[values, values], scale={"x0": scale}), "sobol")
    assert sorted(search.ask().index for _ in values) == list(range(len(values)))


def test_a_narrow_optimum_at_a_low_concentration_is_found_beside_categories():
    box = Box({"c": (1e-7, 0.1), "solvent": ["a", "b", "c"], "n": (1, 3)}, {"n": 1})
    search = Search(box, "optimize")
    for _ in range(25):
        c, solvent, n = point = search.ask().point
        assert solvent in (0, 1, 2) and n in (1, 2, 3) and 1e-7 <= c <= 0.1
        search.tell(point, np.exp(-((np.log10(c) + 5) ** 2) / 2) * (1 if solvent == 1 else 0.6))
    assert search.best_value() > 0.9


def test_a_blank_told_on_a_log_range_does_not_upset_the_model():
    search = Search(Box({"c": (1e-4, 1)}), "ei")
    search.warm_start([0, *np.geomspace(1e-4, 1, 5)], [0, 1, 2, 3, 4, 5])
    assert search.predict([10**-1.5])[0] == pytest.approx(3.5, abs=0.3)


def test_an_exclusion_at_the_low_end_takes_no_neighbour():
    search = Search(Pool(10.0 ** np.arange(-12, 0)))
    search.exclude({"x0": (0, 1e-11)})
    assert search.excluded(search.space.points).sum() == 2


@pytest.mark.parametrize(
    ("achieved", "taken"), [((59.8, 3), True), ((61, 3.1), True), ((52, 3), False)]
)
def test_achieved_settings_stand_for_a_candidate_only_if_they_plainly_do(achieved, taken):
    search = Search(Grid({"t": [40, 60, 80], "h": np.arange(1, 11)}), "raster")
    search.warm_start([achieved], [1])
    assert ([60, 3] not in [search.ask().point.tolist() for _ in range(29)]) == taken


def test_a_planned_point_that_was_missed_is_settled():
    search = Search(Box({"x": (0, 1), "y": (0, 1)}))
    pick = search.ask()
    search.tell(pick.point * 0.9, 1, planned=pick)
    search.vote(pick, True)
    assert search.ask().reason.startswith("initial design, 2 of")
    assert not np.allclose(search.ask().point, pick.point)


@pytest.mark.parametrize("kind", list(STRATEGIES))
def test_a_late_batch_has_no_near_twins(kind):
    strategy = {"kind": kind} | ({"level": -0.01} if kind == "threshold" else {})
    box = Box({"x": (0, 1), "gas": ["Ar", "N2"]})
    search = Search(box, strategy, budget=30, model={"fit": "map"})
    points = box.spread(20, np.random.default_rng(1))
    search.warm_start(points, -((points[:, 0] - 0.3) ** 2) - points[:, 1] / 10)
    assert pdist([search.ask().point for _ in range(6)], "chebyshev").min() > 0.0099


def test_twins_are_called_replicates_once_nothing_else_is_left():
    search = Search(Pool([0, 0.5, 0.501, 1]))
    assert ["replicate" in search.ask().reason for _ in range(4)] == [False, False, False, True]


@pytest.mark.parametrize("dtype", [int, "int", "int32", np.int64])
@pytest.mark.parametrize("other", [[0, 1], {"a", "b"}], ids=["range", "categories"])
def test_an_integer_variable_gets_integers(dtype, other):
    variables = {"n": ContinuousVariable(domain=[0.5, 4.5], dtype=dtype), "x": other}
    generator = SearchGenerator(VOCS(variables=variables, objectives={"f": "MAXIMIZE"}))
    counts = [point["n"] for point in generator.suggest(8)]
    assert set(counts) == {1, 2, 3, 4} and all(type(n) is int for n in counts)


def test_a_generator_takes_achieved_settings():
    generator = SearchGenerator(VOCS(variables={"t": [20, 100]}, objectives={"f": "MAXIMIZE"}))
    (first,) = generator.suggest()
    generator.ingest([{"t": first["t"] - 0.2, "f": 1}])
    assert copy.deepcopy(generator).suggest(3) == (later := generator.suggest(3))
    assert first not in later
