"""The report, opened from its file in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect
from plots import named, traces

from labscout.campaign.events import Strike, Vote, post
from labscout.campaign.follow import Follower
from labscout.campaign.store.reader import StoreReader
from labscout.report import page as report_page

MARKUP = "</script><b>x</b> %{y} $a^$ &lt;"


def test_it_shows_the_map_the_regions_and_any_step(measure, report, pixel):
    measure(12)
    post(measure(1, lambda _: "the motor stalled"), Vote(votes={0: False, 1: True}))
    post(store := measure(12), Strike(step=2, note="dust"))
    page, record = report(store), StoreReader(store)
    heat = traces(page, "map")[0]
    row, column = np.unravel_index(np.argmax(heat["z"]), np.shape(heat["z"]))
    assert (heat["x"][column], heat["y"][row]) == pytest.approx((14, 6), abs=1)
    assert "x = 14 µm" in page.inner_text("#regions tbody tr").replace("\xa0", " ")
    steps = {"voted bad": [0], "voted good": [1], "struck out": [2], "failed": [12]}
    assert {name: named(page, "map", name)["customdata"] for name in steps} == steps
    assert traces(page, "best")[1]["y"][-1] == np.nanmax(record.column("band")[3:])
    assert traces(page, "shrinking")[0]["y"] == record.column("interest")[8:].tolist()
    assert traces(page, "firstGate")[0]["z"] != traces(page, "gate")[0]["z"]
    expect(page.locator("#failures")).to_contain_text("the motor stalled")
    expect(page.locator("#pause, #strike, #request-tool")).to_have_count(0)

    page.mouse.click(*pixel(page, *record.column("target")[5]))
    expect(page.locator("#step-title")).to_have_text("Step 5")
    expect(page.locator("#step-facts")).to_contain_text(record.column("reason")[5])
    expect(page.locator("#spectrum .legend")).to_contain_text(f"{record.column('band')[5]:.6g}")
    assert traces(page, "spectrum")[0]["y"] == pytest.approx(record.column("spectrum")[5], abs=0.01)
    assert page.evaluate("byId('spectrum').layout.shapes.map(s => [s.x0, s.x1])") == [[45, 55]]


def test_a_large_report_thins_its_spectra_but_not_the_regions(measure, report, monkeypatch):
    monkeypatch.setattr(report_page, "SPECTRUM_POINTS", 1000)
    page = report(measure(14))
    expect(page.locator("#spectrum .ytitle")).to_have_text("raw signal")
    assert len(traces(page, "spectrum")[0]["y"]) == 201
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#spectrum .ytitle")).to_have_text("raw signal (thinned)")
    assert len(traces(page, "spectrum")[0]["y"]) <= 1000 / 14


def test_an_empty_store_and_one_of_failures_alone(measure, report):
    page = report(measure(0))
    expect(page.locator("#map-note")).to_contain_text("Nothing has been measured")
    page = report(measure(10, lambda _: "no frame"))
    assert named(page, "map", "failed")["customdata"] == list(range(10))
    expect(page.locator("#regions")).to_contain_text("None found")
    expect(page.locator("#step-facts")).to_contain_text("no frame")


def test_one_input_is_a_curve_and_the_best_may_be_the_lowest(measure, report):
    line = {"instrument": {"axes": {"T": {"range": [300, 600]}}}, "features": None}
    store = measure(
        12, lambda p: {"loss": (p[0] - 400) ** 2}, maximize=None, minimize="loss", **line
    )
    page = report(store)
    curve = traces(page, "map")[2]
    assert curve["x"][np.argmin(curve["y"])] == pytest.approx(400, abs=10)
    assert traces(page, "best")[1]["y"][-1] == StoreReader(store).column("loss").min()


def test_many_inputs_open_on_the_two_that_matter(measure, report):
    box = {"axes": {name: {"range": [0, 1]} for name in "abcd"}}
    store = measure(25, lambda p: {"band": p[1] - p[3]}, instrument=box, features=None)
    page = report(store)
    expect(page.locator("#map .xtitle, #map .ytitle")).to_have_text(["b", "d"])
    page.select_option("#pair", label="a and c")
    expect(page.locator("#map .xtitle, #map .ytitle")).to_have_text(["a", "c"])


def test_markup_in_names_and_notes_is_text(measure, report, tmp_path):
    rows = [f"{kind},{heat}" for kind in ("water", MARKUP) for heat in range(8)]
    (tmp_path / "table.csv").write_text("\n".join([f"kind {MARKUP},heat", *rows]))
    names = {"name": MARKUP, "sample": MARKUP, "maximize": MARKUP, "candidates": "table.csv"}
    names["inputs"] = [f"kind {MARKUP}", "heat"]
    measure(9, lambda point: {MARKUP: point.sum()}, instrument=None, features=None, **names)
    store = measure(1, lambda _: MARKUP, instrument=None, features=None, **names)
    post(store, Strike(step=0, note=MARKUP))
    page = report(store)
    for place in (
        "h1",
        "#goal",
        "#said",
        "#failures",
        "#ranked",
        "#untried",
        "#effects",
        "#best .ytitle",
        "#map .cbtitle",
    ):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#map .xtitle")).to_have_text(f"kind {MARKUP}")
    expect(page.locator("#map .xtick").filter(has_text=MARKUP)).to_have_count(1)
    expect(page.locator("main b")).to_have_count(0)


def test_the_front_and_the_limits_are_those_of_the_measurements(measure, report):
    def trade(point):
        return {"gain": point[0], "cost": point[0] + point[1], "heat": point[1]}

    goals = {"strategy": "pareto", "maximize": "gain", "minimize": "cost", "features": None}
    store = measure(9, trade, constraints=[{"feature": "heat", "above": 4.5}], **goals)
    page, (x, y) = report(store), StoreReader(store).column("target").T
    beaten = [
        ((x >= a) & (x + y <= a + b) & (y > 4.5)).sum() > 1 for a, b in zip(x, y, strict=True)
    ]
    front = np.flatnonzero((y > 4.5) & ~np.array(beaten))
    assert sorted(named(page, "front", "front")["customdata"]) == front.tolist()
    assert named(page, "map", "outside the limits")["customdata"] == [*np.flatnonzero(y < 4.5)]


def test_a_strategy_marks_its_foci_or_its_outline(measure, report):
    store = measure(9, strategy="sane")
    foci = named(report(store), "map", "foci")
    assert [foci["x"], foci["y"]] == Follower(store).search.marks()["foci"].T.tolist()
    page = report(measure(6, strategy={"kind": "threshold", "level": 30}))
    expect(page.locator("#map .contourlevel path").first).to_be_visible()
    assert named(page, "map", "level 30")["contours"]["start"] == 30
