"""IOCs to test against, each on a private loopback port, and a person to meddle with them."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack

import numpy as np
import pytest

from labscout.instruments import InstrumentSettings, connect
from labscout.instruments.simulator import FAULTS, Simulator
from labscout.instruments.waiting import wait_until
from labscout.spectra import SpectralMap
from soft_ioc import SoftIoc


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("LABSCOUT_LOCKS", str(tmp_path / "locks"))


@pytest.fixture(scope="session")
def make_map():
    def make(positions, names=("x", "y")):
        spectra = np.random.default_rng(0).normal(100, 30, (len(positions), 24)).astype("float32")
        spectra[::3, 5] = np.nan
        return SpectralMap(
            positions=np.asarray(positions, dtype=float),
            position_names=names,
            position_units=("um",) * len(names),
            spectra=spectra,
            axis=np.geomspace(900, 300, 24),
            axis_name="Raman shift",
            axis_units="cm-1",
        )

    return make


@pytest.fixture(scope="session")
def recorded(make_map):
    """A map of 1..11 by 1..11 um, in which no two spectra are alike."""
    return make_map([(x, y) for y in range(1, 12) for x in range(1, 12)])


@pytest.fixture(scope="session")
def is_true(recorded):
    """Whether a reading is the map's spectrum at a point, and says it was taken there."""

    def judge(reading, point):
        (index,) = np.flatnonzero((recorded.positions == point).all(axis=1))
        same = np.array_equal(reading.spectrum, recorded.spectra[index], equal_nan=True)
        return same and np.allclose(reading.position, point, atol=1e-3)

    return judge


@pytest.fixture(scope="session")
def shared_simulator(recorded):
    with Simulator(recorded, speed=200, exposure=0.03) as simulator:
        yield simulator


@pytest.fixture
def sim(shared_simulator):
    """The shared simulator, put right again afterwards."""
    yield shared_simulator
    normal = {f"fault:{name}": 0 for name in FAULTS}
    for motor in ("m1", "m2"):
        fields = {"DISP": 0, "DISA": 0, "SET": 0, "FOFF": 0, "STOP": 1, "SPMG": 3, "VELO": 200}
        normal |= {f"{motor}.{field}": value for field, value in fields.items()}
        normal[f"{motor}_able.VAL"] = 0
    normal |= {
        "home": 1,
        "beam": 200,
        "shutter": 0,
        "I0": 1,
        "lock": "",
        "mca1.DTIM": 0,
        "image1:DataType_RBV": 0,
        "xsp3:dead": 0,
        "xsp3:C3SCA:EnableCallbacks": 1,
        "xmap:mca2.DTIM": 0,
        "scaler1.G2": 0,
        "gateway:cache": 0,
        "gateway:reading": 1,
        "grating": 0,
        "cam1:Gain": 1,
        "cam1:MinY": 0,
        "flap": 0,
    }
    shared_simulator.client.reach([f"SIM:{pv}" for pv in normal])
    for pv, value in normal.items():
        shared_simulator.client.send(f"SIM:{pv}", value)
    shared_simulator.client.put("SIM:I0", 1)


@pytest.fixture
def own_sim(recorded):
    """A simulator to kill or freeze."""
    with Simulator(recorded, speed=200, exposure=0.03) as simulator:
        yield simulator


@pytest.fixture
def settings_of():
    """Settings for a simulator, with little patience for a frame and little settling."""

    def make(simulator, kind="waveform", *, plain=False, detector=(), **changes):
        block = simulator.block(kind, plain=plain)
        block["guards"][0]["settle"] = 0.05
        block["detector"] |= {"timeout": 1.5, **dict(detector)}
        return InstrumentSettings(**block | changes)

    return make


@pytest.fixture
def several(sim):
    """The simulator's block with these kinds of detector, each named for its kind."""

    def make(*kinds, **options):
        records = [f"SIM:xmap:mca{number}" for number in range(1, 5)]
        others = {
            "scalar": {"kind": "scalar", "pv": "SIM:I0", "timeout": 0.05},
            "scaler": {"kind": "scalar", "scaler": "SIM:scaler1", "channel": 2},
            "xspress3": {"kind": "xspress3", "prefix": "SIM:xsp3:", "elements": 2},
            "multi_mca": {"kind": "multi_mca", "records": records},
        }
        detectors = {
            kind: (others.get(kind) or sim.block(kind)["detector"]) | options.get(kind, {})
            for kind in sorted(kinds)
        }
        return sim.block() | {"detector": None, "detectors": detectors}

    return make


@pytest.fixture
def take():
    """Connect to an instrument for the rest of the test."""
    with ExitStack() as stack:
        yield lambda settings, *args, **options: stack.enter_context(
            connect(settings, *args, holder="a test", **options)
        )


@pytest.fixture
def taken(several, take):
    """An instrument with `several` detectors, standing at (2, 1)."""

    def make(*kinds, **options):
        instrument = take(InstrumentSettings(**several(*kinds, **options)))
        instrument.move((2, 1))
        return instrument

    return make


@pytest.fixture
def measure():
    def move_and_acquire(instrument, point):
        instrument.move(point)
        return instrument.acquire(point)

    return move_and_acquire


@pytest.fixture
def once():
    """Do something from another thread as soon as a condition holds."""
    threads = []

    def start(condition, action):
        threads.append(threading.Thread(target=lambda: wait_until(condition, 30) and action()))
        threads[-1].start()

    yield start
    for thread in threads:
        thread.join()


@pytest.fixture
def elsewhere():
    """Start another process that takes the instrument, runs some code on `it` and then waits."""
    processes = []

    def start(settings, code="pass", **environment):
        program = (
            "import sys\n"
            "from labscout.instruments import InstrumentSettings, connect\n"
            "settings = InstrumentSettings.model_validate_json(sys.argv[1])\n"
            "with connect(settings, holder='the other campaign') as it:\n"
            f"    print(flush=True); {code}; sys.stdin.read()"
        )
        process = subprocess.Popen(
            [sys.executable, "-c", program, settings.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
        )
        processes.append(process)
        assert process.stdout.readline()
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def soft_ioc(tmp_path_factory):
    """The C `softIoc` serving plain.db: its `instrument:` block, and a client."""
    with SoftIoc(tmp_path_factory.mktemp("ioc")) as ioc:
        yield ioc.block, ioc.client


@pytest.fixture(scope="session")
def pva_ioc(tmp_path_factory):
    """EPICS base's `softIocPVA`, serving plain.db and a camera."""
    with SoftIoc(tmp_path_factory.mktemp("ioc"), pva=True) as ioc:
        yield ioc


@pytest.fixture(scope="session")
def pva_sim(recorded):
    pytest.importorskip("p4p")
    with Simulator(recorded, speed=200, exposure=0.03, pva=True) as simulator:
        yield simulator
