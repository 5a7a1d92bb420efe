import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.campaign.config.file import read_settings
from labscout.campaign.config.schedule import Schedule
from labscout.flows.supervisor.cron import next_start
from rig import labscout, write_campaign

GOOD = """\
name: cartilage-nuclei
sample: knee-07
store: cartilage.zarr
instrument:
  axes:
    x: {motor: "BL1:m1", range: [-10, 20], step: 1, units: um}
    y: {setpoint: "BL1:y:SP", readback: "BL1:y:RBV", tolerance: 1e-3, range: [0, 24], step: 1}
  detector: {kind: waveform, trigger: "BL1:spec:Go", data: "BL1:spec:Counts", axis: "BL1:spec:X"}
  guards:
    - {pv: "SR:Current", above: 50}
features:
  dna: {kind: band, range: [765, 800]}
maximize: dna
strategy: ei
budget: 150
seed: 0
"""


def read(tmp_path, text):
    (tmp_path / "c.yaml").write_bytes(text.encode())
    return read_settings(tmp_path / "c.yaml")


def test_paths_are_relative_to_the_file_and_exponents_are_numbers(tmp_path):
    settings = read(tmp_path, GOOD)
    assert settings.store == tmp_path / "cartilage.zarr"
    assert settings.instrument.axes["y"].tolerance == 0.001


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    saved = "\ufeff\r\n" + GOOD.replace("\n", "\r\n\r\n")
    assert read(tmp_path, saved).model_dump() == read(tmp_path, GOOD).model_dump()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("budget:", "budgte:", "line 15: budgte: there is no such setting; did you mean 'budget'"),
        ("budget:", "Budget:", "line 15: Budget: .* did you mean 'budget'"),
        ("maximize:", "maximise:", "line 13: maximise: .* did you mean 'maximize'"),
        ("maximize: dna", "maximize: DNA", "line 13: maximize: .*'DNA'; did you mean 'dna'"),
        ("kind: band", "kind: bnad", "line 12: features.dna: .*'bnad'; did you mean 'band'"),
        ("kind: band, ", "", "line 12: features.dna: `kind` is missing"),
        ("range: [765", "rnage: [765", "line 12: features.dna.rnage: .* did you mean 'range'"),
        ("800]}", "800], baseline: liner}", "line 12: .*baseline: .* did you mean 'linear'"),
        ("motor:", "moter:", "line 6: instrument.axes.x.moter: .* did you mean 'motor'"),
        ("trigger:", "triger:", "line 8: instrument.detector.triger: .* did you mean 'trigger'"),
        ("above:", "abvoe:", "line 10: instrument.guards.0.abvoe: .* did you mean 'above'"),
        ("strategy: ei", "strategy: sobel", "line 14: strategy: .* did you mean 'sobol'"),
        ("budget: 150", "budget: lots", "line 15: budget: .*integer.*, not 'lots'"),
        ("budget: 150", "budget: 10000000", "line 15: budget: .*less than"),
        ("budget: 150\n", "", "line 1: `budget` is missing"),
        ("seed: 0", "budget: 10", 'line 16: found duplicate key "budget"'),
        ("  dna:", "\tdna:", "line 12: a tab; indent with spaces"),
        ("800]}", "800]", "line 13: .*bracket opened on line 12"),
        ("tolerance: 1e-3", "tolerance: 0,05", "line 7: "),
        ("seed: 0", "wait_for_votes: soon", "line 16: .*not a duration"),
        ("seed: 0", "schedule: {cron: nightly}", "line 16: schedule.cron: .*not a cron"),
        ("seed: 0", "wait_for_votes: true", "line 16: .*not a duration"),
        ("seed: 0", "schedule:\n  cron: * 22 * * *", "line 17: .*needs quotes"),
        ("seed: 0", "initial: 500", "line 16: initial: .*fit in the `budget`"),
        ("strategy: ei", "strategy: threshold", "line 14: strategy: `level` is missing"),
        ("knee-07", "007", "line 2: sample: .*put it in quotes"),
        ("[765, 800]", "765-800", r"line 12: features.dna.range: .*such as \[765, 800\]"),
        ("dna", "status", "line 12: features.status: the name 'status' is taken"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(tmp_path, right, wrong, message):
    (tmp_path / "c.yaml").write_text(GOOD.replace(right, wrong))
    output = labscout("check", tmp_path / "c.yaml", expect=1)
    assert re.search(message, output), output


def test_all_mistakes_come_at_once_and_each_once(tmp_path):
    with pytest.raises(ValueError) as error:
        read(tmp_path, GOOD.replace("budget:", "budgte:").replace("kind: band", "kind: bnad"))
    assert re.findall(r"line (\d+)", str(error.value)) == ["12", "15"]


@given(st.integers(0, len(GOOD) - 1), st.integers(0, 12), st.text("{}[]:,-#&*!\n x1.'", max_size=3))
def test_any_slip_of_the_finger_is_read_or_explained(tmp_path_factory, place, length, typed):
    try:
        settings = read(tmp_path_factory.mktemp("f"), GOOD[:place] + typed + GOOD[place + length :])
    except ValueError as error:
        assert str(error).partition(",")[0].partition(" ")[0].rstrip(":").endswith("c.yaml")
    else:
        assert settings.budget > 0


def test_a_step_typed_far_too_small_is_refused_before_anything_is_made(tmp_path):
    read(tmp_path, GOOD.replace("step: 1", "step: 0.0001").replace("1e-3", "1e-5"))
    assert "step" in labscout("run", tmp_path / "c.yaml", "--no-server", expect=1)
    assert not (tmp_path / "cartilage.zarr").exists()


def test_the_latest_end_follows_the_schedule_s_clock_over_a_change_of_time():
    schedule = Schedule(cron="0 22 * * *", timezone="Europe/Berlin", latest_end="6:00")
    start = next_start(schedule, datetime(2027, 3, 27, 12, tzinfo=UTC))
    assert start == datetime(2027, 3, 27, 21, tzinfo=UTC)
    assert schedule.end_after(start) == datetime(2027, 3, 28, 4, tzinfo=UTC)


@pytest.mark.parametrize(
    ("end", "late", "missed"), [(None, 120, False), (None, 400, True), ("22:01", 61, True)]
)
def test_a_run_is_missed_past_its_grace_or_its_latest_end(end, late, missed):
    due = datetime(2027, 1, 1, 22, tzinfo=UTC)
    schedule = Schedule(cron="0 22 * * *", timezone="UTC", latest_end=end)
    assert schedule.is_missed(due, due + timedelta(seconds=late)) is missed


@pytest.mark.parametrize(
    ("cron", "days"), [("0 22 */2 * fri", [3, 5, 7, 8, 9]), ("0 22 * * fri-sun", [2, 3, 8, 9, 10])]
)
def test_the_nights_announced_are_those_on_which_prefect_runs(tmp_path, cron, days):
    file = write_campaign(tmp_path, schedule={"cron": cron, "timezone": "UTC"})
    assert "next run" in labscout("check", file)
    start = datetime(2027, 1, 1, 22, tzinfo=UTC)
    for day in days:
        start = next_start(read_settings(file).schedule, start)
        assert start == datetime(2027, 1, day, 22, tzinfo=UTC)


@pytest.mark.parametrize("command", ["check", "serve"])
@pytest.mark.parametrize(
    ("cron", "why"),
    [("0 22 * * 5L", "not a cron"), ("61 * * * *", "not a cron"), ("0 0 31 2 *", "never comes")],
)
def test_a_schedule_that_prefect_cannot_keep_is_refused(tmp_path, command, cron, why):
    file = write_campaign(tmp_path, schedule={"cron": cron})
    assert re.search(rf"line \d+: schedule.cron: .*{why}", labscout(command, file, expect=1))


@pytest.mark.parametrize(
    "name", ["labscout", "LabScout", "zarr.json", "Status", "DNA", "dna_IS_lower_bound", "光" * 40]
)
@pytest.mark.parametrize(
    ("after", "entry"),
    [
        ("features:\n", "  NAME: {kind: band, range: [1, 2]}\n"),
        ("instrument:\n", "  log: {NAME: 'BL1:T'}\n"),
        ("  axes:\n", "    NAME: {motor: 'BL1:m3', range: [0, 1]}\n"),
    ],
)
def test_a_name_that_the_store_cannot_keep_apart_is_refused(tmp_path, name, after, entry):
    read(tmp_path, GOOD.replace(after, after + entry.replace("NAME", "Δ a/b.c")))
    with pytest.raises(ValueError, match=r"line \d+: .*the name .*is (taken|too long)"):
        read(tmp_path, GOOD.replace(after, after + entry.replace("NAME", name)))


def test_samples_whose_stores_differ_only_in_letter_case_are_refused(tmp_path):
    queue = "queue:\n  - {sample: a b}\n  - {sample: A/b}"
    with pytest.raises(ValueError, match=r"line 4: queue.1.sample: .*share a store with 'a b'"):
        read(tmp_path, GOOD.replace("sample: knee-07", queue))


def test_an_origin_is_held_to_the_axis_s_limits(tmp_path):
    queued = GOOD.replace("sample: knee-07", "queue:\n  - sample: far\n    origin: {x: 5000}")
    with pytest.raises(ValueError, match=r"line 4: queue.0.origin: .*`limits`"):
        read(tmp_path, queued)
    assert read(tmp_path, queued.replace("units: um", "limits: [-10, 5020]")).queue


def aliases(levels, form):
    rows = (f"  a{n}: &a{n} {form.replace('@', f'*a{n - 1}')}\n" for n in range(1, levels))
    return "strategy:\n  a0: &a0 {kind: ei}\n" + "".join(rows) + f"  kind: *a{levels - 1}"


EXCESSES = {
    "alias bomb": (aliases(12, "[@, @, @, @, @, @, @, @, @]"), "more than 50,000 values"),
    "merge bomb": (aliases(12, "{<<: [@, @, @, @, @, @, @, @]}"), "more than 50,000 values"),
    "long text": (f"strategy: [&a {'x' * 100_000}{', *a' * 999}]", "more than 50,000 values"),
    "nested aliases": (aliases(99, "[@]"), "nested more than 30 deep"),
    "nested lists": ("strategy: " + "[" * 9999 + "]" * 9999, "line 14: .*nested"),
    "loop": ("strategy: &a [*a]", "line 14: .*inside itself"),
    "list as key": ("[a, b]: 1", "line 14: a key must be a name"),
    "block as key": ("strategy: {{kind: ei}}", "line 14: a key must be a name"),
    "alias as key": ("strategy: {a: &a [1], *a : 2}", "line 14: a key must be a name"),
    "impossible date": ("strategy: 2027-13-45", "c.yaml cannot be read as YAML: month"),
}


@pytest.mark.parametrize("excess", EXCESSES)
@pytest.mark.parametrize("command", ["check", "status"])
def test_yaml_that_cannot_be_used_is_refused(tmp_path, command, excess):
    text, message = EXCESSES[excess]
    (tmp_path / "c.yaml").write_text(GOOD.replace("strategy: ei", text))
    assert re.search(message, labscout(command, tmp_path / "c.yaml", expect=1))
    assert [path.name for path in tmp_path.iterdir()] == ["c.yaml"]


def test_aliases_in_ordinary_use_are_read(tmp_path):
    shared = "dna: &band {kind: band, range: [765, 800]}\n  rna: {<<: *band, range: [805, 820]}"
    settings = read(tmp_path, GOOD.replace("dna: {kind: band, range: [765, 800]}", shared))
    assert settings.features["rna"].range == (805, 820)
