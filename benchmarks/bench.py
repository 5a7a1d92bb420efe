"""What the benchmarks of whole campaigns share: a made-up map, a campaign file, and the command."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from labscout.spectra import SpectralMap

COMMAND = [sys.executable, "-Pm", "labscout.cli"]


def peaked_map(side: int, channels: int = 1000) -> SpectralMap:
    """Six spots in a band at mid-axis, under noise that makes every spectrum different."""
    positions = np.indices((side, side)).reshape(2, -1)[::-1].T.astype(float)
    x, y = positions.T / side
    heights = 100 * np.clip(np.sin(14 * x) * np.sin(9 * y), 0, None) * (1 + x + y / 2)
    axis = np.linspace(0, 1000, channels)
    noise = np.random.default_rng(0).normal(100, 10, (side**2, channels))
    spectra = (noise + np.outer(heights, np.exp(-(((axis - 500) / 20) ** 2)))).astype(np.float32)
    return SpectralMap(positions, ("x", "y"), ("um", "um"), spectra, axis)


def write_campaign(folder: Path, instrument: dict[str, Any], **settings: Any) -> Path:
    """A campaign that maximises that band."""
    band = {"features": {"band": {"kind": "band", "range": [480, 520]}}, "maximize": "band"}
    file = folder / "campaign.yaml"
    YAML().dump(
        {"name": "bench", "store": "bench.zarr", "instrument": instrument} | band | settings, file
    )
    return file


def environment(folder: Path) -> dict[str, str]:
    """Keeps a command away from the user's own Prefect server and motor locks."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return own | {"PREFECT_HOME": str(folder / "prefect"), "LABSCOUT_LOCKS": str(folder / "locks")}


def journal(path: Path, event: str) -> list[dict[str, Any]]:
    """The simulator's record of one kind of event."""
    lines = map(json.loads, path.read_text().splitlines())
    return [line for line in lines if line["event"] == event]
