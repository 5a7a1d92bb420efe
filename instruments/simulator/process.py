"""Starting, steering and ending the simulator's process."""

import io
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...common.axis import Axis
from ..epics.names import PVA
from ..extras import needing
from ..layout import recorded_layout
from ..options import DetectorSettings
from ..settings import InstrumentSettings
from ..standins.replay import RecordedSample
from ..standins.synthetic import SYNTHETIC_AXES, SyntheticSample
from .faults import FAULTS

if TYPE_CHECKING:
    from ...spectra import SpectralMap
    from ..epics.client import Client

CROSSING = 0.25
"""Seconds in which a motor crosses the sample, unless given a speed."""
FOCUS = Axis("focus", -20.0, 20.0, units="um")

EXPOSURE = 0.05
"""Seconds to which the detectors are set, unless given an exposure."""

DETECTOR_PVS = {
    "waveform": {
        "trigger": "spec:Go",
        "data": "spec:Counts",
        "axis": "spec:Axis",
        "exposure_pv": "spec:Exposure",
    },
    "mca": {"record": "mca1"},
    "area_detector": {"camera": "cam1:", "plugin": "image1:"},
}


class Simulator:
    """A simulated IOC on loopback, serving a recorded map or else the synthetic sample of `seed`.

    Use it as a context manager. Its process ends with this one, however this one ends.
    `speed` is in the axes' units per second, one for all or one each; `journal` is a file of
    JSON lines to which each move and exposure is appended. With `pva`, it serves its PVs and
    its cameras' NTNDArrays over PVAccess too, for searches at the next port up.
    Any exposure gives the sample's own spectrum, unless `proportional`: then `exposure` does, and
    others give more or less light.
    """

    def __init__(
        self,
        recorded: "SpectralMap | None" = None,
        *,
        prefix: str = "SIM:",
        port: int | None = None,
        speed: float | Sequence[float] | None = None,
        exposure: float = EXPOSURE,
        proportional: bool = False,
        journal: Path | None = None,
        seed: int = 0,
        pva: bool = False,
    ) -> None:
        self.prefix, self.port, self._any_port = prefix, port or _random_port(), port is None
        self.axes = recorded_layout(recorded, {}).axes if recorded else SYNTHETIC_AXES
        self.spectral_axis = RecordedSample.of(recorded).axis if recorded else SyntheticSample.axis
        crossing = [(axis.high - axis.low or 1) / CROSSING for axis in self.axes]
        speeds = np.broadcast_to(crossing if speed is None else speed, len(self.axes))
        if not (np.all(speeds > 0) and exposure > 0):
            raise ValueError("the simulator's speed and exposure must be above zero")
        if not 5000 < self.port < 65536 - pva:
            raise ValueError(f"Channel Access needs a port from 5001 to 65535, not {self.port}")
        if not prefix.isascii() or set(prefix) & set(" .$"):
            raise ValueError(f"{prefix!r} cannot start a PV name: try one such as SIM:")
        if pva:
            with needing("pva", "serving PVAccess", ValueError):
                import p4p  # noqa: F401
        self._pva = pva
        self._map = _packed(recorded) if recorded else b""
        self._setup = {
            "prefix": prefix,
            "axes": [asdict(axis) for axis in (*self.axes, FOCUS)],
            "speeds": [*speeds.astype(float).tolist(), (FOCUS.high - FOCUS.low) / CROSSING],
            "exposure": exposure,
            "proportional": proportional,
            "journal": journal and str(Path(journal).resolve()),
            "seed": seed,
            "map_bytes": len(self._map),
        }
        self._boots = 0

    def __enter__(self) -> Self:
        while self._any_port and not all(map(_is_free, self._ports)):
            self.port = _random_port()
        self._state = tempfile.TemporaryFile()
        self._state.truncate(24 * len(self._setup["axes"]))
        self._boot("new")
        return self

    def __exit__(self, *_: object) -> None:
        if "client" in self.__dict__:
            self.client.close()
        self.kill()
        self._state.close()

    @property
    def address(self) -> str:
        """Its entry for `addresses` or EPICS_CA_ADDR_LIST."""
        return f"127.0.0.1:{self.port}"

    @property
    def addresses(self) -> list[str]:
        """Its entries for `addresses`, with that for PVAccess if it serves it."""
        return [self.address, *(f"{PVA}127.0.0.1:{port}" for port in self._ports[1:])]

    @property
    def _ports(self) -> range:
        return range(self.port, self.port + 1 + self._pva)

    @cached_property
    def client(self) -> "Client":
        """A connection of its own, to play the operator."""
        from ..epics.client import Client

        return Client([self.address], timeout=20)

    def block(self, detector: str = "waveform", *, plain: bool = False) -> dict[str, Any]:
        """The `instrument:` block that connects to it, by motor records or by `plain` PVs."""
        axes = {}
        for number, axis in enumerate(self.axes, 1):
            pvs: dict[str, Any] = {"motor": f"{self.prefix}m{number}"}
            if plain:
                name, tolerance = f"{self.prefix}p{number}", (axis.high - axis.low or 1) * 1e-4
                pvs = {"setpoint": f"{name}:SP", "readback": f"{name}:RBV", "tolerance": tolerance}
            extent = {"range": [axis.low, axis.high], "step": axis.step, "units": axis.units}
            axes[axis.name] = pvs | {key: value for key, value in extent.items() if value}
        pvs = {option: self.prefix + name for option, name in DETECTOR_PVS[detector].items()}
        return {
            "axes": axes,
            "detector": {"kind": detector, **pvs},
            "guards": [{"pv": f"{self.prefix}beam", "above": 50}],
            "addresses": self.addresses,
        }

    def in_place_of(self, settings: InstrumentSettings) -> InstrumentSettings:
        """A `simulate:` block's wishes for the detector and the order of moves, on these PVs."""
        ((name, options),) = settings.named_detectors.items()
        wishes = options.model_dump()
        block = self.block(kind if (kind := wishes.get("kind")) in DETECTOR_PVS else "waveform")
        block["detector"] |= {k: v for k, v in wishes.items() if k in DetectorSettings.model_fields}
        block["detector"] |= {"offset": None, "integrates": None}
        block["detector"].pop("axis", None)  # The instrument is told the sample's own.
        if settings.detectors:
            block["detectors"] = {name: block.pop("detector")}
        for axis in block["axes"].values():  # The layout bounds the moves, even of a single row.
            axis["range"] = [axis["range"][0], axis["range"][1] + 1]
        order = tuple(n for n in settings.order if n in settings.inputs or n not in settings.axes)
        return InstrumentSettings(**block, order=order, settle=settings.settle, timeout=20)

    def fault(self, name: str, times: int = 1) -> None:
        """Have one of `FAULTS` strike so many times: 0 to switch it off, or `STICKY`."""
        if name not in FAULTS:
            raise ValueError(f"unknown fault {name!r}: choose from {', '.join(FAULTS)}")
        self.put(f"fault:{name}", times)

    def get(self, name: str) -> float:
        """Read a PV, named without the prefix."""
        return self.client.get([self.prefix + name])[self.prefix + name].number

    def put(self, name: str, value: float | str) -> None:
        """Write a PV, named without the prefix, and do not wait for what that sets going."""
        self.get(name)
        self.client.send(self.prefix + name, value)
        self.get(name)

    def wait(self) -> None:
        """Block for as long as it runs."""
        self.process.wait()

    def freeze(self) -> None:
        """Stop it answering, with its connections left open."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        """Let it carry on."""
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        """End it without warning."""
        self.process.kill()
        with suppress(BrokenPipeError), self.process:  # Leaving closes its pipes, and waits.
            pass

    def restart(self, *, remember: bool = True) -> None:
        """Boot it again. Unless it remembers, every axis reads 0 until 1 is put to `home`."""
        self.kill()
        self._boot("remembered" if remember else "forgetful")

    def _boot(self, positions: str) -> None:
        if taken := [port for port in self._ports if not _is_free(port)]:
            raise OSError(f"port {taken[0]} is in use: give the simulator another")
        state = self._state.fileno()
        setup = {"port": self.port, "state": state, "boot": positions, "boots": self._boots}
        setup["pva_port"] = self._pva and self._ports[1]
        self._boots += 1
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__ or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[state],
            process_group=0,  # Ctrl-C must leave it there to hear the campaign's STOP.
            env=os.environ | {"CAPROTO_SERVER_HIGH_LOAD_TIMEOUT_SEC": "0"},
        )
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps(self._setup | setup).encode() + b"\n" + self._map)
        self.process.stdin.flush()
        if not self.process.stdout.readline():
            raise OSError(f"the simulator could not start on port {self.port}")


def _packed(recorded: "SpectralMap") -> bytes:
    buffer = io.BytesIO()
    np.savez(
        buffer,
        positions=recorded.positions,
        spectra=recorded.spectra,
        axis=recorded.axis,
        units=recorded.axis_units,
    )
    return buffer.getvalue()


def _random_port() -> int:
    """A port below those that the system hands out, so that it stays free over a restart."""
    return random.SystemRandom().randrange(10_000, 32_000)


def _is_free(port: int) -> bool:
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            tcp.bind(("127.0.0.1", port))
            udp.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
