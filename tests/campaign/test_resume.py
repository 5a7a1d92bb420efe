import multiprocessing
import random
import shutil
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray

from labscout.campaign import load
from rig import (
    FEATURES,
    assert_true_to,
    labscout,
    run,
    snapshot,
    status,
    steps,
    two_bands,
    until,
    write_campaign,
)

SAME = ["target", "position", "spectrum", "a", "b", "status", "reason", "interest"]


@pytest.fixture(scope="module")
def processes():
    """Real processes that start at once, because their parent has done the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["labscout.flows.run", "labscout.campaign.config.file", "xarray"]
    )
    return context


def test_twenty_kills_change_no_pick_and_lose_no_row(tmp_path, processes):
    whole, killed = (write_campaign(tmp_path / name, budget=200) for name in ("whole", "killed"))
    run(whole)
    store, chance, seen = killed.with_suffix(".zarr"), random.Random(0), 0
    for kill in range(20):
        process = processes.Process(target=run, args=[killed])
        process.start()
        if kill % 4:  # The rest of the kills fall in the creation of the store, or in the resume.
            until(lambda seen=seen: steps(store) > seen)
        time.sleep(chance.uniform(0, 0.06 if kill % 4 else 0.3))
        committed = steps(store)
        process.kill()
        process.join()
        assert process.exitcode == -9
        seen = steps(store)
        assert seen >= committed
        if store.exists():
            assert (xarray.open_zarr(store).status.values != "").sum() == seen
    assert "Resuming" in run(killed)
    xarray.testing.assert_equal(load(store)[SAME], load(whole.with_suffix(".zarr"))[SAME])
    assert not list(store.rglob("*.partial"))


def test_a_spectrum_whose_feature_kills_the_process_is_kept(tmp_path, processes):
    features = {"a": {"kind": "function", "function": "fatal:f"}}
    file = write_campaign(tmp_path, features=features)
    (tmp_path / "fatal.py").write_text("import os\nf = lambda x, y: os.kill(os.getpid(), 9)")
    process = processes.Process(target=run, args=[file])
    process.start()
    process.join()
    kept = load(tmp_path / "c.zarr")
    assert list(kept.status.values) == ["measured"]
    assert status(file)["state"] == "interrupted"
    run(write_campaign(tmp_path))
    data = load(tmp_path / "c.zarr")
    assert data.status[0] == "ok" and data.ended[0] == kept.ended[0]
    assert_true_to(two_bands(), data)


def test_run_says_whether_it_starts_resumes_or_has_nothing_to_do(tmp_path):
    assert "Starting" in run(write_campaign(tmp_path, budget=12))
    first = load(tmp_path / "c.zarr")
    assert "already complete" in run(write_campaign(tmp_path, budget=12))
    assert "at step 12" in run(write_campaign(tmp_path, budget=70))
    extended = load(tmp_path / "c.zarr")
    assert extended.sizes["step"] == len(np.unique(extended.position, axis=0)) == 70
    xarray.testing.assert_equal(extended.isel(step=slice(12)), first)


def test_another_feature_is_computed_from_the_stored_spectra(tmp_path):
    run(write_campaign(tmp_path))
    before = load(tmp_path / "c.zarr")
    run(write_campaign(tmp_path, features={"a": FEATURES["b"], "c": FEATURES["a"]}, maximize="c"))
    after = load(tmp_path / "c.zarr")
    np.testing.assert_array_equal(np.c_[after.a, after.c], np.c_[before.b, before.a])
    np.testing.assert_array_equal(after.spectrum, before.spectrum)


def test_a_narrower_range_keeps_the_old_points_as_evidence(tmp_path):
    run(write_campaign(tmp_path))
    narrow = {"replay": "map.npz", "axes": {"x": {"range": [9, 15]}}}
    run(write_campaign(tmp_path, instrument=narrow, budget=24))
    data = load(tmp_path / "c.zarr")
    assert (data.position[:16, 0] < 9).any() and (data.position[16:, 0] >= 9).all()
    assert not any("initial" in reason for reason in data.reason.values[16:])


@pytest.mark.parametrize(
    ("settings", "recorded", "message"),
    [
        ({"sample": "hip"}, two_bands(), "sample was knee and is now hip"),
        ({"exposure": 2}, two_bands(), "exposure was 1.0 and is now 2.0"),
        ({}, two_bands(channels=120), "spectrum length was 100 and is now 120"),
        ({}, two_bands(seed=1), "source was the recorded map"),
        ({}, replace(two_bands(), position_units=("mm", "mm")), "units was um, um and is now mm"),
        ({}, replace(two_bands(), position_names=("y", "x")), "axes was x, y and is now y, x"),
        ({}, replace(two_bands(), axis=two_bands().axis + 5), "spectral axis ran from 0 to 99"),
    ],
)
def test_a_change_that_makes_old_data_meaningless_is_refused(tmp_path, settings, recorded, message):
    def campaign(budget, sample="knee", exposure=1):
        instrument = {"replay": "map.npz", "detector": {"exposure": exposure}}
        return write_campaign(tmp_path, instrument=instrument, sample=sample, budget=budget)

    run(campaign(3))
    before = snapshot(tmp_path / "c.zarr")
    recorded.save(tmp_path / "map.npz")
    assert message in run(campaign(6, **settings), expect=1)
    assert message in labscout("check", tmp_path / "c.yaml", expect=1)
    assert snapshot(tmp_path / "c.zarr") == before


def test_new_starts_beside_the_old_store_and_later_runs_resume_the_new_one(tmp_path):
    run(write_campaign(tmp_path, budget=3))
    before = snapshot(tmp_path / "c.zarr")
    run(write_campaign(tmp_path, budget=4, sample="hip"), "--new")
    shutil.copytree(tmp_path / "c.zarr", tmp_path / "c.20270102.zarr")
    run(write_campaign(tmp_path, budget=6, sample="hip"))
    assert snapshot(tmp_path / "c.zarr") == before
    assert steps(tmp_path / "c.2.zarr") == status(tmp_path / "c.yaml")["measured"] == 6


def test_run_resumes_the_latest_dated_store(tmp_path):
    for name in ("c-2026-12-30-2200.zarr", "c-2026-12-31-2200.zarr"):
        run(write_campaign(tmp_path, store=name, budget=2))
    run(write_campaign(tmp_path, schedule={"cron": "0 22 * * *", "store": "dated"}, budget=3))
    assert [steps(store) for store in sorted(tmp_path.glob("*.zarr"))] == [2, 3]


def test_other_rows_of_a_camera_are_refused(tmp_path):
    def campaign(rows):
        detector = {"kind": "area_detector", "rows": rows}
        return write_campaign(tmp_path, instrument={"replay": "map.npz", "detector": detector})

    run(campaign([0, 0]))
    assert "rows was 0, 0 and is now 0, 3" in run(campaign([0, 3]), expect=1)


def test_a_stop_during_a_sample_s_last_step_ends_its_queue(tmp_path):
    stop = f"labscout('stop', {str(tmp_path / 'c.yaml')!r})"
    (tmp_path / "late.py").write_text(f"from rig import labscout\nf = lambda x, y: len({stop})")
    features = {"a": {"kind": "function", "function": "late:f"}}
    queue = [{"sample": "first"}, {"sample": "second"}]
    output = run(write_campaign(tmp_path, features=features, queue=queue, budget=1), expect=1)
    assert "stopped the queue" in output
    assert [store.name for store in tmp_path.glob("*.zarr")] == ["c-first.zarr"]


def test_a_finished_store_stands_in_for_its_sample_and_warms_another_campaign(tmp_path):
    run(write_campaign(tmp_path, budget=40))
    run(write_campaign(tmp_path, store="again.zarr", instrument={"replay": "c.zarr"}, budget=50))
    again = load(tmp_path / "again.zarr")
    assert again.sizes["step"] == 40 and "every candidate" in status(tmp_path / "c.yaml")["detail"]
    assert_true_to(two_bands(), again)
    longer = {"replay": "map.npz", "detector": {"exposure": 9}}
    unlike = write_campaign(tmp_path, store="warm.zarr", warm_start="c.zarr", instrument=longer)
    assert "another scale" in run(unlike, expect=1)
    run(write_campaign(tmp_path, store="warm.zarr", warm_start="c.zarr", budget=2))
    assert "initial" not in load(tmp_path / "warm.zarr").reason.values[0]
    assert np.abs(np.subtract(status(tmp_path / "warm.zarr")["regions"][0]["peak"], 4)).max() <= 1


@pytest.mark.parametrize(
    ("rule", "reason"),
    [({"value": 60}, "a has reached 60"), ({"time": 0.001}, "time"), ({"unfound": 0.3}, "unfound")],
)
def test_stop_when_completes_a_campaign_early_and_for_good(tmp_path, rule, reason):
    file = write_campaign(tmp_path, budget=200, stop_when=rule)
    run(file)
    assert reason in status(file)["detail"] and steps(tmp_path / "c.zarr") < 200
    assert "already complete" in run(file)


def test_votes_are_stored_changed_and_checked(tmp_path):
    file = write_campaign(tmp_path)
    run(file)
    labscout("vote", file)
    assert (tmp_path / "c.votes.png").read_bytes().startswith(b"\x89PNG")
    labscout("vote", file, "--good", "1", "--good", "4-6", "--bad", "2")
    labscout("vote", file, "--bad", "4", "--clear", "5")
    assert "no step 16" in labscout("vote", file, "--good", "0-999999999999", expect=1)
    assert "two different" in labscout("vote", file, "--good", "1", "--bad", "1", expect=1)
    labscout("export", file, "--csv", tmp_path / "out.csv")
    votes = pd.read_csv(tmp_path / "out.csv").vote.dropna().to_dict()
    assert votes == {1: "good", 2: "bad", 4: "bad", 6: "good"}
