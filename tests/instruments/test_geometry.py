"""Areas, and axes that follow the others."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline
from PIL import Image

from labscout.campaign import load
from labscout.campaign.plan import Plan
from labscout.common.area import area_from
from labscout.instruments import Fault, Held, InstrumentSettings, Refusal
from labscout.search import Box, Circle, Grid, Mask, Polygon, Search
from rig import labscout, run, write_campaign

XY = ("x", "y")
PIXELS = np.array([[1, 0, 0, 1], [1, 1, 0, 0]], bool)
AREAS = [
    Circle(XY, (4, 6), 3),
    Polygon(XY, [(0, 0), (10, 0), (10, 10), (5, 2), (0, 10)]),
    Mask(XY, PIXELS, [(1, 9), (8, 2)]),
]
TILTED = [{"x": x, "y": y, "z": 0.2 * x - 0.1 * y} for x, y in ((1, 1), (11, 1), (6, 11))]


def layout_with(area=None, **z):
    axes = {name: {"range": [1, 11]} for name in XY} | {"z": {"range": [-2, 3]} | z}
    layout = InstrumentSettings(python="own:measure", axes=axes, area=area).layout()
    layout.check()
    return layout


@given(st.integers(0, 10**6), st.integers(3, 12))
def test_a_polygon_holds_what_matplotlib_says_and_its_own_edges(seed, count):
    rng = np.random.default_rng(seed)
    corners, points = rng.normal(size=(count, 2)) * [1e-3, 50], rng.normal(size=(300, 2))
    polygon, points = Polygon(XY, corners), points * [1e-3, 50]
    assert np.array_equal(polygon.holds(points, XY), Outline(corners).contains_points(points))
    assert polygon.holds(np.vstack([corners, (corners[1:] + 2 * corners[:-1]) / 3]), XY).all()


def test_a_mask_lies_as_its_extent_says():
    points = np.array([(2, 7), (4, 7), (8, 7), (8, 3), (4, 3), (1, 8), (0.9, 8), (2, 8.1)])
    expected = [True, False, True, False, True, True, False, False]
    assert AREAS[2].holds(points, XY).tolist() == expected
    assert AREAS[2].holds(points[:, ::-1], XY[::-1]).tolist() == expected


@pytest.mark.parametrize("area", AREAS, ids=lambda area: type(area).__name__)
def test_an_outline_encloses_the_area_also_after_it_was_stored(area):
    points, area = np.random.default_rng(0).uniform(0, 10, (2000, 2)), area_from(area.as_arrays())
    enclosed = sum(Outline(ring).contains_points(points) for ring in area.outlines()) % 2
    assert (enclosed != area.holds(points, XY)).mean() < (0.1 if isinstance(area, Mask) else 0.002)


@pytest.mark.parametrize("steps", [{}, {"x": 0.5}, {"x": 0.5, "y": 0.5}], ids=len)
@pytest.mark.parametrize(
    ("area", "strategy"), [*zip(AREAS, ("discover", "raster", "optimize"), strict=True)]
)
def test_a_search_keeps_to_the_area_though_the_best_lies_outside(area, strategy, steps):
    space = Box(dict.fromkeys(XY, (0, 10)), steps).within(area)
    search = Search(space, strategy, budget=9, initial=6)
    for _ in range(9):
        pick = search.ask()
        assert area.holds(pick.point[None], XY)[0]
        search.tell(pick, -np.hypot(*(pick.point - (5, 10))))
    with pytest.raises(ValueError, match="outside"):
        search.request([5, 10])


def test_an_area_and_a_sum_both_bind():
    grid = Grid(dict.fromkeys(XY, range(11))).within(AREAS[0])
    space = Search(grid, constraints=[{"sum": XY, "below": 7}]).space
    assert space.candidates.points.tolist() == [[4, 3], [2, 4], [3, 4], [2, 5], [1, 6]]


def test_an_area_that_misses_the_ranges_is_refused():
    for steps, words in (({}, "fills 0.0%"), ({"x": 1, "y": 1}, "No candidate lies in the area")):
        with pytest.raises(ValueError, match=words):
            Box(dict.fromkeys(XY, (20, 30)), steps).within(AREAS[0])


def test_a_campaign_keeps_to_a_mask_and_its_store_needs_no_file(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "mask.png")
    area = {"mask": "mask.png", "extent": {"x": [-0.5, 15.5], "y": [15.5, -0.5]}}
    file = write_campaign(tmp_path, instrument={"replay": "map.npz", "area": area}, budget=8)
    run(file)
    x, y = load(tmp_path / "c.zarr").target.values.T
    assert np.where(y > 7, (x < 4) | (x > 11), x < 8).all()
    Image.fromarray(PIXELS | True).save(tmp_path / "mask.png")
    assert "no pixel of" in labscout("check", file, expect=1)
    assert len(Plan.load(tmp_path / "c.zarr").space().candidates) == 128


def test_a_height_map_is_exact_at_its_points_and_keeps_its_tilt_past_the_edge(tmp_path):
    places = [(x, y) for x in (2, 6, 10) for y in (2, 6, 10)]
    rows = [f"{y},{x},{0.1 * x + (x == y == 6)}" for x, y in places]
    (file := tmp_path / "heights.csv").write_text("\n".join(["y,x,z", *rows, "3,3,"]))
    layout = layout_with(height_map=file)
    for point, z in (((6, 6), 1.6), ((8, 6), 1.3), ((10, 2), 1), ((11, 1), 1.1)):
        assert layout.following(np.array(point, float)) == {"z": pytest.approx(z)}
    file.write_text("x,y,z\n5,5,0\n7,5,0\n5,7,1\n7,7,1")
    with pytest.raises(ValueError, match="does not reach x = 1, y = 1"):
        layout_with(height_map=file)
    layout_with({"circle": {"centre": {"x": 6, "y": 6}, "radius": 2}}, height_map=file)
    file.write_text("x,height\n5,0")
    with pytest.raises(ValueError, match="needs a column z"):
        layout_with(height_map=file)


@pytest.mark.parametrize(
    ("z", "words"),
    [
        ({"plane": TILTED[:2]}, "fix no plane"),
        ({"plane": [{"x": n, "y": n, "z": 0} for n in (1, 5, 9)]}, "not on one line"),
        ({"plane": [*TILTED, {"x": 6, "y": 5, "z": 7}]}, "typing mistake"),
        ({"plane": [{"w": 0, "z": 0}, {"w": 1, "z": 0}]}, "but not w"),
        ({"plane": TILTED, "range": [-2, 2]}, "x = 11, y = 1, z would follow to 2.1"),
        ({"plane": TILTED, "step": 1}, "no `step`"),
        ({"height_map": "nowhere.csv"}, "no height map"),
    ],
)
def test_a_surface_that_cannot_be_followed_is_refused(z, words):
    with pytest.raises(ValueError, match=words):
        layout_with(**z)


def test_a_following_axis_is_proved_and_held_like_any_other(sim, take, measure):
    block = sim.block() | {"area": {"circle": {"centre": {"x": 6, "y": 6}, "radius": 5}}}
    block["axes"]["z"] = {"motor": "SIM:focus", "range": [-2, 3], "limits": [-9, 9]}
    block["axes"]["z"]["plane"] = TILTED
    it = take(InstrumentSettings(**block), origin={"z": 2})
    try:
        assert measure(it, (9, 4)).logged == {"z": pytest.approx(1.4)}
        assert sim.get("focus.RBV") == pytest.approx(3.4) and len(it.speeds) == 2
        with pytest.raises(Refusal, match="outside the `area`"):
            it.move((1, 1))
        sim.client.put("SIM:focus", 1)
        with pytest.raises(Fault, match=r"z \(SIM:focus\) is at 1, not at 3.4"):
            it.acquire((9, 4))
        assert it.acquire(None).logged == {"z": pytest.approx(-1)}
        sim.put("focus.STOP", 1)
        with pytest.raises(Held):
            it.move((6, 6))
    finally:
        sim.client.put("SIM:focus", 0)


@pytest.mark.parametrize(
    ("row", "count", "words"),
    [
        ("1,1,1\n", 100_001, "100,001 heights"),
        ("1,1,1\r", 10**6, "100,000 rows"),
        ("1,", 10**7, "20 MB"),
    ],
)
def test_a_height_map_past_its_limits_is_refused(tmp_path, row, count, words):
    (file := tmp_path / "heights.csv").write_text("x,y,z\n" + row * count)
    with pytest.raises(ValueError, match=words):
        layout_with(height_map=file)


def test_a_polygon_past_its_limit_is_refused():
    with pytest.raises(ValueError, match="at most 1000"):
        layout_with({"polygon": [{"x": n, "y": n * n} for n in range(1001)]}, plane=TILTED)


def test_a_function_that_was_sent_nowhere_measures_within_the_area(tmp_path, monkeypatch, take):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text("measure = lambda point, _: [point[n] for n in 'xyz']")
    axes = {name: {"range": [1, 11], "step": 1} for name in XY}
    axes["z"] = {"range": [-2, 3], "plane": TILTED}
    area = {"circle": {"centre": {"x": 9, "y": 6}, "radius": 1}}
    it = take(InstrumentSettings(python="own:measure", axes=axes, area=area))
    assert it.acquire(None).spectrum == pytest.approx([8, 6, 1])
    it.move((10, 6))
    assert it.acquire(None).spectrum == pytest.approx([10, 6, 1.4])
