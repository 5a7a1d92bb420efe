"""A search that chooses its exposures, against a detector with shot noise and read noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.search import Box, Grid, Search, Survey
from labscout.search.scouting.noise import Noise, growth
from labscout.search.scouting.settings import Scout

AXIS, CHANNELS = np.arange(20.0), np.arange(60.0)
GRID = Grid({"x": AXIS, "y": AXIS})
CENTRES = np.array([[4, 5], [15, 4], [10, 15]])
LINES = np.exp(-np.square((CHANNELS - [[10], [30], [50]]) / 3))
SCOUT = {"full": 1.0, "shortest": 1 / 64, "overhead": 0.1}


def grains(points):
    return np.exp(-np.square(points[..., None, :] - CENTRES).sum(axis=-1) / 8)


def height(points):
    return grains(points) @ [1, 0.85, 0.7]


class Detector:
    """Its value is the middle line's height, with the noise `sd` at the full exposure."""

    def __init__(self, sd=0.01, read=0.2, seed=0):
        self.sd, self.read, self.rng = sd, read, np.random.default_rng(seed)

    def spectrum(self, point):
        return height(point) * LINES[1]

    def __call__(self, point, exposure):
        noise = self.sd * growth(exposure, self.read) ** 0.5 * self.rng.standard_normal(60)
        spectrum = self.spectrum(point) + noise
        return spectrum[30], spectrum


def run(search, detector):
    """Spend the budget, and give each pick with its value and spectrum."""
    told = []
    while search.spent < search.problem.seconds:
        pick = search.ask()
        told.append((pick, *detector(pick.point, pick.exposure)))
        search.tell(*told[-1])
    return told


def exposures(told):
    return np.array([pick.exposure for pick, *_ in told])


def places(told):
    return np.array([pick.point for pick, *_ in told])


def confirmed(search, told):
    """The grains on whose summit a reported region has its full exposure."""
    steps = [region.step for region in search.regions()]
    assert None not in steps and (exposures(told)[steps] == 1).all()
    return set(np.flatnonzero(grains(places(told)[steps]).max(axis=0) > 0.75))


@pytest.fixture(scope="module")
def scouted():
    search = Search(GRID, scout=SCOUT, budget=22)
    return search, run(search, Detector())


def test_every_region_has_a_full_spectrum_in_the_time_of_twenty(scouted):
    search, told = scouted
    assert confirmed(search, told) == {0, 1, 2}
    assert len(told) > 60 and np.median(exposures(told)) <= 1 / 8
    assert set(exposures(told)) <= set(Scout(**SCOUT).exposures)
    assert search.spent == pytest.approx((exposures(told) + 0.1).sum()) and search.spent < 23.1
    assert search.best_value() == max(value for pick, value, _ in told if pick.exposure == 1)


@pytest.mark.parametrize("step", [3, 5, 15, 41, -2])
def test_it_resumes_exactly(scouted, step):
    told, again = scouted[1], Search(GRID, scout=SCOUT, budget=22)
    for pick, value, spectrum in told[:step]:
        again.tell(pick.point, value, spectrum, exposure=pick.exposure)
    for pick, value, spectrum in told[step:][:3]:
        same = again.ask()
        assert (same.index, same.exposure, same.reason) == (pick.index, pick.exposure, pick.reason)
        again.tell(same, value, spectrum)


def test_without_scout_a_pick_has_no_exposure():
    assert Search(GRID).ask().exposure is None


@pytest.mark.parametrize("read", [0.002, 0.1, 0.7])
def test_the_noise_is_learned_with_its_read_noise(read):
    search, detector = Search(GRID, scout=SCOUT), Detector(0.02, read)
    for number, point in enumerate(GRID.points[:24]):
        for exposure in [(1 / 64, 1 / 64), (1 / 8, 1 / 8), (1 / 2, 1)][number % 3]:
            search.tell(point, *detector(point, exposure), exposure=exposure)
    noise, shares = Noise.learned(search.evidence(), np.zeros(48, bool)), [1 / 64, 1 / 8, 1]
    learned, true = (np.sqrt(growth(shares, part)) for part in (noise.read, read))
    np.testing.assert_allclose(noise.channel_sd * learned, 0.02 * true, rtol=0.2)
    np.testing.assert_allclose(noise.sd[0] * learned, 0.02 * true, rtol=0.4)


