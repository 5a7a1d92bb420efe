"""A station that one function drives: what it may return, and how it may go wrong."""

from pathlib import Path

import numpy as np
import psutil
import pytest

from labscout.instruments import (
    Fault,
    Held,
    InstrumentSettings,
    LockFiles,
    Refusal,
    check,
    current_hold,
)
from labscout.instruments.station.values import as_signal
from labscout.instruments.waiting import wait_until
from own_code import CONTRACT

AXES = {"x": {"range": [0, 9], "step": 1}}
MOODY = """
import os, signal, subprocess, sys, time
from pathlib import Path
import numpy as np

calls = 0

def measure(point, exposure):
    global calls
    calls += 1
    match point["x"]:
        case 1:
            raise RuntimeError("the laser is off")
        case 2:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
            Path("stuck").write_text(f"{os.getpid()} {helper.pid}")
            time.sleep(200)
        case 3:
            os.kill(os.getpid(), signal.SIGKILL)
        case 4:
            try:
                Path("exposing").touch()
                time.sleep(200)
            finally:
                Path("shut").touch()
        case 5:
            return {"other": 1}
        case 6:
            sys.exit("no licence")
    shift = 5 * Path("grating").exists()
    return np.arange(3) + shift, [calls, os.getpid(), exposure is None]
"""


@pytest.fixture
def station(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(code=MOODY, **block):
        Path("own.py").write_text(code)
        return InstrumentSettings(**{"python": "own:measure", "axes": AXES} | block)

    return make


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_exception_keeps_the_modules_state_and_a_crash_starts_it_anew(station, take, measure):
    it = take(station())
    calls, first, had_no_exposure = measure(it, [0]).spectrum
    assert (calls, had_no_exposure) == (1, True)
    with pytest.raises(Fault, match=r"RuntimeError: the laser is off \(own.py, line 13\)"):
        measure(it, [1])
    with pytest.raises(Fault, match="no licence"):
        measure(it, [6])
    with pytest.raises(Refusal, match="returned other, but the campaign file expects spectrum"):
        measure(it, [5])
    assert measure(it, [0]).spectrum.tolist() == [5, first, 1]
    with pytest.raises(Fault, match="died: Killed"):
        measure(it, [3])
    assert measure(it, [0]).spectrum[0] == 1


def test_a_hang_times_out_and_has_gone_before_the_next_call(station, take, measure):
    it = take(station(detector={"timeout": 2}))
    with pytest.raises(Fault, match="did not answer in 2 s"):
        measure(it, [2])
    assert measure(it, [0]).spectrum[0] == 1
    assert not any(map(is_alive, Path("stuck").read_text().split()))


def test_no_call_starts_beside_one_that_has_outlived_its_keeper(
    station, take, measure, once, monkeypatch
):
    it = take(station())
    worker = psutil.Process(int(measure(it, [0]).spectrum[1]))
    monkeypatch.setattr("labscout.instruments.station.process.ENDING", 0.2)
    once(Path("exposing").exists, worker.parent().kill)
    try:
        with pytest.raises(Fault, match="died"):
            measure(it, [4])
        with pytest.raises(Fault, match="has not ended"):
            measure(it, [0])
    finally:
        worker.kill()
        assert wait_until(lambda: not is_alive(worker.pid), 30)
    assert measure(it, [0]).spectrum[0] == 1


def test_a_cancel_interrupts_the_call_and_lets_it_clean_up(station, take, measure, once):
    it = take(station())
    with CONTRACT["cancelled"](once, Path("exposing").exists):
        measure(it, [4])
    it.finish()
    assert Path("shut").exists()


def test_a_changed_axis_holds_until_it_is_put_back(station, take, measure):
    it = take(settings := station())
    measure(it, [0])
    Path("grating").touch()
    with pytest.raises(Held, match="ran from 0 to 2 and now runs from 5 to 7"):
        measure(it, [0])
    assert current_hold(settings)
    Path("grating").unlink()
    LockFiles(settings.axis_pvs).lift_hold()
    it.expect({}, {})
    it.start()
    assert measure(it, [0]).signals["spectrum"].axis.values.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import vendor_sdk", "No module named 'vendor_sdk' (own.py, line 1)"),
        ("def measure(point): ...", "a function of `(point, exposure)`"),
        ("def mesure(point, exposure): ...", "defines no 'measure'"),
    ],
)
def test_check_names_what_is_wrong_with_the_code(station, code, words):
    (problem,) = check(station(code))
    assert words in problem


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ({"python": "own.py"}, "module:name"),
        ({"python": "../own:measure"}, "module:name"),
        ({"park": {"x": 0}}, "`park` belongs there"),
        ({"axes": {"x": AXES["x"] | {"motor": "A:m1"}}}, "remove its PVs"),
        ({"detector": {"kind": "mca"}}, "no kind 'mca'"),
        ({"detectors": {"a": {"exposure": 1}, "b": {"exposure": 2}}}, "give `exposure` once"),
    ],
)
def test_settings_that_the_function_would_ignore_are_refused(station, block, words):
    with pytest.raises(ValueError, match=words):
        station(**block)


def test_a_stand_in_takes_the_place_of_the_code(station):
    settings = station("raise SystemExit", simulate="synthetic", axes={})
    assert check(settings) == settings.axis_pvs == []


@pytest.mark.parametrize(
    ("values", "axis"),
    [
        (None, None),
        (["a"], None),
        ([1j], None),
        ([], None),
        ([[1], [1, 2]], None),
        (3, None),
        ([1, 2], [1]),
        ([1, 2], [1, np.nan]),
    ],
)
def test_what_is_no_spectrum_is_refused(values, axis):
    with pytest.raises(Refusal, match="raman"):
        as_signal("raman", 1, values, axis)


def test_masked_channels_become_nan():
    given = np.ma.array([1, 2], mask=[False, True])
    np.testing.assert_array_equal(as_signal("raman", 1, given)["values"], [1, np.nan])
