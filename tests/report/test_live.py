"""The live page's server, and the page on a store that grows."""

import socket

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from plots import drag

from labscout.campaign.events import read_log, votes
from labscout.campaign.store.reader import StoreReader
from labscout.campaign.store.state import State, write_state
from labscout.report import feed
from labscout.report.live import LivePage


def ask(live, path, method="GET", **options):
    url = httpx.URL(live.url).copy_with(path=path).copy_merge_params(options.pop("params", {}))
    return httpx.request(method, url, trust_env=False, timeout=60, **options)


def test_every_request_needs_the_secret_and_our_own_origin(measure):
    store = measure(2)
    reads = [("GET", path) for path in ("/", "/facts", "/beliefs", "/spectra")]
    with LivePage(store) as live, LivePage(store) as other:
        assert httpx.URL(live.url).host == "127.0.0.1"
        tokens = ["", "é", httpx.URL(other.url).params["token"]]
        wrong = [{"params": {"token": token}} for token in tokens]
        wrong += [{"headers": {"Origin": other.url.partition("/?")[0]}}]
        wrong += [{"headers": {"Origin": "null"}}, {"headers": {"Host": "lab.example"}}]
        for method, path in [*reads, ("POST", "/events")]:
            for mistake in wrong:
                assert ask(live, path, method, json={"kind": "pause"}, **mistake).status_code == 403
        assert not read_log(store)
        assert ask(live, "/events", "POST", json={"kind": "pause"}).status_code == 200
    assert [event.kind for _, event in read_log(store)] == ["pause"]
    with pytest.raises(httpx.ConnectError):
        ask(live, "/")


def test_a_mistaken_act_is_explained_and_not_stored(measure):
    store = measure(2)
    mistakes = {
        "no step 7": {"kind": "strike", "step": 7},
        "outside the campaign's range": {"kind": "request", "point": [3, 21]},
        "no axis 'z'": {"kind": "exclude", "area": {"z": [0, 1]}},
        "at most 2000": {"kind": "pause", "note": "x" * 2001},
    }
    with LivePage(store) as live:
        for words, event in mistakes.items():
            answer = ask(live, "/events", "POST", json=event)
            assert (answer.status_code, words in answer.text) == (400, True)
    assert not read_log(store)


def test_a_port_in_use_is_named(measure):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(OSError, match=f"Port {port}"), LivePage(measure(0), port):
            pass


def test_measurements_never_wait_for_the_model(measure):
    with LivePage(measure(9)) as live:
        with live.follower() as follower:
            assert follower.search.steps == 9
            measure(1)
            assert len(ask(live, "/facts").json()["rows"]) == 10
        with live.follower() as follower:
            assert follower.search.steps == 10


def test_rows_are_sent_once_unless_they_were_recomputed(measure):
    with LivePage(measure(3)) as live:
        first = ask(live, "/facts").json()
        had = {"edition": first["edition"], "start": first["settled"]}
        assert ask(live, "/facts", params=had).json()["rows"] == []
        measure(0, features={"band": {"kind": "band", "range": [0, 10]}})
        again = ask(live, "/facts", params=had).json()["rows"]
    assert [row["values"][0] for row in again] == pytest.approx([10, 10, 10])


def test_the_page_outlives_a_failing_model_and_says_when_its_server_is_gone(
    measure, visit, monkeypatch
):
    with LivePage(measure(9)) as live:
        with monkeypatch.context() as patch:
            patch.setattr(feed, "read_beliefs", lambda _: 1 / 0)
            page = visit(live.url)
            expect(page.locator("#model-error")).to_contain_text("division by zero")
            expect(page.locator("#map-title")).to_have_text("Measured band")
            expect(page.locator("#step-title")).to_have_text("Step 8")
        measure(1)
        expect(page.locator("#map-title")).to_have_text("Predicted band")
        expect(page.locator("#model-error")).to_be_hidden()
    expect(page.locator("#offline")).to_contain_text("labscout watch")


def test_a_new_measurement_keeps_the_zoom_and_the_chosen_step(measure, visit, pixel):
    store = measure(10)
    with LivePage(store) as live:
        page = visit(live.url)
        expect(page.locator("#map-title")).to_have_text("Predicted band")
        page.mouse.click(*pixel(page, *StoreReader(store).column("target")[3]))
        expect(page.locator("#step-title")).to_have_text("Step 3")
        drag(page, pixel(page, 5, 5), pixel(page, 15, 15))
        measure(3)
        expect(page.locator("#count")).to_contain_text("13 of 100")
        expect(page.locator("#map-note")).not_to_contain_text("behind")
        assert page.evaluate("byId('map').layout.xaxis.range") == pytest.approx([5, 15], abs=0.3)
        expect(page.locator("#step-title")).to_have_text("Step 3")
        page.keyboard.press("b")
        expect(page.locator("#step-tags")).to_have_text("voted bad")
    assert votes(read_log(store)) == {3: False}


def test_a_request_and_an_exclusion_decide_the_next_points(measure, visit, pixel):
    store = measure(10)
    with LivePage(store) as live:
        page = visit(live.url)
        expect(page.locator("#map-title")).to_have_text("Predicted band")
        page.click("#exclude-tool")
        drag(page, pixel(page, 8.5, 0.5), pixel(page, 19.5, 12.5))
        page.click("#confirm-send")
        expect(page.locator("#said")).to_contain_text("Exclude x from 8.")
        page.click("#request-tool")
        page.mouse.click(*pixel(page, 2, 17))
        page.locator("#confirm-fields input").first.fill("25")
        page.click("#confirm-send")
        expect(page.locator("#confirm-error")).to_contain_text("outside the campaign's range")
        page.locator("#confirm-fields input").first.fill("3")
        page.click("#confirm-send")
        expect(page.locator("#said")).to_contain_text("Measure x = 3 µm, y = 17 µm")
        expect(page.locator("#map .legend")).to_contain_text("asked for")
    targets = StoreReader(measure(8)).column("target", 10)
    assert targets[0].tolist() == [3, 17]
    assert not np.all((targets >= [9, 1]) & (targets <= [19, 12]), axis=1).any()


def test_the_page_cannot_lift_a_hold(measure, visit):
    store = measure(2)
    write_state(store, State(phase="held", detail="STOP was pressed."))
    with LivePage(store) as live:
        page = visit(live.url)
        expect(page.locator("#detail")).to_contain_text("labscout resume")
        expect(page.locator("#resume")).to_be_hidden()
