import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from ruamel.yaml import YAML

from labscout.campaign import load
from labscout.campaign.config.file import read_settings
from labscout.instruments.simulator import Simulator
from labscout.spectra import SpectralMap
from rig import (
    FEATURES,
    assert_true_to,
    labscout,
    run,
    status,
    steps,
    two_bands,
    until,
    write_campaign,
)


def test_the_demo_finds_the_grains_and_ends_with_the_report(tmp_path):
    output = labscout("demo", "--folder", tmp_path, "--no-server")
    assert output.splitlines()[-1] == f"Report: {tmp_path / 'demo.report.html'}"
    assert len(status(tmp_path / "demo.zarr")["regions"]) >= 3


def test_init_writes_a_file_that_checks_with_or_without_its_comments(tmp_path):
    file = tmp_path / "my: film.yaml"
    labscout("init", file)
    assert "ready" in labscout("check", file)
    assert "exists" in labscout("init", file, expect=1)
    file.write_text(re.sub(r"(?m)^( *)# (?!A labscout)|^  simulate.*", r"\1", file.read_text()))
    assert list(read_settings(file).instrument.axes) == ["x", "y"]


def test_sim_prints_the_block_that_reaches_it(tmp_path, spawn):
    two_bands().save(tmp_path / "map.npz")
    with Simulator() as spare:
        port = spare.port
    command = spawn(
        "sim", tmp_path / "map.npz", "--port", port, "--detector", "mca", "--prefix", "S:"
    )
    until(lambda: "addresses" in command.output)
    run(write_campaign(tmp_path, **YAML(typ="safe").load(command.output), budget=2))
    data = load(tmp_path / "c.zarr")
    rows = (data.target.values @ [1, 16]).astype(int)
    np.testing.assert_allclose(data.spectrum, two_bands().spectra[rows], atol=0.5)
    command.process.send_signal(signal.SIGINT)
    command.wait()
    assert "Traceback" not in command.output


def test_an_export_becomes_a_map_that_replays(tmp_path):
    recorded = two_bands(side=4)
    wide = np.c_[recorded.positions, recorded.spectra]
    header = "\t\t" + "\t".join(map(str, recorded.axis))
    np.savetxt(tmp_path / "scan.txt", wide, delimiter="\t", header=header, comments="")
    assert "16 spectra of 100" in labscout("import", tmp_path / "scan.txt", "--names", "x,y")
    assert "exists" in labscout("import", tmp_path / "scan.txt", expect=1)
    run(write_campaign(tmp_path, instrument={"replay": "scan.npz"}))
    assert_true_to(recorded, load(tmp_path / "c.zarr"))


def test_a_constraint_on_another_feature_moves_the_answer(tmp_path):
    run(write_campaign(tmp_path, budget=40, constraints=[{"feature": "b", "above": 25}]))
    said = status(tmp_path / "c.zarr")
    assert np.abs(np.subtract(said["regions"][0]["peak"], [12, 11])).max() <= 1
    assert said["best"][0]["point"][0] > 8


def test_pareto_finds_the_trade_off(tmp_path):
    run(write_campaign(tmp_path, strategy="pareto", maximize=["a", "b"], budget=30))
    data = load(tmp_path / "c.zarr")
    assert ((data.a > 50) & (data.b > 30)).any() and data.b.max() > 40
    assert "front" in (tmp_path / "c.report.html").read_text()


def test_threshold_measures_along_the_outline_and_map_everywhere(tmp_path):
    run(
        write_campaign(
            tmp_path, strategy={"kind": "threshold", "level": 25}, maximize="b", budget=30
        )
    )
    assert np.median(np.abs(load(tmp_path / "c.zarr").b[-10:] - 25)) < 3
    run(write_campaign(tmp_path, strategy="map", store="map.zarr", budget=30))
    quarters = load(tmp_path / "map.zarr").position.values // 8 @ [1, 2]
    assert np.bincount(quarters.astype(int), minlength=4).min() >= 4


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "sane", "gate": {"by": "position"}},
        {"strategy": "ballet"},
        {"strategy": "optimize"},
        {"strategy": "ucb", "model": {"kernel": "rbf"}, "noise": "b"},
        {"survey": {"image": "seen.npy", "extent": {"x": [0, 15], "y": [0, 15]}}},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_stopped_campaign_of_any_kind_resumes_exactly(tmp_path, options):
    np.save(tmp_path / "seen.npy", two_bands().spectra[:, 30].reshape(16, 16))
    options |= {"initial": 6, "budget": 12}
    run(write_campaign(tmp_path, store="whole.zarr", **options))
    stopper = "from rig import FEATURES, labscout, steps\nimport pathlib\ndef f(x, y):\n"
    stopper += f"    if steps(s := pathlib.Path({str(tmp_path / 'c.zarr')!r})) == 9:\n"
    stopper += "        labscout('stop', s)\n    return 1\n"
    (tmp_path / f"{tmp_path.name}.py").write_text(stopper)
    features = {"stopper": {"kind": "function", "function": f"{tmp_path.name}:f"}}
    run(write_campaign(tmp_path, features=FEATURES | features, **options), expect=1)
    assert steps(tmp_path / "c.zarr") == 9
    run(write_campaign(tmp_path, **options))
    np.testing.assert_array_equal(
        load(tmp_path / "c.zarr").target, load(tmp_path / "whole.zarr").target
    )


def test_a_saturated_measurement_keeps_its_value_as_a_lower_bound(tmp_path, shared_data):
    path = shared_data / "maps" / "sts_grid.npz"
    features = {"a": {"kind": "band", "range": [0.10, 0.16]}}
    run(write_campaign(tmp_path, instrument={"replay": str(path)}, features=features, budget=80))
    data = load(tmp_path / "c.zarr")
    assert data.a_is_lower_bound[data.a.argmax("step")] and (data.status == "ok").all()
    assert_true_to(SpectralMap.load(path), data)


def test_another_package_adds_a_feature_through_an_entry_point(tmp_path):
    (tmp_path / "tallest.py").write_text(
        "from typing import Literal\n"
        "from labscout.spectra import Feature\n"
        "class Tallest(Feature):\n"
        "    kind: Literal['tallest'] = 'tallest'\n"
        "    def prepare(self, axis):\n"
        "        return lambda signal: float(signal.values.max())\n"
    )
    (tmp_path / "tallest-1.dist-info").mkdir()
    (tmp_path / "tallest-1.dist-info" / "METADATA").write_text("Name: tallest\nVersion: 1\n")
    entry = "[labscout.features]\ntallest = tallest:Tallest\n"
    (tmp_path / "tallest-1.dist-info" / "entry_points.txt").write_text(entry)
    file = write_campaign(tmp_path, features={"a": "tallest"}, budget=2)
    command = [sys.executable, "-Pm", "labscout.cli", "run", file, "--no-server"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    data = load(tmp_path / "c.zarr")
    np.testing.assert_array_equal(data.a, data.spectrum.max("channel"))
