"""What the page's controls post and show, in a browser. The test stands in for the run."""

import shlex
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from plots import drag

from labscout.campaign import events
from labscout.campaign.follow import Follower
from labscout.campaign.store.reader import StoreReader
from labscout.campaign.store.state import State, write_state
from labscout.campaign.store.writer import locked
from labscout.report.live import LivePage
from labscout.report.page import write_report

STARS = "byId('map').data.find(trace => trace.name === 'asked for')?.x ?? []"
SHAPES = "type => byId('map').layout.shapes.filter(shape => shape.type === type)"


def kinds(store):
    return [event.kind for _, event in events.read_log(store)]


def wait_for_votes(store):
    until = time.time() + 3 * 3600 + 20 * 60
    write_state(store, State(phase="waiting", detail="waiting for votes", votes_until=until))


def predicted(page):
    expect(page.locator("#map-title")).to_contain_text("Predicted")
    return page


def ring(page):
    box = page.locator("#ring").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def request(page, pixel, x, y):
    page.click("#request-tool")
    page.mouse.click(*pixel(page, x, y))
    page.click("#confirm-send")


def test_only_a_complete_sheet_ends_a_wait_for_votes(measure, visit):
    store = measure(3)
    write_state(store, State(phase="running"))
    with LivePage(store) as live:
        page = visit(live.url)
        page.click("#open-sheet")
        expect(page.locator("#sheet-note")).to_contain_text("3 of 8 are measured")
        page.click("#rest-good")
        page.click("#sheet-send")
        expect(page.locator("#sheet")).to_be_hidden()
        page.click("#open-sheet")
        page.locator(".card button.bad").nth(2).click()
        wait_for_votes(measure(5))
        expect(page.locator(".card")).to_have_count(8)
        expect(page.locator("#tally")).to_have_text("2 good, 1 bad, 5 without a vote")
        expect(page.locator("#sheet-note")).to_contain_text("3 h ")
        page.click("#sheet-send")
        expect(page.locator("#outlook")).to_contain_text("min left to vote")
        page.evaluate("choose(7)")
        for button in ("#good", "#pause", "#resume", "#open-sheet", "#rest-good"):
            page.click(button)
        assert kinds(store) == ["vote", "vote", "vote", "pause", "resume"]
        page.get_by_text("Send and go on").click()
        expect(page.locator("#said")).to_contain_text("Go on")
    assert kinds(store)[5:] == ["vote", "proceed"]
    assert events.votes(events.read_log(store)) == {step: step != 2 for step in range(8)}


def test_a_wait_for_votes_can_be_given_up(measure, visit):
    wait_for_votes(store := measure(8))
    with LivePage(store) as live:
        page = visit(live.url)
        page.click("#go-on")
        expect(page.locator("#said")).to_be_visible()
    assert kinds(store) == ["proceed"]


def test_only_the_chosen_step_has_a_ring_in_a_report_too(measure, visit, pixel, tmp_path):
    store, report = measure(9), tmp_path / "report.html"
    events.post(store, events.Exclude(area={"x": (0, 1)}))
    events.post(store, events.Reopen(area={"x": (1, 0)}))
    events.post(store, events.Command(kind="proceed"))
    write_report(Follower(store), report)
    targets = StoreReader(store).column("target").tolist()
    with LivePage(store) as live:
        for url in (live.url, report.as_uri()):
            page = predicted(visit(url))
            for step in (1, 4, 6):
                page.mouse.move(*pixel(page, *targets[step]))
                expect(page.locator("#map .hoverlayer")).to_contain_text(f"step {step}:")
                page.mouse.click(*pixel(page, *targets[step]))
                expect(page.locator("#step-title")).to_have_text(f"Step {step}")
            assert ring(page) == pytest.approx(pixel(page, *targets[6]), abs=1)
            assert not page.evaluate(SHAPES, "rect")
            expect(page.locator("#said tbody tr")).to_have_count(3)
        x, y = targets[6]
        drag(page, pixel(page, max(x - 2, 0), max(y - 5, 0)), pixel(page, x + 4, y + 3))
        page.wait_for_function("() => byId('map').layout.xaxis.range.reduce((a, b) => b - a) < 9")
        assert ring(page) == pytest.approx(pixel(page, x, y), abs=1)


def test_stars_stay_until_measured_and_a_futile_request_is_refused(measure, visit, pixel):
    store = measure(9, budget=12)
    events.post(store, events.Exclude(area={"x": (4.8, 9.4)}))
    events.post(store, events.Request(point=[1.3, 18]))
    with LivePage(store) as live:
        page = predicted(visit(live.url))
        request(page, pixel, 3, 18)
        expect(page.locator("#confirm")).to_be_hidden()
        request(page, pixel, 7, 18)
        page.locator("#confirm-fields input").first.fill("4.6")
        page.click("#confirm-send")
        expect(page.locator("#confirm-error")).to_contain_text("x = 5, y = 18, lies in an excluded")
        page.click("#confirm-cancel")
        for count, stars in ((9, [1, 3]), (10, [3]), (12, [])):
            measure(count - StoreReader(store).count, budget=12)
            expect(page.locator("#count")).to_contain_text(f"{count} of 12")
            page.wait_for_function(f"() => String({STARS}) === String({stars})")
        request(page, pixel, 15, 15)
        expect(page.locator("#confirm-error")).to_contain_text("budget of 12 measurements is spent")


