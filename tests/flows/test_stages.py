"""Follow-up stages, run on a replayed map, on the simulator and under Prefect."""

import itertools
import os
import re
import shutil
import signal
import threading
import time

import numpy as np
import pytest
import xarray
from staged import at_row, followed, killed, measure, run_until_row, run_until_write

from labscout.campaign import events, load
from labscout.campaign.config.file import read_settings
from labscout.campaign.results.status import read_status
from labscout.campaign.store.log import log_file
from labscout.campaign.store.reader import StoreReader
from labscout.campaign.store.state import read_state
from labscout.instruments import Refusal, connect
from labscout.instruments.simulator import STICKY, Simulator
from rig import (
    FEATURES,
    assert_true_to,
    block_of,
    labscout,
    phase,
    run,
    snapshot,
    two_bands,
    until,
    write_campaign,
)

AT = {"at": "regions", "top": 2, "repeats": 2}
GRID = {"around": "regions", "top": 2, "size": {"x": 2, "y": 1}, "step": 1}
SEARCH = {"around": "regions", "top": 1, "size": {"x": 6, "y": 6}, "step": 1, "budget": 12}
TABLE = {"at": "points.csv"}
POINTS = [[1, 2], [9, 3], [1, 2], [15, 15]]
SHUTTER = {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}
SUSPENDED = {"type": "PAUSED", "name": "Suspended", "state_details": {"pause_reschedule": True}}


