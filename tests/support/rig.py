"""What the tests of whole campaigns share."""

import contextlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
from ruamel.yaml import YAML

from labscout.campaign.store.reader import StoreReader
from labscout.campaign.store.state import read_state
from labscout.cli import execute
from labscout.spectra import SpectralMap

FEATURES = {"a": {"kind": "band", "range": [25, 35]}, "b": {"kind": "band", "range": [65, 75]}}


def two_bands(side=16, channels=100, seed=0):
    """A map with two bright spots in the band at 30, and a slope in the band at 70."""
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.arange(float(side))] * 2))
    u, v, axis = x / side, y / side, np.linspace(0, 99, channels)
    spots = sum(
        height * np.exp(-((u - a) ** 2 + (v - b) ** 2) / 0.02)
        for a, b, height in ((0.25, 0.25, 100), (0.75, 0.6875, 75))
    )
    spectra = 10 + np.random.default_rng(seed).normal(size=(side**2, channels))
    for centre, heights in ((30, spots), (70, 50 * u)):
        spectra += np.outer(heights, np.exp(-(((axis - centre) / 5) ** 2)))
    return SpectralMap(np.c_[x, y], ("x", "y"), ("um", "um"), spectra, axis, "shift", "cm-1")


def write_campaign(folder, file="c.yaml", **changes):
    """A campaign that replays `two_bands`, unless told otherwise. A None removes a setting."""
    folder.mkdir(exist_ok=True)
    if not (folder / "map.npz").exists():
        two_bands().save(folder / "map.npz")
    settings = {
        "name": folder.name,
        "store": "c.zarr",
        "instrument": {"replay": "map.npz"},
        "features": FEATURES,
        "maximize": "a",
        "budget": 16,
    } | changes
    YAML().dump({key: value for key, value in settings.items() if value is not None}, folder / file)
    return folder / file


def block_of(simulator, **changes):
    """The simulator's `instrument:` block, with short waits."""
    block = simulator.block()
    block["guards"][0]["settle"] = 0.2
    block["detector"]["timeout"] = 3
    return block | changes


def assert_true_to(recorded, data):
    """Every stored spectrum is the map's at the stored position."""
    measured = data.sel(step=data.status == "ok")
    assert measured.sizes["step"]
    for position, spectrum in zip(measured.position.values, measured.spectrum.values, strict=True):
        distances = np.abs(recorded.positions - position).max(axis=1)
        assert distances.min() < 0.01
        np.testing.assert_array_equal(spectrum, recorded.spectra[distances.argmin()])


def labscout(*arguments, expect=0):
    """Run a command in this process, as the shell would."""
    output = io.StringIO()
    with (
        mock.patch.dict(os.environ),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        code = execute([str(argument) for argument in arguments])
    assert code == expect, output.getvalue()
    assert "Traceback" not in output.getvalue()
    return output.getvalue()


def run(file, *options, expect=0):
    return labscout("run", file, "--no-server", *options, expect=expect)


def status(store):
    return json.loads(labscout("status", store, "--json"))


def until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def steps(store):
    return StoreReader(store).count if (store / "zarr.json").exists() else 0


def phase(store):
    return read_state(store).phase


def snapshot(folder):
    """Every file's content, but for the lock's."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {path: path.read_bytes() for path in files}


class Spawned:
    """A command in a process of its own."""

    def __init__(self, log, *arguments, module="labscout.cli", env=None, cwd=None):
        self.log, self._family = log, set()
        with log.open("wb") as file:
            self.process = psutil.Popen(
                [sys.executable, "-Pm", module, *map(str, arguments)],
                stdout=file,
                stderr=subprocess.STDOUT,
                stdin=subprocess.DEVNULL,
                env=os.environ | (env or {}),
                cwd=cwd,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as at a terminal
            )

    @property
    def output(self):
        return self.log.read_text()

    def family(self):
        """The process and all that it has been seen to start, orphans included."""
        for parent in (self.process, *self._family):
            with contextlib.suppress(psutil.NoSuchProcess):
                self._family.update(parent.children(recursive=True))
        return [self.process, *self._family]

    def child(self, word):
        """Its living descendant with this word in its command line, if any."""
        for process in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                if word in " ".join(process.cmdline()):
                    return process
        return None

    def wait(self):
        self.family()
        return self.process.wait(200)

    def kill_all(self):
        family = self.family()
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


@contextlib.contextmanager
def webhook():
    """A server on loopback: its URL, and the list of what it has been sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(200)
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>Another origin</p>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", received
        server.shutdown()


class Api:
    """The REST API of labscout's own Prefect server, used as the UI uses it."""

    def __init__(self, client, prefect_home):
        self.client, self.folder = client, Path(prefect_home) / "labscout"

    @property
    def listing(self):
        return json.loads((self.folder / "server.json").read_text())

    @property
    def url(self):
        return f"http://127.0.0.1:{self.listing['port']}"

    @property
    def secret(self):
        return (self.folder / "secret").read_text()

    def __call__(self, path, body=None, method="POST"):
        auth = tuple(self.secret.split(":"))
        response = self.client.request(method, f"{self.url}/api{path}", json=body, auth=auth)
        if response.status_code == 503:  # Its database is busy; Prefect's clients retry too.
            return self(path, body, method)
        assert response.is_success, response.text
        return response.json()

    def deployment(self, name):
        named = {"deployments": {"name": {"any_": [name]}}}
        return until(lambda: self("/deployments/filter", named))[0]

    def start(self, name, **body):
        return self(f"/deployments/{self.deployment(name)['id']}/create_flow_run", body)["id"]

    def run(self, run):
        return self(f"/flow_runs/{run}", method="GET")

    def set_state(self, run, kind):
        self(f"/flow_runs/{run}/set_state", {"state": {"type": kind}})

    def wait_for(self, run, kind):
        return until(lambda: (found := self.run(run))["state_type"] == kind and found)

    def of_run(self, what, run):
        return self(f"/{what}/filter", {"flow_runs": {"id": {"any_": [run]}}})

    def save_webhook(self, name, url):
        """A notification block, as the UI's form would make it."""
        kind = self("/block_types/slug/custom-webhook", method="GET")["id"]
        query = {"block_schemas": {"block_type_id": {"any_": [kind]}}}
        data = {"name": name, "url": url, "json_data": {"text": "{{subject}}: {{body}}"}}
        schema = self("/block_schemas/filter", query)[0]["id"]
        block = {"name": name, "data": data, "block_type_id": kind, "block_schema_id": schema}
        self("/block_documents/", block)
        return f"custom-webhook/{name}"


@contextlib.contextmanager
def browser_page():
    """A page of a real Chromium, which must be there in CI."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    quiet = ("background-networking", "component-update", "sync", "quic")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[f"--disable-{feature}" for feature in quiet]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(90_000)
        page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        yield page
        browser.close()
