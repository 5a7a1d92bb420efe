"""Stores of every released format open, whole, and resume. Their folders are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

from labscout.campaign import load
from labscout.campaign.store.reader import FORMAT
from labscout.spectra import SpectralMap
from rig import assert_true_to, labscout, run, status


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request, tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / str(request.param), tmp_path / "copy"))


def test_it_opens_whole(folder):
    store, expected = folder / "store.zarr", pd.read_csv(folder / "expected.csv")
    labscout("export", store, "--csv", folder / "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "out.csv")[expected.columns], expected)
    assert_true_to(SpectralMap.load(folder / "map.npz"), load(store))
    np.testing.assert_allclose(xarray.open_zarr(store).a, expected.a)
    assert status(store)["complete"]
    labscout("report", store)


def test_it_resumes_with_its_rows_and_its_events(folder):
    file, before = folder / "campaign.yaml", load(folder / "store.zarr")
    file.write_text(file.read_text().replace("budget: 8", "budget: 28"))
    assert "at step 8" in run(file)
    after = load(folder / "store.zarr")
    xarray.testing.assert_allclose(after.isel(step=slice(8))[list(before)], before)
    assert len(np.unique(after.target, axis=0)) == 28
    assert (after.target[8:, 0] < 4.5).all(), "the stored exclusion must still hold"
