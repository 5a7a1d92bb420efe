"""What a search says of its regions: noise, lone particles, outlines, and what may be unfound."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labscout.search import Box, Grid, Pool, Search
from labscout.search.regions.noise import CONVINCING, lone, structure
from labscout.spectra import FEATURES, Extractor, SpectralMap

AXIS = np.linspace(0, 1, 30)
GRID = Grid([AXIS, AXIS])
NOISES = {
    "gaussian": lambda rng, *size: rng.standard_normal(*size),
    "few counts": lambda rng, *size: rng.poisson(0.3, *size) * 1.0,
    "heavy tails": lambda rng, *size: rng.standard_t(2, *size),
}


def bumps(points, centres, sd, heights=1.0):
    squares = np.square(points[..., None, :] - centres).sum(axis=-1)
    return (np.exp(-0.5 * squares / sd**2) * heights).sum(axis=-1)


def run(search, measure, steps):
    for _ in range(steps):
        search.tell(pick := search.ask(), measure(pick.point))
    return search


def told(space, points, values, **options):
    search = Search(space, **options)
    for point, value in zip(points, values, strict=True):
        search.tell(point, value)
    return search


@pytest.mark.parametrize("noise", NOISES)
def test_a_blank_sample_has_no_likely_region(noise):
    rng = np.random.default_rng(0)
    search = run(Search(GRID), lambda _: NOISES[noise](rng), 70)
    assert not search.checks().stands_out
    assert [region.probability < 0.5 for region in search.regions()] == [True]


@pytest.mark.parametrize("noise", NOISES)
def test_noise_seldom_passes_for_structure_and_a_grain_in_it_does(noise):
    rng, draw = np.random.default_rng(1), NOISES[noise]
    points = rng.random((60, 2))
    blanks = [draw(rng, 60) for _ in range(60)]
    assert sum(structure(points, v) >= CONVINCING or len(lone(v)) > 0 for v in blanks) <= 3
    assert structure(points, blanks[0] + 12 * bumps(points, [[0.5, 0.5]], 0.2)) >= CONVINCING


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 6))
def test_structure_depends_on_the_order_of_the_values_alone(seed, count, inputs):
    rng = np.random.default_rng(seed)
    points, values = rng.random((count, inputs)).round(1), rng.integers(0, 5, count) * 1.0
    assert np.isfinite(factor := structure(points, values))
    assert structure(points, np.exp(9 * values)) == factor


@pytest.mark.parametrize("height", [5011, 600, 60])
def test_a_particle_of_one_pixel_is_reported_at_its_measured_value(height):
    rng = np.random.default_rng(0)
    search = run(Search(GRID), lambda _: rng.normal(10, 1), 30)
    search.tell(particle := GRID.points[400], height)
    best = run(search, lambda _: rng.normal(10, 1), 20).regions()[0]
    np.testing.assert_array_equal(best.peak, particle)
    assert best.value == pytest.approx(height, rel=0.25)
    assert best.interval[0] <= height <= best.interval[1]


@pytest.mark.parametrize("inputs", [4, 6])
def test_four_measured_summits_in_a_box_are_four_regions(inputs):
    centres = 0.25 + 0.5 * np.array([[0, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 1, 0]])
    centres, rng = np.hstack([centres, centres])[:, :inputs], np.random.default_rng(0)
    near = np.repeat(centres, 14, axis=0) + rng.normal(0, 0.07, (56, inputs))
    points = np.vstack([rng.random((70, inputs)), near.clip(0, 1), centres])
    values = bumps(points, centres, 0.13, np.array([1, 0.9, 0.8, 0.7]))
    regions = told(Box([(0, 1)] * inputs), points, values).regions()
    np.testing.assert_allclose([region.peak for region in regions], centres, atol=0.08)
    assert [region.plateau for region in regions] == [0, 1, 2, 3]


def test_a_tilt_alone_leaves_room_for_grains_and_finding_them_all_ends_the_search():
    centres, rng = np.array([[0.2, 0.3], [0.55, 0.8], [0.8, 0.25]]), np.random.default_rng(0)
    points = GRID.spread(30, rng)
    tilted = told(GRID, points, 0.2 * points[:, 0] + rng.normal(0, 0.005, 30))
    assert tilted.unfound() > 0.5 and tilted.checks().coverage.unseen > 0.5
    search = Search(GRID)
    while search.steps < 300 and (search.steps < 10 or search.unfound() >= 0.05):
        run(search, lambda p: 0.2 * p[0] + bumps(p, centres, 0.04) + rng.normal(0, 0.005), 20)
    assert search.steps < 300
    peaks = sorted(region.peak.tolist() for region in search.regions())
    np.testing.assert_allclose(peaks, centres, atol=0.04)
    assert search.checks().coverage.grain == pytest.approx(2.355 * 0.04, rel=0.3)


def test_nothing_is_unfound_once_every_candidate_is_measured():
    space = Grid([AXIS[:10], AXIS[:10]])
    search = told(space, space.points, np.random.default_rng(0).normal(50, 1, 100))
    assert search.unfound() == search.checks().coverage.unseen == 0
    assert max(region.probability for region in search.regions()) < 0.5


@pytest.mark.parametrize(
    "space",
    [Grid([20 * AXIS, 5 + 10 * AXIS]), Box([(0, 20), (5, 15)])],
    ids=["grid", "box"],
)
def test_summits_on_one_flake_share_its_outline_and_area(space):
    points = Grid([20 * AXIS, 5 + 10 * AXIS]).points[np.indices((30, 30)).sum(0).ravel() % 3 == 0]
    unit = (points - [0, 5]) / [20, 10]
    flake = 1 / (1 + np.exp(60 * (np.linalg.norm(unit - 0.35, axis=1) - 0.25)))
    summits = np.array([[0.23, 0.35], [0.47, 0.35], [0.82, 0.8]])
    values = flake + bumps(unit, summits, 0.05, np.array([0.5, 0.45, 1.2]))
    first, second, grain = told(space, points, values).regions()
    assert (first.plateau, second.plateau, grain.plateau) == (0, 0, 2)
    assert first.area == second.area == pytest.approx(200 * np.pi * 0.235**2, rel=0.15)
    assert first.share == pytest.approx(first.area / 200, rel=0.15)
    assert grain.area == pytest.approx(200 * np.pi * 0.06**2, rel=0.4)
    (ring,) = first.outline
    np.testing.assert_array_equal(ring[0], ring[-1])
    radii = np.linalg.norm((ring - [0, 5]) / [20, 10] - 0.35, axis=1)
    np.testing.assert_allclose(radii, 0.235, atol=0.04)


def test_left_out_predictions_give_the_noise_and_hold_as_often_as_they_say():
    rng = np.random.default_rng(0)
    points = GRID.spread(200, rng)
    values = 100 + 30 * np.sin(5 * points).sum(axis=1) + rng.normal(0, 3, 200)
    check = told(GRID, points, values, minimize="loss").checks().validation
    np.testing.assert_array_equal(check.measured, values[check.steps])
    assert check.noise == pytest.approx(3, rel=0.25) and 0.9 < check.held < 0.99
    assert 3 < np.std(check.predicted - check.measured) < 4.5


@pytest.mark.parametrize("own", [None, 3.0], ids=["learned", "told"])
def test_a_prediction_covers_new_measurements_and_without_noise_their_mean(own):
    rng, search = np.random.default_rng(0), Search(GRID)
    exact = 30 * np.sin(3 * GRID.points).sum(axis=1)
    for row in rng.permutation(len(exact))[:200]:
        search.tell(GRID.points[row], rng.normal(exact[row], 3), noise=own)
    mean, sd = search.predict(GRID.points)
    assert 0.92 < np.mean(np.abs(rng.normal(exact, 3) - mean) < 1.96 * sd) < 0.995
    sd = search.predict(GRID.points, noise=False)[1]
    assert np.median(sd) < 3 and np.mean(np.abs(exact - mean) < 1.96 * sd) > 0.9


def test_the_region_of_interest_is_small_keeps_unfound_caps_and_is_the_one_drawn():
    centres, sizes, kept = np.array([[0.2, 0.3], [0.55, 0.8], [0.8, 0.25]]), [], []
    caps = np.linalg.norm(GRID.points - centres[:, None], axis=2) < 0.035
    for seed in range(3):
        search, measured = Search(GRID, seed=seed), np.zeros(len(GRID), dtype=bool)
        for step in range(45):
            inside, pick = search.view(GRID.points)["interest"], search.ask()
            if step >= search.initial:
                assert inside[pick.index]
                kept += [inside[cap].any() for cap in caps if not measured[cap].any()]
            measured[pick.index] = True
            search.tell(pick, bumps(pick.point, centres, 0.08))
        sizes.append(search.filter())
        assert search.view(GRID.points)["interest"][~measured].sum() == sizes[-1]
    assert np.mean(kept) >= 0.95 and max(sizes) < 0.8 * len(GRID)


def recorded(shared_data, name, **features):
    found = SpectralMap.load(shared_data / "maps" / f"{name}.npz")
    extract = Extractor({key: FEATURES.build(one) for key, one in features.items()}, found.axis)
    space, rows = Pool(found.positions), [extract(spectrum).values for spectrum in found.spectra]
    return space, rows, lambda point: rows[space.index(point)]


def test_a_nucleus_is_a_likely_region_and_the_sd_covers_the_pixels(shared_data):
    band = {"kind": "band", "range": [765, 800], "baseline": "linear", "despike": False}
    space, rows, measure = recorded(shared_data, "raman_cartilage", value=band)
    search, values = run(Search(space), measure, 150), np.array([row["value"] for row in rows])
    best = search.regions()[0]
    assert np.linalg.norm(best.peak - space.points[values.argmax()]) < 3 and best.probability > 0.7
    assert all(other.probability < 0.9 for other in search.regions()[1:])
    mean, sd = search.predict(space.points)
    assert np.mean(np.abs(values - mean) < 1.96 * sd) > 0.88


def test_a_region_is_never_a_result_that_missed_a_constraint(shared_data):
    space, _, measure = recorded(
        shared_data,
        "pl_labram",
        position={"kind": "peak", "measure": "position", "range": [505, 545], "despike": False},
        band={"kind": "band", "range": [505, 545], "despike": False},
    )
    for seed in range(3):
        limits = [{"feature": "band", "above": 100}]
        search = run(Search(space, seed=seed, minimize="position", constraints=limits), measure, 25)
        assert min(measure(region.peak)["band"] for region in search.regions()) > 100
