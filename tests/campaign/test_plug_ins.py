"""Strategies and detectors that another package adds through real entry points."""

import re

import httpx
import pytest

from labscout.instruments.simulator import Simulator
from rig import block_of, steps, two_bands, until, write_campaign

PACKAGE = """
from typing import Literal
from labscout.instruments import DETECTORS, DetectorSettings
from labscout.search import Strategy

class Curious(Strategy):
    kind: Literal["curious"] = "curious"
    def score(self, view, where):
        return view.belief.sd[where]
    def reason(self, view, position):
        return "it is curious"

class Boxed(DetectorSettings):
    kind: Literal["boxed"] = "boxed"
    pvs: dict[str, str]
    def open(self, client):
        return DETECTORS["waveform"](**self.pvs).open(client)
"""
ENTRY_POINTS = """
[labscout.strategies]
curious = added:Curious
broken = added:Absent
[labscout.detectors]
boxed = added:Boxed
"""


@pytest.fixture
def command(tmp_path, spawn, monkeypatch):
    """Starts labscout with the package installed."""
    (site := tmp_path / "site").mkdir()
    (site / "added.py").write_text(PACKAGE)
    (site / "added-1.dist-info").mkdir()
    (site / "added-1.dist-info" / "METADATA").write_text("Name: added\nVersion: 1\n")
    (site / "added-1.dist-info" / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    monkeypatch.setenv("LABSCOUT_LOCKS", str(tmp_path / "locks"))
    return spawn


def test_a_strategy_serves_every_command(tmp_path, command):
    file = write_campaign(tmp_path, strategy="curious", budget=5, initial=3)
    assert (running := command("run", file, "--no-server")).wait() == 0
    assert "'broken' cannot be loaded" in running.output
    assert command("report", file, "--out", tmp_path / "r.html").wait() == 0
    assert "it is curious" in (tmp_path / "r.html").read_text()
    assert command("vote", file, "--strike", 0).wait() == 0
    assert (status := command("status", file)).wait() == 0
    assert "Unknown" not in status.output
    watching = command("watch", file)
    url = until(lambda: re.search(r"Live page: (\S+)", watching.output))[1]
    assert httpx.get(url, trust_env=False, follow_redirects=True, timeout=60).is_success


@pytest.mark.slow
def test_a_detector_s_pvs_are_part_of_the_store_s_identity(tmp_path, command):
    with Simulator(two_bands(), speed=300, exposure=0.02) as simulator:
        block = block_of(simulator)
        pvs = {name: block["detector"][name] for name in ("trigger", "data", "axis")}
        block["detector"] = {"kind": "boxed", "pvs": pvs}
        file = write_campaign(tmp_path, instrument=block, budget=1)
        assert command("run", file, "--no-server").wait() == 0
        pvs["data"] = pvs["axis"]
        write_campaign(tmp_path, instrument=block, budget=2)
        assert (refused := command("run", file, "--no-server")).wait() == 1
    assert "the detector's pvs was" in refused.output and steps(tmp_path / "c.zarr") == 1
