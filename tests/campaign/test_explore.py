"""A campaign with no objective, from its file to the search for more of one component."""

import numpy as np
import pytest

from labscout.campaign import load
from rig import labscout, run, status, two_bands, write_campaign


def unknown(folder, **changes):
    return write_campaign(folder, **{"features": None, "maximize": None, "budget": 44} | changes)


def test_a_sample_is_explored_resumed_exactly_and_searched_for_one_component(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    output = run(unknown(whole))
    run(unknown(broken, budget=37))
    run(unknown(broken))
    first, second = load(whole / "c.zarr"), load(broken / "c.zarr")
    np.testing.assert_array_equal(first.position, second.position)
    found = status(whole / "c.zarr")["components"]
    [spots] = [one for one in found if np.allclose(one["peak"], [4, 4], atol=1)]
    assert spots["name"] in output and spots["lines"][0] == pytest.approx(30, abs=1)

    assert "Regions found" in run(unknown(whole, maximize=spots["name"], budget=56))
    peaks = [one["peak"] for one in status(whole / "c.zarr")["regions"]]
    np.testing.assert_allclose(peaks, [[4, 4], [12, 11]], atol=1)
    amounts = load(whole / "c.zarr")[spots["name"]].values
    assert amounts[spots["step"]] == pytest.approx(1, abs=0.05) and np.median(amounts) < 0.2

    saved = whole / f"c.{spots['name']}.npz"
    before = dict(np.load(saved))
    saved.unlink()
    run(unknown(whole, maximize=spots["name"], budget=57))
    np.testing.assert_array_equal(np.load(saved)["spectra"], before["spectra"])

    features = {"same": {"kind": "component", "file": str(saved)}}
    run(write_campaign(other := tmp_path / "other", features=features, maximize="same", budget=8))
    data = load(other / "c.zarr")
    assert np.corrcoef(data["same"], data.spectrum[:, 30])[0, 1] > 0.98

    two_bands(channels=80).save(other / "map.npz")
    assert "another spectral axis" in run(other / "c.yaml", "--new", expect=1)


def test_a_component_of_a_step_that_was_not_measured_is_refused(tmp_path):
    file = unknown(tmp_path, maximize="like_step_9")
    assert "has no step 9" in labscout("check", file, expect=1)
