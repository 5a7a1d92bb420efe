"""One answer: every output says the same, and none goes stale."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from playwright.sync_api import expect

from labscout.campaign.events import Command, Request, Strike, Vote, deliver, post
from labscout.campaign.follow import Follower
from labscout.campaign.results.findings import read_findings
from labscout.campaign.results.front import unbeaten
from labscout.campaign.results.status import read_progress
from labscout.campaign.store import durable
from labscout.campaign.store.reader import StoreReader
from labscout.campaign.store.state import State, write_state
from labscout.flows.monitoring.cards import WIDTH, as_card, findings_text, progress_text, sample_key
from labscout.report.live import LivePage
from labscout.report.page import write_report
from labscout.spectra import SpectralMap
from rig import labscout, run, status, two_bands, write_campaign


def words(text):
    return " ".join(text.replace("µ", "u").split())


def report_of(store, visit):
    labscout("report", store, "--out", out := store.with_suffix(".html"))
    return visit(out.as_uri())


def loads_torch(store):
    script = (
        "import sys; from labscout.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "print('torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "status", store], text=True)
    return json.loads(output.splitlines()[-1].lower())


def test_every_output_gives_the_same_answer(tmp_path, visit):
    """The sample has a saturating grain at (4, 4), a weaker one, and a ruined edge that wins."""
    clean = two_bands()
    spectra, ruined = np.minimum(clean.spectra, 95), clean.positions[:, 1] >= 14
    spectra[ruined] = 92 + np.random.default_rng(1).uniform(0, 2, (ruined.sum(), 100))
    spectra[ruined, 40:] = 2
    spectra[ruined, :20] = 2
    labels = clean.positions, ("x", "y"), ("um", "um")
    SpectralMap(*labels, spectra, clean.axis, "shift", "cm-1").save(tmp_path / "map.npz")
    options = {
        "instrument": {"replay": "map.npz", "detector": {"saturation": 95}},
        "strategy": "sobol",
    }
    store = tmp_path / "c.zarr"
    run(write_campaign(tmp_path, budget=60, **options))
    edge = np.flatnonzero(StoreReader(store).column("target")[:, 1] >= 14).tolist()
    assert status(store)["best"][0]["step"] in edge
    sound = [step for step in range(40) if step not in edge]
    post(store, Vote(votes=dict.fromkeys(sound, True) | dict.fromkeys(edge[:-2], False)))
    for budget, point in enumerate([[4, 4], [4, 4], [12, 11]], 61):
        deliver(store, Request(point=point))
        run(write_campaign(tmp_path, budget=budget, **options))
    assert StoreReader(store).column("target", 60, 62).tolist() == [[4, 4], [4, 4]]
    labscout("vote", store, "--strike", 60)

    said = status(store)
    rejected = dict.fromkeys(edge[:-2], "voted bad") | {60: "struck out"}
    rejected |= dict.fromkeys(edge[-2:], "rejected by the gate")
    assert said["rejected"] == {str(step): why for step, why in rejected.items()}
    (best,), regions = said["best"], said["regions"]
    assert best["point"] == [4, 4] and best["lower_bound"] and best["step"] != 60
    assert [(one["peak"], one["lower_bound"]) for one in regions] == [
        ([4, 4], True),
        ([12, 11], False),
    ]

    labscout("export", store, "--csv", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.rejected_because[table.rejected].to_dict() == rejected
    assert table.a[~table.rejected].idxmax() == best["step"]

    terminal, record = labscout("status", store), StoreReader(store)
    listed = re.findall(r"(?m)^  \d.*", terminal.partition("Components:")[0])
    rows = [re.split(r" {2,}", line.strip()) for line in listed]
    assert rows[0][2].startswith("at least") and rows[0][3].endswith("or more")
    values = [float(row[2].removeprefix("at least")) for row in rows]
    assert values == pytest.approx([one["value"] for one in regions], rel=1e-3)
    phrases = [
        f"Best measured a: at least {best['value']:.6g} at x = 4 um, y = 4 um "
        f"(step {best['step']})",
        f"{len(edge) - 2} voted bad",
        "2 rejected by the gate",
        "1 struck out",
        "The detector saturated",
        *said["caveats"],
        *(cell for row in rows for cell in row[1:]),
    ]
    card = as_card(findings_text(read_findings(record), record)).replace("\\", "")
    outputs = {"terminal": terminal, "card": card}
    with LivePage(store) as live:
        for name, page in (("report", report_of(store, visit)), ("live", visit(live.url))):
            expect(page.locator("#regions .badge")).to_have_count(2)
            outputs[name] = page.inner_text("#findings") + page.inner_text("#regions")
            drawn = page.evaluate(
                "page.rows.filter(r => !trusted(r)).map(r => [r.step, standing(r)])"
            )
            assert dict(drawn) == rejected
    for name, output in outputs.items():
        assert [phrase for phrase in phrases if phrase not in words(output)] == [], name


def test_the_answer_follows_events_even_those_in_the_inbox_and_the_plan(measure):
    store = measure(14)
    first = status(store)
    step = first["best"][0]["step"]
    deliver(store, Strike(step=step))
    waiting = status(store)
    assert waiting["rejected"] == {str(step): "struck out"}
    assert waiting["best"][0]["step"] != step and waiting["regions"] != first["regions"]
    post(store, Strike(step=step, struck=False))
    assert status(store)["regions"] == first["regions"]
    assert status(measure(0, model={"kernel": "rbf"}))["regions"] != first["regions"]
    capped = status(measure(0, constraints=[{"feature": "band", "below": 30}]))
    assert capped["best"][0]["value"] < 30 and capped["rejected"][str(step)] == "outside the limits"


def test_status_needs_no_model_until_something_changes(measure, tmp_path):
    store = measure(9)
    write_report(Follower(store), tmp_path / "report.html")
    for kind in ("pause", "resume", "stop"):
        post(store, Command(kind=kind))
    assert not loads_torch(store)
    assert not loads_torch(shutil.copytree(store, tmp_path / "copy.zarr"))
    assert loads_torch(measure(1))
    assert not loads_torch(store)


def test_the_publisher_starts_without_prefect_or_torch():
    script = "import sys, labscout.flows.monitoring.publisher; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"prefect", "torch", "matplotlib"} & set(loaded)


def test_a_read_only_or_damaged_store_still_has_a_status(measure, monkeypatch):
    def refuse(*_):
        raise PermissionError("read-only")

    store = measure(9)
    with monkeypatch.context() as patch:
        patch.setattr(durable, "write_bytes", refuse)
        whole = status(store)
    assert whole["regions"] and not (store / "labscout" / "findings.json").exists()
    (store / "labscout" / "findings.json").write_text("{")
    assert status(store)["regions"] == whole["regions"]
    (store / "labscout" / "plan.npz").write_text("lost")
    said = status(store)
    assert said["best"] == whole["best"] and "plan.npz is missing or damaged" in said["caveats"][-1]
    assert "the gate rejects nothing" in labscout("export", store, "--csv", store.parent / "a.csv")
    measure(0)
    for column in ("band", "target", "position", "status"):
        next((store / column).glob("c.*")).write_text("lost")
        assert f"{column}/c.0" in status(store)["detail"]
    post(store, Command(kind="pause"))
    next((store / "labscout" / "events").iterdir()).write_text("lost")
    assert "is damaged. Delete it" in labscout("status", store)


def test_the_front_has_the_better_replicate_and_every_objective(measure, visit):
    goals = {"strategy": "pareto", "maximize": ["gain", "life"], "minimize": "cost"}
    results = [(5, 5, 5), (6, 5, 4), (9, 1, 8), (1, 1, 9), (99, 99, 0)]
    store = measure(0, features=None, **goals)
    for point, result in zip([[3, 3], [3, 3], [9, 9], [1, 9], [9, 1]], results, strict=True):
        post(store, Request(point=point))
        told = dict(zip(("gain", "life", "cost"), result, strict=True))
        measure(1, lambda _, told=told: told, features=None, **goals)
    post(store, Strike(step=4))
    assert [one["step"] for one in status(store)["front"]] == [2, 1]
    assert "gain life cost 2 x = 9 um, y = 9 um 9 1 8 1 x = 3 um, y = 3 um 6 5 4" in words(
        labscout("status", store)
    )
    page = report_of(store, visit)
    expect(page.locator("#trade-offs th")).to_have_text(["step", "point", "gain", "life", "cost"])
    assert words(page.inner_text("#trade-offs tbody")).endswith("1 x = 3 um, y = 3 um 6 5 4")
    assert page.evaluate("byId('front').data[1].customdata") == [1, 2]


@given(arrays(int, st.tuples(st.integers(0, 20), st.integers(1, 4)), elements=st.integers(0, 3)))
def test_the_front_is_what_nothing_beats(merits):
    beaten = [
        any((other >= row).all() and (other > row).any() for other in merits) for row in merits
    ]
    assert sorted(unbeaten(merits)) == [row for row, lost in enumerate(beaten) if not lost]


def test_a_report_prints_small_inputs_whole_and_says_where_and_when_it_is_from(
    measure, visit, tmp_path
):
    doses = ["0.001", "0.003", "0.01", "0.25", "12.125", "100"]
    (tmp_path / "table.csv").write_text("\n".join(["dose", *doses]))
    table = {"candidates": "table.csv", "inputs": ["dose"], "instrument": None, "features": None}
    store = measure(6, lambda point: {"band": -np.log(point[0])}, **table)
    page = report_of(store, visit)
    printed = page.evaluate("page.rows.map(row => where(row.point))")
    assert sorted(map(words, printed)) == sorted(f"dose = {dose}" for dose in doses)
    built = read_findings(StoreReader(store)).built.astimezone()
    expect(page.locator("#source")).to_contain_text(f"hill.zarr · as of {built:%Y-%m-%d %H:%M}")


def test_what_is_left_open_comes_first_but_for_the_cause_of_a_failure(measure, visit):
    store, remedy = measure(4), "labscout stop"
    for phase, order in (("interrupted", 1), ("failed", -1)):
        write_state(store, State(phase=phase, detail="no read-back", left_open=["BL:shutter"]))
        post(store, Command(kind="pause"))
        assert status(store)["left_open"] == ["BL:shutter"]
        assert status(store)["detail"].startswith("no read-back")
        page = report_of(store, visit)
        expect(page.locator("#warning")).to_be_visible()
        cards = " ".join(progress_text(read_progress(StoreReader(store)), deployed=False))
        for output in (labscout("status", store), cards, page.inner_text("#notices")):
            places = [output.index(text) for text in ("BL:shutter", "o read-back")]
            assert places[::order] == sorted(places) and f"{remedy} {store}" in output
    write_state(store, State(phase="running", left_open=["BL:shutter"]))
    assert not status(store)["left_open"] and remedy not in labscout("status", store)


def test_time_left_is_given_only_while_measuring(measure):
    store = measure(4)
    for phase in ("running", "paused", "held", "waiting"):
        write_state(store, State(phase=phase))
        assert (status(store)["seconds_left"] is not None) == (phase == "running")


def test_a_deployed_run_is_told_to_retry(measure):
    write_state(store := measure(1), State(phase="interrupted", detail="x; run it again to resume"))
    deployed, by_hand = (
        " ".join(progress_text(read_progress(StoreReader(store)), deployed=flag))
        for flag in (True, False)
    )
    assert "Retry" in deployed and "run it again" not in deployed
    assert "Retry" not in by_hand and "run it again" in by_hand


@given(st.text(), st.text())
def test_any_text_fits_a_card_and_any_samples_have_keys_of_their_own(one, other):
    lines = re.sub(r"\\(.)", r"\1", as_card([one])).split("  \n")
    assert max(map(len, lines)) <= WIDTH and "".join("".join(lines).split()) == "".join(one.split())
    assert re.fullmatch("[a-z0-9-]+", sample_key(one))
    assert (sample_key(one) == sample_key(other)) == (one == other)
