"""Components, the predicted cube and `explore`, on made-up samples whose truth is known."""

import numpy as np
import pytest

from labscout.instruments.standins.synthetic import SHIFT, synthetic_sample
from labscout.search import Box, Grid, Pool, Search, Survey

AXIS = np.linspace(0, 1, 200)
GRID = Grid({"x": np.arange(40.0), "y": np.arange(40.0)})


def line(centre, width=0.015):
    return np.exp(-0.5 * ((AXIS - centre) / width) ** 2)


SPECIES = 100 * np.array([line(0.2) + line(0.5) / 2, line(0.4) + line(0.5), line(0.7), line(0.85)])


def amounts(points):
    """Two halves that blend, and a disc of a third species. The fourth is absent."""
    x, y = np.atleast_2d(points).T
    disc = 1 / (1 + np.exp(np.hypot(x - 10, y - 28) - 7))
    right = 1 / (1 + np.exp((23.5 - x) / 1.5))
    return np.column_stack([(1 - right) * (1 - disc), right * (1 - disc), disc, 0 * x])


def spectra(points, seed=0):
    exact = 20 + amounts(points) @ SPECIES
    return exact + np.random.default_rng(seed).normal(0, 2, exact.shape)


def scattered(count=150, seed=0):
    return GRID.spread(count, np.random.default_rng(seed))


def told(points, table, space=GRID, **options):
    search = Search(space, "explore", **options)
    for point, spectrum in zip(points, table, strict=True):
        search.tell(point, spectrum=spectrum)
    return search


def explore(search, measure, steps):
    picks = []
    for step in range(steps):
        picks.append(pick := search.ask())
        search.tell(pick, spectrum=measure(pick.point, step))
    return picks


def species_of(search):
    """Which species each component is, by its purest point."""
    return [int(amounts(one.peak).argmax()) for one in search.components()]


def test_components_have_the_species_spectra_shares_and_maps():
    search = told(points := scattered(), spectra(points))
    cube, truth = search.cube(), amounts(GRID.points)[:, :3]
    assert species_of(search) == [0, 1, 2] and not cube.misfits
    for number, one in enumerate(cube.components):
        assert np.abs(one.spectrum - 20 - SPECIES[number]).max() < 6
        assert one.share == pytest.approx(truth[:, number].mean(), abs=0.04)
        assert np.array_equal(one.peak, points[one.step])
    mean, sd = cube.amounts(GRID.points)
    assert np.abs(mean - truth).mean() < 0.02
    assert np.mean(np.abs(mean - truth) < 2 * sd) > 0.85 and sd.mean() < 0.08
    phase, doubt = cube.phases(GRID.points)
    wrong = phase != truth.argmax(axis=1)
    assert wrong.mean() < 0.03 and doubt[wrong].mean() > 0.15 > 3 * doubt[~wrong].mean()


def test_the_quicker_model_of_a_crowded_map_is_as_good(monkeypatch):
    for module in ("cube", "fields"):
        monkeypatch.setattr(f"labscout.search.cube.{module}.CROWDED", 450)
    cube = told(points := scattered(500), spectra(points), budget=500).cube()
    truth = amounts(GRID.points)
    assert np.abs(cube.amounts(GRID.points)[0] - truth[:, :3]).mean() < 0.02
    assert np.std(cube.reconstruct(GRID.points) - 20 - truth @ SPECIES) < 1


def _rays(table, rng):
    for row in rng.choice(len(table), 40, replace=False):
        table[row, (at := rng.integers(len(AXIS))) : at + rng.integers(1, 4)] += rng.uniform(
            99, 9e3
        )


def _dead(table, rng):
    table[:, 40], table[:, 99:102] = 0, np.nan
    table[rng.random(table.shape) < 0.002] = np.inf


