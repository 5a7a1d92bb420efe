"""EPICS base's own C IOCs, on private loopback ports."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from labscout.instruments.epics.client import Client

TESTS = Path(__file__).parents[1] / "instruments"
PLAIN_AXIS = {"setpoint": "C:x:SP", "readback": "C:x:RBV", "tolerance": 0.01, "units": "mm"}
BLOCK = {
    "axes": {"x": PLAIN_AXIS | {"range": [1, 9], "step": 0.5, "dwell": 0.1}},
    "detector": {"trigger": "C:Go", "data": "C:Counts", "axis": "C:Axis"}
    | {"exposure_pv": "C:Frame.ODLY", "exposure": 0.1, "timeout": 1},
    "guards": [{"pv": "C:Beam", "above": 50, "settle": 0.05}],
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class SoftIoc(ExitStack):
    """`softIoc` serving plain.db, or `softIocPVA` serving camera.db too."""

    def __init__(self, folder, *, pva=False):
        super().__init__()
        name = "softIocPVA" if pva else "softIoc"
        folders = [str(path) for path in Path(os.environ.get("EPICS_BASE", "")).glob("bin/*-*")]
        program = shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]]))
        if not program:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: set EPICS_BASE")
        if pva:
            pytest.importorskip("p4p")
        definitions = Path(program).resolve().parents[2] / "dbd" / f"{name}.dbd"
        self._command = [program, "-D", definitions, "-a", TESTS / "plain.acf"]
        self._command += ["-d", TESTS / "plain.db", *["-d", TESTS / "camera.db"] * pva]
        self._folder, self._protocol = folder, "pva://" * pva
        names = ("CA_SERVER", "PVAS_SERVER", "PVAS_BROADCAST", "PVA_BROADCAST")
        self.ports = {f"EPICS_{name}_PORT": free_port() for name in names}
        port = self.ports["EPICS_PVAS_BROADCAST_PORT" if pva else "EPICS_CA_SERVER_PORT"]
        self.block = json.loads(json.dumps(BLOCK).replace('"C:', f'"{self._protocol}C:'))
        self.block["addresses"] = [f"{self._protocol}127.0.0.1:{port}"]

    def __enter__(self):
        beacons = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        beacons.bind(("127.0.0.1", 0))
        self.ports["EPICS_CA_REPEATER_PORT"] = beacons.getsockname()[1]
        self.client = self.enter_context(closing(Client(self.block["addresses"], timeout=30)))
        try:
            self.boot()
        except BaseException:
            self.close()
            raise
        return self

    def boot(self):
        old_limit = {"EPICS_CA_AUTO_ARRAY_BYTES": "NO", "EPICS_CA_MAX_ARRAY_BYTES": "16384"}
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            cwd=self._folder,
            env=os.environ | old_limit | {name: str(port) for name, port in self.ports.items()},
        )
        self.callback(self.kill)
        self.client.reach([f"{self._protocol}C:x:SP"])
        time.sleep(0.2)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
