"""`labscout serve`: a real server, runner and flow processes, and real kills."""

import contextlib
import json
import os
import shutil
import signal
import socket
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from labscout.campaign import load
from labscout.campaign.store.state import Process, read_state
from labscout.instruments.simulator import STICKY
from rig import (
    assert_true_to,
    block_of,
    browser_page,
    labscout,
    phase,
    steps,
    two_bands,
    until,
    write_campaign,
)

SHUTTER = {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "c.zarr"


def serving(spawn, *arguments, **options):
    command = spawn("serve", *arguments, **options)
    until(lambda: "Prefect UI" in command.output)
    return command


def goes_on(store):
    before = steps(store)
    until(lambda: steps(store) > before + 1)


@pytest.mark.slow
def test_the_form_cancel_and_retry(tmp_path, store, simulator, spawn, api, hook):
    file = write_campaign(tmp_path, instrument=block_of(simulator, **SHUTTER))
    command = serving(spawn, file)
    notify = api.save_webhook("form", hook[0])
    write_campaign(
        tmp_path, instrument=block_of(simulator, **SHUTTER), notify=notify, failures_in_a_row=1
    )
    assert "already served" in labscout("serve", file, expect=1)

    start = f"{api.url}/api/deployments/{api.deployment(tmp_path.name)['id']}/create_flow_run"
    with browser_page() as page:
        page.goto(hook[0])
        page.evaluate(
            """([url, secret]) => Promise.allSettled([
                fetch(url, {method: "POST", body: "{}", mode: "no-cors", credentials: "include"}),
                fetch(url, {method: "POST", body: "{}", headers: {
                    "authorization": "Basic " + btoa(secret), "content-type": "application/json"}}),
            ])""",
            [start, api.secret],
        )
    assert not api("/flow_runs/filter", {"deployments": {"name": {"any_": [tmp_path.name]}}})

    other = write_campaign(tmp_path / "other")
    smuggled = api.start(tmp_path.name, parameters={"file": str(other)})
    simulator.put("m1.VELO", 0.01)
    simulator.put("m2.VELO", 0.01)
    run = api.start(tmp_path.name, parameters={"budget": 5})
    assert "another file" in api.wait_for(smuggled, "FAILED")["state"]["message"]
    assert not other.with_suffix(".zarr").exists()

    until(lambda: not (simulator.get("m1.DMOV") and simulator.get("m2.DMOV")))
    api.set_state(run, "CANCELLING")
    until(lambda: simulator.get("m1.DMOV") and simulator.get("m2.DMOV"), seconds=10)
    api.wait_for(run, "CANCELLED")
    until(lambda: simulator.get("shutter") == 1)
    until(lambda: not read_state(store).process.is_alive())
    time.sleep(3)  # The runner has the last word on a cancel, a moment after the process ends.

    simulator.put("m1.VELO", 300)
    simulator.put("m2.VELO", 300)
    simulator.fault("limit_switch", STICKY)
    api.set_state(run, "SCHEDULED")
    assert "limit" in api.wait_for(run, "FAILED")["state"]["message"]
    until(lambda: any("failed" in notice and "limit" in notice for notice in hook[1]))
    failed = until(lambda: [t for t in api.of_run("task_runs", run) if t["state_type"] == "FAILED"])
    assert failed[0]["name"] == "step 0: move" and "limit" in failed[0]["state"]["message"]

    simulator.fault("limit_switch", 0)
    api.set_state(run, "SCHEDULED")
    api.wait_for(run, "COMPLETED")
    assert list(load(store).status.values) == ["failed", "ok", "ok", "ok", "ok"]
    assert "died" not in command.output


@pytest.mark.slow
def test_kills_of_the_flow_the_runner_the_server_and_everything(
    tmp_path, store, simulator, spawn, api
):
    block = block_of(simulator, settle=0.5, **SHUTTER)
    file = write_campaign(tmp_path, instrument=block, budget=250)
    command = serving(spawn, file)
    run = api.start(tmp_path.name)
    goes_on(store)

    os.kill(read_state(store).process.pid, signal.SIGKILL)
    until(lambda: simulator.get("shutter") == 1)
    goes_on(store)
    flow = read_state(store).process

    command.child("serve_deployments").kill()
    os.kill(api.listing["process"]["pid"], signal.SIGKILL)
    goes_on(store)
    until(lambda: command.child("serve_deployments") and command.child("server.process"))
    assert read_state(store).process == flow

    command.kill_all()
    command = serving(spawn, file)
    goes_on(store)
    labscout("stop", store)
    stopped = api.wait_for(run, "CANCELLED")
    assert (stopped["state_name"], stopped["run_count"]) == ("Stopped", 3)
    data = load(store)
    assert (data.status == "ok").all() and len({*map(tuple, data.target.values)}) == steps(store)
    assert_true_to(two_bands(), data)


@pytest.mark.slow
def test_a_run_suspended_in_the_ui_stays_so_until_it_is_resumed(
    tmp_path, store, simulator, spawn, api
):
    file = write_campaign(tmp_path, instrument=block_of(simulator, settle=0.5), budget=250)
    command, run = serving(spawn, file), api.start(tmp_path.name)
    goes_on(store)
    suspended = {"type": "PAUSED", "name": "Suspended", "state_details": {"pause_reschedule": True}}
    api(f"/flow_runs/{run}/set_state", {"state": suspended})
    until(lambda: phase(store) == "interrupted")
    taken = steps(store)
    time.sleep(70)
    assert steps(store) == taken and "started: " in command.output
    api(f"/flow_runs/{run}/resume", {})
    goes_on(store)


@pytest.mark.slow
def test_a_run_that_keeps_crashing_is_given_up(tmp_path, spawn, api, hook):
    (tmp_path / "fatal.py").write_text("import os\nos.kill(os.getpid(), 9)")
    features = {"a": {"kind": "function", "function": "fatal:f"}}
    keeper = serving(spawn)
    notify = api.save_webhook("given-up", hook[0])
    serving(spawn, write_campaign(tmp_path, features=features, restarts=2, notify=notify))
    failed = api.wait_for(api.start(tmp_path.name), "FAILED")
    assert failed["run_count"] == 3 and "crashed 3 times" in failed["state"]["message"]
    until(lambda: "crashed 3 times" in "".join(hook[1]))
    assert keeper.process.poll() is None
    (tmp_path / "c.yaml").write_text("budgte: 3")
    api.wait_for(api.start(tmp_path.name), "FAILED")
    until(lambda: "did you mean" in hook[1][-1])


@pytest.mark.slow
def test_a_schedule_makes_dated_stores_and_skips_what_was_missed(tmp_path, spawn, api):
    schedule = {"cron": "* * * * *", "timezone": "Asia/Tokyo", "store": "dated"}
    file = write_campaign(tmp_path, schedule=schedule, budget=3)
    command = serving(spawn, file)
    named = {"deployments": {"name": {"any_": [tmp_path.name]}}, "sort": "EXPECTED_START_TIME_ASC"}

    def runs(state):
        return [run for run in api("/flow_runs/filter", named) if run["state_name"] == state]

    [first] = until(lambda: runs("Completed"))
    due = datetime.fromisoformat(first["expected_start_time"]).astimezone(UTC) + timedelta(hours=9)
    assert steps(tmp_path / f"c-{due:%Y-%m-%d-%H%M}.zarr") == 3
    command.kill_all()
    time.sleep(125)
    serving(spawn, file)
    assert not any(run["run_count"] for run in until(lambda: runs("Skipped")))
    api.set_state(first["id"], "SCHEDULED")
    until(lambda: api.run(first["id"])["run_count"] == 2 and runs("Completed"))
    assert "already complete" in json.dumps(until(lambda: [
        log for log in api("/logs/filter", {"logs": {"flow_run_id": {"any_": [first["id"]]}}})
        if "already" in log["message"]
    ]))  # fmt: skip


@pytest.mark.slow
def test_a_scheduled_run_keeps_to_its_latest_end_over_a_crash(tmp_path, store, simulator, spawn):
    serving(spawn)
    start = datetime.now(UTC) + timedelta(seconds=90)
    end = f"{start + timedelta(minutes=1):%H:%M}"
    schedule = {"cron": f"{start.minute} * * * *", "timezone": "UTC", "latest_end": end}
    block = block_of(simulator, settle=0.5, **SHUTTER)
    serving(spawn, write_campaign(tmp_path, instrument=block, schedule=schedule, budget=250))
    until(lambda: steps(store), seconds=200)
    os.kill(read_state(store).process.pid, signal.SIGKILL)
    until(lambda: phase(store) == "stopped")
    assert "latest end" in read_state(store).detail and simulator.get("shutter") == 1


@pytest.mark.slow
def test_with_no_server_the_schedule_starts_nothing(tmp_path, store, spawn):
    """Only the server knows whether a person has paused the schedule."""
    file = write_campaign(tmp_path, schedule={"cron": "* * * * *"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        command = serving(spawn, file, env={"PREFECT_API_URL": url})
        time.sleep(90)
    assert not store.exists() and "carrying on" not in command.output
    assert "no scheduled run starts" in command.output


@pytest.mark.slow
def test_a_server_that_returns_on_another_port_is_followed_and_keeps_its_pauses(
    tmp_path, store, spawn, api
):
    file = write_campaign(tmp_path, budget=3, schedule={"cron": "0 0 29 2 *"})
    command = serving(spawn, file)
    deployment = api.deployment(tmp_path.name)
    api(f"/deployments/{deployment['id']}/pause_deployment")
    switch = f"{api.url}/api/deployments/{deployment['id']}/schedules/"
    api.client.patch(
        switch + deployment["schedules"][0]["id"],
        json={"active": False},
        auth=tuple(api.secret.split(":")),
    ).raise_for_status()
    before, runner = api.listing, until(lambda: command.child("serve_deployments"))
    with socket.socket() as squatter:
        squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        command.process.suspend()
        os.kill(before["process"]["pid"], signal.SIGKILL)
        until(lambda: not Process(**before["process"]).is_alive())
        until(lambda: takes(squatter, before["port"]))
        text = file.read_text()
        file.write_text("half: [edited")
        command.process.resume()
        until(lambda: api.listing["port"] != before["port"])
        until(lambda: f"Prefect UI: {api.url}" in command.output)
        until(lambda: command.child("serve_deployments") not in (None, runner))
        updated = api.deployment(tmp_path.name)["updated"]
        until(lambda: api.deployment(tmp_path.name)["updated"] != updated)
        file.write_text(text)
        api.wait_for(api.start(tmp_path.name), "COMPLETED")
    assert steps(store) == 3 and "runner ended" not in command.output
    deployment = api.deployment(tmp_path.name)
    assert (deployment["paused"], deployment["schedules"][0]["active"]) == (True, False)


def takes(listener, port):
    """Whether a socket could take a port, on which it then refuses every connection."""
    with contextlib.suppress(OSError):
        listener.bind(("127.0.0.1", port))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
        return True


@pytest.mark.slow
def test_a_configured_server_that_goes_for_good(tmp_path, store, simulator, spawn, api, hook):
    keeper = serving(spawn)
    notify = api.save_webhook("gone", hook[0])
    block = block_of(simulator, settle=0.5)
    file = write_campaign(tmp_path, instrument=block, budget=100, notify=notify)
    configured = {"PREFECT_API_URL": f"{api.url}/api", "PREFECT_API_AUTH_STRING": api.secret}
    command = serving(spawn, file, "--now", env=configured)
    goes_on(store)
    keeper.kill_all()
    until(lambda: "does not answer" in command.output)
    goes_on(store)
    os.kill(read_state(store).process.pid, signal.SIGKILL)
    until(lambda: "is complete" in "".join(hook[1]))
    assert (load(store).status == "ok").sum() == 100


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_the_example_deployments_run_on_a_real_worker(tmp_path, spawn, api, killed):
    """Set LABSCOUT_TEST_DATABASE to a database's URL to run this on Postgres."""
    folder = Path(shutil.copytree(Path(__file__).parents[2] / "deployments", tmp_path / "d"))
    database = os.environ.get("LABSCOUT_TEST_DATABASE")
    serving(spawn, env={"PREFECT_SERVER_DATABASE_CONNECTION_URL": database} if database else {})
    env = {"PREFECT_API_URL": f"{api.url}/api", "PREFECT_API_AUTH_STRING": api.secret}
    env |= {"LABSCOUT_CAMPAIGNS": str(folder), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    [deployment, *_] = YAML().load(folder / "prefect.yaml")["deployments"]
    pool = deployment["work_pool"]["name"]
    example = folder / Path(deployment["parameters"]["file"]).name
    write_campaign(
        folder, example.name, budget=3, initial=2, wait_for_votes=600 if killed else None
    )
    spawn(
        "worker",
        "start",
        "--pool",
        pool,
        "--type",
        "process",
        module="prefect",
        env=env,
        cwd=tmp_path,
    )
    until(lambda: any(one["base_job_template"] for one in api("/work_pools/filter")))
    deploy = spawn("--no-prompt", "deploy", "--all", module="prefect", env=env, cwd=folder)
    assert deploy.wait() == 0
    run = api.start(deployment["name"])
    if killed:
        serving(spawn, example, "--no-runner", env=env)
        until(lambda: phase(folder / "c.zarr") == "waiting")
        os.kill(read_state(folder / "c.zarr").process.pid, signal.SIGKILL)
        labscout("resume", folder / "c.zarr")
    assert api.wait_for(run, "COMPLETED")["run_count"] > killed
    assert steps(folder / "c.zarr") == 3 and phase(folder / "c.zarr") == "complete"
