"""However a run ends or waits, the instrument is left safe; if it is not, nothing says success."""

import re
import signal
import time

import pytest

from labscout.campaign import load
from labscout.campaign.store.log import log_file
from labscout.campaign.store.state import read_state
from labscout.flows.signals import exiting_cleanly, run_and_finish
from labscout.instruments.simulator import STICKY
from rig import block_of, labscout, phase, run, status, steps, until, write_campaign

SHUTTER = {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}
SUSPENDED = {"type": "PAUSED", "name": "Suspended", "state_details": {"pause_reschedule": True}}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "c.zarr"


def is_open(simulator):
    return simulator.get("shutter") == 0


def is_moving(simulator):
    return not (simulator.get("m1.DMOV") and simulator.get("m2.DMOV"))


def goes_on(store):
    before = steps(store)
    until(lambda: steps(store) > before)


def run_id(command):
    return until(lambda: re.search(r"/runs/flow-run/([\w-]+)", command.output))[1]


def logs(api, run):
    return "\n".join(
        one["message"] for one in api("/logs/filter", {"logs": {"flow_run_id": {"any_": [run]}}})
    )


@pytest.fixture
def end(tmp_path, store, simulator, spawn):
    """Runs a campaign beside a server, ends it in some way, and checks what it leaves behind."""
    keeper = spawn("serve")
    until(lambda: "Prefect UI" in keeper.output)
    block = block_of(simulator, settle=0.2, **SHUTTER)
    report = tmp_path / "c.report.html"

    def end(how, state, words, budget=250):
        file = write_campaign(tmp_path, instrument=block, budget=budget, failures_in_a_row=1)
        command = spawn("run", file)
        flow_run = run_id(command)
        goes_on(store)
        assert is_open(simulator)
        how(command, flow_run)
        assert (command.wait() == 0) == (state == "complete")
        assert not is_open(simulator) and not read_state(store).left_open
        assert phase(store) == state and words in read_state(store).detail
        assert f'"state":"{state}"' in report.read_text("utf-8")
        assert "Traceback" not in command.output
        return flow_run

    return end


def test_the_shutter_is_closed_after_pause_and_cancel_in_prefect(simulator, api, end):
    def pause_while_the_beam_is_away(_, flow_run):
        simulator.put("beam", 0)
        until(lambda: "SIM:beam" in logs(api, flow_run))
        api(f"/flow_runs/{flow_run}/set_state", {"state": SUSPENDED, "force": True})

    paused = end(pause_while_the_beam_is_away, "interrupted", "paused in Prefect")
    assert api.run(paused)["state_type"] == "PAUSED"
    simulator.put("beam", 100)
    cancelled = end(lambda _, one: api.set_state(one, "CANCELLING"), "interrupted", "cancelled")
    assert api.run(cancelled)["state_type"] == "CANCELLED"
    assert not re.search("Traceback|Crash", logs(api, paused) + logs(api, cancelled))


@pytest.mark.slow
def test_the_shutter_is_closed_after_every_other_kind_of_ending(store, simulator, api, end):
    for number in (signal.SIGINT, signal.SIGTERM):
        end(lambda command, _, n=number: command.process.send_signal(n), "interrupted", "cancel")
    end(lambda *_: labscout("stop", store), "stopped", "a person")
    failed = end(lambda *_: simulator.fault("nan_frame", STICKY), "failed", "empty spectrum")
    assert logs(api, failed).count("acquire: the detector gave an empty spectrum") == 4
    simulator.fault("nan_frame", 0)
    end(lambda *_: None, "complete", "budget", budget=steps(store) + 8)


@pytest.mark.slow
def test_a_deployed_run_is_shut_while_paused_and_its_cards_follow_a_later_strike_out(
    tmp_path, store, simulator, spawn, api
):
    block = block_of(simulator, settle=0.2, **SHUTTER)
    command = spawn("serve", write_campaign(tmp_path, instrument=block, budget=250))
    until(lambda: "Prefect UI" in command.output)
    flow_run = api.start(tmp_path.name)
    goes_on(store)
    api(f"/flow_runs/{flow_run}/set_state", {"state": SUSPENDED, "force": True})
    until(lambda: not read_state(store).process.is_alive())
    assert not is_open(simulator) and "paused in Prefect" in status(store)["detail"]
    api(f"/flow_runs/{flow_run}/resume", {})
    goes_on(store)
    assert is_open(simulator)

    def regions_card():
        cards = api.of_run("artifacts", flow_run)
        return "".join(card["data"] for card in cards if card["key"] == "regions")

    labscout("stop", store)
    api.wait_for(flow_run, "CANCELLED")
    best = status(store)["best"][0]["step"]
    until(lambda: f"step {best}\\)" in regions_card())
    labscout("vote", store, "--strike", best)
    until(lambda: f"step {best}\\)" not in regions_card())


