"""The optimize strategy, and the structures that its model finds by itself."""

import itertools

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
    assert warp.inverse(warp.forward(levels)) == pytest.approx(levels, abs=1e-4)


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