def test_a_cosmic_ray_in_a_repeat_hardly_changes_the_noise():
    search, detector = Search(GRID, scout=SCOUT), Detector()
    for number, point in enumerate(np.repeat(GRID.points[:24], 2, axis=0)):
        value, spectrum = detector(point, 1 / 8)
        search.tell(point, value + 1000 * (number == 7), spectrum, exposure=1 / 8)
    noise = Noise.learned(search.evidence(), np.zeros(48, bool))
    assert noise.sd[0] * growth(1 / 8, noise.read) ** 0.5 < 2 * 0.01 * growth(1 / 8, 0.2) ** 0.5


def test_the_rest_of_the_spectrum_steadies_a_short_value_and_leaves_a_rare_one():
    class Broad(Detector):
        def spectrum(self, point):
            return point[0] / 19 * np.ones(60) + 3 * (point == 19).all() * (CHANNELS == 30)

    search, detector = Search(GRID, scout=SCOUT), Broad(sd=0.03)
    points = np.vstack([GRID.points[::7][:5], GRID.points[::7]])
    for point in points:
        search.tell(point, *detector(point, 1 / 16), exposure=1 / 16)
    search.tell(points[0], *detector(points[0], 1))
    evidence, rejected = search.evidence(), np.zeros(len(points) + 1, bool)
    series = Noise.learned(search.evidence(40), rejected[:40]).usable(evidence, 0, rejected)
    truth, raw = points[:-1, 0] / 19, evidence.values[:, 0]
    error = np.std(series.values[:-2] - truth)
    assert error < 0.5 * np.std(raw[:-2] - truth) and 0.5 < series.extra[0] / error < 2.5
    assert series.values[-2] > 3 and (series.values[-1], series.extra[-1]) == (raw[-1], 0)


def test_it_keeps_to_full_exposures_where_the_signal_is_weak():
    taken = exposures(run(Search(GRID, scout=SCOUT, budget=44), Detector(sd=0.2, read=0.6)))
    assert taken[taken == 1].sum() > 0.7 * taken.sum()


def test_a_full_exposure_outweighs_a_short_one_in_the_same_model():
    search, detector = Search(GRID, scout=SCOUT), Detector(sd=0.02)
    for point in np.repeat(GRID.points[::13], 2, axis=0):
        for exposure in (1 / 32, 1):
            search.tell(point, *detector(point, exposure), exposure=exposure)
    search.tell(point := GRID.points[13], height(point) + 0.6, exposure=1 / 32)
    assert search.predict([point])[0][0] == pytest.approx(height(point), abs=0.05)


def test_a_region_with_no_full_exposure_says_so_and_gets_one_before_the_end():
    search, detector = Search(GRID, scout=SCOUT, budget=100 * 0.225 + 5), Detector(sd=0.002)
    for point in GRID.points[(GRID.points % 2 == 0).all(axis=1)]:
        search.tell(point, *detector(point, 1 / 8), exposure=1 / 8)
    assert [region.step for region in search.regions()] == [None] * 3
    assert np.isnan(search.best_value())
    run(search, detector)
    assert [region.step >= 100 for region in search.regions()] == [True] * 3


@pytest.mark.parametrize("had", [lambda asked: 0.9 * asked, lambda asked: max(asked, 0.25)])
def test_a_detector_that_rounds_is_believed(had):
    search, detector, spent = Search(GRID, scout=SCOUT, budget=15), Detector(), 0
    while search.spent < 15:
        exposure = had((pick := search.ask()).exposure)
        search.tell(pick, *detector(pick.point, exposure), exposure=exposure)
        spent += exposure + 0.1
    assert search.spent == pytest.approx(spent) and search.regions()[0].step is not None


def test_time_lost_in_each_step_makes_the_exposures_longer():
    def usual(overhead):
        search, detector, taken = Search(GRID, scout=SCOUT, budget=900), Detector(), []
        for _ in range(30):
            taken.append((pick := search.ask()).exposure)
            search.tell(pick, *detector(pick.point, taken[-1]), seconds=taken[-1] + overhead)
        assert search.overhead == pytest.approx(overhead)
        return np.median(taken[15:])

    assert usual(0.02) <= 1 / 8 and usual(20) == 1


