"""The supervisor's recovery of killed runs, with no server."""

import signal
from datetime import UTC, datetime
from uuid import uuid4

import psutil
import pytest

from labscout.campaign.file import read_settings
from labscout.campaign.state import read_state
from labscout.flows import children, recovery
from labscout.flows.recovery import Recovery
from labscout.flows.tickets import Ticket
from rig import block_of, steps, until, write_campaign

SHUTTER = {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}


@pytest.fixture
def killed(tmp_path, simulator, spawn):
    """Kills a run of a campaign file once it has measured into a store. Gives its ticket."""
    tickets = []

    def kill(file, store):
        tickets.append(Ticket(run=uuid4(), file=file, due=datetime.now(UTC)))
        tickets[-1].save()
        command = spawn("carry_on", tickets[-1].run, module="labscout.flows.children")
        until(lambda: steps(store) and simulator.get("shutter") == 0)
        command.kill_all()
        return Ticket.load(tickets[-1].run)

    yield kill
    for ticket in tickets:
        ticket.discard()


def recovered(watcher, ticket):
    watcher.look()
    return (now := Ticket.load(ticket.run)).process is None and now


def test_a_crashed_run_keeps_its_store_whatever_the_file_now_says(
    tmp_path, simulator, killed, spawn
):
    rest = {"instrument": block_of(simulator, settle=0.3, **SHUTTER), "budget": 250}
    served = read_settings(file := write_campaign(tmp_path, store="served.zarr", **rest))
    write_campaign(tmp_path, store="used.zarr", **rest)
    ticket = killed(file, used := tmp_path / "used.zarr")
    ticket.crashes = served.restarts
    ticket.save()
    write_campaign(tmp_path, store="next.zarr", **rest)

    watcher = Recovery(served, (said := []).append)
    ticket = until(lambda: recovered(watcher, ticket))
    assert ticket.endings is None and ticket.measured == steps(used)
    assert simulator.get("shutter") == 1 and not read_state(used).left_open
    assert f"started: {used}" in said[0] and "could not" not in "".join(said)

    spawn("carry_on", ticket.run, module="labscout.flows.children")
    until(lambda: steps(used) > ticket.measured)
    assert not (tmp_path / "next.zarr").exists()


def test_a_recovery_that_hangs_holds_up_nothing_and_is_ended(
    tmp_path, simulator, killed, monkeypatch
):
    block = block_of(simulator, settle=0.3, **SHUTTER)
    file = write_campaign(tmp_path, instrument=block, budget=250)
    ticket, start, hung = killed(file, tmp_path / "c.zarr"), children.start, []

    def start_frozen(*arguments, **options):
        child = start(*arguments, **options)
        child.send_signal(signal.SIGSTOP)
        hung.append(psutil.Process(child.pid))
        return child

    monkeypatch.setattr(children, "start", start_frozen)
    monkeypatch.setattr(recovery, "TIDYING", 3)
    watcher = Recovery(read_settings(file), (said := []).append)
    watcher.look()
    assert Ticket.load(ticket.run) == ticket
    assert until(lambda: recovered(watcher, ticket)).endings is None
    assert len(hung) == 1 and not hung[0].is_running()
    assert "could not be shut down after a crash: It had not finished" in said[-1]
