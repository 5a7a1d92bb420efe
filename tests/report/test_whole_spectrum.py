"""Components, phases, bands and predicted spectra, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect
from plots import drag, named, traces

from labscout.campaign.events import read_log
from labscout.campaign.follow import Follower
from labscout.campaign.store.reader import StoreReader
from labscout.report.live import LivePage
from labscout.spectra.features.band import Band
from labscout.spectra.features.base import Spectrum

AXIS = np.linspace(0, 100, 201)
NO_OBJECTIVE = {"maximize": None, "features": None, "strategy": None, "initial": None}
GRID = np.stack(np.meshgrid(np.arange(21.0), np.arange(21.0)), axis=-1)


def line(centre):
    return 100 * np.exp(-(((AXIS - centre) / 3) ** 2))


def two_species(point):
    """A line at 30 where x is low, and one at 70 where it is high, on a slope."""
    right = 1 / (1 + np.exp(13 - point[0]))
    noise = np.random.default_rng(point.astype(int)).normal(0, 0.5, len(AXIS))
    return 10 + AXIS / 10 + (1 - right) * line(30) + right * line(70) + noise


def heat(page, plot="map"):
    return np.array(traces(page, plot)[0]["z"], dtype=float)


def click_cell(page, pixel, store, near):
    """Click the place furthest from any measurement among those near some x, and return it."""
    places = GRID[3:-3, near - 1 : near + 2].reshape(-1, 2)
    gaps = np.abs(places[:, None] - StoreReader(store).column("target")).max(axis=2).min(axis=1)
    page.mouse.click(*pixel(page, *places[gaps.argmax()]))
    expect(page.locator("#step-title")).to_have_text("Predicted spectrum")
    return places[gaps.argmax()]


def test_with_no_objective_a_report_says_what_is_where(measure, report, pixel):
    measure(40, two_species, **NO_OBJECTIVE)
    store = measure(1, lambda point: two_species(point) + line(50), **NO_OBJECTIVE)
    page, search = report(store), Follower(store).search
    expect(page.locator("#map-title")).to_have_text("Predicted phases")
    expect(page.locator(".column #components tbody tr")).to_have_count(2)
    expect(
        page.locator("#regions, #best, #shrinking, #interest").locator("visible=true")
    ).to_have_count(0)
    phases, doubt = heat(page), heat(page, "sd")
    assert (phases[:, :11] // 1 == 0).all() and (phases[:, 16:] // 1 == 1).all()
    assert doubt[:, 12:15].max() > 0.2 > doubt[:, :6].max()
    peaks = [AXIS[np.argmax(trace["y"])] for trace in traces(page, "component-spectra")[:2]]
    assert peaks == pytest.approx([30, 70], abs=1)
    expect(page.locator("#components td:nth-child(5)")).to_contain_text(["30", "70"])
    expect(page.locator("#misfits tbody td:first-child")).to_have_text(["40"])
    assert named(page, "map", "fits no component")["x"] == [
        StoreReader(store).column("target")[40, 0]
    ]

    place = click_cell(page, pixel, store, near=13)
    expect(page.locator("#step-tags")).to_have_text("not measured")
    predicted = named(page, "spectrum", "prediction")["y"]
    assert predicted == pytest.approx(search.reconstruct(place)[0], abs=0.02)

    cube = search.reconstruct(GRID.reshape(-1, 2)).astype(float)
    drag(page, pixel(page, 61.7, 30, "spectrum"), pixel(page, 75.3, 30, "spectrum"))
    for baseline in (None, "linear"):
        page.set_checked("#baseline", bool(baseline))
        expect(page.locator("#band-feature")).to_contain_text("linear}" if baseline else "]}")
        ends = page.evaluate("page.band.range")
        feature = Band(range=ends, baseline=baseline, despike=False).prepare(AXIS)
        assert ends == pytest.approx([62, 75], abs=0.5)
        expected = [feature(Spectrum(AXIS, one, {})) for one in cube]
        assert heat(page).ravel() == pytest.approx(expected, abs=0.02)

    page.locator("#components .thumbnail").nth(1).click()
    expect(page.locator("#step-title")).to_have_text(f"Step {search.components()[1].step}")
    assert heat(page)[10, [2, 19]] == pytest.approx([0, 1], abs=0.1)
    page.get_by_text("Find more").nth(1).click()
    key, name = page.inner_text("#find-more code").split(": ")
    sought = StoreReader(measure(0, **NO_OBJECTIVE | {key: name}))
    assert sought.column("target")[sought.column(name).argmax(), 0] > 15


def test_the_live_page_maps_any_feature_within_the_area(measure, visit, pixel):
    def grains(point):
        height = sum(np.exp(-np.sum((point - top) ** 2) / 12) for top in ([6, 6], [14, 13]))
        return 10 + height * line(50) + point[1] / 20 * line(80)

    axes = {name: {"range": [0, 20], "step": 1, "units": "um"} for name in "xy"}
    wedge = [{"y": 0, "x": 0}, {"y": 0, "x": 20}, {"y": 20, "x": 20}, {"y": 10, "x": 0}]
    bands = {"band": [45, 55], "<b>tilt</b>": [79, 81]}
    store = measure(
        50,
        grains,
        strategy="sobol",
        instrument={"axes": axes, "area": {"polygon": wedge}},
        features={name: {"kind": "band", "range": ends} for name, ends in bands.items()},
    )
    with LivePage(store) as live:
        page = visit(live.url)
        expect(page.locator("#regions .badge")).to_have_count(2)
        assert np.array_equal(np.isnan(heat(page)), GRID[..., 1] > 10 + GRID[..., 0] / 2)
        edge = named(page, "map", "area")
        assert {*zip(edge["x"], edge["y"], strict=True)} >= {(one["x"], one["y"]) for one in wedge}
        outline = np.array([named(page, "map", "region")[axis] for axis in "xy"], float).T
        gaps = np.linalg.norm(outline[:, None] - [[6, 6], [14, 13]], axis=2).min(axis=1)
        assert np.nanmin(gaps) > 1.5 and np.nanmax(gaps) < 5
        expect(page.locator("#regions")).to_contain_text("µm²")
        expect(page.locator("#overlay .legendtext")).to_have_text(["1", "2"])
        expect(page.locator("#evidence-note")).to_contain_text("Of 50 results")
        checked = traces(page, "evidence")[1]
        assert checked["x"] == pytest.approx(
            StoreReader(store).column("band")[checked["customdata"]]
        )

        page.select_option("#quantity", label="<b>tilt</b>")
        expect(page.locator("#map .cbtitle")).to_have_text("<b>tilt</b>")
        assert heat(page)[[2, 15], 15] == pytest.approx([19.5, 81.4], abs=3)

        click_cell(page, pixel, store, near=17)
        expect(page.locator("#step-controls")).to_be_hidden()
        page.keyboard.press("b")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#step-controls")).to_be_visible()
        page.keyboard.press("g")
        expect(page.locator("#step-tags")).to_have_text("voted good")
    assert len(read_log(store)) == 1


@pytest.mark.parametrize("names", ["x", "xyz"])
def test_phases_are_drawn_in_one_input_and_in_three(measure, report, names):
    box = {"instrument": {"axes": {name: {"range": [0, 20]} for name in names}}} | NO_OBJECTIVE
    expect(report(measure(0, **box)).locator("#map-note")).to_contain_text("Nothing has been")
    page = report(measure(24, two_species, **box))
    expect(page.locator("#map-title")).to_have_text("Predicted phases")
    assert np.nanmean(heat(page)[:, [0, -1]] // 1, axis=0) == pytest.approx([0, 1], abs=0.1)
    page.select_option("#quantity", label="component 2")
    expect(page.locator("#map-title")).to_have_text("Predicted component 2")


def test_a_blank_sample_says_so_and_has_no_panel_of_components(measure, report):
    def blank(point):
        return np.random.default_rng(point.astype(int)).normal(10, 1, len(AXIS))

    page = report(store := measure(30, blank, strategy="sobol"))
    expect(page.locator("#findings strong")).to_contain_text("nothing stands out from the noise")
    colours = page.evaluate("byId('map').layout.coloraxis")
    values = StoreReader(store).column("band")
    assert [colours["cmin"], colours["cmax"]] == pytest.approx([values.min(), values.max()])
    expect(page.locator("#map .annotation")).to_have_count(0)
    expect(page.locator("#components, #phases, #quantity").locator("visible=true")).to_have_count(0)
    expect(page.locator("#shrinking")).to_be_hidden()
