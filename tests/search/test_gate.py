"""Votes, and what the two gates make of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.search import Grid, Search
from labscout.search.gate.classifier import REJECTED, Classifier

AXIS, CHANNELS = np.linspace(0, 1, 25), np.linspace(0, 1, 80)
GRID = Grid([AXIS, AXIS])
FAULTS = {
    "spike": lambda s, rng: s + 4 * (np.arange(80) == rng.integers(80)),
    "background": lambda s, rng: s + rng.uniform(1, 2) * CHANNELS,
    "noise": lambda s, rng: s + 0.2 * rng.standard_normal(80),
    "clipped": lambda s, rng: np.minimum(s, 0.6 * s.max()),
    "shifted": lambda s, rng: np.roll(s, 12),
    "gaps": lambda s, rng: np.where(rng.random(80) < 0.2, np.nan, s),
    "blank": lambda s, rng: np.zeros(80),
}


def spectrum(rng, height=None):
    peak = np.exp(-(((CHANNELS - 0.4) / 0.08) ** 2))
    return (height or rng.uniform(0.5, 2)) * peak + 0.02 * rng.standard_normal(80)


def rejected(spectra, votes):
    return Classifier(spectra, votes).chances(spectra) > REJECTED


@pytest.mark.parametrize("names", [*([name] for name in FAULTS), ["spike", "shifted"]], ids=str)
def test_faults_of_many_kinds_are_learned_from_thirty_votes(names):
    rng, bad = np.random.default_rng(0), np.arange(130) % 3 == 0
    spectra = [spectrum(rng) for _ in bad]
    for count, row in enumerate(np.flatnonzero(bad)):
        spectra[row] = FAULTS[names[count % len(names)]](spectra[row], rng)
    assert (rejected(spectra, np.where(bad[:30], -1, 1)) == bad)[30:].mean() >= 0.95


def test_votes_that_follow_no_rule_reject_little_else():
    rng = np.random.default_rng(1)
    spectra = [spectrum(rng) for _ in range(80)]
    votes = [np.where(rng.random(30) < 0.25, -1, 1) for _ in range(10)]
    assert np.mean([rejected(spectra, each)[30:] for each in votes]) < 0.05


@given(st.lists(st.sampled_from([-1, 0, 1]), min_size=1, max_size=12), st.integers(0, 999))
def test_any_votes_on_any_spectra_get_a_verdict(votes, seed):
    rng = np.random.default_rng(seed)
    kinds = [
        None,
        np.full(80, np.nan),
        np.zeros(80),
        np.ones(2),
        1e30 * spectrum(rng),
        spectrum(rng),
    ]
    spectra = [kinds[i] for i in rng.integers(len(kinds), size=20)]
    with np.errstate(all="raise", under="ignore"):
        verdicts = rejected(spectra, np.array(votes))
    assert not verdicts[[s is None for s in spectra]].any()


def campaign(vote, gate=None, strategy="ei", steps=45):
    """Spectra are spiked, and score too well, where x > 0.65. The true peak is at (0.25, 0.5)."""
    search, rng, points = (
        Search(GRID, strategy, initial=20, gate=gate),
        np.random.default_rng(2),
        [],
    )
    for step in range(steps):
        points.append((pick := search.ask()).point)
        broken = pick.point[0] > 0.65
        curve = spectrum(rng, 1 + np.exp(-np.sum((pick.point - [0.25, 0.5]) ** 2) / 0.05))
        curve = FAULTS["spike"](curve, rng) if broken else curve
        search.tell(pick, curve.max(), curve)
        if step < 20:
            search.vote(pick, vote(broken))
    return search, np.array(points)[:, 0] > 0.65


@pytest.mark.parametrize("strategy", ["ei", "sobol"])
@pytest.mark.parametrize("vote", [lambda b: not b, lambda b: False if b else None])
def test_the_default_gate_avoids_faults_and_reports_the_true_peak(vote, strategy):
    search, broken = campaign(vote, strategy=strategy)
    assert broken[20:].mean() <= 0.15
    assert search.rejected().tolist() == np.flatnonzero(broken).tolist()
    np.testing.assert_allclose(search.regions()[0].peak, [0.25, 0.5], atol=0.1)
    good, bad = search.view([[0.2, 0.5], [0.9, 0.5]])["gate"]
    assert bad < 0.5 < good


def test_withdrawn_votes_leave_no_trace_in_the_gate():
    search, broken = campaign(lambda broken: not broken, steps=20)
    assert search.predict([0.9, 0.5])[0] < 2
    for step in range(20):
        search.vote(step, None)
    assert search.predict([0.9, 0.5])[0] > 3
    assert broken.any() and "gate" not in search.view([0.9, 0.5])


def test_the_gate_by_position_is_hard_or_relaxed():
    hard, relaxed = (
        campaign(lambda b: not b, {"by": "position", "penalty": penalty})[1][20:].mean()
        for penalty in (1000, 1e-4)
    )
    assert hard <= 0.1 and relaxed >= 0.5


@pytest.mark.parametrize("by", ["spectrum", "position"])
@pytest.mark.parametrize("good", [True, False])
def test_votes_may_be_all_good_or_all_bad(by, good):
    search, _ = campaign(lambda broken: good, {"by": by}, steps=25)
    assert set(range(20) if by == "spectrum" and not good else []) <= set(search.rejected())
    assert not good or not len(search.rejected())


def test_results_told_off_the_grid_still_have_their_region_after_a_bad_vote():
    search, rng = Search(Grid([np.linspace(0, 1, 20)] * 2)), np.random.default_rng(0)
    for point in rng.random((40, 2)):
        search.tell(point, np.exp(-np.square(point - 0.3).sum() / 0.03), 10 + rng.normal(size=50))
    search.vote(0, good=False)
    search.vote(1, good=True)
    assert np.abs(search.regions()[0].peak - 0.3).max() < 0.15


@pytest.mark.parametrize("penalty", [1000, 0.1])
def test_the_gate_by_position_drops_a_region_that_is_voted_bad(penalty):
    search = Search(GRID, gate={"by": "position", "penalty": penalty})
    points, centres = GRID.candidates.points[::4], np.array([[0.25, 0.25], [0.25, 0.75]])
    values = np.exp(-np.square(points[:, None] - centres).sum(axis=2) / 0.02) @ [1, 0.7]
    for step, (point, value) in enumerate(zip(points, values, strict=True)):
        search.tell(point, value)
        if step % 5 == 0 and abs(point[0] - 0.5) > 0.3:
            search.vote(step, good=point[0] < 0.5)
    np.testing.assert_allclose([one.peak for one in search.regions()], centres, atol=0.05)
    search.vote(int(values.argmax()), good=False)
    np.testing.assert_allclose([one.peak for one in search.regions()], centres[1:], atol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_scattered_faults_do_not_confine_the_search_and_the_drawn_region_is_in_force(seed):
    search, rng = Search(GRID, "sane", seed, 70), np.random.default_rng(seed)
    broken = rng.random(len(GRID)) < 0.1 + 0.4 * (np.sin(12 * GRID.points).prod(axis=1) > 0)
    unmeasured = np.ones(len(GRID), dtype=bool)
    for step in range(70):
        pick, curve = search.ask(), spectrum(rng)
        curve = FAULTS["spike"](curve, rng) if broken[pick.index] else curve
        search.tell(pick, curve.max(), curve)
        search.vote(step, not broken[pick.index])
        unmeasured[pick.index] = False
        assert search.filter() >= 0.2 * unmeasured.sum()
    assert search.view(GRID.points)["interest"][unmeasured].sum() == search.filter()
