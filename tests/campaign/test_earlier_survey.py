"""An earlier store, a map file or a table as a campaign's survey image."""

import numpy as np
import pytest

from labscout.campaign.build import make_plan, recorded_map
from labscout.campaign.config.file import read_settings
from rig import run, two_bands, write_campaign


def first_pick(folder, **survey):
    settings = read_settings(write_campaign(folder, "next.yaml", store="next.zarr", survey=survey))
    return make_plan(settings, recorded_map(settings)).search().ask().point


def test_the_first_pick_is_where_earlier_results_were_best(tmp_path):
    run(write_campaign(tmp_path, budget=20, strategy="sobol"))
    two_bands().save(tmp_path / "quick.npz")
    cells = np.indices((6, 6)).reshape(2, -1).T * 3
    rows = [f"{x},{y},{-np.hypot(x - 12, y - 6)}" for x, y in cells]
    (tmp_path / "scan.csv").write_text("\n".join(["x,y,height", *rows]))
    assert np.abs(first_pick(tmp_path, results="c.zarr") - 4).max() <= 2
    assert first_pick(tmp_path, results="quick.npz").tolist() == [4, 4]
    assert first_pick(tmp_path, results="scan.csv", feature="height") == pytest.approx(
        [12, 6], abs=1
    )
    with pytest.raises(ValueError, match="set `feature` to one that"):
        first_pick(tmp_path, results="c.zarr", feature="absent")
    with pytest.raises(ValueError, match="or else `results`"):
        first_pick(tmp_path, results="c.zarr", extent={"x": [0, 1], "y": [0, 1]})