def test_a_constraint_keeps_the_full_exposures_off_a_grain():
    limit, detector = {"feature": "tilt", "below": 0.62}, Detector()
    search = Search(GRID, scout=SCOUT, budget=20, maximize="line", constraints=[limit])

    def both(point, exposure):
        value, spectrum = detector(point, exposure)
        return {"line": value, "tilt": point[0] / 20 + spectrum[0]}, spectrum

    told = run(search, both)
    assert confirmed(search, told) == {0, 2}
    assert not (places(told)[exposures(told) == 1, 0] > 13).any()


def test_votes_on_short_spectra_keep_the_full_exposures_off_an_artefact():
    class Glowing(Detector):
        def spectrum(self, point):
            return super().spectrum(point) + 1.5 * (point[0] >= 13 and point[1] <= 9)

    search, detector, told = Search(GRID, scout=SCOUT, budget=24, initial=20), Glowing(), []
    for _ in range(20):
        pick = search.ask()
        told.append((pick, *detector(pick.point, pick.exposure)))
        search.tell(*told[-1])
        search.vote(pick, bool(told[-1][2].mean() < 0.8))
    told += run(search, detector)
    glowing = np.array([spectrum.mean() > 0.8 for *_, spectrum in told])
    assert confirmed(search, told) == {0, 2}
    assert set(search.rejected()) == set(np.flatnonzero(glowing))
    assert (exposures(told)[glowing] == 1).sum() <= 1


def test_a_survey_image_leads_it_to_the_grains_sooner():
    image = Survey(height(GRID.points).reshape(20, 20), {"x": (-0.5, 19.5), "y": (-0.5, 19.5)})
    search = Search(GRID, scout=SCOUT, budget=9, survey=image)
    assert confirmed(search, run(search, Detector())) == {0, 1, 2}


def test_explore_scouts_and_takes_each_component_in_full():
    class Mixed(Detector):
        def spectrum(self, point):
            return grains(point) @ LINES + 0.3

    search, detector = Search(GRID, "explore", scout=SCOUT, budget=22), Mixed()
    told = run(search, lambda *asked: (None, detector(*asked)[1]))
    peaks = np.array([component.peak for component in search.components()])
    assert len(told) > 50 and (grains(peaks).max(axis=0) > 0.7).all()
    assert (grains(places(told)[exposures(told) == 1]).max(axis=0) > 0.7).all()
    truth = np.array([detector.spectrum(point) for point in GRID.points])
    assert np.std(search.reconstruct(GRID.points) - truth) < 0.3 * np.std(truth - truth.mean(0))


def test_it_scouts_a_box():
    search = Search(Box({"x": (0, 19), "y": (0, 19)}), scout=SCOUT, budget=12)
    told = run(search, Detector())
    assert len(told) > 20 and confirmed(search, told)


def test_an_excluded_summit_gets_no_full_exposure_and_requests_get_one(scouted):
    search = Search(GRID, scout=SCOUT, budget=12)
    for result in scouted[1][:30]:
        search.tell(*result)
    search.exclude({"x": (0, 8)})
    search.request([19, 19])
    told = run(search, Detector())
    assert told[0][0].exposure == 1 and (places(told)[:, 0] > 8).all()


@pytest.mark.parametrize("value", [None, 0.0, 1e30], ids=["failed", "flat", "huge"])
def test_results_that_say_nothing_do_not_stop_it(value):
    told = run(Search(GRID, scout=SCOUT, budget=8), lambda *asked: (value, None))
    assert len(np.unique(places(told), axis=0)) >= 7


@given(st.floats(1e-3, 1e3), st.floats(1e-4, 1))
def test_the_exposures_rise_from_the_shortest_to_the_full(full, share):
    choices = Scout(full=full, shortest=share * full).exposures
    assert choices[-1] == full and choices[0] in (share * full, full)
    assert (np.diff(choices) >= 0).all() and (choices[1:] / choices[:-1] < 2.03).all()


def test_bad_settings_are_refused_with_the_fix():
    with pytest.raises(ValueError, match="Lower `shortest`"):
        Search(GRID, scout=SCOUT | {"shortest": 2})
    with pytest.raises(ValueError, match="give the budget in seconds"):
        Search(GRID, scout=SCOUT, budget=1)
    with pytest.raises(ValueError, match="`exposure` must be a time above 0"):
        Search(GRID, scout=SCOUT).tell([0, 0], 1, exposure=0)
