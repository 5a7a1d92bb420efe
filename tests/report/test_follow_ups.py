"""Follow-up stages on the page."""

import numpy as np
import pytest
from playwright.sync_api import expect
from plots import named, traces

from labscout.campaign import load
from labscout.campaign.events import Strike, post
from labscout.campaign.store.reader import StoreReader
from labscout.report.live import LivePage
from rig import run, write_campaign


def test_each_is_drawn_in_its_place_and_up_close(tmp_path, visit):
    stages = [
        {"at": "regions", "top": 2, "repeats": 2},
        {"around": "regions", "top": 1, "size": {"x": 4, "y": 2}, "step": 1},
    ]
    run(write_campaign(tmp_path, budget=25, strategy="sobol", then=stages))
    store = tmp_path / "c.zarr"
    (name,) = StoreReader(store).objectives
    spots, grid = load(store, stage=1), load(store, stage=2, place=1)
    with LivePage(store) as live:
        for page in (visit((tmp_path / "c.report.html").as_uri()), visit(live.url)):
            expect(page.locator("#follow-ups h2")).to_have_text(["Stage 1", "Stage 2, region 1"])
            marks = named(page, "map", "followed up")
            assert {*zip(marks["x"], marks["y"], strict=True)} == {*map(tuple, spots.target.values)}
            first = named(page, "follow-up-0", "region 1")["y"]
            assert first == pytest.approx(spots.spectrum.values[0], abs=0.01)
            order = np.lexsort(grid.target.values.T[::-1])
            for scan in (named(page, "map", "stage 2, region 1"), traces(page, "follow-up-1")[0]):
                assert [scan["x"], scan["y"]] == grid.target.values[order].T.tolist()
                assert scan["z"] == pytest.approx(grid[name].values[order], abs=0.01)
        post(StoreReader(store).stages()[1].path, Strike(step=0))
        page.wait_for_function(
            "n => byId('follow-up-1').data[0].z.length === n", arg=len(order) - 1
        )