def test_a_second_ctrl_c_does_not_cut_the_shut_down_short(tmp_path, store, simulator, spawn):
    slow = {"value": 5, "readback": "SIM:I0", "expect": 2}
    block = block_of(simulator, at_end={"SIM:temperature": slow, "SIM:shutter": "Closed"})
    command = spawn("run", write_campaign(tmp_path, instrument=block, budget=250), "--no-server")
    goes_on(store)
    command.process.send_signal(signal.SIGINT)
    until(lambda: simulator.get("temperature") == 5)
    for number in (signal.SIGINT, signal.SIGINT, signal.SIGTERM):
        command.process.send_signal(number)
        time.sleep(0.1)
    simulator.put("I0", 2)
    assert command.wait() == 130
    assert not is_open(simulator)


def test_a_shut_down_that_fails_is_no_success_and_ends_a_queue(tmp_path, simulator):
    stuck = {"value": 5, "readback": "SIM:I0", "expect": 2, "timeout": 0.2}
    at_end = {"SIM:temperature": stuck, **SHUTTER["at_end"]}
    block = block_of(simulator, at_start=SHUTTER["at_start"], at_end=at_end)
    queue, store = [{"sample": "one"}, {"sample": "two"}], tmp_path / "c-one.zarr"
    file = write_campaign(tmp_path, instrument=block, budget=2, queue=queue)
    for _ in range(2):
        assert "could not be shut down" in run(file, expect=1)
        said = status(store)
        assert (said["state"], said["complete"]) == ("failed", False)
        assert said["detail"].startswith("the instrument could not be shut down: after writing 5")
        assert not is_open(simulator) and not (tmp_path / "c-two.zarr").exists()
    assert "SIM:I0 reads 1" in labscout("stop", store, expect=1)
    simulator.put("I0", 2)
    assert "made safe" in labscout("stop", store)
    assert "already complete" in run(file)


@pytest.mark.parametrize("by", ["stop", "a run with nothing left to measure"])
def test_what_a_killed_run_left_is_named_and_put_right(tmp_path, store, simulator, spawn, by):
    block = block_of(simulator, **SHUTTER)
    block["detector"]["exposure"] = 0.03
    command = spawn("run", write_campaign(tmp_path, instrument=block, budget=250), "--no-server")
    goes_on(store)
    for motor in ("m1", "m2"):
        simulator.put(f"{motor}.VELO", 0.001)
    until(lambda: is_moving(simulator) and (time.sleep(1) or is_moving(simulator)))
    command.kill_all()
    assert is_open(simulator) and simulator.get("spec:Exposure") == 0.03
    assert "SIM:shutter" in labscout("status", store)
    if by == "stop":
        assert "SIM:shutter" in labscout("stop", store)
    else:
        assert "already complete" in run(write_campaign(tmp_path, instrument=block, budget=1))
    assert not is_open(simulator) and not is_moving(simulator)
    assert simulator.get("spec:Exposure") == 0.02
    assert "SIM:shutter" not in labscout("status", store)


def test_the_sample_gets_no_dose_while_a_person_is_awaited(tmp_path, store, simulator, spawn):
    block = block_of(simulator, **SHUTTER)
    block["guards"].append({"pv": "SIM:shutter", "equals": "Open", "settle": 0})
    file = write_campaign(tmp_path, instrument=block, budget=250, initial=3, wait_for_votes="9m")
    command = spawn("run", file, "--no-server")

    def waits_shut(expected):
        until(lambda: phase(store) == expected)
        assert not is_open(simulator)

    until(lambda: read_state(store).votes_until)
    waits_shut("waiting")
    labscout("pause", store)
    waits_shut("paused")
    labscout("resume", store)
    waits_shut("waiting")
    labscout("resume", store)
    goes_on(store)
    labscout("pause", store)
    waits_shut("paused")
    labscout("resume", store)
    goes_on(store)
    simulator.fault("operator_stop")
    waits_shut("held")
    labscout("resume", store)
    goes_on(store)

    command.kill_all()
    labscout("pause", store)
    assert is_open(simulator)
    spawn("run", file, "--no-server")
    waits_shut("paused")
    assert (load(store).status != "failed").all()


def test_a_flapping_guard_gets_a_few_tries_and_then_a_person(tmp_path, store, simulator, spawn):
    simulator.fault("beam_dip", STICKY)
    file = write_campaign(tmp_path, instrument=block_of(simulator, **SHUTTER), budget=2)
    command = spawn("run", file, "--no-server")
    until(lambda: phase(store) == "held")
    assert "SIM:beam" in status(store)["detail"] and not is_open(simulator)
    assert (tmp_path / "journal").read_text().count('"exposure"') == 4
    assert log_file(store).read_text().count("will be taken again") == 4
    simulator.fault("beam_dip", 0)
    labscout("resume", store)
    assert command.wait() == 0


def test_a_campaign_whose_every_measurement_failed_is_not_complete(tmp_path, store, simulator):
    simulator.fault("limit_switch", STICKY)
    file = write_campaign(tmp_path, instrument=block_of(simulator), budget=2)
    for _ in range(2):
        assert "every measurement failed" in run(file, expect=1)
        assert status(store)["state"] == "failed"


def test_an_interruption_stays_one_though_a_library_replaces_it():
    told = []

    def work():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            raise ValueError("the library's own complaint")

    with pytest.raises(SystemExit), exiting_cleanly():
        run_and_finish(work, told.append)
    assert isinstance(told[0], SystemExit)
