"""Which requests and exclusions a store takes, and what the steering commands post."""

import subprocess
import sys
import time

import numpy as np
import pytest
from typer.testing import CliRunner

from labscout.campaign import events
from labscout.campaign.events import Command, Exclude, Reopen, Request, post, read_log
from labscout.campaign.follow import Follower
from labscout.campaign.store.reader import StoreReader
from labscout.campaign.store.state import State, write_state
from labscout.campaign.store.writer import locked
from labscout.cli import app

CONTINUOUS = {"axes": {name: {"range": [0, 20], "units": "um"} for name in "xy"}}


def kinds(store):
    return [event.kind for _, event in read_log(store)]


def labscout(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_a_request_is_judged_by_its_nearest_candidate(measure):
    store = measure(2)
    with locked(store):  # as while a campaign runs: the exclusion is still in the inbox
        post(store, Exclude(area={"x": (4.8, 9.4)}))
        with pytest.raises(ValueError, match="x = 5, y = 3, lies in an excluded area"):
            post(store, Request(point=[4.6, 3]))
        post(store, Reopen(area={"x": (9.4, 4.8)}))
        post(store, Request(point=[4.6, 3]))
    post(store, Command(kind="resume"))
    assert StoreReader(measure(1)).column("target")[2].tolist() == [5, 3]


def test_a_request_needs_room_in_the_budget(measure):
    store = measure(8, budget=10)
    post(store, Request(point=[1, 1]))
    write_state(store, State(phase="running"))
    with pytest.raises(ValueError, match="taken by the step under way"):
        post(store, Request(point=[2, 2]))
    write_state(store, State(phase="complete", detail="the value was reached"))
    with pytest.raises(ValueError, match="the value was reached"):
        post(store, Request(point=[2, 2]))
    write_state(store, State(phase="paused"))
    post(store, Request(point=[2, 2]))
    with pytest.raises(ValueError, match="earlier requests"):
        post(store, Request(point=[3, 3]))
    assert StoreReader(measure(2, budget=10)).column("target", 8).tolist() == [[1, 1], [2, 2]]
    with pytest.raises(ValueError, match="budget of 10 measurements is spent"):
        post(store, Request(point=[3, 3]))


@pytest.mark.parametrize(
    ("changes", "empty"), [({}, (3.2, 3.8)), ({"instrument": CONTINUOUS}, (21, 22))]
)
def test_an_exclusion_must_cover_something_and_leave_something(measure, changes, empty):
    store = measure(2, **changes)
    with pytest.raises(ValueError, match="holds no point"):
        post(store, Exclude(area={"x": empty}))
    post(store, Exclude(area={"x": (6.9999, 7.0001), "y": (6.9999, 7.0001)}))
    post(store, Exclude(area={"x": (0, 12)}))
    with pytest.raises(ValueError, match="leave no point"):
        post(store, Exclude(area={"x": (11, 20)}))
    with pytest.raises(ValueError, match="not excluded"):
        post(store, Reopen(area={"x": (0, 11)}))
    assert kinds(store) == ["exclude", "exclude"]


def test_a_store_replays_an_exclusion_and_its_undoing(measure):
    store, hill = measure(9), {"x": (8, 20)}
    post(store, Exclude(area=hill))
    assert StoreReader(measure(3)).column("target", 9)[:, 0].max() < 8
    post(store, Reopen(area=hill))
    targets = StoreReader(measure(3)).column("target")
    assert targets[12:, 0].max() >= 8
    for step in (10, 12, 14):
        assert np.array_equal(Follower(store, until=step).search.ask().point, targets[step])


def test_only_an_exclusion_that_stands_in_the_inbox_is_new(measure):
    store, area = measure(2), {"x": (0.1, 0.3)}
    post(store, Exclude(area={"x": (5, 9)}))
    events.deliver(store, Exclude(area=area))
    verdicts = [events.newly_excluded(store, {"x": x, "y": 4}) for x in (0.2, 3 * 0.1, 0.31, 7)]
    assert verdicts == [True, True, False, False]
    events.deliver(store, Reopen(area=area))
    assert not events.newly_excluded(store, {"x": 0.2, "y": 4})


@pytest.mark.parametrize(
    ("commands", "proceeds"),
    [
        (["vote --good 0-6 --bad 7"], True),
        (["resume"], True),
        (["pause", "resume"], False),
        (["vote --strike 3", "vote --clear 2"], False),
    ],
)
def test_which_commands_end_a_wait_for_votes(measure, commands, proceeds):
    store = measure(8)
    write_state(store, State(phase="waiting", votes_until=time.time() + 600))
    with locked(store):
        for command in commands:
            labscout(*command.split(), store)
    assert ("proceed" in [event.kind for event in events.read_inbox(store)]) == proceeds


def test_a_vote_says_when_it_counts_and_ends_no_later_wait(measure):
    store = measure(7)
    assert "counts now" in labscout("vote", store, "--bad", 1)
    write_state(store, State(phase="running"))
    assert "once the step under way has ended" in labscout("vote", store, "--bad", 2)
    assert kinds(store) == ["vote", "vote"]


def test_ordinary_events_need_no_torch(measure):
    script = (
        "import sys; from labscout.cli import steering as s; from pathlib import Path;"
        "p = Path(sys.argv[1]); s.pause(p); s.resume(p); s.vote(p, good=['1']);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, measure(2)], check=True)
