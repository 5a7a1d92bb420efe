"""The optimize strategy, and the structures that its model finds by itself."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labscout.search import Box, Pool, Search
from labscout.search.model.fitters.auto import Ranked


def best_rank(pool, values, budget, seed):
    search, rows = Search(pool, "optimize", seed, budget), []
    for _ in range(budget):
        rows.append((pick := search.ask()).index)
        search.tell(pick, values[pick.index])
    return 1 + (values > values[rows].max()).sum()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(-50, 50), min_size=1, max_size=30), st.sampled_from([1, 3, 5]))
def test_the_warp_keeps_order_and_can_be_undone_beyond_the_data_too(numbers, power):
    values = np.array(numbers, dtype=float) ** power
    warp, levels = Ranked(values), np.unique([values.min() - 9, *values, values.max() + 9])
    assert (np.diff(warp.forward(levels)) > 0).all()
    if (values > 0).all() or (values < 0).all():
        levels = levels[levels * np.sign(values[0]) >= np.abs(values).min()]
    assert warp.inverse(warp.forward(levels)) == pytest.approx(levels, abs=1e-4)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, 50), min_size=2, max_size=30), st.sampled_from([-1, 1]))
def test_values_of_one_sign_keep_it_far_beyond_the_data(numbers, sign):
    levels = Ranked(sign * np.array(list(numbers), dtype=float) ** 3).inverse(np.arange(-9.0, 10))
    assert (sign * levels > 0).all()
    assert (np.diff(levels) > 0).all()


def test_a_positive_quantity_is_predicted_positive():
    x = np.random.default_rng(0).random((200, 3))
    search = Search(Pool(x), "optimize", minimize="decay")
    search.warm_start(x[:12], np.exp(6 * x[:12, 0] + 2 * x[:12, 1]))
    assert search.predict(x)[0].min() > 0
    assert search.regions()[0].interval[0] > 0


def test_the_stated_chances_of_a_new_best_add_up_on_a_rough_pool():
    stated, records = 0, 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.random((150, 3))
        values = x[:, 0] + 0.3 * rng.standard_normal(150)
        search, best = Search(Pool(x), "optimize", seed), -np.inf
        for _ in range(8):
            for pick in [search.ask() for _ in range(5)]:
                if percent := re.search(r"(\d+)% chance", pick.reason):
                    stated += int(percent[1]) / 100
                    records += values[pick.index] > best
                    assert values[pick.index] <= best or "under 1%" not in pick.reason
                search.tell(pick, values[pick.index])
                best = max(best, values[pick.index])
    assert 0.5 * records < stated < 2 * records


def test_disasters_do_not_hide_the_differences_among_good_values():
    values = np.array([-900.0, -700, 1, 2, 3, 4, 5, 6, 7, 8])
    assert np.ptp(Ranked(values).forward(values[2:])) > 2


def test_many_inputs_that_act_alike_are_learned_from_few_results():
    x = np.random.default_rng(0).random((2000, 60))
    assert best_rank(Pool(x), np.cos(5 * x).sum(axis=1), 25, 0) == 1


def test_a_few_inputs_that_matter_are_found_among_many():
    x = np.random.default_rng(0).random((1000, 12))
    assert best_rank(Pool(x), -np.square(x[:, 3] - 0.3) - np.square(x[:, 7] - x[:, 3]), 50, 0) <= 3


@pytest.mark.parametrize("seed", range(2))
def test_a_table_with_categories_and_a_constant_column(seed):
    rng = np.random.default_rng(seed)
    rows = itertools.product("abcdefgh", "uvwxyz", [20.0, 40, 60, 80, 100], ["air"], [1.0])
    frame = pd.DataFrame(rows, columns=["ligand", "solvent", "heat", "gas", "bar"])
    pool = Pool.from_frame(frame)
    ligand, solvent = pool.points[:, :2].T.astype(int)
    effect = rng.normal(size=8)[ligand] + rng.normal(size=6)[solvent]
    assert (
        best_rank(pool, np.exp(effect - np.square(frame.heat / 30 - 2)).to_numpy(), 30, seed) == 1
    )


def test_it_homes_in_on_a_minimum_in_a_box():
    search, lowest = Search(Box([(-2, 2)] * 3), "optimize", minimize="loss"), np.inf
    for _ in range(40):
        pick = search.ask()
        search.tell(pick, loss := np.square(pick.point - [0.3, -1, 1.4]).sum())
        lowest = min(lowest, loss)
    assert lowest < 0.01
