"""`labscout run` beside a real Prefect server."""

import os
import re
import signal
import socket
import stat
import uuid
from pathlib import Path

import httpx
import psutil
import pytest

from labscout.campaign import load
from rig import (
    assert_true_to,
    block_of,
    browser_page,
    labscout,
    phase,
    status,
    steps,
    two_bands,
    until,
    write_campaign,
)


def run_id(command):
    return until(lambda: re.search(r"/runs/flow-run/([\w-]+)", command.output))[1]


def test_a_run_shows_in_a_private_ui(tmp_path, simulator, spawn, api):
    file = write_campaign(tmp_path, name="<b>x</b>", instrument=block_of(simulator), budget=14)
    simulator.put("beam", 0)
    simulator.fault("nan_frame")
    caching = {"PREFECT_RESULTS_PERSIST_BY_DEFAULT": "true", "PREFECT_TASKS_DEFAULT_NO_CACHE": "0"}
    command = spawn("run", file, env=caching)
    run = run_id(command)

    def artifacts():
        return {one["key"]: one for one in api.of_run("artifacts", run)}

    first = until(
        lambda: "beam" in (a := artifacts()).get("progress", {}).get("description", "") and a
    )
    assert "[Live page](http://127.0.0.1:" in until(lambda: artifacts().get("live-page"))["data"]

    flow_runs, auth = f"{api.url}/api/flow_runs/filter", tuple(api.secret.split(":"))
    assert api.client.post(flow_runs).status_code == 401
    assert api.client.post(flow_runs, auth=("labscout", "guess")).status_code == 401
    for foreign in ({"origin": "http://example.org"}, {"host": "example.org"}):
        assert api.client.post(flow_runs, auth=auth, headers=foreign).status_code == 403
    assert not stat.S_IMODE((api.folder / "secret").stat().st_mode) & 0o077
    assert api.secret not in command.output
    assert api("/admin/settings", method="GET")["server"]["analytics_enabled"] is False
    for process in command.family():
        for connection in process.net_connections("tcp") if process.is_running() else []:
            assert connection.laddr.ip == "127.0.0.1"

    keeper = spawn("serve")  # It shares the server, which therefore outlives the run.
    until(lambda: api.url in keeper.output)
    simulator.put("beam", 100)
    assert command.wait() == 0
    assert_true_to(two_bands(), data := load(tmp_path / "c.zarr"))
    assert (data.status == "ok").all()
    assert "Regions found" in command.output and "c.report.html" in command.output

    assert api.run(run)["state_type"] == "COMPLETED"
    tasks = until(lambda: "step 13: acquire" in (
        t := {one["name"]: one for one in api.of_run("task_runs", run)}) and t)  # fmt: skip
    assert {"step 0: choose", "step 0: move", "step 0: extract features"} <= set(tasks)
    assert {f"step {step}: acquire" for step in range(13)} <= set(tasks)
    assert tasks["step 0: acquire"]["run_count"] == 2
    assert "step 0: wait" in tasks
    assert {"refit", "filter to region"} <= {name.partition(": ")[2] for name in tasks}
    last = artifacts()
    assert len(api.of_run("artifacts", run)) == 4
    assert (last["progress"]["id"], last["progress"]["data"]) == (first["progress"]["id"], 100)
    assert last["map"]["data"].startswith("data:image/png")

    with browser_page() as page:
        page.goto(re.search(r"Prefect UI: (\S+)", command.output)[1])
        page.locator("input[type=password]").fill(api.secret)
        page.keyboard.press("Enter")
        page.get_by_text("<b>x</b>").first.wait_for()

    server = psutil.Process(api.listing["process"]["pid"])
    keeper.process.send_signal(signal.SIGINT)
    keeper.wait()
    until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.slow
