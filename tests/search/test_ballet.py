"""BALLET's region of interest and its four scores."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from labscout.search import Grid, Pool, Search
from labscout.search.strategies.ballet import VARIANTS, Ballet, Bounds

X = np.linspace(0, 1, 101)
HILL = -np.square(X - 0.63)
PLAIN = {"fit": "map"}
PAPER = {"kind": "ballet", "paper": True}


def told(rows, values=HILL, **options):
    search = Search(Pool(X), PAPER | options, initial=len(rows), model=PLAIN)
    for row in rows:
        search.tell([X[row]], values[row])
    return search


def test_the_region_is_the_level_set_and_shrinks_around_the_optimum():
    sizes = []
    for rows in ([0, 30, 100], [0, 20, 45, 85, 100]):
        search = told(rows, filter=1)
        layers = search.view(X)
        upper, lower = layers["mean"] + layers["sd"], layers["mean"] - layers["sd"]
        assert np.array_equal(layers["interest"], upper >= lower.max())
        assert layers["interest"][63]
        sizes.append(search.filter())
        assert layers["interest"][search.ask().index]
    assert sizes[1] < 0.7 * sizes[0]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_finds_the_top_from_a_region_with_no_result(variant):
    rows = [0, 20, 45, 80, 100]
    search = told(rows, variant=variant)
    assert not search.view(X[rows])["interest"].any()
    for _ in range(8):
        rows.append((pick := search.ask()).index)
        search.tell(pick, HILL[pick.index])
    assert 63 in rows


def test_a_region_of_one_candidate_is_measured():
    search = Search(Pool([0.0, 0.1, 0.5, 0.9, 1.0]), PAPER, initial=3, model=PLAIN)
    for x, value in [(0.0, 0), (0.5, 0), (1.0, 1)]:
        search.tell([x], value)
    assert search.filter() == 1
    assert search.ask().index == 3


def test_a_region_that_holds_nothing_unknown_widens():
    search = told([*range(0, 31, 3), 60], -np.abs(X - 0.15))
    assert search.ask().index > 35


def test_the_scores_are_those_of_the_paper():
    belief = SimpleNamespace(mean=np.array([0.0, 0.0, 5.0]), sd=np.array([1.0, 0.25, 0.5]))
    bounds = Bounds(SimpleNamespace(belief=belief), np.arange(3), None, 2.0)
    vars(bounds)["local"] = np.array([-1.0, -3.0, 0.0]), np.array([3.0, 3.0, 1.0])
    assert VARIANTS["ici"][0](bounds).tolist() == [3, 1, -3]
    assert VARIANTS["iucb"][0](bounds).tolist() == [2, 0.5, 1]
    assert VARIANTS["rci"][0](bounds).tolist() == [4, 6, 1]
    view = SimpleNamespace(problem=SimpleNamespace(space=Pool(X)), step=12, initial=10)
    assert Ballet(paper=True).width(view) ** 2 == pytest.approx(
        2 * math.log(202 * math.pi**2 * 9 / 1.2)
    )


def test_when_every_intersection_is_empty_the_smallest_gap_is_picked(monkeypatch):
    def far_above(bounds):
        low = 1000 + 1000 * np.abs(X[bounds.where] - 0.6)
        return low, low + 1

    monkeypatch.setattr(Bounds, "local", property(far_above))
    assert told([0, 30, 100], filter=3).ask().index == 60


@pytest.mark.parametrize("seed", range(4))
def test_by_default_a_small_region_keeps_the_top_of_a_hill_until_it_is_found(seed):
    grid = Grid([np.linspace(0, 1, 30)] * 2)
    centre = np.random.default_rng(seed).uniform(0.1, 0.9, 2)
    values = np.exp(-np.square(grid.points - centre).sum(axis=1) / (2 * 0.15**2))
    search, top = Search(grid, "ballet", seed, 60), values.argmax()
    while (pick := search.ask()).index != top:
        search.tell(pick, values[pick.index])
        assert search.steps < 40
        if search.steps > 10:
            region = search.view(grid.points)["interest"]
            assert region[top]
            assert region.mean() <= 0.4


def test_the_published_setting_gives_defaults_that_options_override():
    search = Search(Pool(X), PAPER | {"variant": "rts"})
    assert search.strategy == Ballet(paper=True, variant="rts", filter=0.2, share=1, delta=0.2)
    assert (search.problem.model.fit.kind, search.problem.model.fit.latent) == ("deep", 1)


def test_the_best_result_stays_in_a_region_of_uncertain_candidates():
    x = np.random.default_rng(0).random((1000, 6))
    values = np.sin(9 * x).prod(axis=1)
    search = Search(Pool(x), "ballet")
    search.warm_start(x[:30], values[:30])
    region = search.view(x)["interest"]
    assert region[values[:30].argmax()]
    assert region.mean() <= 0.4
