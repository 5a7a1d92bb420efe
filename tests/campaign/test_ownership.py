"""Which store a campaign file leads to."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from labscout.campaign.config.document import find_store
from labscout.campaign.config.file import read_settings
from labscout.campaign.samples import samples
from labscout.campaign.store.writer import create
from labscout.instruments.simulator import Simulator
from rig import labscout, run, snapshot, steps, write_campaign

DATED = {"cron": "0 22 * * *", "timezone": "UTC", "store": "dated"}
QUEUE = [{"sample": "x"}, {"sample": "y"}]


def campaign(folder, file="a.yaml", **changes):
    return write_campaign(folder, file, **{"store": "a.zarr", "budget": 2} | changes)


def stores(folder):
    return sorted(path.name for path in folder.iterdir() if path.is_dir())


@pytest.mark.parametrize("name", ["same", "other"])
def test_another_campaign_s_store_is_not_taken_for_a_generation(tmp_path, name):
    run(campaign(tmp_path, name="same"))
    run(campaign(tmp_path, "b.yaml", name=name, store="a.2.zarr"))
    before, file = snapshot(tmp_path / "a.2.zarr"), campaign(tmp_path, name="same", budget=3)
    assert find_store(file) == tmp_path / "a.zarr"
    run(file)
    assert steps(tmp_path / "a.zarr") == 3
    run(file, "--new")
    run(campaign(tmp_path, name="same", budget=4))
    assert find_store(file) == tmp_path / "a.3.zarr" and steps(tmp_path / "a.3.zarr") == 4
    assert snapshot(tmp_path / "a.2.zarr") == before


@pytest.mark.parametrize(
    ("theirs", "sample", "changes"),
    [("a-x.zarr", "x", {"queue": QUEUE}), ("a-2099-01-01-2200.zarr", None, {"schedule": DATED})],
)
def test_nor_for_a_sample_s_or_a_dated_one(tmp_path, theirs, sample, changes):
    run(campaign(tmp_path, "b.yaml", store=theirs, sample=sample))
    before, file = snapshot(tmp_path / theirs), campaign(tmp_path, budget=3, **changes)
    assert "no store" in labscout("status", file, expect=1)
    run(file)
    made = stores(tmp_path)
    assert "already complete" in run(file) and stores(tmp_path) == made
    assert steps(find_store(file)) == 3 and snapshot(tmp_path / theirs) == before


def test_a_store_that_two_campaigns_name_stays_the_first_one_s(tmp_path):
    first, second = campaign(tmp_path), campaign(tmp_path, "b.yaml", name="b", budget=3)
    run(first)
    before = snapshot(tmp_path / "a.zarr")
    for command in (["run", "--no-server"], ["check"], ["suggest"], ["stop"]):
        assert "belongs to the campaign" in labscout(*command, second, expect=1)
    assert snapshot(tmp_path / "a.zarr") == before
    run(second, "--new")
    assert (find_store(first).name, find_store(second).name) == ("a.zarr", "a.2.zarr")


def test_a_campaign_keeps_its_store_when_it_is_renamed_or_moved(tmp_path):
    run(file := campaign(tmp_path / "here"))
    run(file, "--new")
    folder = (tmp_path / "here").rename(tmp_path / "there")
    run(campaign(folder, name="renamed", budget=3))
    run(campaign(folder, "copy.yaml", name="renamed", budget=4))
    assert [steps(folder / name) for name in stores(folder)] == [4, 2]
    for name in stores(folder):
        (folder / name).rename(folder / name.replace("a", "b", 1))
    run(campaign(folder, "copy.yaml", name="renamed", store="b.zarr", budget=5))
    assert [steps(folder / name) for name in stores(folder)] == [5, 2]


def test_a_store_of_format_1_is_known_by_what_it_holds(tmp_path):
    folder = Path(shutil.copytree(Path(__file__).parents[1] / "formats" / "1", tmp_path / "1"))
    file = folder / "campaign.yaml"
    newest = shutil.copytree(folder / "store.zarr", folder / "store.2.zarr")
    shutil.copytree(newest, folder / "store-backup.zarr")
    shutil.copytree(newest, folder / "a.2.zarr")
    assert find_store(file) == samples(read_settings(file))[0].store == newest
    assert samples(read_settings(campaign(folder)))[0].store.name == "a.zarr"
    other = campaign(folder, store="store.zarr")
    assert "belongs to the campaign" in run(other, expect=1)


def test_an_empty_store_hides_no_other_and_a_damaged_one_is_not_passed_over(tmp_path):
    run(file := campaign(tmp_path))
    create(tmp_path / "a.2.zarr")
    assert "already complete" in run(file) and find_store(file).name == "a.zarr"
    run(file, "--new")
    (tmp_path / "a.2.zarr" / "zarr.json").write_text("{")
    assert "a.2.zarr" in run(file, expect=1)


@pytest.mark.parametrize("queue", [None, QUEUE])
@pytest.mark.parametrize("command", [["run", "--no-server"], ["suggest"]])
def test_a_fresh_start_that_is_refused_leaves_nothing(tmp_path, command, queue):
    run(campaign(tmp_path, queue=queue))
    file = campaign(tmp_path, queue=queue, warm_start="missing.csv")
    before = sorted(tmp_path.iterdir())
    labscout(*command, file, "--new", expect=1)
    assert sorted(tmp_path.iterdir()) == before


def test_a_fresh_start_that_reaches_no_instrument_leaves_nothing(tmp_path):
    run(campaign(tmp_path))
    absent = {
        "axes": {"x": {"motor": "ABSENT:m1", "range": [0, 9], "step": 1}},
        "detector": {"kind": "mca", "record": "ABSENT:mca"},
        "timeout": 0.2,
    }
    with Simulator() as ioc:
        file = campaign(tmp_path, instrument=absent | {"addresses": ioc.block()["addresses"]})
        before = sorted(tmp_path.iterdir())
        assert "ABSENT" in run(file, "--new", expect=1)
    assert sorted(tmp_path.iterdir()) == before


def test_check_looks_at_the_dated_store_that_a_run_would_resume(tmp_path):
    run(campaign(tmp_path, schedule=DATED, sample="x"))
    [dated] = stores(tmp_path)
    file = campaign(tmp_path, schedule=DATED, sample="y")
    assert f"{dated} cannot be resumed" in labscout("check", file, expect=1)
    [later] = samples(read_settings(file), datetime(2099, 1, 1, 22, tzinfo=UTC))
    assert later.store.name == "a-2099-01-01-2200.zarr"


def test_an_archive_of_a_store_is_named_as_such(tmp_path):
    create(tmp_path / "a.zarr")
    archive = shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a.zarr")
    assert "unpack it first" in labscout("status", archive, expect=1)
