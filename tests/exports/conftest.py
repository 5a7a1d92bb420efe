"""Small campaigns of each kind, measured once for all the tests that export them."""

import numpy as np
import pytest

from labscout.campaign.config.file import read_settings
from labscout.campaign.opening import open_campaign
from labscout.common.signals import Signal, SpectralAxis
from labscout.instruments import Reading
from labscout.spectra import SpectralMap
from rig import FEATURES, labscout, run, two_bands, write_campaign
from station import measure

SHIFT = SpectralAxis(np.linspace(0, 99, 40), "shift", "cm-1")


@pytest.fixture(scope="session")
def wafer(tmp_path_factory):
    """A disc on a grid of 250 by 500 nm pixels, with one step struck out and two stages."""
    folder, recorded = tmp_path_factory.mktemp("wafer"), two_bands(side=16, channels=60)
    positions = recorded.positions * [250, 500] + [1000, -2000]
    SpectralMap(
        positions, ("x", "y"), ("nm", "nm"), recorded.spectra, recorded.axis, "shift", "cm-1"
    ).save(folder / "map.npz")
    area = {"circle": {"centre": {"x": 2875, "y": 1750}, "radius": 3500}}
    then = [
        {"at": "regions", "top": 1, "repeats": 2},
        {
            "around": "regions",
            "top": 1,
            "size": {"x": 500, "y": 1000},
            "step": {"x": 250, "y": 500},
        },
    ]
    features = {"a": FEATURES["a"], "=b/2 $µ$": FEATURES["b"]}
    instrument = {"replay": "map.npz", "area": area}
    run(write_campaign(folder, instrument=instrument, features=features, budget=40, then=then))
    labscout("vote", folder / "c.zarr", "--strike", 2)
    return folder / "c.zarr"


@pytest.fixture(scope="session")
def measured_over(tmp_path_factory):
    """Measures a station with these axes, whose band at 30 grows along each of them."""

    def store(axes, steps=8, area=None, **settings):
        instrument = {"python": "station:measure", "axes": axes} | ({"area": area} if area else {})
        file = write_campaign(tmp_path_factory.mktemp("station"), instrument=instrument, **settings)
        (file.parent / "station.py").touch()
        with open_campaign(read_settings(file)) as campaign:
            space = campaign.search.space

            def read(point):
                height = 100 * space.unit(point).mean()
                bands = np.exp(-(((SHIFT.values - [[30], [70]]) / 8) ** 2))
                noise = np.random.default_rng(int(1e4 * height)).normal(10, 0.3, len(SHIFT.values))
                signal = Signal(noise + [height, 100 - height] @ bands, SHIFT)
                return Reading(np.asarray(point, float), {"spectrum": signal}, 0.5, 1e9, 1e9 + 1)

            measure(campaign, steps, read)
        return file.parent / "c.zarr"

    return store


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Scattered compositions, explored with no objective."""
    folder, recorded = tmp_path_factory.mktemp("library"), two_bands(side=8, channels=60)
    positions = (recorded.positions + np.random.default_rng(0).uniform(0, 0.6, (64, 2))) / 16
    SpectralMap(positions, ("Fe", "Ga"), ("", ""), recorded.spectra, recorded.axis).save(
        folder / "map.npz"
    )
    run(write_campaign(folder, features=None, maximize=None, budget=24))
    return folder / "c.zarr"


@pytest.fixture(scope="session")
def recipes(tmp_path_factory):
    """A table of recipes with notes, of which five were told."""
    folder = tmp_path_factory.mktemp("recipes")
    rows = [f"{s},{t},@{s} {t}" for s in ("water", "=1+1") for t in (20, 40, 60, 80)]
    (folder / "recipes.csv").write_text("\n".join(["solvent,temperature,notes", *rows]))
    settings = {"instrument": None, "features": None, "maximize": "yield", "strategy": "optimize"}
    file = write_campaign(folder, candidates="recipes.csv", **settings)
    told = ["water,20,1", "water,59.8,3", "water,80,4", "=1+1,20,2", "=1+1,80,6"]
    (folder / "told.csv").write_text("\n".join(["solvent,temperature,yield", *told]))
    labscout("tell", file, "--table", folder / "told.csv")
    return folder / "c.zarr"
