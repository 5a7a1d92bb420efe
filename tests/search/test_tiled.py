"""The tiled posterior, against the exact one."""

import numpy as np
import pytest
import torch

from labscout.search import Grid, Search
from labscout.search import search as search_module
from labscout.search.model import tiled
from labscout.search.model.posterior import Data, Posterior
from labscout.search.model.priors import Stationary


@pytest.mark.parametrize(("length", "noise", "clustered"), [(0.15, 1, False), (0.1, 0.02, True)])
def test_it_is_off_by_a_small_share_of_its_own_doubt(length, noise, clustered):
    rng = np.random.default_rng(0)
    x, asked = rng.random((1280, 2)), torch.tensor(rng.random((300, 2)))
    if clustered:
        x[200:] = 0.3 + 0.04 * rng.standard_normal((1080, 2))
    y = np.sin(x / length).prod(axis=1) + noise**0.5 * rng.standard_normal(len(x))
    prior = Stationary(torch.tensor(np.log([[1, noise, length, length, 1]])))
    data = Data(torch.tensor(x), torch.tensor(y), torch.tensor(np.full(len(x), np.nan)))
    mean, variance = Posterior(prior, data).moments(asked)
    near, doubt = tiled.Tiled(prior, data, asked).tracked_moments()
    assert ((near - mean).square() / variance).mean().sqrt() < 0.1
    assert (doubt / variance).min() > 1 - 1e-6 and (doubt / variance).max() < 1.2


def test_reading_results_from_it_gives_the_same_regions_and_changes_no_pick(monkeypatch):
    monkeypatch.setattr(search_module, "MANY", 100)
    monkeypatch.setattr(tiled, "TILE", 40)
    monkeypatch.setattr(tiled, "AROUND", 120)
    points = np.random.default_rng(0).permutation(np.argwhere(np.ones((20, 20))))[:200]
    read, unread = (Search(Grid({"x": range(20), "y": range(20)}), budget=300) for _ in "ab")
    for point in points:
        value = sum(np.exp(-np.sum((point - top) ** 2) / 12) for top in ([4, 5], [14, 15]))
        read.tell(point, value), unread.tell(point, value)
    results = read.for_results()
    assert sorted(one.peak.tolist() for one in results.regions()) == [[4, 5], [14, 15]]
    off = np.abs(results.predict(points + 0.5)[0] - unread.predict(points + 0.5)[0])
    assert 0 < off.max() < 0.01
    np.testing.assert_array_equal(read.predict(points), unread.predict(points))
    assert read.ask().index == unread.ask().index