def write(folder, *then, points=POINTS, **changes):
    file = write_campaign(folder, **{"name": "c", "budget": 30, "then": list(then)} | changes)
    (folder / "points.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in points))
    return file


def stop(store):
    return lambda: events.post(store, events.Command(kind="stop"))


def targets(store, stage):
    return load(store, stage).target.values.tolist()


def states(store):
    return [stage.state for stage in read_status(StoreReader(store)).stages]


@pytest.fixture(scope="module")
def overview(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overview")
    measure(write(folder))
    return folder


@pytest.fixture
def folder(overview, tmp_path):
    """A complete campaign that has no stages yet."""
    return shutil.copytree(overview, tmp_path / "copy")


@pytest.fixture
def store(folder):
    return folder / "c.zarr"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The store and the output of one unbroken run with every kind of stage."""
    folder = tmp_path_factory.mktemp("whole")
    return folder / "c.zarr", run(write(folder, AT, GRID, SEARCH, TABLE))


def test_each_kind_of_stage_measures_where_it_should(whole):
    store, _ = whole
    status = read_status(StoreReader(store))
    first, second = (region.peak for region in status.regions[:2])
    assert targets(store, 1) == [first, first, second, second]
    grids = [[x + i, y + j] for x, y in (first, second) for j in (0, 1) for i in (-1, 0, 1)]
    assert targets(store, 2) == grids and targets(store, 4) == POINTS
    searched = np.array(targets(store, 3))
    assert len(np.unique(searched, axis=0)) == 12 and np.abs(searched - first).max() <= 3
    assert load(store).sizes["step"] == 30
    for stage in range(1, 5):
        assert_true_to(two_bands(), load(store, stage))


def test_the_findings_the_summary_and_python_cover_the_stages(whole, tmp_path):
    store, output = shutil.copytree(whole[0], tmp_path / "moved.zarr"), whole[1]
    status, grids = read_status(StoreReader(store)), load(store, 2)
    assert [(one.state, one.measured) for one in status.stages] == [
        ("complete", count) for count in (4, 12, 12, 4)
    ]
    assert [(spot.place, spot.steps) for spot in status.follow_ups[0].spots] == [
        (1, [0, 1]),
        (2, [2, 3]),
    ]
    assert grids.place.values.tolist() == [1] * 6 + [2] * 6
    assert status.follow_ups[2].best.values["a"] == load(store, 2, place=2).a.max()
    assert load(store, 4, place=2).target.values.tolist() == [[9, 3]]
    for words in ("Stage 2 of 4: a grid", "4 follow-up stages are done", "best around region 2"):
        assert words in output
    with pytest.raises(ValueError, match="its stages are 1, 2, 3, 4"):
        load(store, 5)

    part = StoreReader(store).stages()[0]
    assert part.parent().path == store.resolve()
    assert StoreReader(shutil.copytree(part.path, tmp_path / "a" / "b" / "c")).parent() is None
    assert xarray.open_zarr(part.path).a.values.tolist() == load(store, 1).a.values.tolist()
    labscout("vote", part.path, "--strike", 0)
    assert read_status(StoreReader(store)).follow_ups[0].spots[0].steps == [1]


def assert_as_unbroken(store, unbroken, stages):
    for stage in stages:
        same = ["target", "reason", "status", "spectrum", "a"]
        xarray.testing.assert_equal(load(store, stage)[same], load(unbroken, stage)[same])


def test_stages_added_later_and_killed_are_as_in_one_unbroken_run(whole, folder, store):
    file, before = write(folder, AT, GRID, SEARCH, TABLE), load(store)
    for rows in (1, 10, 27):
        assert killed(run_until_row, file, rows)
        assert phase(store) == "interrupted" and followed(store) >= rows
    assert states(store) == ["complete", "complete", "unfinished", "not begun"]
    assert measure(file).phase == "complete"
    assert_as_unbroken(store, whole[0], range(1, 5))
    xarray.testing.assert_equal(load(store), before)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_kill_at_any_write_loses_nothing_and_moves_no_target(whole, overview, tmp_path):
    for writes in itertools.count(0, 23):
        folder = shutil.copytree(overview, tmp_path / str(writes))
        file, store = write(folder, AT, GRID), folder / "c.zarr"
        if not killed(run_until_write, file, writes):
            break
        assert read_status(StoreReader(store)).regions
        assert measure(file).phase == "complete"
        assert_as_unbroken(store, whole[0], (1, 2))
    assert writes > 100


def test_a_stage_keeps_its_targets_and_is_not_edited_once_begun(whole, folder, store):
    file = write(folder, AT)
    assert measure(file, at_row(store, 1, stop(store))).phase == "stopped"
    values = load(store).a.values
    labscout("vote", store, "--strike", ",".join(map(str, np.argsort(-values)[:8])))
    assert read_status(StoreReader(store)).regions[0].peak != targets(store, 1)[0]

    before = snapshot(store)
    write(folder, AT | {"repeats": 3})
    for output in (labscout("check", file, expect=1), run(file, expect=1)):
        assert "stage 1 began as {at: regions, repeats: 2, top: 2}" in output
        assert "`skip: true`" in output
    assert snapshot(store) == before

    assert measure(write(folder, AT | {"skip": True}, TABLE)).phase == "complete"
    assert states(store) == ["skipped", "complete"] and len(targets(store, 1)) == 1
    said = []
    features = {**FEATURES, "a": {"kind": "band", "range": [26, 34]}, "c": FEATURES["a"]}
    old = load(store, 2)
    measure(write(folder, AT, TABLE, points=[[5, 5]], features=features), say=said.append)
    assert targets(store, 1) == targets(whole[0], 1) and targets(store, 2) == POINTS
    assert "points.csv has changed since stage 2 began" in said[0]
    new = load(store, 2)
    assert (new.c == old.a).all() and (new.a != old.a).all() and (new.ended == old.ended).all()


def test_a_finished_stage_runs_again_only_if_its_store_is_deleted(folder, store):
    measure(file := write(folder, TABLE))
    first, said = load(store, 1), []
    measure(file, say=said.append)
    measure(write(folder, TABLE, budget=31))
    assert "already complete" in said[0] and load(store).sizes["step"] == 31
    xarray.testing.assert_equal(load(store, 1), first)
    shutil.rmtree(StoreReader(store).stages()[0].path)
    assert states(store) == ["not begun"]
    measure(file)
    assert (load(store, 1).ended > first.ended).all()


def test_exclusions_the_area_and_the_latest_end_bind_a_stage(folder, store):
    grid = {"around": "regions", "top": 1, "size": {"x": 15, "y": 2}, "step": 1}
    x, y = read_status(StoreReader(store)).regions[0].peak
    area = {"circle": {"centre": {"x": x, "y": y}, "radius": 2.1}}
    file = write(folder, grid, instrument={"replay": "map.npz", "area": area})
    assert "latest end" in measure(file, deadline=time.time()).detail
    assert states(store) == ["not begun"]

    first, second = ({"x": (x + offset - 0.1, x + offset + 0.1)} for offset in (-1, 1))
    events.post(store, events.Exclude(area=first))

    def change_of_mind():
        with pytest.raises(ValueError, match="are fixed"):
            events.post(store, events.Request(point=[x, y]))
        events.post(store, events.Reopen(area=first))
        events.post(store, events.Exclude(area=second))

    assert measure(file, at_row(store, 1, change_of_mind)).phase == "complete"
    offsets = (np.array(targets(store, 1)) - [x, y]).tolist()
    assert offsets == [[0, -1], [-1, -1], [-2, 0], [-1, 0], [0, 0], [2, 0], [-1, 1], [0, 1]]


def test_without_an_objective_the_components_are_followed_up(tmp_path):
    store = measure(write(tmp_path, {"at": "regions", "top": 2}, maximize=None, budget=20)).store
    status = read_status(StoreReader(store))
    assert targets(store, 1) == [one.peak for one in status.components[:2]]
    assert status.stages[0].title == "at the top 2 components"


def test_a_stage_with_no_region_says_so_and_the_next_one_runs(tmp_path):
    flat = two_bands()
    flat.spectra[:] = flat.spectra[0]
    flat.save(tmp_path / "map.npz")
    result = measure(write(tmp_path, AT, TABLE, budget=3))
    assert result.phase == "complete" and "stage 1 had no region to follow up" in result.detail
    assert targets(result.store, 2) == POINTS


def test_the_instrument_stays_locked_and_safe_through_a_pause_a_hold_and_faults(
    tmp_path, simulator
):
    fine = {"around": "regions", "top": 1, "size": {"x": 1}, "step": 0.25}
    block, store = block_of(simulator, **SHUTTER), tmp_path / "c.zarr"
    file = write(tmp_path, fine, TABLE, instrument=block, budget=4)
    seen = []

    def say(line):
        if line.startswith("Stage "):
            with (
                pytest.raises(Refusal, match="in use by c"),
                connect(read_settings(file).instrument, holder="another"),
            ):
                pass
            seen.append((line[:7], simulator.get("shutter")))

    def operator(awaited, mend=lambda: None):
        def stand_by():
            until(lambda: phase(store) == awaited)
            seen.append((awaited, simulator.get("shutter"), followed(store), states(store)[0]))
            mend()
            events.post(store, events.Command(kind="resume"))
            if awaited == "held":
                labscout("resume", store)

        threading.Thread(target=stand_by, daemon=True).start()

    def on_step():
        act = acts.pop((StoreReader(store).count, followed(store)), None)
        return act and act()

    def pause():
        events.post(store, events.Command(kind="pause"))
        operator("paused")

    def rezero(by):
        simulator.put("m1.SET", 1)
        simulator.put("m1.VAL", simulator.get("m1.RBV") + by)
        simulator.put("m1.SET", 0)

    acts = {(4, 0): pause, (4, 1): lambda: simulator.fault("beam_dip"), (4, 2): pause}
    assert measure(file, on_step, say=say).phase == "complete"
    assert seen == [
        ("paused", 1, 0, "not begun"),
        ("Stage 1", 1),
        ("paused", 1, 2, "under way"),
        ("Stage 2", 1),
    ]
    grid = load(store, 1)
    np.testing.assert_allclose(np.diff(grid.position[:, 0]), 0.25, atol=0.01)
    assert (grid.status == "ok").all() and "taken again" in log_file(store).read_text()
    assert_true_to(two_bands(), load(store, 2))

    rezero(0.5)  # The overview's positions no longer mean what they did.
    operator("held", lambda: rezero(-0.5))
    write(tmp_path, fine, TABLE, TABLE, instrument=block, budget=4)
    assert measure(file).phase == "complete"
    assert seen[-1][:3] == ("held", 1, grid.sizes["step"] + 4)
    assert_true_to(two_bands(), load(store, 3))

    simulator.fault("limit_switch", STICKY)
    result = measure(
        write(tmp_path, fine, *[TABLE] * 3, points=[[3, 3]], instrument=block, budget=4)
    )
    assert result.phase == "failed" and "every measurement of stage 4 failed" in result.detail
    assert simulator.get("shutter") == 1 and not read_state(store).left_open


def test_long_exposures_compare_with_the_overview_and_keep_to_the_dose_limit(tmp_path):
    long = {"at": "regions", "top": 1, "exposure": 0.2, "repeats": 2}
    with Simulator(two_bands(), speed=300, exposure=0.02, proportional=True) as simulator:
        simulator.put("offset", 500)
        block = block_of(simulator)
        block["detector"] |= {"exposure": 0.02, "offset": 500}
        result = measure(
            write(tmp_path, long, long, instrument=block, budget=4, dose={"limit": 0.7})
        )
        assert result.phase == "complete" and simulator.get("spec:Exposure") == 0.02
    overview, first, second = (load(result.store, stage) for stage in (None, 1, 2))
    there = overview.isel(step=(overview.target == first.target[0].values).all("axis"))
    assert first.exposure.values.tolist() == [0.2, 0.2]
    assert first.spectrum.max() > 5 * (there.spectrum.max() - 500)
    np.testing.assert_allclose(first.a, there.a.item(), rtol=0.01)
    assert (
        second.sizes["step"] == 1 and "Stage 2 ends at 1 of 2" in log_file(result.store).read_text()
    )


def subflows(api, parent):
    inside = {"flow_runs": {"parent_flow_run_id": {"any_": [parent]}}, "sort": "START_TIME_ASC"}
    found = api("/flow_runs/filter", inside)
    return [(re.search(r"stage \d", one["name"])[0], one["state_type"]) for one in found]


@pytest.mark.slow
def test_stages_are_subflows_that_serve_recovers_and_the_ui_interrupts(
    tmp_path, simulator, spawn, api
):
    block, store = block_of(simulator, settle=0.4, **SHUTTER), tmp_path / "c.zarr"
    points = [[x, y] for x in range(8) for y in range(7)]
    file = write(tmp_path, AT, TABLE, points=points, instrument=block, budget=4)
    command = spawn("serve", file)
    until(lambda: "Prefect UI" in command.output)
    flow_run = api.start("c")

    def goes_on():
        before = max(4, followed(store))
        until(lambda: followed(store) > before + 1)

    def ends(state):
        until(lambda: not read_state(store).process.is_alive())
        until(lambda: simulator.get("shutter") == 1)
        api.wait_for(flow_run, state)

    goes_on()
    assert subflows(api, flow_run) == [("stage 1", "COMPLETED"), ("stage 2", "RUNNING")]
    os.kill(read_state(store).process.pid, signal.SIGKILL)
    until(lambda: simulator.get("shutter") == 1)
    goes_on()
    api(f"/flow_runs/{flow_run}/set_state", {"state": SUSPENDED, "force": True})
    ends("PAUSED")
    assert subflows(api, flow_run)[-1] == ("stage 2", "CANCELLED")
    api(f"/flow_runs/{flow_run}/resume", {})
    goes_on()
    api.set_state(flow_run, "CANCELLING")
    ends("CANCELLED")
    time.sleep(3)  # The runner has the last word on a cancel, a moment after the process ends.
    api.set_state(flow_run, "SCHEDULED")
    api.wait_for(flow_run, "COMPLETED")

    ended = ["CRASHED", "CANCELLED", "CANCELLED", "COMPLETED"]
    assert subflows(api, flow_run)[1:] == [("stage 2", state) for state in ended]
    assert targets(store, 2) == points and simulator.get("shutter") == 1
    assert_true_to(two_bands(), load(store, 2))
    cards = {one["key"]: one["description"] for one in api.of_run("artifacts", flow_run)}
    assert "56 of 56 measured" in " ".join(cards["progress"].replace("\\", "").split())
