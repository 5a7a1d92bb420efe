"""What `check` says of follow-up stages, and where a grid's points lie."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.campaign.config.stages import StageSettings
from labscout.campaign.plan import Plan
from labscout.campaign.stages.checking import most_measurements
from labscout.campaign.stages.targets import grid_around
from labscout.common.axis import Axis
from labscout.instruments.simulator import Simulator
from rig import block_of, labscout, run, two_bands, write_campaign

GRID = {"around": "regions", "size": {"x": 4, "y": 4}, "step": 1}
SYNTHETIC = {
    "instrument": {"simulate": "synthetic", "detector": {"exposure": 2}},
    "features": {"a": {"kind": "band", "range": [1060, 1112]}},
}
TABLES = {
    "far.csv": "x,y\n1,1\n99,1\n-3,1\n",
    "edge.csv": "x,y\n1,1\n15,15\n",
    "half.csv": "x,z\n1,1\n",
    "gap.csv": "x,y\n1,1\n2,\n",
    "text.csv": "x,y\n1,1\n2,top\n",
    "empty.csv": "x,y\n",
    "long.csv": "x,y\n" + "1,1\n" * 10_001,
}
NO_TIMER = {"replay": "map.npz"}
CIRCLE = {"circle": {"centre": {"x": 2, "y": 2}, "radius": 5}}


@pytest.mark.parametrize(
    ("stage", "changes", "words"),
    [
        ({"top": 2}, {}, "give `at` or `around`"),
        ({"at": "region"}, {}, "did you mean 'regions'"),
        ({"at": "regions", "repeat": 2}, {}, "did you mean 'repeats'"),
        ({"at": "regions", "step": 1}, {}, "belongs with `around`"),
        ({"at": "regions", "repeats": 5000}, {}, "Lower `top` or `repeats`"),
        ({"at": "regions"}, {"instrument": {"axes": {"x": {"range": [0, 1]}}}}, "need a detector"),
        ({"at": "regions", "exposure": 30}, {"instrument": NO_TIMER}, "use `repeats`"),
        ({"at": "regions", "exposure": 30}, SYNTHETIC | {"dose": {"limit": 9}}, "`dose` limit"),
        ({"around": "regions"}, {}, "needs `size` and `step`"),
        (GRID | {"size": {"x": 16}}, {}, "beyond the range of x, 0 to 15: make it at most 15"),
        (GRID | {"size": {"X": 1}}, {}, "did you mean 'x'"),
        (GRID | {"step": 5}, {}, "larger than its `size`"),
        (GRID | {"step": {"x": 1}}, {}, "the same axes"),
        (GRID | {"step": 0.05}, SYNTHETIC, "19,683 measurements are more than"),
        (GRID | {"step": 1e-300}, {}, "Use a larger `step`"),
        (GRID | {"strategy": "ei"}, {}, "needs a `budget`"),
        (GRID | {"budget": 5, "repeats": 2}, {}, "each point once"),
        (GRID | {"budget": 5, "strategy": "ei"}, {"maximize": None}, "needs an objective"),
        (
            GRID | {"size": {"x": 4}},
            {"constraints": [{"sum": ["x", "y"], "equals": 15}]},
            "x cannot change alone",
        ),
        ({"at": "none.csv"}, {}, "there is no table"),
        ({"at": "far.csv"}, {}, "is outside the range of x, 0 to 15, as are 1 more"),
        ({"at": "edge.csv"}, {"constraints": [{"sum": ["x", "y"], "below": 9}]}, "data row 2"),
        ({"at": "edge.csv"}, {"instrument": {"replay": "map.npz", "area": CIRCLE}}, "`area`"),
        ({"at": "half.csv"}, {}, "has no column 'y'"),
        ({"at": "gap.csv"}, {}, "data row 2 has no y"),
        ({"at": "text.csv"}, {}, "top"),
        ({"at": "empty.csv"}, {}, "empty.csv"),
        ({"at": "long.csv"}, {}, "has 10,001 rows: a table may hold 10,000 points"),
    ],
)
def test_a_bad_stage_is_refused_with_its_line_before_anything_is_measured(
    tmp_path, stage, changes, words
):
    if (table := stage.get("at")) in TABLES:
        (tmp_path / table).write_text(TABLES[table])
    file = write_campaign(tmp_path, then=[stage], **changes)
    for output in (labscout("check", file, expect=1), run(file, expect=1)):
        assert words in output and "line" in output and "then" in output
    assert not (tmp_path / "c.zarr").exists()


@pytest.mark.parametrize("name", ["huge.csv", "huge.csv.gz"])
def test_a_huge_table_is_refused_unparsed(tmp_path, name):
    text = b"not,a\ntable" * 500_000
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    file = write_campaign(tmp_path, then=[{"at": name}])
    assert "too large: a table may hold 10,000 points in 2 MB" in labscout("check", file, expect=1)


def test_a_grid_finer_than_its_motor_is_refused(tmp_path):
    with Simulator(two_bands()) as simulator:
        simulator.put("m1.RDBD", 0.5)
        file = write_campaign(tmp_path, instrument=block_of(simulator), then=[GRID | {"step": 0.2}])
        assert "more than the step of 0.2: raise `step`" in labscout("check", file, expect=1)


def test_check_states_the_cost_in_time(tmp_path):
    then = [
        {"at": "regions", "top": 5, "exposure": 30, "repeats": 3},
        GRID | {"top": 2, "step": 0.2},
    ]
    output = labscout("check", write_campaign(tmp_path, then=then, **SYNTHETIC))
    assert (
        "up to 15 measurements, 7.5 min." in output and "up to 882 measurements, 29 min." in output
    )
    assert "The stages take up to 37 min" in output


@given(st.floats(0, 1), st.floats(0.01, 1), st.integers(1, 30), st.floats(-1e4, 1e4))
def test_a_grid_holds_its_peak_and_keeps_its_step_within_the_range(share, step, steps, low):
    plan = Plan([Axis("x", low, low + 40), Axis("y", 0, 1)], {"constraints": []}, [])
    stage = StageSettings(around="regions", top=1, size={"x": step * steps}, step=step)
    peak = np.array([low + 40 * share, 0.3])
    x, y = grid_around(stage, plan, peak, 1).points.T
    assert peak[0] in x and (y == 0.3).all() and low <= x.min() <= x.max() <= low + 40
    np.testing.assert_allclose(np.diff(x), step, rtol=1e-2)
    assert len(x) <= most_measurements(stage, plan) == steps + 1
    assert len(x) == steps + 1 or min(x.min() - low, low + 40 - x.max()) < step
