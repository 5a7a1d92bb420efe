"""Whole campaigns on stations that their own code drives."""

import json
import subprocess
import sys

import numpy as np
import psutil
import pytest

from labscout.campaign import load
from labscout.instruments.simulator import Simulator
from own_code import copied, edit, needs, with_bluesky_requirements
from rig import Spawned, assert_true_to, labscout, run, steps, two_bands, until, write_campaign

STATION = """
import os, signal, time
from pathlib import Path

with open("imports", "a") as log:
    print(os.getpid(), file=log)
calls = 0

def measure(point, exposure):
    global calls
    calls += 1
    if calls == 3 and Path("hang").exists():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Path("hang").unlink()
        time.sleep(200)
    return {"current": 2 * point["x"]}
"""


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("LABSCOUT_LOCKS", str(tmp_path / "locks"))


def test_the_python_example_runs_and_check_names_what_breaks_it(tmp_path):
    file = copied("python", tmp_path)
    edit(file, "budget: 12", "budget: 3")
    assert "power: " in labscout("check", file, "--acquire")
    run(file)
    data = load(tmp_path / "data" / "python-station.zarr")
    assert (data.status == "ok").all()
    assert data.raman.shape == (3, 201)
    np.testing.assert_allclose(data.power, 10, atol=1)
    edit(file, "python_station:", "pyton_station:")
    assert "there is no pyton_station.py" in labscout("check", file, expect=1)


@pytest.mark.slow
def test_a_killed_run_is_stopped_without_its_code_and_then_resumed(tmp_path):
    (tmp_path / "own.py").write_text(STATION)
    (hang := tmp_path / "hang").touch()
    instrument = {
        "python": "own:measure",
        "axes": {"x": {"range": [0, 9], "step": 1}},
        "detectors": {"current": {"kind": "scalar"}},
    }
    file = write_campaign(
        tmp_path, instrument=instrument, features=None, maximize="current", budget=5
    )
    store = tmp_path / "c.zarr"
    command = Spawned(tmp_path / "log", "run", file, "--no-server")
    try:
        until(lambda: not hang.exists())
        command.family()
        command.process.kill()
        command.process.wait()
        labscout("stop", store)
        (stuck,) = (tmp_path / "imports").read_text().split()
        assert not psutil.pid_exists(int(stuck))
    finally:
        command.kill_all()
    assert steps(store) == 2
    labscout("report", store)
    assert (tmp_path / "imports").read_text().split() == [stuck]
    run(file)
    data = load(store)
    assert data.sizes["step"] == 5
    np.testing.assert_array_equal(data.current, 2 * data.position[:, 0])


@pytest.fixture
def bluesky_example(tmp_path):
    """The example's file, on a simulator, and the map that it serves."""
    needs("bluesky", "ophyd")
    file, recorded = copied("bluesky", tmp_path), two_bands()
    with Simulator(recorded, speed=200) as simulator:
        edit(file, "  axes:", f"  addresses: ['{simulator.address}']\n  axes:")
        edit(file, "[500, 800]", "[25, 35]")
        edit(file, "budget: 12", "budget: 3")
        yield file, recorded


def test_the_bluesky_example_runs_and_check_names_what_breaks_it(bluesky_example):
    file, recorded = bluesky_example
    run(file)
    data = load(file.parent / "data" / "bluesky-station.zarr")
    assert data.status.values.tolist() == ["ok"] * 3
    assert_true_to(recorded, data.rename(raman="spectrum"))
    edit(file, "    y:", "    z:")
    edit(file, "raman_shift", "raman_axis")
    problems = " ".join(labscout("check", file, expect=1).split())
    assert "axis z: the module defines no 'z'" in problems
    assert "reads no 'raman_axis', only raman_counts, raman_shift" in problems


CATALOG = """
import json, sys
from tiled.client import from_uri
from tiled.server import SimpleTiledServer

with SimpleTiledServer("catalog") as server:
    print("ready", server.uri, flush=True)
    sys.stdin.readline()
    (stored,) = from_uri(server.uri).values()
    primary = stored["primary"].read()
    found = {name: primary[name].values.tolist() for name in ("raman_counts", "x", "y")}
    with open("found.json", "w") as file:
        json.dump(found | stored.metadata["stop"], file)
"""


@pytest.mark.slow
def test_a_tiled_catalog_gets_the_run(bluesky_example, tmp_path, request, monkeypatch, spawn):
    """labscout itself, with its Prefect server, also runs on the versions that Tiled needs."""
    with_bluesky_requirements(request, monkeypatch)
    file, _ = bluesky_example
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CATALOG], cwd=tmp_path, **pipes) as catalog:
        uri = next(line.split()[1] for line in catalog.stdout if line.startswith("ready "))
        with (tmp_path / "bluesky_station.py").open("a") as module:
            module.write(
                "from bluesky_tiled_plugins import TiledWriter\n"
                f"RE.subscribe(TiledWriter.from_uri({uri!r}, batch_size=1))\n"
            )
        assert spawn("run", file).wait() == 0
        catalog.communicate("\n")
    found = json.loads((tmp_path / "found.json").read_text())
    data = load(tmp_path / "data" / "bluesky-station.zarr")
    assert found["exit_status"] == "success"
    np.testing.assert_array_equal(found["raman_counts"], data.raman)
    np.testing.assert_allclose(np.c_[found["x"], found["y"]], data.position, atol=1e-3)
