"""Whole campaigns on stations that their own code drives."""

import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest

from labscout.campaign import load
from rig import Spawned, labscout, run, steps, until, write_campaign

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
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


def copied(backend, folder):
    for file in DEPLOYMENTS.glob(f"{backend}*"):
        shutil.copy(file, folder)
    return folder / f"{backend}.yaml"


def break_copy(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_the_python_example_runs_and_check_names_what_breaks_it(tmp_path):
    file = copied("python", tmp_path)
    break_copy(file, "budget: 12", "budget: 3")
    assert "power: " in labscout("check", file, "--acquire")
    run(file)
    data = load(tmp_path / "data" / "python-station.zarr")
    assert (data.status == "ok").all()
    assert data.raman.shape == (3, 201)
    np.testing.assert_allclose(data.power, 10, atol=1)
    break_copy(file, "python_station:", "pyton_station:")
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
