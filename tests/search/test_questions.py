"""`map`, `threshold` and `pareto` answer their questions better than even sampling."""

import numpy as np
import pytest

from labscout.search import Grid, Search

AXIS = np.linspace(0, 1, 25)
GRID = Grid({"x": AXIS, "y": AXIS})
POINTS = GRID.candidates.points


def finished(strategy, measure, steps=40, **options):
    search = Search(GRID, strategy, seed=1, budget=steps, **options)
    for _ in range(steps):
        pick = search.ask()
        search.tell(pick, measure(pick.point))
    return search


def ripples(points):
    return np.sin(14 * points[..., 1]) * np.exp(-6 * points[..., 0])


def distance(points, centre=(0.4, 0.6)):
    return np.linalg.norm(points - centre, axis=-1)


def test_map_spends_its_budget_where_the_sample_varies():
    errors = {
        kind: np.std(finished(kind, ripples, 50).predict(POINTS)[0] - ripples(POINTS))
        for kind in ("map", "sobol")
    }
    assert errors["map"] < 0.7 * errors["sobol"]


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
def test_threshold_outlines_a_disc_from_either_side(goal, sign):
    def measure(point):
        return sign * (100 + np.tanh(8 * (distance(point) - 0.3)))

    search = finished({"kind": "threshold", "level": sign * 100}, measure, **{goal: "value"})
    inside = sign * search.predict(POINTS)[0] < 100
    assert (inside != (distance(POINTS) < 0.3)).sum() <= 6
    outline = distance(search.marks()["outline"])
    assert len(outline) > 40
    assert 0.22 < outline.min() < outline.max() < 0.31


def test_threshold_explores_when_nothing_comes_near_the_level():
    search = finished({"kind": "threshold", "level": 1e6}, ripples, 14)
    assert search.marks()["outline"].shape == (0, 2)


def trade_off(point):
    """The best trade-offs lie on y = 0.5, from x = 0.25 to 0.75."""
    near, far = (distance(point, (x, 0.5)) ** 2 for x in (0.25, 0.75))
    return {"gain": -near, "cost": 1000 * far, "x": point[0]}


def test_pareto_finds_the_front():
    search = finished("pareto", trade_off, 30, maximize="gain", minimize="cost")
    found = {(round(24 * x), round(24 * y)) for x, y in search.marks()["front"]}
    assert len(found & {(x, 12) for x in range(6, 19)}) >= 11
    assert len(found) <= 15


def test_the_front_keeps_to_constraints_and_survives_half_failed_results():
    limit = {"feature": "x", "below": 0.51}
    search = finished(
        "pareto", trade_off, 25, maximize="gain", minimize="cost", constraints=[limit]
    )
    search.tell([0.01, 0.01], {"gain": 1.0, "cost": None, "x": 0.01})
    front = search.marks()["front"]
    assert len(front) >= 5
    assert 0.15 < front[:, 0].min() < front[:, 0].max() <= 0.51


def test_pareto_looks_for_a_first_feasible_point():
    limit = {"feature": "x", "above": 0.99}
    options = {"maximize": ["gain", "x"], "minimize": "cost", "constraints": [limit], "initial": 4}
    assert (finished("pareto", trade_off, 10, **options).marks()["front"][:, 0] == 1).sum() >= 1


def test_pareto_with_one_objective_finds_the_best_point():
    search = finished("pareto", lambda point: trade_off(point)["gain"], 22)
    assert search.marks()["front"].tolist() == [[0.25, 0.5]]
