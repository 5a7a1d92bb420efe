"""The examples of a Raman microscope and a scattering station, checked and run as a user would."""

import numpy as np
import pytest
from ruamel.yaml import YAML

from labscout.campaign import load
from labscout.instruments.simulator import Simulator
from labscout.spectra import SpectralMap
from own_code import copied, edit, needs
from rig import labscout, run

X, Y = (grid.ravel() for grid in np.meshgrid(*[np.arange(0.0, 41)] * 2))


def sample(axis, spectra):
    return SpectralMap(np.c_[X, Y], ("x", "y"), ("um", "um"), spectra, axis)


def example(name, folder, simulator, budget):
    file = copied(name, folder)
    document = YAML().load(file)
    document["instrument"].update(addresses=simulator.addresses, timeout=3)
    document.update(budget=budget, initial=budget)
    YAML().dump(document, file)
    return file


def problems(file):
    return " ".join(labscout("check", file, expect=1).split())


def test_the_raman_microscope_stays_in_focus_and_on_its_sample(tmp_path):
    axis = np.linspace(1000, 1200, 101)
    spectra = 50 + np.outer(100 + X + 41 * Y, np.exp(-(((axis - 1086) / 6) ** 2)))
    with Simulator(sample(axis, spectra), exposure=0.1) as station:
        station.put("tilt1", 0.1)
        station.put("tilt2", -0.05)
        run(file := example("raman", tmp_path, station, 4))
        data = load(tmp_path / "data" / "pellet.zarr")
        x, y = data.target.values.T
        assert (np.hypot(x - 20, y - 20) <= 19).all() and np.abs(data.z).max() > 0.5
        assert data.z.values == pytest.approx(0.1 * x - 0.05 * y, abs=1e-3)
        assert data.spectrum.values == pytest.approx(spectra[(x + 41 * y).astype(int)], rel=1e-4)
        labscout("export", file, tmp_path / "rows.csv")
        assert "z" in (tmp_path / "rows.csv").read_text().splitlines()[0].split(",")
        edit(file, "z: 2.7", "z: 27")
        edit(file, "range: [-3, 5]", "range: [-3, 70]")
        found = problems(file)
    assert "z would follow to -" in found and "beyond the soft limits of z" in found


def test_the_scattering_station_gives_the_samples_curves(tmp_path):
    needs("pyFAI", "p4p")
    q = np.linspace(0, 50, 1001)
    peaks = [np.exp(-(((q - centre) / width) ** 2)) for centre, width in ((1.6, 0.4), (25, 2))]
    spectra = 500 + np.outer(1000 + 50 * X, peaks[0]) + np.outer(1000 + 50 * Y, peaks[1])
    with Simulator(sample(q, spectra), prefix="BL7:", exposure=0.2, pva=True) as station:
        run(file := example("scattering", tmp_path, station, 2))
        data = load(tmp_path / "data" / "fibre.zarr")
        assert list(data.status.values) == ["ok"] * 2
        assert data.saxs_frame.shape == (2, 619, 487) and data.waxs_frame.dtype == "int32"
        for name in ("saxs", "waxs"):
            axis, curves = data[f"{name}_axis"].values, data[name].values
            for (x, y), curve in zip(data.target.values, curves, strict=True):
                errors = np.abs(curve / np.interp(axis, q, spectra[int(x + 41 * y)]) - 1)
                assert np.quantile(errors, 0.97) < 0.02
        assert np.abs(data.alignment).max() < 0.01
        edit(file, "scattering_waxs.poni", "scattering_waxs.poni\n      mask: nowhere.png")
        edit(file, "Pva1:Image", "Pva2:Image")
        edit(file, "[1.4, 1.8]", "[14, 18]")
        found = problems(file)
    for words in ("no mask", "cannot reach pva://BL7:waxs:Pva2:Image", "between 14 and 18"):
        assert words in found
