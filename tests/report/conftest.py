"""A real browser, and small stores of every shape."""

import json
import os
import shutil
import time

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from labscout.campaign.config.file import read_settings
from labscout.campaign.follow import Follower
from labscout.campaign.opening import open_campaign
from labscout.common.signals import Signal, SpectralAxis
from labscout.instruments import Reading
from labscout.report.beliefs import read_beliefs
from labscout.report.figures import map_png
from labscout.report.page import write_report
from labscout.spectra import Extracted

QUIET = ["background-networking", "component-update", "sync", "quic"]
SHIFT = SpectralAxis(np.linspace(0, 100, 201), "shift", "cm-1")
PLANE = {"axes": {name: {"range": [0, 20], "step": 1, "units": "um"} for name in "xy"}}


@pytest.fixture(scope="module")
def window():
    """One for a whole module, since opening it costs half as much as a page does."""
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        context = browser.new_context(viewport={"width": 1400, "height": 1000})
        context.new_page()  # keeps the window open between tests
        yield context


@pytest.fixture
def visit(window):
    """Open a page. The test fails if its script does, or if it asks another place for anything."""
    trouble = []

    def open_page(url, width=None):
        page, home = window.new_page(), url.partition("?")[0]

        def vet(route):
            if route.request.url.startswith(home):
                route.continue_()
            else:
                trouble.append(route.request.url)
                route.abort()

        page.route("**/*", vet)
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on(
            "console", lambda line: "Security Policy" in line.text and trouble.append(line.text)
        )
        if width:
            page.set_viewport_size({"width": width, "height": 1000})
        page.goto(url)
        return page

    yield open_page
    for page in window.pages[1:]:
        page.close()
    assert not trouble


@pytest.fixture
def report(visit, tmp_path):
    """Write a store's report and open it. The still picture of its map must draw too."""

    def open_report(store):
        follower = Follower(store)
        assert map_png(follower.reader, read_beliefs(follower)).startswith(b"\x89PNG")
        write_report(follower, tmp_path / "report.html")
        return visit((tmp_path / "report.html").as_uri())

    return open_report


@pytest.fixture
def pixel():
    """Where on the screen a place on a plot is; by default, on the main map."""

    def locate(page, x, y, plot="map"):
        box = page.locator(f"#{plot} .nsewdrag").bounding_box()
        (left, right), (bottom, top) = page.evaluate(
            "id => ['xaxis', 'yaxis'].map(axis => byId(id).layout[axis].range)", plot
        )
        return (
            box["x"] + box["width"] * (x - left) / (right - left),
            box["y"] + box["height"] * (top - y) / (top - bottom),
        )

    return locate


def hill(point):
    return float(np.exp(-np.sum((point[:2] - [14, 6]) ** 2) / 40))


def peak_spectrum(point):
    return 10 + 100 * hill(point) * np.exp(-(((SHIFT.values - 50) / 3) ** 2))


@pytest.fixture
def measure(tmp_path):
    """Add steps to a store, by default of a plane with one hill at (14, 6), and return its path.

    `result` gives a point's spectrum, or its values by name, or the reason why it fails.
    """

    def add_steps(steps, result=peak_spectrum, **changes):
        features = {"band": {"kind": "band", "range": [45, 55]}}
        block = {"name": "hill", "store": "hill.zarr", "instrument": PLANE, "features": features}
        block |= {"maximize": "band", "strategy": "ei", "budget": 100, "initial": 8} | changes
        file = tmp_path / "hill.yaml"
        file.write_text(json.dumps({key: value for key, value in block.items() if value}))
        with open_campaign(read_settings(file)) as campaign:
            for _ in range(steps):
                search = campaign.search
                interest = search.filter() if search.filter_due else None
                pick = search.ask()
                campaign.begin_step(pick.point, pick.reason, interest)
                found = result(pick.point)
                if isinstance(found, str):
                    campaign.fail(pick.point, found)
                elif isinstance(found, dict):
                    campaign.finish_step(pick.point, Extracted(found))
                else:
                    now, clipped = time.time(), np.zeros(len(found), dtype=bool)
                    signal = Signal(found, SHIFT, saturated=clipped)
                    reading = Reading(pick.point, {"spectrum": signal}, None, now, now)
                    campaign.record(reading)
                    campaign.finish_step(pick.point, campaign.extract(reading), reading)
            return campaign.path

    return add_steps
