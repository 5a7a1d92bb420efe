"""Settings for the whole suite: nothing leaves loopback, and nothing touches the user's files."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

SCRATCH = tempfile.TemporaryDirectory(prefix="labscout-tests-", ignore_cleanup_errors=True)

for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ.update(
    EPICS_CA_AUTO_ADDR_LIST="NO",
    EPICS_CA_ADDR_LIST="127.0.0.1",
    EPICS_CAS_INTF_ADDR_LIST="127.0.0.1",
    EPICS_CAS_AUTO_BEACON_ADDR_LIST="NO",
    EPICS_CAS_BEACON_ADDR_LIST="127.0.0.1",
    EPICS_PVA_AUTO_ADDR_LIST="NO",
    EPICS_PVA_ADDR_LIST="127.0.0.1",
    EPICS_PVA_INTF_ADDR_LIST="127.0.0.1",
    EPICS_PVA_NAME_SERVERS="",
    EPICS_PVAS_INTF_ADDR_LIST="127.0.0.1",
    EPICS_PVAS_AUTO_BEACON_ADDR_LIST="NO",
    EPICS_PVAS_BEACON_ADDR_LIST="127.0.0.1",
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_HOME=f"{SCRATCH.name}/prefect",
    LABSCOUT_LOCKS=f"{SCRATCH.name}/locks",
    OMP_NUM_THREADS="1",
)

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The long tests of whole campaigns go first, or one worker is left with them at the end."""
    items.sort(key=lambda item: item.path.parent.name != "flows")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of recorded maps, pools and exports that lies beside a full checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture
def spawn(tmp_path):
    """Starts `labscout` commands as processes, and ends them and their children with the test."""
    from rig import Spawned

    started = []

    def start(*arguments, **options):
        started.append(Spawned(tmp_path / f"{len(started)}.log", *arguments, **options))
        return started[-1]

    yield start
    for command in started:
        command.kill_all()
        print(command.output)
