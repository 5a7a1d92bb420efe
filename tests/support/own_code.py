"""The example stations of `deployments/` that their own code drives, for tests to copy."""

import os
import runpy
import shutil
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import pytest
from filelock import FileLock
from ruamel.yaml import YAML

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
CONTRACT = runpy.run_path(str(Path(__file__).parents[1] / "instruments" / "test_contract.py"))


def needs(*packages):
    """Skip without these. They are not imported, as ophyd would start Channel Access here."""
    for package in packages:
        if not find_spec(package):
            pytest.skip(f"needs {package}")


def with_bluesky_requirements(request, monkeypatch):
    """Put requirements-bluesky.txt first for every new process. It is installed once, aside."""
    needs("bluesky")
    pins = DEPLOYMENTS.parent / "requirements-bluesky.txt"
    key = zlib.crc32(pins.read_bytes() + sys.version.encode())
    folder = request.config.cache.mkdir(f"bluesky-{key}")
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            options = ["--quiet", "--no-deps", "--no-compile", "--upgrade", "--target", folder]
            subprocess.check_call([sys.executable, "-m", "pip", "install", *options, "-r", pins])
            (folder / "opentelemetry" / "__init__.py").touch()  # Or it would mix with the newer.
            (folder / "installed").touch()
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def copied(backend, folder):
    for file in DEPLOYMENTS.glob(f"{backend}*"):
        shutil.copy(file, folder)
    return folder / f"{backend}.yaml"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def ophyd_block(simulator, folder, more=""):
    """The bluesky example's `instrument:` block on a simulator, with more code in its module."""
    needs("bluesky", "ophyd")
    block = YAML(typ="safe").load(copied("bluesky", folder))["instrument"]
    with (folder / "bluesky_station.py").open("a") as module:
        module.write(more)
    return block | {"addresses": [simulator.address]}