def _dropouts(table, rng):
    table[rng.random(len(table)) < 0.2, 100] = 0
    table[len(table) // 2 :, 80] = 0


def _flicker(table, rng):
    table[:, 120] += rng.exponential(300, len(table))


def _drift(table, rng):
    table += np.outer(np.linspace(0, 1, len(table)) ** 2, 150 * line(0.6, 0.04) + 90 * AXIS)


def _fluorescence(table, rng):
    table += np.outer(rng.random(len(table)), 200 * line(0.7, 0.35))


def _focus(table, rng):
    table *= rng.uniform(0.5, 1.5, (len(table), 1))


def _uneven_noise(table, rng):
    table[::4] += rng.normal(0, 12, table[::4].shape)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "spoil", [_rays, _dead, _dropouts, _flicker, _drift, _fluorescence, _focus, _uneven_noise]
)
def test_what_the_instrument_adds_is_no_component_and_no_misfit(spoil, seed):
    spoil(table := spectra(points := scattered(seed=seed), seed), np.random.default_rng([seed, 1]))
    search = told(points, table)
    assert sorted(species_of(search)) == [0, 1, 2]
    assert not search.cube().misfits
    assert np.isfinite(search.reconstruct(points[:5])).all()


def test_a_gradient_that_a_raster_crosses_in_time_is_no_drift():
    points = GRID.points[::7]
    table = 20 + np.column_stack([points[:, 1], 39 - points[:, 1]]) / 39 @ SPECIES[:2]
    assert sorted(one.peak[1] for one in told(points, table).components()) == [0, 39]


@pytest.mark.parametrize("act", ["strike", "vote"])
def test_rejected_spectra_are_no_component(act):
    table = spectra(points := scattered())
    table[::25] = 20 + SPECIES[3] + table[::25] / 50
    search = told(points, table)
    assert len(search.components()) == 4
    for step in range(0, 150, 25):
        search.strike(step) if act == "strike" else search.vote(step, False)
    assert sorted(species_of(search)) == [0, 1, 2]
    assert search.reconstruct(points[::25])[:, 170].max() < 30


@pytest.mark.parametrize("odd", [SPECIES[3], 400 * line(0.6, 0.4)], ids=["line", "glow"])
def test_a_lone_odd_spectrum_is_a_misfit(odd):
    table = spectra(points := scattered())
    table[17] += odd
    cube = told(points, table).cube()
    assert len(cube.components) == 3 and [one.step for one in cube.misfits] == [17]


def test_a_phase_whose_line_shifts_is_one_component():
    points = scattered()
    moving = 100 * np.array([line(0.6 + 0.08 * y / 39) + line(0.1) / 3 for y in points[:, 1]])
    right = points[:, :1] > 15
    noise = np.random.default_rng(0).normal(0, 1, moving.shape)
    cube = told(points, 20 + np.where(right, moving, SPECIES[1]) + noise).cube()
    assert [one.shifts for one in cube.components] == [True, False]
    np.testing.assert_allclose(cube.measured_amounts, np.hstack([right, ~right]), atol=0.15)
    np.testing.assert_allclose(sorted(AXIS[cube.components[1].lines]), [0.4, 0.5], atol=0.01)


