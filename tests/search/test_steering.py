"""Requests, exclusions, strike-outs, failures, earlier results, constraints and travel."""

import gc

import numpy as np
import pytest

from labscout.search import Box, Exhausted, Grid, Search, Travel
from labscout.search.model.fitters import Map
from labscout.search.model.posterior import Posterior

AXIS = np.linspace(0, 1, 30)
GRID = Grid({"x": AXIS, "y": AXIS})


def bump(point, centre=(0.3, 0.7)):
    return float(np.exp(-np.sum((point - np.array(centre)) ** 2) / 0.05))


def run(search, function, count):
    points = []
    for _ in range(count):
        points.append((pick := search.ask()).point)
        search.tell(pick, function(pick.point))
    return np.array(points)


def test_a_request_is_snapped_served_first_and_served_once():
    search = Search(GRID)
    search.request([0.51, 0.99])
    pick = search.ask()
    assert (pick.point.tolist(), pick.reason) == ([AXIS[15], 1.0], "requested")
    assert search.ask().reason != "requested"
    search.tell(pick, 1.0)
    assert search.ask().reason != "requested"


@pytest.mark.parametrize(
    "space", [GRID, Box({"x": (0, 1), "y": (0, 1)}), Grid([np.linspace(0, 1, 300)] * 2)]
)
def test_exclusions_hold_until_nothing_is_left(space):
    search, x = Search(space, initial=4), space.names[0]
    run(search, bump, 6)
    search.exclude({x: (0.97, 0)})
    assert run(search, bump, 4)[:, 0].min() > 0.97
    search.exclude({x: (0.5, 1)})
    with pytest.raises(Exhausted):
        search.ask()


@pytest.mark.parametrize("space", [GRID, Box({"x": (0, 1), "y": (0, 1)})])
def test_an_exclusion_can_be_undone_and_resumes_exactly(space):
    search, again = Search(space, "ei", initial=6), Search(space, "ei", initial=6)
    peak, edge = {"x": (0, 0.6)}, {"y": (0.9, 1)}
    acts = [("exclude", edge), ("exclude", peak), ("reopen", {"x": (0.6, 0)})]
    for act, area in acts:
        for each in (search, again):
            getattr(each, act)(area)
        points = run(search, bump, 7)
        assert points[:, 1].max() < 0.9 and (points[:, 0].min() > 0.6) == (area is peak)
        for point in points:
            again.tell(point, bump(point))
    assert np.array_equal(again.ask().point, search.ask().point)


def test_a_strike_out_acts_at_once_and_can_be_undone():
    search = Search(GRID, "sobol")
    run(search, bump, 44)
    search.tell([0.9, 0.1], 5.0)
    before = search.predict([0.9, 0.1])[0]
    search.strike(44)
    assert before > 1 and abs(search.predict([0.9, 0.1])[0]) < 0.2
    search.strike(44, struck=False)
    assert search.predict([0.9, 0.1])[0] == before


@pytest.mark.parametrize("outlier", [1e12, -1e12])
def test_one_enormous_outlier_does_not_hide_the_peak(outlier):
    search = Search(GRID, "ei")
    search.tell([0.95, 0.05], outlier)
    assert max(map(bump, run(search, bump, 40))) > 0.95


@pytest.mark.parametrize("kind", ["ei", "ucb", "sobol"])
def test_the_search_leaves_an_area_where_measurements_fail(kind):
    points = run(Search(GRID, kind), lambda p: None if p[0] > 0.5 else p[0] + bump(p), 50)
    assert (points[10:, 0] > 0.5).mean() < 0.3


def test_one_stray_failure_beside_the_peak_closes_no_area():
    search = Search(GRID, "ei")
    search.tell([AXIS[10], AXIS[20]], None)
    assert [AXIS[9], AXIS[20]] in run(search, bump, 30).tolist()


def test_a_raster_keeps_its_order_past_a_stray_failure():
    points = run(Search(GRID, "raster"), lambda p: None if p.tolist() == [AXIS[20], 0] else 1, 70)
    assert np.array_equal(points, GRID.points[:70])


def test_the_first_two_values_are_used_at_once_however_late_they_come():
    search = Search(GRID)
    for step in range(40):
        search.tell(GRID.points[20 * step], None)
    for point in ([0.2, 0.9], [0.8, 0.9]):
        assert np.isnan(search.predict(point)[0])
        search.tell(point, point[0])
    assert search.predict([0.8, 0.9])[0] == pytest.approx(0.8, abs=0.1)


def test_earlier_results_replace_the_initial_design_and_use_no_steps():
    search, earlier = Search(GRID, "ei", minimize="loss"), GRID.spread(25, np.random.default_rng(5))
    search.warm_start(earlier, {"loss": [-bump(point) for point in earlier]})
    assert (search.initial, search.steps) == (0, 0)
    assert max(map(bump, run(search, lambda p: -bump(p), 4))) > 0.95
    best = search.regions()[0]
    assert best.interval[0] < best.value < best.interval[1] < -0.8


