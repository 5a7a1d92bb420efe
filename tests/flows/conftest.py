import os

import httpx
import pytest

from labscout.instruments.simulator import Simulator
from rig import Api, two_bands, webhook


@pytest.fixture
def simulator(tmp_path, monkeypatch):
    """A simulated IOC that serves `two_bands`, with locks and holds of its own."""
    monkeypatch.setenv("LABSCOUT_LOCKS", str(tmp_path / "locks"))
    with Simulator(two_bands(), speed=300, exposure=0.02, journal=tmp_path / "journal") as ioc:
        yield ioc


@pytest.fixture
def api():
    """Calls the private Prefect server that this test's commands start."""
    with httpx.Client(trust_env=False, timeout=60, headers={"connection": "close"}) as client:
        yield Api(client, os.environ["PREFECT_HOME"])


@pytest.fixture
def hook():
    with webhook() as url_and_received:
        yield url_and_received