def test_a_queue_has_cards_that_fit_lead_to_the_page_and_follow_a_strike_out(tmp_path, spawn, api):
    queue = [{"sample": "Film A"}, {"sample": "Film B"}]
    command = spawn("run", write_campaign(tmp_path, queue=queue, initial=12, wait_for_votes="10m"))
    run, store = run_id(command), tmp_path / "c-Film-A.zarr"
    until(lambda: phase(store) == "waiting")

    def card_names_the_best():
        step = status(store)["best"][0]["step"]
        until(lambda: any(f"step {step}\\)" in one["data"] for one in api.of_run("artifacts", run)))
        return step

    labscout("pause", store)
    labscout("vote", store, "--strike", first := card_names_the_best())
    assert card_names_the_best() != first

    with browser_page() as page:
        page.set_viewport_size({"width": 1280, "height": 900})
        page.goto(link := re.search(r"Prefect UI: (\S+)", command.output)[1])
        page.locator("input[type=password]").fill(api.secret)
        page.keyboard.press("Enter")
        page.wait_for_url("**/runs/flow-run/**")
        page.goto(link)
        page.get_by_text("Best measured a").wait_for()
        cut = "cards => cards.map(card => card.scrollWidth > card.clientWidth)"
        assert page.locator("a div.truncate").evaluate_all(cut) == [False, False]
        page.get_by_text("Open this card for the link").click()
        page.get_by_role("link", name="Live page", exact=True).click()
        page.locator("#findings").get_by_text("1 struck out").wait_for()

    # A machine that shuts down ends the server too, and the run must not take that for an outage.
    os.kill(api.listing["process"]["pid"], signal.SIGKILL)
    command.process.terminate()
    assert command.wait() == 128 + signal.SIGTERM
    assert phase(store) == "interrupted" and "Resuming" not in command.output


def test_without_a_server_the_page_is_served_by_a_light_process(tmp_path, spawn):
    file, store = write_campaign(tmp_path, initial=5, wait_for_votes="10m"), tmp_path / "c.zarr"
    command = spawn("run", file, "--no-server")
    link = until(lambda: re.search(r"Live page: (\S+)", command.output))[1]
    until(lambda: phase(store) == "waiting")
    with httpx.Client(trust_env=False, timeout=60) as client:
        assert client.get(link.replace("/?", "/facts?")).json()["facts"]["measured"] == 5
    publisher = command.child("publisher")
    assert not [one.path for one in publisher.memory_maps() if "libtorch" in one.path]
    assert Path(f"/proc/{publisher.pid}/fd/2").samefile(store / "labscout" / "log.txt")
    labscout("stop", store)
    assert command.wait() == 1
    until(lambda: not publisher.is_running() or publisher.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.slow
def test_the_errors_of_the_cards_reach_the_stores_log(tmp_path, spawn):
    labscout("run", write_campaign(tmp_path, budget=2), "--no-server")
    store, nowhere = tmp_path / "c.zarr", {"PREFECT_CLIENT_MAX_RETRIES": "0"}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere["PREFECT_API_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/api"
        options = {"module": "labscout.flows.monitoring.publisher", "env": nowhere}
        assert spawn(store, f"--run={uuid.uuid4()}", **options).wait() == 0
    assert "An error in updating the cards" in (store / "labscout" / "log.txt").read_text()


def test_a_server_that_is_down_at_the_start_is_done_without(tmp_path, spawn):
    command = spawn(
        "run", write_campaign(tmp_path), env={"PREFECT_API_URL": "http://127.0.0.1:9/api"}
    )
    assert command.wait() == 0
    assert "going on without it" in command.output


@pytest.mark.slow
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_experiment_and_its_notices_outlive_the_monitoring(tmp_path, spawn, api, hook, fate):
    keeper = spawn("serve")
    until(lambda: "Prefect UI" in keeper.output)
    block = api.save_webhook(f"outage-{int(fate)}", hook[0])
    file = write_campaign(tmp_path, budget=40, initial=5, wait_for_votes="10m", notify=block)
    (tmp_path / "c.report.html").mkdir()
    command = spawn("run", file)
    until(lambda: phase(tmp_path / "c.zarr") == "waiting")
    until(lambda: any("needs a person: waiting for votes" in notice for notice in hook[1]))
    keeper.family()
    keeper.process.kill()
    os.kill(api.listing["process"]["pid"], fate)
    command.child("publisher").kill()
    labscout("resume", file)
    assert command.wait() == 0
    assert steps(tmp_path / "c.zarr") == 40 and "report could not be written" in command.output
    assert "Traceback" not in command.output
    assert "is complete" in hook[1][-1]
