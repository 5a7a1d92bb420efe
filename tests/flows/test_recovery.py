"""The supervisor's recovery of killed runs, with no server."""

import signal
from datetime import UTC, datetime
from uuid import uuid4

import psutil
import pytest

from labscout.campaign.config.file import read_settings
from labscout.campaign.store.state import read_state
from labscout.flows.supervisor import children, recovery
from labscout.flows.supervisor.recovery import Recovery
from labscout.flows.tracked_runs import TrackedRun
from rig import block_of, steps, until, write_campaign

SHUTTER = {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}


@pytest.fixture
def killed(tmp_path, simulator, spawn):
    """Kills a run of a campaign file once it has measured into a store. Gives its TrackedRun."""
    tracked_runs = []

    def kill(file, store):
        tracked_runs.append(TrackedRun(run=uuid4(), file=file, due=datetime.now(UTC)))
        tracked_runs[-1].save()
        command = spawn(
            "carry_on", tracked_runs[-1].run, module="labscout.flows.supervisor.children"
        )
        until(lambda: steps(store) and simulator.get("shutter") == 0)
        command.kill_all()
        return TrackedRun.load(tracked_runs[-1].run)

    yield kill
    for tracked in tracked_runs:
        tracked.discard()


def recovered(watcher, tracked):
    watcher.look()
    return (now := TrackedRun.load(tracked.run)).process is None and now


def test_a_crashed_run_keeps_its_store_whatever_the_file_now_says(
    tmp_path, simulator, killed, spawn
):
    rest = {"instrument": block_of(simulator, settle=0.3, **SHUTTER), "budget": 250}
    served = read_settings(file := write_campaign(tmp_path, store="served.zarr", **rest))
    write_campaign(tmp_path, store="used.zarr", **rest)
    tracked = killed(file, used := tmp_path / "used.zarr")
    tracked.crashes = served.restarts
    tracked.save()
    write_campaign(tmp_path, store="next.zarr", **rest)

    watcher = Recovery(served, (said := []).append)
    tracked = until(lambda: recovered(watcher, tracked))
    assert tracked.results is None and tracked.measured == steps(used)
    assert simulator.get("shutter") == 1 and not read_state(used).left_open
    assert f"started: {used}" in said[0] and "could not" not in "".join(said)

    spawn("carry_on", tracked.run, module="labscout.flows.supervisor.children")
    until(lambda: steps(used) > tracked.measured)
    assert not (tmp_path / "next.zarr").exists()


def test_a_recovery_that_hangs_holds_up_nothing_and_is_ended(
    tmp_path, simulator, killed, monkeypatch
):
    block = block_of(simulator, settle=0.3, **SHUTTER)
    file = write_campaign(tmp_path, instrument=block, budget=250)
    tracked, start, hung = killed(file, tmp_path / "c.zarr"), children.start, []

    def start_frozen(*arguments, **options):
        child = start(*arguments, **options)
        child.send_signal(signal.SIGSTOP)
        hung.append(psutil.Process(child.pid))
        return child

    monkeypatch.setattr(children, "start", start_frozen)
    monkeypatch.setattr(recovery, "TIDYING", 3)
    watcher = Recovery(read_settings(file), (said := []).append)
    watcher.look()
    assert TrackedRun.load(tracked.run) == tracked
    assert until(lambda: recovered(watcher, tracked)).results is None
    assert len(hung) == 1 and not hung[0].is_running()
    assert "could not be shut down after a crash: It had not finished" in said[-1]