def test_a_constraint_on_a_feature_moves_the_optimum():
    limit = {"feature": "width", "below": 12}
    search = Search(GRID, "ei", maximize="height", constraints=[limit])

    def measure(point):
        return {"height": bump(point) + 0.6 * bump(point, (0.8, 0.2)), "width": 8 + 8 * point[1]}

    points = run(search, measure, 35)
    assert (points[10:, 1] > 0.55).mean() < 0.15
    np.testing.assert_allclose(search.regions()[0].peak, [0.8, 0.2], atol=0.05)


def test_a_batch_spreads_out_and_can_be_recreated():
    first, second = Search(GRID, "ei"), Search(GRID, "ei")
    for point in GRID.spread(10, np.random.default_rng(0)):
        first.tell(point, point[0] - point[0] ** 2)
        second.tell(point, point[0] - point[0] ** 2)
    batch = np.array([first.ask().point for _ in range(4)])
    assert np.ptp(batch, axis=0).max() > 0.15
    for point in batch[:3]:
        second.expect(point)
    assert np.array_equal(second.ask().point, batch[3])


def test_a_slow_stage_travels_less_and_starts_with_a_short_tour():
    slow = Travel(speeds=(0.01, 0.01), exposure=1)
    searches = [Search(GRID, "ucb", initial=20, travel=travel) for travel in (None, slow)]
    plain, costed = (run(search, lambda p: np.sin(14 * p).prod(), 45) for search in searches)
    assert sorted(plain[:20].tolist()) == sorted(costed[:20].tolist())
    for part in (slice(20), slice(20, None)):
        far, near = (slow.moving(p[part][:-1], p[part][1:]).sum() for p in (plain, costed))
        assert near < 0.7 * far


class Drifting(Map):
    """Each fit depends on the one before, as a warm chain does."""

    warm = True

    def fit(self, problem, data, previous, rng):
        theta = super().fit(problem, data, previous, rng)["theta"]
        return {"theta": theta if previous is None else (theta + 3 * previous["theta"]) / 4}


def test_a_warm_fitter_resumes_exactly_from_any_checkpoint_or_none():
    def make():
        return Search(GRID, "ei", model={"fit": Drifting()})

    search = make()
    points = run(search, bump, 25)
    old = search.checkpoint()
    points = [*points, *run(search, bump, 20)]
    expected = search.predict(GRID.points)
    foreign = (old[0], {key: array * 2 for key, array in old[1].items()})
    for checkpoint in (None, old, search.checkpoint(), foreign):
        again = make()
        for point in points:
            again.tell(point, bump(point))
        if checkpoint:
            again.restore(*checkpoint)
        assert np.array_equal(again.predict(GRID.points), expected)


def test_old_posteriors_are_freed_without_waiting_for_the_garbage_collector():
    def alive():
        return sum(type(thing) is Posterior for thing in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before, search = alive(), Search(GRID)
        run(search, bump, 30)
        assert alive() - before == 1
    finally:
        gc.enable()


def test_a_checkpoint_is_used_and_a_prepared_refit_is_not_repeated():
    fits = []

    class Counted(Map):
        def fit(self, problem, data, previous, rng):
            fits.append(len(data))
            return super().fit(problem, data, previous, rng)

    search, again = (Search(GRID, "ei", model={"fit": Counted()}) for _ in range(2))
    for point in run(search, bump, 35):
        again.tell(point, bump(point))
    for _ in range(12):
        pick = search.ask()
        search.prepare()
        for each in (search, again):
            each.tell(pick, bump(pick.point))
        done = len(fits)
        assert not search.refit_due and search.filter_due
        assert search.filter() > 0 and not search.filter_due
    again.restore(*search.checkpoint())
    assert np.array_equal(again.ask().point, search.ask().point)
    assert len(fits) == done and fits[-1] > 35


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.tell([0.5], 1), "each of"),
        (lambda s: s.tell([0.5, np.nan], 1), "finite"),
        (lambda s: s.tell([0.5, 0.5], {"other": 1}), "No value for 'value'"),
        (lambda s: s.tell([0.5, 0.5], [1, 2]), "one number"),
        (lambda s: s.tell([0.5, 0.5], 1, noise=-1), "negative"),
        (lambda s: s.vote(1, good=True), "no step 1"),
        (lambda s: s.vote(s.ask(), good=True), "Tell it first"),
        (lambda s: s.strike(-1), "no step -1"),
        (lambda s: s.request([2, 0]), "outside"),
        (lambda s: s.exclude({"z": (0, 1)}), "range for"),
        (lambda s: s.reopen({"x": (0, 1)}), "not excluded"),
        (lambda s: s.warm_start([[0, 0]], [1]), "before the first tell"),
    ],
)
def test_a_bad_call_is_refused_and_records_nothing(call, message):
    search = Search(GRID)
    search.tell([0, 0], 1)
    with pytest.raises(ValueError, match=message):
        call(search)
    assert search.steps == 1
