"""Whole campaigns over real Channel Access, with things going wrong."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from labscout.campaign import load
from labscout.instruments.simulator import STICKY
from labscout.spectra import SpectralMap
from labscout.tasks import retries
from rig import (
    assert_true_to,
    block_of,
    labscout,
    phase,
    run,
    snapshot,
    status,
    steps,
    two_bands,
    until,
    write_campaign,
)


@pytest.fixture
def brief_backoff(monkeypatch):
    monkeypatch.setattr(retries, "BACKOFF", [0.01] * len(retries.BACKOFF))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "c.zarr"


def assert_all_measured(store, count):
    data = load(store)
    assert list(data.status.values) == ["ok"] * count, data.problem.values
    assert len(np.unique(data.target, axis=0)) == count
    assert_true_to(two_bands(), data)


def test_a_real_raman_map_is_measured_over_channel_access(tmp_path, store, shared_data):
    path = shared_data / "maps" / "raman_cartilage.npz"
    features = {"a": {"kind": "band", "range": [765, 800]}}
    instrument = {"simulate": str(path), "detector": {"exposure": 0.005}}
    run(write_campaign(tmp_path, instrument=instrument, features=features, budget=100))
    data = load(store)
    assert (data.status == "ok").sum() == 100
    assert_true_to(SpectralMap.load(path), data)


@pytest.mark.parametrize(
    "fault", ["stale_frame", "short_frame", "nan_frame", "stall", "interlock", "beam_dip"]
)
def test_a_passing_fault_costs_no_budget(tmp_path, store, simulator, brief_backoff, fault):
    run(write_campaign(tmp_path, instrument=block_of(simulator), budget=1))
    simulator.fault(fault)
    assert "Step 1" in run(write_campaign(tmp_path, instrument=block_of(simulator), budget=3))
    assert_all_measured(store, 3)


def test_a_refusal_is_not_retried_and_the_campaign_goes_on(tmp_path, store, simulator):
    simulator.fault("limit_switch")
    run(write_campaign(tmp_path, instrument=block_of(simulator), budget=3))
    data = load(store)
    assert list(data.status.values) == ["failed", "ok", "ok"]
    assert "limit" in data.problem.values[0]
    assert data.a[0].isnull() and data.spectrum[0].isnull().all()


def test_several_failures_in_a_row_end_the_run_with_the_cause_and_a_shut_down(
    tmp_path, store, simulator, brief_backoff
):
    shutter, block = f"{simulator.prefix}shutter", block_of(simulator, park={"x": 3})
    block |= {"at_start": {shutter: "Open"}, "at_end": {shutter: "Closed"}}
    file = write_campaign(tmp_path, instrument=block, budget=4, failures_in_a_row=2)
    simulator.fault("nan_frame", STICKY)
    output = run(file, expect=1)
    assert "2 measurements in a row failed" in output and "empty spectrum" in output
    assert output.count("Step 0, acquire") == 1 + retries.QUICK_RETRIES
    assert (status(store)["state"], status(store)["failed"]) == ("failed", 2)
    assert (simulator.get("shutter"), simulator.get("m1.RBV")) == (1, pytest.approx(3))
    simulator.fault("nan_frame", 0)
    run(file)
    assert_true_to(two_bands(), load(store))


def test_the_monitor_normalises_features_and_other_pvs_are_logged(tmp_path, store, simulator):
    beamline = {"monitor": "SIM:I0", "log": {"kelvin": "SIM:temperature"}}
    simulator.put("I0", 2)
    simulator.put("temperature", 77)
    run(write_campaign(tmp_path, instrument=block_of(simulator, **beamline), budget=2))
    data = load(store)
    assert_true_to(two_bands(), data.assign(spectrum=data.spectrum / 2))
    np.testing.assert_allclose(data.a, data.spectrum[:, 25:36].mean("channel") / 2)
    assert (data.kelvin == 77).all() and (data.monitor == 2).all()


def test_check_names_every_problem_at_once_and_moves_nothing(tmp_path, simulator):
    block = block_of(simulator, timeout=1)
    labscout("check", write_campaign(tmp_path, instrument=block), "--acquire")
    assert (tmp_path / "c.spectrum.png").exists()
    block["axes"]["x"]["units"] = "mm"
    block["guards"][0]["pv"] = "SIM:nothing"
    features = {"a": {"kind": "band", "range": [500, 600]}}
    output = labscout(
        "check", write_campaign(tmp_path, instrument=block, features=features), expect=1
    )
    assert "mm" in output and "SIM:nothing" in output and "between 500 and 600" in output
    assert '"move"' not in (tmp_path / "journal").read_text()
    assert not (tmp_path / "c.zarr").exists()


def test_beam_loss_pause_and_an_operator_s_stop_are_waited_out(tmp_path, store, simulator, spawn):
    file = write_campaign(tmp_path, instrument=block_of(simulator), budget=1000)
    command = spawn("run", file, "--no-server")

    def stands_still(expected):
        until(lambda: phase(store) == expected)
        before = steps(store), simulator.get("m1.RBV"), simulator.get("m2.RBV")
        time.sleep(1)
        assert (steps(store), simulator.get("m1.RBV"), simulator.get("m2.RBV")) == before
        return before[0]

    until(lambda: steps(store))
    simulator.put("beam", 0)
    taken = stands_still("waiting")
    assert "SIM:beam" in status(store)["detail"]
    simulator.put("beam", 100)
    until(lambda: steps(store) > taken)

    before = snapshot(store / "spectrum")
    assert f"process {command.process.pid}" in run(file, expect=1)
    other = write_campaign(tmp_path / "other", instrument=block_of(simulator))
    assert str(file) in run(other, expect=1)
    assert snapshot(store / "spectrum").items() >= before.items()

    labscout("pause", file)
    taken = stands_still("paused")
    labscout("resume", file)
    until(lambda: steps(store) > taken)

    simulator.fault("operator_stop")
    taken = stands_still("held")
    command.kill_all()
    command = spawn("run", file, "--no-server")
    assert stands_still("held") == taken
    assert "Lifted the hold" in labscout("resume", store)
    until(lambda: steps(store) > taken)

    labscout("stop", file)
    assert command.wait() == 1
    assert phase(store) == "stopped"
    assert_all_measured(store, steps(store))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_move_is_stopped(tmp_path, store, simulator, spawn, how):
    for motor in ("m1", "m2"):
        simulator.put(f"{motor}.VELO", 0.02)
    file = write_campaign(tmp_path, instrument=block_of(simulator), budget=2)
    command = spawn("run", file, "--no-server")

    def moving():
        return not (simulator.get("m1.DMOV") and simulator.get("m2.DMOV"))

    until(lambda: moving() and (store / "target" / "c.0.0").exists())
    command.process.send_signal(how)
    assert command.wait() != 0
    assert phase(store) == "interrupted"
    if how != signal.SIGKILL:
        until(lambda: not moving(), seconds=5)
    for motor in ("m1", "m2"):
        simulator.put(f"{motor}.VELO", 300)
    assert moving() == (how == signal.SIGKILL)
    run(file)
    assert_all_measured(store, 2)


def test_a_killed_run_with_nothing_left_to_measure_is_still_shut_down(
    tmp_path, store, simulator, spawn
):
    block = block_of(simulator, at_end={"SIM:shutter": "Closed"})
    command = spawn("run", write_campaign(tmp_path, instrument=block, budget=99), "--no-server")
    until(lambda: steps(store))
    command.kill_all()
    assert simulator.get("shutter") == 0
    assert "already complete" in run(write_campaign(tmp_path, instrument=block, budget=1))
    assert simulator.get("shutter") == 1


def test_a_position_that_jumped_over_an_ioc_restart_holds_the_stage(
    tmp_path, store, simulator, spawn
):
    spawn("run", write_campaign(tmp_path, instrument=block_of(simulator), budget=99), "--no-server")
    until(lambda: steps(store) > 2)
    simulator.restart(remember=False)
    until(lambda: phase(store) == "held")
    taken = steps(store)
    simulator.put("home", 1)
    labscout("resume", store)
    until(lambda: steps(store) > taken + 1)
    labscout("stop", store)
    until(lambda: phase(store) == "stopped")
    assert_all_measured(store, steps(store))


@pytest.mark.parametrize("during", ["move", "exposure"])
@pytest.mark.parametrize("fate", ["killed", "frozen"])
@pytest.mark.parametrize("away", [pytest.param(60, marks=pytest.mark.slow), 3])
def test_an_ioc_that_goes_away_and_comes_back(tmp_path, store, simulator, fate, during, away):
    block = block_of(simulator, guards=[], timeout=1)
    block["detector"] |= {"timeout": 1, "exposure": 0.02}
    if during == "move":
        simulator.put("m1.VELO", 15)
    block["detector"]["repeats"] = 20 if during == "exposure" else 1

    def go_away():
        until(lambda: steps(store))
        until(lambda: not (simulator.get("m1.DMOV") and simulator.get("m2.DMOV")))
        if during == "exposure":
            until(lambda: simulator.get("m1.DMOV") and simulator.get("m2.DMOV"))
            time.sleep(0.15)
        simulator.kill() if fate == "killed" else simulator.freeze()
        time.sleep(away)
        simulator.restart(remember=True) if fate == "killed" else simulator.thaw()

    with ThreadPoolExecutor() as thread:
        meddling = thread.submit(go_away)
        output = run(write_campaign(tmp_path, instrument=block, budget=5))
        meddling.result()
    assert "Step" in output
    data = load(store)
    assert list(data.status.values) == ["ok"] * 5
    rows = (data.target.values @ [1, 16]).astype(int)
    np.testing.assert_allclose(data.spectrum, two_bands().spectra[rows])


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_waited_out_and_a_read_only_one_refused(tmp_path, small_disk, spawn):
    store, filler = small_disk / "c.zarr", small_disk / "filler"
    file = write_campaign(tmp_path, store=str(store), budget=120)
    command = spawn("run", file, "--no-server")
    until(lambda: steps(store))
    with filler.open("wb", buffering=0) as hog:
        while "No space left" not in command.output:
            try:
                os.write(hog.fileno(), bytes(65536))
            except OSError:
                assert command.process.poll() is None
    assert load(store).sizes["step"] < 120
    filler.unlink()
    assert command.wait() == 0
    run(write_campaign(tmp_path, store="roomy.zarr", budget=120))
    np.testing.assert_array_equal(load(store).spectrum, load(tmp_path / "roomy.zarr").spectrum)
    np.testing.assert_array_equal(load(store).a, load(tmp_path / "roomy.zarr").a)

    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert "Read-only" in run(write_campaign(tmp_path, store=str(store), budget=130), expect=1)
    assert status(store)["measured"] == 120


def test_a_campaign_waits_for_votes_but_not_for_ever(tmp_path, store, spawn):
    command = spawn("run", write_campaign(tmp_path, initial=6, wait_for_votes="10m"), "--no-server")
    until(lambda: phase(store) == "waiting")
    assert steps(store) == 6
    labscout("vote", store, "--good", "0-4", "--bad", "5")
    assert command.wait() == 0
    unanswered = write_campaign(tmp_path, store="d.zarr", initial=6, wait_for_votes="2s")
    assert "waiting for votes" in run(unanswered)


def test_a_queue_measures_each_sample_in_its_place_whatever_became_of_the_last(tmp_path, simulator):
    block = block_of(simulator, timeout=1)
    block["axes"]["x"] |= {"range": [0, 7], "limits": [0, 15]}
    queue = [
        {"sample": "left"},
        {"sample": "lost", "load": {"SIM:no-such-robot": 2}},
        {"sample": "right", "origin": {"x": 8}, "load": {"SIM:temperature": 5}, "budget": 4},
    ]
    output = run(write_campaign(tmp_path, instrument=block, queue=queue, budget=3), expect=1)
    assert "(lost) failed" in output and "SIM:no-such-robot" in output
    assert_all_measured(tmp_path / "c-left.zarr", 3)
    right = load(tmp_path / "c-right.zarr")
    assert right.sizes["step"] == 4 and right.attrs["sample"] == "right"
    assert_true_to(two_bands(), right.assign(position=right.position + np.array([8, 0])))
    assert simulator.get("temperature") == 5
