"""SANE's foci, cost and schedule."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labscout.search import Box, Grid, Search
from labscout.search.strategies.sane import cost, find_foci

LINE = np.array([[0.0], [0.1], [0.2], [0.5], [1.0], [0.6], [0.3]])


def foci(values, reviews, draw):
    return find_foci(LINE, np.array(values), reviews, np.full(len(reviews), draw), 2)


def test_a_new_best_becomes_the_focus_at_the_next_review():
    assert foci([1, 5, 2, 9, 0, 0, 20], [2, 5], 1) == [1, 3]


@pytest.mark.parametrize(("draw", "expected"), [(0.69, [1, 4]), (0.71, [1])])
def test_otherwise_a_far_and_high_point_is_accepted_by_chance(draw, expected):
    # Row 4 is 0.9 away and half way up, so its chance is (0.9 + 0.5) / 2.
    assert foci([0, 10, 9, 8, 5, 0, 0], [2, 5], draw) == expected


def test_the_distance_to_earlier_foci_counts_too():
    # Rows 5 and 6 score 0.4 * 0.8 * 0.6 and 0.7 * 0.8 * 0.3.
    assert foci([9, 0, 0, 0, 10, 8, 8], [2, 5, 7], 0) == [0, 4, 5]


def test_the_cost_changes_when_one_candidate_dominates():
    unit, two = np.array([[0.1, 0.1], [0.9, 0.8]]), np.array([[0.0, 0.0], [1.0, 1.0]])
    assert cost(np.array([0.55, 0.45]), unit, two) == pytest.approx([2.0, 2.0])
    assert cost(np.array([0.65, 0.35]), unit, two) == pytest.approx([-1.6, 1.4])
    assert cost(np.array([0.65, 0.35]), unit, two[:1]) == pytest.approx([0.2, 1.7])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.integers(1, 30), st.integers(0, 99))
def test_foci_are_distinct_and_hold_the_best_in_any_dimension(inputs, count, seed):
    rng = np.random.default_rng(seed)
    unit, values = rng.integers(0, 3, (count, inputs)) / 2, rng.integers(0, 4, count)
    rows = find_foci(unit, values, np.arange(1, count + 1), rng.random(count), inputs)
    assert len(set(rows)) == len(rows)
    assert values.argmax() in rows
    assert np.isfinite(cost(rng.random(count) ** 9, unit, unit[rows])).all()


def run(space, **options):
    search, picks = Search(space, {"kind": "sane", **options}, budget=22), []
    for _ in range(22):
        picks.append(search.ask())
        search.tell(picks[-1], np.sin(9 * picks[-1].point).sum())
    return search, picks


def test_the_schedule_exploits_and_then_explores_and_the_foci_are_measured_points():
    search, picks = run(Box([(0, 1)] * 3), exploit=0.25)
    assert ["exploiting" in pick.reason for pick in picks[10:]] == [True] * 3 + [False] * 9
    start = max(picks[:10], key=lambda pick: np.sin(9 * pick.point).sum())
    marked = search.marks()["foci"].tolist()
    assert marked[0] == start.point.tolist()
    assert all(focus in [pick.point.tolist() for pick in picks] for focus in marked)


def test_exploiting_stays_nearer_to_the_focus_than_exploring():
    def reach(exploit):
        search, picks = run(Grid([np.linspace(0, 1, 20)] * 2), exploit=exploit, every=100)
        return np.abs([pick.point for pick in picks[10:]] - search.marks()["foci"]).sum()

    assert reach(1) < 0.8 * reach(0)
