"""The survey image under the points, and a step's frames and scalar signals."""

import base64
import io
import itertools

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import station
from labscout.campaign.config.file import read_settings
from labscout.campaign.opening import open_campaign
from labscout.campaign.plan import Plan
from labscout.campaign.store.reader import StoreReader
from labscout.common.axis import Axis
from labscout.report.live import LivePage
from labscout.report.pictures import binned, pack_survey
from rig import labscout, status


@pytest.mark.parametrize("colour", [False, True])
def test_the_survey_lies_as_the_map_does_however_it_was_given(colour):
    """The image is bright at low x and high y, and unknown in the opposite corner."""
    inputs = [Axis("x", 0, 30), Axis("y", 0, 20)]
    for names, *ways in itertools.product(["xy", "yx"], [1, -1], [1, -1]):
        edges = {"x": (0, 30)[:: ways[0]], "y": (0, 20)[:: ways[1]]}
        centres = {"x": np.array([5, 15, 25])[:: ways[0]], "y": np.array([5, 15])[:: ways[1]]}
        at = dict(zip(names, np.meshgrid(*(centres[name] for name in names)), strict=True))
        image = np.where((at["x"] == 25) & (at["y"] == 5), np.nan, (at["x"] < 9) & (at["y"] > 9))
        image = np.dstack([image, 0 * image, 0 * image]) if colour else image
        extent = {name: edges[name] for name in names}
        packed = pack_survey(Plan(inputs, {}, [], survey_extent=extent, arrays={"survey": image}))
        png = Image.open(io.BytesIO(base64.b64decode(packed["source"].partition(",")[2])))
        red, green, _, opaque = np.moveaxis(np.asarray(png.convert("RGBA")), 2, 0).tolist()
        assert (packed["x"], packed["y"]) == ([0, 30], [0, 20])
        assert red == [[255, 0, 0], [0, 0, 0]] and green[0][0] == (0 if colour else 255)
        assert opaque == [[255, 255, 255], [255, 255, 0]]


def test_a_large_frame_becomes_the_means_of_its_known_pixels():
    small, bins = binned(np.full((1043, 5), 65535, "uint16"), 256)
    assert (small.shape, bins) == ((209, 5), [5, 1]) and (small == 65535).all()
    small, _ = binned(np.array([[1, 3, np.nan], [np.nan, 5, np.nan], [2, 4, 7]]), 2)
    np.testing.assert_array_equal(small, [[3, np.nan], [3, 7]])


def test_a_station_shows_its_survey_frames_and_scalars(tmp_path, visit, pixel):
    image = np.zeros((8, 8, 3))
    image[4:7, 1:4, 0] = 1  # red around (2, 5)
    np.save(tmp_path / "survey.npy", image)
    survey = {"image": "survey.npy", "extent": {"x": [-0.5, 7.5], "y": [-0.5, 7.5]}}
    file = station.write_station(tmp_path, survey=survey, budget=30)
    with open_campaign(read_settings(file)) as campaign:
        station.measure(campaign, 1, lambda _: None)
        station.measure(campaign, 20)
    reader, step = StoreReader(campaign.path), status(campaign.path)["regions"][0]["step"]
    labscout("report", file, "--out", report := tmp_path / "report.html")

    def frame_of(page, step):
        page.evaluate("step => choose(step)", step)
        stored = reader.column("cam", step, step + 1)[0].tolist()
        same = "z => String(byId('frame-0')?.data?.[0].z.flat().map(Math.round)) === String(z)"
        page.wait_for_function(same, arg=stored)
        i0 = 10 + reader.column("target")[step, 1]
        expect(page.locator("#step-facts")).to_contain_text(f"i0 = {i0:g} nA")
        expect(page.locator("#spectrum .ytitle")).to_have_text("raw spec")

    with LivePage(campaign.path) as live:
        offline, online = visit(report.as_uri()), visit(live.url)
        for page in (offline, online):
            frame_of(page, step)
            expect(page.locator("#map .hm")).to_have_count(1)
            page.click("#survey")
            expect(page.locator("#map .imagelayer image")).to_be_visible()
            expect(page.locator("#map .hm")).to_have_count(0)
            screen = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            places = {(1.3, 6.3): (255, 0, 0), (3.7, 6.3): (0, 0, 0), (1.3, 3.3): (0, 0, 0)}
            assert {at: screen.getpixel(pixel(page, *at)) for at in places} == places
        frame_of(online, 1 if step != 1 else 2)
        for page in (offline, online):
            page.evaluate("choose(0)")
            expect(page.locator("#frame-0")).to_be_hidden()
        expect(offline.locator("#frames-note")).to_contain_text("only the regions' frames")
