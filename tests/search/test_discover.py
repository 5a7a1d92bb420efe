import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.search import Box, Grid, Pool, Search
from labscout.search.scoring import Truth
from labscout.search.strategies.discover import YeoJohnson

CENTRES = np.array([[0.2, 0.25], [0.75, 0.3], [0.5, 0.8]])
HEIGHTS = np.array([1.0, 0.8, 0.6])
AXIS = np.linspace(0, 1, 31)


def bumps(point):
    return np.exp(-0.5 * np.square(point[..., None, :] - CENTRES).sum(axis=-1) / 0.08**2) @ HEIGHTS


def run(search, function, steps, noise=0.01):
    rng, picks = np.random.default_rng(0), []
    for _ in range(steps):
        picks.append(pick := search.ask())
        search.tell(pick, function(pick.point) + noise * rng.standard_normal())
    return picks


@pytest.mark.parametrize(
    "space",
    [
        Grid([AXIS, AXIS]),
        Box([(0, 1), (0, 1)]),
        Pool(np.random.default_rng(0).random((1500, 2))),
    ],
    ids=["grid", "box", "scattered"],
)
def test_the_default_strategy_measures_and_reports_every_region(space):
    search = Search(space)
    points = np.array([pick.point for pick in run(search, bumps, 60)])
    regions = search.regions()
    assert np.linalg.norm(points[:, None] - CENTRES, axis=2).min(axis=0).max() < 0.04
    np.testing.assert_allclose([region.peak for region in regions], CENTRES, atol=0.05)
    np.testing.assert_allclose([region.value for region in regions], HEIGHTS, atol=0.12)
    for region, centre in zip(regions, CENTRES, strict=True):
        assert region.probability > 0.8
        assert region.interval[0] - 0.01 < bumps(region.peak) < region.interval[1] + 0.01
        assert 0 < region.interval[1] - region.interval[0] < 0.4
        assert (np.abs(region.extent - centre[:, None]) < 0.1).all()


def test_regions_are_found_much_sooner_than_by_sobol_sampling():
    space = Grid([AXIS, AXIS])
    truth = Truth.of(space.points, bumps(space.points), smooth=False)

    def wait(strategy):
        runs = (run(Search(space, strategy, seed), bumps, 60) for seed in range(3))
        return np.mean([truth.waits([pick.index for pick in picks], 60) for picks in runs])

    assert wait("discover") < 0.65 * wait("sobol")


def test_the_chance_of_an_unfound_region_falls_as_the_map_is_covered():
    search = Search(Grid([AXIS, AXIS]))
    run(search, bumps, 12)
    early = search.unfound()
    run(search, bumps, 150)
    assert early > 0.7
    assert search.unfound() < 0.3


def test_units_and_sign_do_not_change_the_picks():
    plain = Search(Grid([AXIS, AXIS]))
    scaled = Search(Grid([1e3 * AXIS, 5 + AXIS]), minimize="loss")
    expected = [pick.index for pick in run(plain, bumps, 12, noise=0)]
    picks = run(scaled, lambda p: -(2.0**-40) * bumps((p - [0, 5]) / [1e3, 1]), 12, noise=0)
    assert [pick.index for pick in picks] == expected
    low, high = scaled.regions()[0].interval
    assert low < scaled.regions()[0].value < high


@pytest.mark.parametrize("inputs", [1, 3, 8])
def test_any_number_of_inputs_leads_to_the_top(inputs):
    points = np.random.default_rng(1).random((2000, inputs))
    values = -np.square(points - 0.4).sum(axis=1)
    search = Search(Pool(points))
    picks = run(search, lambda p: -np.square(p - 0.4).sum(), 50, noise=0)
    assert max(values[pick.index] for pick in picks) >= np.quantile(values, 0.995)
    assert values[search.space.index(search.regions()[0].peak)] >= np.quantile(values, 0.99)


def test_only_a_saturated_region_is_marked_as_a_lower_bound():
    search = Search(Grid([AXIS, AXIS]))
    for _ in range(60):
        value = bumps((pick := search.ask()).point)
        search.tell(pick, min(value, 0.88), lower_bound=value > 0.88)
    assert [region.lower_bound for region in search.regions()] == [True, False, False]


@given(st.integers(0, 1000), st.floats(-3, 3), st.integers(-12, 12))
def test_the_warp_keeps_order_and_is_undone_by_its_inverse(seed, skew, power):
    normal = np.sort(np.random.default_rng(seed).standard_normal(30))
    values = 10.0**power * (normal + skew * np.exp(skew * normal))
    warp = YeoJohnson(values)
    assert (np.diff(warp.forward(values)) > 0).all()
    np.testing.assert_allclose(
        warp.inverse(warp.forward(values)), values, atol=1e-9 * np.ptp(values)
    )
    assert (np.diff(warp.inverse(np.linspace(-50, 50, 21))) > 0).all()


def test_three_results_in_a_table_of_categories_support_few_regions_and_only_measured_ones():
    names = list("abc")
    points = np.indices((15, 15, 15)).reshape(3, -1).T
    search = Search(Pool(points, names, dict.fromkeys(names, tuple("ABCDEFGHIJKLMNO"))))
    results = {(7, 3, 12): 8.7, (1, 9, 4): 1.0, (13, 14, 0): 0.3}
    for point, value in results.items():
        search.tell(point, value)
    assert [tuple(region.peak) for region in search.regions()] == [(7, 3, 12)]
    assert search.unfound() > 0.5


def test_a_checkpoint_of_the_model_with_one_scale_is_refitted():
    search, fresh = Search(Grid([AXIS, AXIS])), Search(Grid([AXIS, AXIS]))
    for number, point in enumerate(search.space.points[::80]):
        search.tell(point, number % 5)
        fresh.tell(point, number % 5)
    saved = bytes.fromhex("febf27dbd9b64190384ff0609b7519b69c59dca85f247a9c330efe0542f8055f")
    digest = np.frombuffer(saved, dtype=np.uint8)
    search.restore(12, {"digest": digest, "0.theta": np.zeros((1, 5))})
    assert search.ask().index == fresh.ask().index


def test_a_bright_rim_is_one_region_not_several_side_by_side():
    search = Search(Grid([AXIS[::2], AXIS[::2]]))
    run(search, lambda p: (p[0] < 0.6) * (1 + (p[0] > 0.5) * (1 + p[1])), 120)
    assert len(search.regions()) == 1
    np.testing.assert_allclose(search.regions()[0].peak, [0.53, 1], atol=0.14)
