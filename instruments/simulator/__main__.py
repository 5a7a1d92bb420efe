"""The simulator's process. It reads its setup from standard input, and ends when that closes."""

import asyncio
import io
import json
import logging
import os
import socket
import sys
import threading
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...common.axis import Axis
from ...common.signals import SpectralAxis
from ..standins.replay import RecordedSample
from ..standins.synthetic import synthetic_sample
from .detectors import Camera, McaRecord, Spectrometer
from .fluorescence import Dxp, Xspress3
from .gateway import Gateway
from .motor import MotorRecord
from .pilatus import CAMERAS, Pilatus
from .scaler import ScalerRecord
from .server import Server
from .setpoint import PlainAxis
from .world import OFFSET, TRUE, ZERO, Carriage, Sample, World


def build_carriages(setup: dict[str, Any]) -> list[Carriage]:
    """The stage: new and in mid-sample, as it was left, or where it was but counting from zero."""
    with os.fdopen(setup["state"], "r+b") as file:
        states = np.memmap(file, float, "r+", shape=(len(setup["axes"]), 3))
    carriages = [
        Carriage(Axis(**axis), speed, state)
        for axis, speed, state in zip(setup["axes"], setup["speeds"], states, strict=True)
    ]
    for carriage in carriages:
        if setup["boot"] == "new":
            share = 0.5 if carriage is carriages[-1] else 0.4871  # It starts in focus.
            carriage.state[TRUE] = carriage.axis.low + share * carriage.span
            carriage.home()
        if setup["boot"] == "forgetful":
            carriage.state[ZERO], carriage.state[OFFSET] = carriage.state[TRUE], 0
    return carriages


async def serve(setup: dict[str, Any], sample: Sample) -> None:
    """Run the IOC, and print a line once it answers."""
    world = World(setup["prefix"], sample, build_carriages(setup), setup["journal"])
    world.full_exposure = setup["exposure"] if setup["proportional"] else None
    for number, carriage in enumerate(world.carriages[:-1], 1):
        await MotorRecord(world, f"m{number}", carriage).boot()
        PlainAxis(world, f"p{number}", carriage)
    await MotorRecord(world, "focus", world.carriages[-1]).boot()
    for detector in (Spectrometer, McaRecord, Camera, Dxp):
        detector(world, setup["exposure"])
    await Xspress3(world, setup["exposure"]).boot()
    for name in CAMERAS:
        Pilatus(world, setup["exposure"], name)
    ScalerRecord(world)
    await Gateway(world).boot()
    server = Server(world.database)

    async def announce(_: object) -> None:
        if server.port != setup["port"]:  # On a clash, caproto quietly takes another.
            os._exit(1)
        world.log("boot", positions=setup["boot"])
        print("ready", flush=True)

    with ExitStack() as stack:
        if setup["pva_port"]:
            from .pva import serve_pva

            stack.enter_context(serve_pva(world, setup["pva_port"]))
        await server.run(startup_hook=announce)


def main() -> None:
    """Serve until the parent has gone."""
    setup = json.loads(sys.stdin.buffer.readline())
    if setup["map_bytes"]:
        arrays = np.load(io.BytesIO(sys.stdin.buffer.read(setup["map_bytes"])))
        axis = SpectralAxis(arrays["axis"], units=str(arrays["units"]))
        sample = RecordedSample(arrays["positions"], arrays["spectra"], axis, setup["seed"])
    else:
        sample = synthetic_sample(setup["seed"], noise_seed=setup["boots"])

    def outlive_nobody() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=outlive_nobody, daemon=True).start()
    logging.getLogger("caproto").setLevel(logging.CRITICAL)
    with socket.socket(type=socket.SOCK_DGRAM) as sink:  # With no address, caproto broadcasts.
        sink.bind(("127.0.0.1", 0))
        os.environ.update(
            EPICS_CA_SERVER_PORT=str(setup["port"]),
            EPICS_CAS_AUTO_BEACON_ADDR_LIST="NO",
            EPICS_CAS_BEACON_ADDR_LIST="127.0.0.1",
            EPICS_CAS_BEACON_PORT=str(sink.getsockname()[1]),
        )
        asyncio.run(serve(setup, sample))


if __name__ == "__main__":
    main()