def test_an_exclusion_is_checked_and_can_be_undone(measure, visit, pixel):
    with LivePage(store := measure(9)) as live:
        page = predicted(visit(live.url))
        page.click("#exclude-tool")
        page.wait_for_function("() => byId('map').layout.dragmode === 'select'")
        page.mouse.move(*pixel(page, 5, 5))
        page.mouse.down()
        page.mouse.move(*pixel(page, 15, 15), steps=4)
        page.mouse.up()
        tries = {"no point that could": (3.2, 3.8), "leave no point": (0, 20), "": (4, 19)}
        for words, ends in tries.items():
            for number, end in enumerate(ends * 2):
                page.locator("#confirm-fields input").nth(number).fill(str(end))
            page.click("#confirm-send")
            expect(page.locator("#confirm-error")).to_contain_text(words)
        expect(page.locator("#excluded")).to_contain_text("x from 4")
        assert Follower(store).search.excluded(np.array([[14, 6]]))[0]
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#excluded")).to_be_empty()
        assert not page.evaluate(SHAPES, "rect")
    assert kinds(store) == ["exclude", "reopen"]
    assert not Follower(store).search.excluded(np.array([[14, 6]]))[0]


def test_a_run_that_ends_behind_a_hidden_tab_is_not_shown_as_running(measure, visit):
    store = measure(3, store="my hill.zarr")
    write_state(store, State(phase="running"))
    hide = "value => Object.defineProperty(document, 'hidden', {value, configurable: true})"
    with LivePage(store) as live:
        page = visit(live.url)
        expect(page.locator("#stop")).to_be_visible()
        page.evaluate(hide, True)
    write_state(store, State(phase="complete"))
    page.evaluate(hide, False)
    expect(page.locator("#state")).to_have_text("disconnected")
    banner = page.locator("#offline").inner_text()
    assert str(store.with_name("my hill.report.html")) in banner
    assert shlex.split(banner.rpartition("run: ")[2]) == ["labscout", "watch", str(store)]
    for button in ("#stop", "#pause", "#strike", "#request-tool"):
        expect(page.locator(button)).to_be_hidden()


def test_pause_and_stop_show_before_the_step_ends(measure, visit):
    store = measure(3)
    events.post(store, events.Command(kind="stop"))  # of an earlier run
    write_state(store, State(phase="running"))
    with LivePage(store) as live, locked(store):
        page = visit(live.url)
        page.click("#pause")
        expect(page.locator("#outlook")).to_contain_text("Pausing")
        page.click("#stop")
        page.click("#confirm-send")
        expect(page.locator("#outlook")).to_contain_text("Stopping")
        list(events.take_inbox(store, 3))
        expect(page.locator("#said")).not_to_contain_text("after this step")
        expect(page.locator("#outlook")).to_contain_text("Stopping")
        expect(page.locator("#stop")).to_be_hidden()
        write_state(store, State(phase="stopped"))
        expect(page.locator("#outlook")).to_be_hidden()


def test_a_double_click_strikes_once_and_an_error_can_be_dismissed(measure, visit):
    with LivePage(store := measure(3)) as live:
        page = visit(live.url)
        expect(page.locator("#step-title")).to_have_text("Step 2")
        page.click("#strike")
        expect(page.locator("#strike")).to_have_text("Restore")
        page.hover("#strike")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        page.evaluate("byId('note').value = 'x'.repeat(2001)")
        page.click("#good")
        expect(page.locator("#refusal")).to_contain_text("at most 2000")
        page.get_by_role("button", name="Dismiss").click()
        expect(page.locator("#refusal-banner")).to_be_hidden()
    assert kinds(store) == ["strike"]


def four_hills(point):
    centres = np.array([[4, 4], [4, 15], [15, 4], [15, 15]])
    return {
        "calcite_over_the_polymer_background": np.exp(-((point - centres) ** 2).sum(1) / 14).sum()
    }


def test_no_title_and_on_a_phone_no_region_is_cut_off(measure, visit):
    [name] = four_hills(np.zeros(2))
    axes = {
        axis: {"range": [0, end], "step": 1, "units": "um"}
        for axis, end in zip("xy", (44, 20), strict=True)
    }
    features = {name: {"kind": "band", "range": [45, 55]}}
    store = measure(
        90,
        four_hills,
        instrument={"axes": axes},
        features=features,
        maximize=name,
        strategy="sobol",
    )
    events.post(store, events.Vote(votes={0: True, 1: False}))
    with LivePage(store) as live:
        page = predicted(visit(live.url, 1280))
        expect(page.locator("#regions .badge").nth(3)).to_be_attached()
        expect(page.locator("#gate .cbtitle")).to_be_visible()
        cut = """([parts, frame]) => [...document.querySelectorAll(parts)].filter(part => {
            const [a, b] = [part, part.closest(frame)].map(one => one.getBoundingClientRect());
            return a.width && Math.max(b.left - a.left, b.top - a.top,
                                       a.right - b.right, a.bottom - b.bottom) > 1;
        }).map(part => part.textContent)"""
        assert page.evaluate(cut, [".cbtitle text, .ytitle", ".main-svg"]) == []
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("() => byId('map').layout.width < 390")
        assert page.evaluate(cut, [".cbtitle text, .ytitle", ".main-svg"]) == []
        assert page.evaluate(cut, ["#regions td", ".scrolls"]) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
