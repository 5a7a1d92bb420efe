"""Short exposures, time, dose and drift on the page."""

import numpy as np
import pytest
from playwright.sync_api import expect
from plots import named, traces

from labscout.campaign import load
from labscout.campaign.store import side_readings
from labscout.campaign.store.reader import StoreReader
from rig import run, status, write_campaign


def test_short_exposures_are_told_apart_and_drift_is_plotted(tmp_path, report):
    instrument = {"replay": "map.npz", "detector": {"exposure": 2}}
    scout = {"shortest": 0.125, "overhead": 0.2}
    run(write_campaign(tmp_path, instrument=instrument, scout=scout, budget="20s"))
    store = tmp_path / "c.zarr"
    defined = StoreReader(store).attrs["feature_settings"]
    for level in (50, 51, 70):
        about = {"point": [1, 1], "values": {"a": [level - 1, level + 1]}, "definitions": defined}
        side_readings.save(store, side_readings.SideReading(kind="revisit", step=0, **about), {})
    page, data, said = report(store), load(store), status(store)
    short = data.exposure.values < 1.5
    expect(page.locator("#count")).to_have_text(said["tally"])
    expect(page.locator("#effort")).to_contain_text("with a dose of")
    assert named(page, "map", "short exposure")["customdata"] == np.flatnonzero(short).tolist()
    assert named(page, "map", "measured")["customdata"] == np.flatnonzero(~short).tolist()
    assert traces(page, "best")[1]["y"] == [*np.maximum.accumulate(data.a.values[~short])]
    page.evaluate("step => choose(step)", int(short.argmax()))
    expect(page.locator("#step-tags")).to_have_text("short exposure")
    assert traces(page, "drift-0")[0]["y"] == pytest.approx([50, 51, 70])
    expect(page.locator("#findings")).to_contain_text("a drifted from 50 to 70")
