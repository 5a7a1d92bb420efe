"""The instrument contract, as far as it applies to a station that its own code drives."""

import inspect
from contextlib import ExitStack
from pathlib import Path

import pytest
from marks import slow

from own_code import CONTRACT, ophyd_block, with_bluesky_requirements

it = CONTRACT["it"]
FOR_ALL = [
    "test_measures_where_it_was_sent",
    "test_refuses_what_is_out_of_range_and_stays_put",
    "test_another_exposure_lasts_one_reading_or_is_refused",
    "test_check_passes_even_while_in_use_and_a_second_campaign_is_refused",
]
AXES = {"x": {"range": [1, 11], "step": 1}, "y": {"range": [1, 11], "step": 1}}
FUNCTION = """
import numpy as np

def measure(point, exposure):
    spectrum = (np.geomspace(900, 300, 8), np.arange(8) + point["x"])
    return {"raman": spectrum, "i0": exposure, "camera": np.ones((3, 4), "uint16")}
"""


ASYNC_DEVICES = """
from bluesky import RunEngine
from ophyd_async.core import init_devices
from ophyd_async.sim import SimMotor, SimPointDetector

RE = RunEngine()
with init_devices():
    x, y, counter = SimMotor(), SimMotor(), SimPointDetector(None)
"""


@pytest.fixture(params=["python", slow("ophyd"), slow("ophyd_async")])
def rig(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "python":
        Path("own.py").write_text(FUNCTION)
        named = {"raman": {"exposure": 0.1}, "i0": {"kind": "scalar"}, "camera": {"kind": "frame"}}
        block = {"python": "own:measure", "axes": AXES, "detectors": named}
    elif request.param == "ophyd":
        block = ophyd_block(request.getfixturevalue("sim"), tmp_path)
    else:
        with_bluesky_requirements(request, monkeypatch)
        Path("own.py").write_text(ASYNC_DEVICES)
        counts = {"kind": "scalar", "device": "counter", "field": "counter-channel-1-value"}
        counts |= {"exposure": 0.1, "exposure_signal": "counter.acquire_time"}
        block = {"bluesky": "own:RE", "axes": AXES, "detectors": {"counts": counts}}
    with ExitStack() as stack:
        yield CONTRACT["Rig"](block, None, stack)


@pytest.mark.parametrize("name", FOR_ALL)
def test_contract(rig, name, request):
    test = CONTRACT[name]
    test(*map(request.getfixturevalue, inspect.signature(test).parameters))
