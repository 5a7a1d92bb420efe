"""The example of an X-ray fluorescence microprobe, checked and run as a user would."""

from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from labscout.campaign import load
from labscout.instruments.simulator import Simulator
from labscout.spectra import SpectralMap
from rig import labscout, run

EXAMPLE = Path(__file__).parents[2] / "deployments" / "microprobe.yaml"
ENERGY = 0.01 * np.arange(1024)


@pytest.fixture(scope="module")
def section():
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.arange(0.0, 41, 2)] * 2))
    zinc, iron = 900 * np.exp(-((x - 12) ** 2 + (y - 26) ** 2) / 200), 15 * x
    spectra = 8 + sum(
        np.outer(height, np.exp(-(((ENERGY - line) / 0.1) ** 2)))
        for line, height in ((8.64, zinc), (6.4, iron))
    )
    return SpectralMap(np.c_[x, y], ("x", "y"), ("um", "um"), spectra, ENERGY, "energy", "keV")


@pytest.fixture(scope="module")
def station(section):
    with Simulator(section, prefix="BL3:") as simulator:
        yield simulator


@pytest.fixture
def campaign(station):
    document = YAML(typ="safe").load(EXAMPLE)
    document["instrument"]["addresses"] = [station.address]
    return document | {"budget": 4, "initial": 3}


def test_it_runs(station, section, campaign, tmp_path):
    YAML().dump(campaign, file := tmp_path / "c.yaml")
    station.put("xsp3:dead", 40)
    station.put("I0", 0.5)
    labscout("check", file)
    run(file)
    data = load(tmp_path / "data" / "section.zarr")
    assert list(data.status.values) == ["ok"] * 4
    distances = np.abs(data.position.values[:, None] - section.positions).max(axis=2)
    truth = section.spectra[distances.argmin(axis=1)]
    assert data.xrf.values == pytest.approx(0.5 * truth)
    assert data.xrf_8.values == pytest.approx(0.5 * truth * 0.6 / 8)
    assert set(data.i0.values) == set(data.monitor.values) == {12_500}
    assert set(data.i0_behind.values) == {5000}
    band = truth[:, (ENERGY >= 8.45) & (ENERGY <= 8.85)].mean(axis=1)
    assert data.zinc.values == pytest.approx(band / 25_000, rel=0.03)
    assert station.get("shutter") == 1 and station.get("xsp3:det1:NumImages") == 16000


def test_check_names_all_that_is_wrong_with_a_broken_copy(campaign, tmp_path):
    instrument = campaign["instrument"]
    instrument["timeout"] = 3
    instrument["axes"]["y"]["units"] = "mm"
    instrument["detectors"]["xrf"]["elements"] = [1, 9]
    instrument["detectors"]["i0"]["others"]["behind"] = 5
    YAML().dump(campaign, file := tmp_path / "c.yaml")
    output = " ".join(labscout("check", file, expect=1).split())
    for words in ("BL3:xsp3:MCA9:", "is in um, but the campaign file says mm", "scaler1.S5"):
        assert words in output
    assert "MCA1:" not in output
