"""What changes under a running campaign is noticed, and nothing false is stored."""

import shutil
import time

import numpy as np
import pytest

from labscout.campaign import load
from labscout.campaign.events import Exclude, Vote, post
from labscout.campaign.plan import Plan, load_checkpoint
from rig import (
    assert_true_to,
    block_of,
    labscout,
    phase,
    run,
    status,
    steps,
    two_bands,
    until,
    write_campaign,
)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "c.zarr"


def goes_on(store):
    before = steps(store)
    until(lambda: steps(store) > before + 1)


def rezero(simulator, shift):
    simulator.put("m1.SET", 1)
    simulator.put("m1.VAL", simulator.get("m1.RBV") + shift)
    simulator.put("m1.SET", 0)


def test_a_grating_that_moves_holds_the_campaign_until_it_is_back(
    tmp_path, store, simulator, spawn
):
    spawn(
        "run", write_campaign(tmp_path, instrument=block_of(simulator), budget=250), "--no-server"
    )
    goes_on(store)
    simulator.put("grating", 20)
    until(lambda: phase(store) == "held")
    taken = steps(store)
    assert "spectral axis" in status(store)["detail"]
    labscout("resume", store)
    time.sleep(0.5)
    until(lambda: phase(store) == "held")
    assert steps(store) == taken
    simulator.put("grating", 0)
    labscout("resume", store)
    goes_on(store)
    assert_true_to(two_bands(), load(store))


def test_rows_are_stored_with_the_axis_and_exposure_that_at_start_sets(tmp_path, store, simulator):
    block = block_of(simulator, at_start={"SIM:grating": 3, "SIM:spec:Exposure": 0.04})
    run(write_campaign(tmp_path, instrument=block, budget=2))
    data = load(store)
    np.testing.assert_allclose(data.spectral_axis, two_bands().axis + 3)
    assert data.attrs["identity"]["exposure"] == 0.04


@pytest.mark.parametrize("between", ["pause", "stop"])
def test_a_motor_that_is_rezeroed_holds_the_campaign(tmp_path, store, simulator, spawn, between):
    file = write_campaign(tmp_path, instrument=block_of(simulator), budget=250)
    command = spawn("run", file, "--no-server")
    goes_on(store)
    labscout(between, store)
    until(lambda: phase(store) in ("paused", "stopped"))
    taken = steps(store)
    rezero(simulator, 5)
    if between == "stop":
        command.wait()
        spawn("run", file, "--no-server")
    else:
        labscout("resume", store)
    until(lambda: phase(store) == "held")
    assert steps(store) == taken and "SIM:m1" in status(store)["detail"]
    rezero(simulator, -5)
    labscout("resume", store)
    goes_on(store)
    assert_true_to(two_bands(), load(store))


def test_a_store_that_is_renamed_keeps_every_row(tmp_path, store, spawn):
    command = spawn("run", write_campaign(tmp_path, budget=100), "--no-server")
    until(lambda: steps(store) > 3)
    renamed = store.rename(tmp_path / "kept.zarr")
    assert steps(renamed) < 100
    assert command.wait() == 0
    assert not store.exists() and phase(renamed) == "complete"
    run(write_campaign(tmp_path, store="plain.zarr", budget=100))
    for name in ("target", "spectrum", "a", "status"):
        np.testing.assert_array_equal(load(renamed)[name], load(tmp_path / "plain.zarr")[name])


def test_a_store_that_is_deleted_fails_the_run(tmp_path, store, simulator, spawn):
    block = block_of(simulator, at_end={"SIM:shutter": "Closed"})
    command = spawn("run", write_campaign(tmp_path, instrument=block, budget=250), "--no-server")
    goes_on(store)
    until(lambda: shutil.rmtree(store, ignore_errors=True) or not store.exists())
    assert command.wait() == 1
    assert not store.exists() and simulator.get("shutter") == 1
    assert "failed" in command.output and "Traceback" not in command.output


def test_a_point_that_is_excluded_on_the_way_there_is_not_exposed(
    tmp_path, store, simulator, spawn
):
    simulator.put("m1.VELO", 0.01)
    simulator.put("m2.VELO", 0.01)
    block = block_of(simulator, settle=3)
    command = spawn("run", write_campaign(tmp_path, instrument=block, budget=1), "--no-server")
    until(lambda: not (simulator.get("m1.DMOV") and simulator.get("m2.DMOV")))
    time.sleep(0.3)
    x, y = simulator.get("m1.VAL"), simulator.get("m2.VAL")
    post(store, Exclude(area={"x": (x - 0.5, x + 0.5), "y": (y - 0.5, y + 0.5)}))
    for motor, place in (("m1", x), ("m2", y)):
        simulator.put(f"{motor}.VELO", 300)
        simulator.put(f"{motor}.VAL", place)
    assert command.wait() == 0
    assert load(store).target.values.tolist() != [[x, y]]
    assert (tmp_path / "journal").read_text().count('"exposure"') == 1


def test_the_time_limit_counts_measuring_time_only(tmp_path, store, simulator):
    block = block_of(simulator, settle=0.1)
    run(write_campaign(tmp_path, instrument=block, budget=2))
    spent = load(store).measuring_time.values.sum()
    assert spent > 0.2
    time.sleep(spent + 1)
    limit = {"time": float(spent + 1)}
    assert "time limit" in run(write_campaign(tmp_path, instrument=block, stop_when=limit))
    seconds = load(store).measuring_time.values
    assert len(seconds) > 2 and seconds[:-1].sum() < limit["time"] <= seconds.sum()


def test_each_refit_is_saved_though_it_was_worked_out_ahead(tmp_path, store):
    run(write_campaign(tmp_path, strategy="optimize", budget=70))
    assert load_checkpoint(store)[0] > 60


def test_a_rejected_spike_neither_ends_a_campaign_nor_starts_another(tmp_path, store):
    sample = two_bands()
    spiked = sample.positions[:, 0] > 11
    sample.spectra[spiked, 26:34] += 5000
    sample.save(tmp_path / "map.npz")
    run(write_campaign(tmp_path, strategy="sobol", budget=30))
    is_spiked = load(store).a.values > 1000
    good, bad = np.flatnonzero(~is_spiked), np.flatnonzero(is_spiked)
    post(
        store,
        Vote(votes=dict.fromkeys(good.tolist(), True) | dict.fromkeys(bad[1:].tolist(), False)),
    )
    file = write_campaign(tmp_path, strategy="sobol", budget=32, stop_when={"value": 1000})
    assert "budget of 32" in run(file)
    run(write_campaign(tmp_path, "d.yaml", name="d", store="d.zarr", warm_start="c.zarr", budget=1))
    assert 0 < Plan.load(tmp_path / "d.zarr").arrays["earlier_values"].max() < 1000
