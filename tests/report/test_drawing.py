"""What is drawn, short of a browser: maps, packed numbers and still figures."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from labscout.campaign.follow import Follower
from labscout.campaign.store.reader import StoreReader
from labscout.common.axis import Axis
from labscout.report.beliefs import read_beliefs
from labscout.report.figures import spectrum_figure, vote_sheet
from labscout.report.maps import EMPTY, Canvas
from labscout.report.packing import encode, envelope, rounded
from labscout.search import Box, Pool


def canvas_of(points):
    ends = enumerate(zip(points.min(axis=0), points.max(axis=0), strict=True))
    inputs = [Axis(f"x{n}", low, high) for n, (low, high) in ends]
    return Canvas(inputs, Pool(points), points[:0])


@given(st.integers(0, 1000), st.integers(1, 8), st.integers(1, 60), st.sampled_from([0, 1, 6]))
def test_every_map_of_a_pool_shows_candidates_near_where_they_are(seed, inputs, count, decimals):
    rng = np.random.default_rng(seed)
    points = rng.random((count, inputs)).round(decimals)
    canvas = canvas_of(points)
    merit = rng.random(len(canvas.points))
    assert {*map(tuple, canvas.points)} <= {*map(tuple, points)}
    for chart in canvas.maps(merit):
        assert (chart.cells != EMPTY).any()
        for axis, centres in zip(chart.axes, np.meshgrid(*chart.ticks), strict=True):
            assert np.nanmax(np.abs(chart.layer(canvas.points[:, axis]) - centres)) <= 0.2 + 1e-9
        if inputs > 2:
            assert np.nanmax(chart.layer(merit)) == merit.max()


def test_a_recorded_grid_has_a_cell_a_point_and_a_hole_stays_empty():
    grid = np.stack(np.meshgrid(np.arange(7.0), 0.1 * np.arange(30.0)), axis=-1).reshape(-1, 2)
    canvas = canvas_of(np.delete(grid, 100, axis=0))
    (chart,) = canvas.maps(np.empty(0))
    expected = np.where(np.arange(len(grid)) == 100, np.nan, grid.sum(axis=1))
    np.testing.assert_array_equal(chart.layer(canvas.points.sum(axis=1)).ravel(), expected)


@pytest.mark.parametrize("strategy", ["discover", "ballet"])
def test_the_region_of_interest_is_the_one_that_the_next_pick_comes_from(measure, strategy):
    store = measure(30, strategy=strategy)
    (chart,) = read_beliefs(Follower(store))["maps"]
    drawn, reader = chart["layers"]["interest"] > 0, StoreReader(measure(1, strategy=strategy))
    x, y = reader.column("target").T.astype(int)
    assert drawn[y[-1], x[-1]] and not drawn.all()
    drawn[y[:-1], x[:-1]] = False
    assert drawn.sum() == reader.column("interest")[-1]


def test_a_fine_grid_is_drawn_at_few_of_its_own_points():
    inputs = [Axis(name, 0, 499.5, 0.5) for name in "xy"]
    canvas = Canvas(inputs, Box([(0, 499.5)] * 2), np.empty((0, 2)))
    assert len(canvas.points) == 10_000
    assert not (canvas.points % 0.5).any()


@given(
    arrays(float, st.tuples(st.just(2), st.integers(1, 80)), elements=st.floats(-1e9, 1e9)),
    st.integers(1, 20),
)
def test_thinning_keeps_each_extreme(spectra, width):
    spectra[0, 1:3] = np.nan
    thin = envelope(spectra, width)
    assert thin.shape[1] <= 2 * -(-spectra.shape[1] // width)
    for extreme in (np.nanmin, np.nanmax):
        np.testing.assert_array_equal(extreme(thin, axis=1), extreme(spectra, axis=1))


@given(st.integers(-12, 12), st.sampled_from([0, 1e6]))
def test_rounding_loses_nothing_visible_at_any_scale(power, offset):
    values = (offset + np.random.default_rng(0).random(50)) * 10.0**power
    assert np.abs(rounded(values) - values).max() < 1e-4 * np.ptp(values)


@given(st.text())
def test_any_text_survives_and_cannot_end_a_script(text):
    encoded = encode({"text": f"</script>{text}", "gap": np.array([np.nan, np.inf])})
    assert "<" not in encoded
    assert json.loads(encoded) == {"text": f"</script>{text}", "gap": [None, None]}


def test_the_vote_sheet_has_room_for_each_step_even_a_failed_one(measure, tmp_path):
    with pytest.raises(ValueError, match="no spectrum"):
        vote_sheet(StoreReader(measure(1, lambda _: "no frame")), [0], tmp_path / "sheet.png")
    vote_sheet(StoreReader(measure(6)), range(7), tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.size == (1500, 440)


def test_a_feature_is_drawn_at_its_range_whatever_its_name(tmp_path):
    axis, out = np.arange(100.0), tmp_path / "spectrum.png"
    values = {"_$a^$": 2.0, "ratio": np.nan}
    spectrum_figure(axis, np.ones(100), "$x^$", {"_$a^$": (0, 10)}, values, out)
    with Image.open(out) as picture:
        red, _, blue = np.asarray(picture.convert("RGB"), dtype=int)[400].T
    band = np.flatnonzero(red - blue > 30) / len(red)
    assert 0.05 < band.min() < band.max() < 0.25
