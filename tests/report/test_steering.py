"""Steer a simulated campaign from the live page, with both run by the `labscout` command."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from labscout.campaign.events import read_log
from labscout.campaign.follow import Follower
from labscout.campaign.store.reader import StoreReader

INITIAL = 8
CAMPAIGN = f"""
name: <b>grains</b>
store: grains.zarr
instrument: {{simulate: synthetic}}
features:
  calcite: {{kind: band, range: [1060, 1112], baseline: linear}}
maximize: calcite
strategy: ei
initial: {INITIAL}
wait_for_votes: 10m
budget: 1000
"""


@pytest.fixture
def labscout(tmp_path):
    started = []

    def start(*words):
        command = [sys.executable, "-m", "labscout.cli", *words]
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def next_pick(store):
    return Follower(store).search.ask().point.tolist()


@pytest.mark.slow
def test_votes_strikes_and_pauses_steer_and_survive_a_kill(tmp_path, labscout, visit, pixel):
    (tmp_path / "grains.yaml").write_text(CAMPAIGN)
    store = tmp_path / "grains.zarr"
    run = labscout("run", "grains.yaml", "--no-server")
    assert "Starting" in run.stdout.readline()
    page = visit(re.search(r"http\S+", labscout("watch", store).stdout.readline())[0])
    state, said = page.locator("#state"), page.locator("#said tbody tr")
    expect(page.locator("#detail")).to_contain_text("Waiting for votes")
    expect(page.locator("h1")).to_have_text("<b>grains</b>")
    expect(page.locator("#outlook")).to_contain_text("min left to vote")
    for button, phase in (("#pause", "paused"), ("#resume", "waiting"), ("#pause", "paused")):
        page.click(button)
        expect(state).to_have_text(phase)
    unsteered = next_pick(store)

    best, second = np.argsort(-StoreReader(store).column("calcite"))[:2].tolist()
    page.click("#open-sheet")
    expect(page.locator(".card")).to_have_count(INITIAL)
    page.keyboard.type("".join("b" if step == best else "g" for step in range(INITIAL)))
    page.keyboard.press("Enter")
    expect(said.first).to_contain_text(re.compile(f"Go on.*step {INITIAL}"))
    expect(said.nth(1)).to_contain_text(f"Bad: {best}.")
    voted = next_pick(store)
    assert voted != unsteered

    page.mouse.click(*pixel(page, *StoreReader(store).column("target")[second]))
    expect(page.locator("#step-title")).to_have_text(f"Step {second}")
    page.fill("#note", "<i>dust</i> & a scratch")
    page.click("#strike")
    expect(said.first).to_contain_text(f"<i>dust</i> & a scratchstep {INITIAL}")
    struck = next_pick(store)
    assert struck not in (unsteered, voted)
    assert [event.kind for _, event in read_log(store)][3:] == ["vote", "proceed", "strike"]

    os.killpg(run.pid, signal.SIGKILL)
    expect(state).to_have_text("interrupted")
    run = labscout("run", "grains.yaml", "--no-server")
    expect(state).to_have_text("paused")
    expect(page.locator("#step-tags")).to_have_text("struck out")
    assert StoreReader(store).count == INITIAL

    page.click("#resume")
    expect(page.locator("#count")).to_contain_text(re.compile(r"^\d\d+ of 1000 .* left"))
    assert StoreReader(store).column("target")[INITIAL].tolist() == struck

    page.click("#stop")
    page.click("#confirm-send")
    expect(state).to_have_text("stopped")
    assert run.wait(60) != 0