@pytest.mark.parametrize(
    ("centres", "width"),
    [([0.3, 0.42, 0.54, 0.66], 0.08), ([0.5, 0.52], 0.015), ([0.3, 0.38, 0.46], 0.015)],
    ids=["broad dyes", "a close pair", "separate lines"],
)
def test_species_with_neighbouring_lines_stay_apart(centres, width):
    points = scattered()
    own = np.array([100 * line(centre, width) for centre in centres])
    table = own[(points[:, 0] * len(centres) // 40).astype(int)]
    found = told(points, np.random.default_rng(0).poisson(10 * table + 5)).components()
    assert [one.shifts for one in found] == [False] * len(centres)


def test_species_that_share_most_of_a_dense_spectrum_stay_apart():
    rng, points = np.random.default_rng(0), scattered()
    shared = sum(rng.uniform(300, 600) * line(centre, 0.012) for centre in np.arange(0, 1, 0.05))
    own = [40 * line(centre, 0.008) for centre in (0.125, 0.325, 0.575, 0.825)]
    table = shared + np.array(own)[(points[:, 0] // 10).astype(int)]
    assert len(told(points, table + rng.normal(0, 1, table.shape)).components()) == 4


def test_a_faint_phase_is_not_found_where_a_strong_one_is_merely_weak():
    points = scattered()
    strong = np.outer(1 + points[:, 1] / 10, SPECIES[0]).round()
    table = np.where(points[:, :1] < 10, 0.8 * SPECIES[2].round(), strong).astype(int)
    cube = told(points, table).cube()
    assert len(cube.components) == 2
    assert cube.mixture.amounts(table[points[:, 0] >= 10])[:, 1].max() < 0.15


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_number_of_components_can_be_set(count):
    found = told(points := scattered(), spectra(points), components=count).components()
    assert len(found) == count and sum(one.share for one in found) == pytest.approx(1)


@pytest.mark.parametrize("level", [0.05, 2, 200])
def test_an_even_sample_has_one_component_and_counts_are_never_negative(level):
    counts = np.random.default_rng(0).poisson(level * (0.2 + line(0.3)), (150, len(AXIS)))
    search = told(scattered(), counts)
    [only] = search.components()
    assert only.spectrum.min() >= 0 and search.reconstruct(GRID.points[::9]).min() >= 0


def test_signed_spectra_keep_their_sign():
    points = scattered()
    table = np.outer(np.where(points[:, 0] < 20, 1, -1), np.sin(9 * AXIS))
    first, second = told(points, table).components()
    np.testing.assert_allclose(first.spectrum, -second.spectrum, atol=1e-4)
    assert first.spectrum.min() < -0.99


@pytest.mark.parametrize("scale", [2.0**-80, 2.0**80])
def test_the_units_of_the_spectra_do_not_matter(scale):
    table = spectra(points := scattered(60))
    plain, scaled = told(points, table), told(points, table * scale)
    assert [one.step for one in plain.components()] == [one.step for one in scaled.components()]
    assert np.array_equal(plain.ask().point, scaled.ask().point)
    np.testing.assert_allclose(scaled.reconstruct(points) / scale, plain.reconstruct(points), 1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_any_few_spectra_give_a_finite_answer(seed):
    rng = np.random.default_rng(seed)
    count, channels = rng.choice([1, 2, 3, 7, 25]), rng.choice([1, 2, 5, 17, 130])
    table = rng.normal(size=(count, channels))
    table = [table, 0 * table, 1 + 0 * table, table**9, table.round().clip(0)][seed % 5]
    space = [GRID, Box({"t": (0, 1)}), Box({"t": (0, 1), "u": (0, 1), "c": ["a", "b"]})][seed % 3]
    points = space.spread(count, rng)[rng.integers(count if seed % 4 else 1, size=count)]
    search = told(points, table, space, initial=0, components=3 if seed % 7 == 0 else None)
    cube, anywhere = search.cube(), space.spread(9, rng)
    assert sum(one.share for one in cube.components) == pytest.approx(1)
    for result in (cube.scores, cube.amounts, cube.phases, cube.reconstruct):
        assert np.isfinite(result(anywhere)).all()
    assert np.isfinite(search.ask().point).all()


@pytest.mark.parametrize("count", [150, 700], ids=["whole", "tiled"])
def test_the_cube_is_the_same_in_pieces_and_in_low_rank_form(count):
    search = told(points := scattered(count), spectra(points))
    cube, places = search.cube(), GRID.points[::3]
    whole, truth = search.reconstruct(places), 20 + amounts(places) @ SPECIES
    assert np.sqrt(np.square(whole - truth).mean()) < 1  # a measurement's noise is 2
    pieces = [search.reconstruct(piece) for piece in np.array_split(places, 7)]
    np.testing.assert_allclose(np.vstack(pieces), whole, atol=0.01)
    np.testing.assert_allclose(cube.mean + cube.scores(places)[0] @ cube.basis, whole, atol=0.01)


def test_other_quantities_are_interpolated_around_their_gaps():
    cube = told(points := scattered(), spectra(points)).cube()
    values = np.column_stack([points[:, 0], np.where(points[:, 0] % 3, points[:, 1], np.nan)])
    mean, _ = cube.interpolate(np.column_stack([values, np.nan * points[:, 0]]), [[20, 10]])
    np.testing.assert_allclose(mean, [[20, 10, np.nan]], atol=0.3)


def test_without_spectra_there_is_nothing_to_reconstruct():
    search = Search(GRID, "explore")
    search.tell(search.ask())
    assert search.components() == search.regions() == [] and search.evidence().failed.all()
    with pytest.raises(ValueError, match="No spectrum"):
        search.reconstruct([[0, 0]])


def in_grain(points):
    return np.hypot(*(np.atleast_2d(points) - [31, 9]).T) < 3.2


@pytest.mark.parametrize(
    "space",
    [GRID, Box({"x": (0, 39), "y": (0, 39)}), Pool(np.random.default_rng(0).random((900, 2)) * 39)],
    ids=["grid", "box", "library"],
)
def test_explore_outlines_a_faint_grain_and_names_it(space):
    def measure(point, step):
        return spectra(point, step)[0] + in_grain(point) * 0.4 * SPECIES[3]

    search = Search(space, "explore")
    picks = explore(search, measure, 130)
    assert any("unlike" in pick.reason for pick in picks)
    assert in_grain([pick.point for pick in picks]).sum() >= 5  # an even spread has 2.6
    assert [bool(in_grain(one.peak)[0]) for one in search.components()] == [0, 0, 0, 1]


def test_explore_resumes_exactly():
    def measure(point, step):
        return None if step % 9 == 4 else spectra(point, step)[0]

    points = [pick.point for pick in explore(Search(GRID, "explore", 5), measure, 45)]
    for stop in (33, 44):
        again = told(points[:stop], map(measure, points[:stop], range(stop)), seed=5)
        again.components()
        assert np.array_equal(again.ask().point, points[stop])


def test_a_survey_image_leads_to_a_speck_and_sharpens_the_cube():
    def exact(points):
        speck = np.hypot(*(np.atleast_2d(points) - [33, 30]).T) < 1.5
        return 20 + amounts(points) @ SPECIES + np.outer(speck, SPECIES[3])

    image = (exact(GRID.points) @ (line(0.4) + 2 * line(0.7) + 3 * line(0.85))).reshape(40, 40)
    errors = []
    for survey in (None, Survey(image, {"x": (-0.5, 39.5), "y": (-0.5, 39.5)})):
        search = Search(GRID, "explore", survey=survey)
        explore(search, lambda point, step: exact(point)[0], 50)
        errors.append(np.std(search.reconstruct(GRID.points) - exact(GRID.points)))
    assert errors[1] < 0.7 * errors[0]
    assert search.reconstruct([[33, 30]])[0, 170] > 60


def test_scouting_finds_the_same_components_and_gives_them_full_exposures():
    sample, scout = synthetic_sample(), {"full": 1.0, "shortest": 1 / 64, "overhead": 0.1}
    search, full = Search(GRID, "explore", scout=scout, budget=30), []
    while search.spent < 30:
        pick = search.ask()
        search.tell(pick, spectrum=sample.spectrum(pick.point, pick.exposure) / pick.exposure)
        full += [pick.point] * int(pick.exposure == 1)
    polymer, calcite = search.components()
    assert search.steps > 60 and not search.cube().misfits
    assert SHIFT[calcite.spectrum.argmax()] == 1086 and polymer.share > 0.6
    assert np.linalg.norm(np.array(full) - calcite.peak, axis=1).min() == 0
