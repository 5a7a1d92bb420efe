"""2,000 measurements through `labscout serve`, under random faults: `python -m benchmarks.soak`.

The store, and the dose on each spot, are then checked against the simulator's own journal. What
ends the flow's process falls in the first 60% of the steps, so that one process lives through the
rest and its memory can be watched. The disk is filled only where a tmpfs may be mounted. Exits with
1 if any check fails.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from labscout.campaign import load
from labscout.campaign.store.reader import StoreReader
from labscout.campaign.store.state import read_state
from labscout.instruments.simulator import STICKY, Simulator, checksum, doses

from .bench import COMMAND, environment, journal, peaked_map, write_campaign

SWITCHES = (
    *("interlock", "disabled", "stall", "miss", "comm_error", "operator_stop", "bump"),
    *("stale_frame", "short_frame", "nan_frame", "no_frame", "beam_dip", "beam_invalid"),
)
MOST_EXPOSURES, MOST_DOSE = 8, 60
"""On one spot. The dose, in seconds, allows for a restart after everything has been killed."""
PROCESSES = {
    "publisher": "monitoring.publisher",
    "runner": "serve_deployments",
    "server": "server.process",
}


class Soak:
    """A served campaign, and the things that can be done to it."""

    def __init__(self, folder: Path, simulator: Simulator, budget: int, mounted: bool) -> None:
        self.folder, self.simulator, self.store = folder, simulator, folder / "disk" / "bench.zarr"
        block = simulator.block() | {"timeout": 2}
        block |= {"at_start": {"SIM:shutter": "Open"}, "at_end": {"SIM:shutter": "Closed"}}
        block["guards"] = [{"pv": "SIM:beam", "above": 50, "settle": 0.2}]
        block["detector"]["timeout"] = 1
        self.file = write_campaign(folder, block, store=str(self.store), budget=budget)
        self.family: set[psutil.Process] = set()
        self.serve("--now")
        self.outages: dict[str, Callable[[], object]] = {
            "IOC killed": lambda: self.away(
                simulator.kill, partial(simulator.restart, remember=True)
            ),
            "IOC frozen": lambda: self.away(simulator.freeze, simulator.thaw),
            "beam lost": lambda: self.away(*(partial(simulator.put, "beam", n) for n in (0, 100))),
            "runner killed": partial(self.kill, "runner"),
            "server killed": partial(self.kill, "server"),
            "second campaign": self.intrude,
            "grating moved": lambda: self.held(*self.switch("grating", 5)),
            "guard flapping": lambda: self.held(*self.switch("fault:beam_dip", STICKY)),
            "motor re-zeroed": self.rezero,
            "store renamed": self.rename,
        }
        if mounted:
            self.outages["disk full"] = lambda: self.away(self.fill, self.free)
        self.deaths = {"flow killed": partial(self.kill, "flow"), "all killed": self.kill_all}
        self.deaths["paused in Prefect"] = self.pause_in_prefect
        self.waits: list[tuple[float, float]] = []
        """Spells in which a person was awaited, and the sample should have had no dose."""

    def command(self, *words: object) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            line = [*COMMAND, *map(str, words)]
            return subprocess.Popen(line, env=environment(self.folder), stdout=log, stderr=log)

    def serve(self, *options: str) -> None:
        self.supervisor = psutil.Process(self.command("serve", self.file, *options).pid)
        self.family.add(self.supervisor)

    def processes(self) -> dict[str, psutil.Process]:
        """The living processes that we started, or that they did, by their part."""
        parts = {"supervisor": self.supervisor}
        for process in list(self.family):
            with suppress(psutil.NoSuchProcess):
                self.family.update(process.children(recursive=True))
                line = " ".join(process.cmdline())
                parts |= {part: process for part, word in PROCESSES.items() if word in line}
                if process.pid == read_state(self.store).process.pid:
                    parts["flow"] = process
        return parts

    def kill(self, part: str) -> None:
        with suppress(KeyError, psutil.NoSuchProcess):
            self.processes()[part].kill()

    def end(self) -> None:
        self.processes()
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(list(self.family), timeout=5)

    def kill_all(self) -> None:
        self.end()
        self.serve()

    def away(self, begin: Callable[[], object], end: Callable[[], object]) -> None:
        begin()
        time.sleep(3)
        end()

    def fill(self) -> None:
        with suppress(OSError), (self.store.parent / "filler").open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))

    def free(self) -> None:
        (self.store.parent / "filler").unlink()

    def intrude(self) -> None:
        if self.command("run", self.file, "--no-server").wait() != 1:
            raise AssertionError("a second campaign on the same store was not refused")

    def switch(self, pv: str, value: float) -> tuple[Callable[[], None], Callable[[], None]]:
        return partial(self.simulator.put, pv, value), partial(self.simulator.put, pv, 0)

    def stand_by(self, phase: str) -> None:
        """Wait for the campaign to enter a phase, and let it stay there for a moment."""
        deadline = time.monotonic() + 120
        while (state := read_state(self.store)).phase != phase:
            if time.monotonic() > deadline:
                raise AssertionError(f"never {phase}: {state}")
            time.sleep(0.05)
        began = time.time()
        time.sleep(0.5)
        self.waits.append((began, time.time()))

    def held(self, begin: Callable[[], object], end: Callable[[], object]) -> None:
        begin()
        self.stand_by("held")
        end()

    def rezero(self) -> None:
        def shift(by: float) -> None:
            self.simulator.put("m1.SET", 1)
            self.simulator.put("m1.VAL", self.simulator.get("m1.RBV") + by)
            self.simulator.put("m1.SET", 0)

        self.command("pause", self.store).wait()
        self.stand_by("paused")
        shift(5)
        self.held(lambda: self.command("resume", self.store).wait(), lambda: shift(-5))

    def rename(self) -> None:
        usual, self.store = self.store, self.store.rename(self.store.with_stem("renamed"))
        self.reach(StoreReader(self.store).count + 3)
        self.store = self.store.rename(usual)

    def pause_in_prefect(self) -> None:
        """Press Pause, and then Resume, as the UI does."""
        home = Path(environment(self.folder)["PREFECT_HOME"]) / "labscout"
        user, secret = (home / "secret").read_text().split(":")
        running = {"flow_runs": {"state": {"type": {"any_": ["RUNNING"]}}}}
        state = {"type": "PAUSED", "name": "Suspended", "state_details": {"pause_reschedule": True}}

        def call(path: str, body: object) -> Any:
            for _ in range(120):  # The server may be starting again.
                port = json.loads((home / "server.json").read_text())["port"]
                with suppress(httpx.HTTPError):
                    url = f"http://127.0.0.1:{port}/api/flow_runs/{path}"
                    answer = httpx.post(url, json=body, auth=(user, secret), trust_env=False)
                    return answer.raise_for_status().json()
                time.sleep(1)
            raise AssertionError("the server does not answer")

        for run in call("filter", running):
            call(f"{run['id']}/set_state", {"state": state, "force": True})
            self.stand_by("interrupted")
            while read_state(self.store).process.is_alive():
                time.sleep(0.1)
            call(f"{run['id']}/resume", {})

    def reach(self, step: int) -> int:
        """Wait for this many rows. As the operator would, lift each hold."""
        began = time.monotonic()
        while (count := StoreReader(self.store).count if self.store.exists() else 0) < step:
            state = read_state(self.store)
            if state.phase == "held":
                self.stand_by("held")
                self.command("resume", self.store).wait()
                time.sleep(0.5)
            if state.phase == "failed" or time.monotonic() - began > 300:
                raise AssertionError(
                    f"stuck at {count}: {state}\n{(self.folder / 'log').read_text()}"
                )
            time.sleep(0.05)
        return count


def audit(store: Path, log: Path, seen: dict[int, float]) -> dict[str, int]:
    """Counts of what went wrong, all of which must be zero."""
    data, exposures = load(store), journal(log, "exposure")
    good = data.isel(step=data.status == "ok")
    starts = np.array([one["started"] for one in exposures])
    ended, misplaced = StoreReader(store).column("ended"), 0
    for row, began in enumerate(good.started.values.astype("datetime64[us]").astype(float) / 1e6):
        true = exposures[int(np.searchsorted(starts, began - 1e-4))]
        misplaced += not (
            true["still"]
            and true["beam"]
            and true["complete"]
            and not true["grating"]
            and true["checksum"] == checksum(good.spectrum.values[row])
            and np.allclose(true["position"], good.position.values[row], atol=0.02)
            and np.allclose(true["position"], good.target.values[row], atol=0.02)
        )
    return {
        "lost after it was committed": sum(int(ended[n] != was) for n, was in seen.items()),
        "repeated": data.sizes["step"] - len(np.unique(data.target.values, axis=0)),
        "misplaced, stale or taken without beam": misplaced,
    }


def audit_dose(log: Path, waits: list[tuple[float, float]]) -> dict[str, int]:
    """Counts of needless dose, all of which must be zero. Prints the most that any spot got."""
    spots = Counter(tuple(np.round(one["position"], 1)) for one in journal(log, "exposure"))
    seconds = doses(log).values()
    print(f"The most on one spot: {max(spots.values())} exposures, {max(seconds):.1f} s of beam")
    lit = (sum(doses(log, b).values()) - sum(doses(log, a).values()) for a, b in waits)
    return {
        f"of {len(waits)} waits for a person, with the shutter open": sum(s > 1e-6 for s in lit),
        "spots exposed too often": sum(count > MOST_EXPOSURES for count in spots.values()),
        "spots with too much dose": sum(dose > MOST_DOSE for dose in seconds),
    }


def main() -> None:
    """Print what was injected, what the audit found, and each process's memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=220)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    budget, rng, began = options.budget, np.random.default_rng(options.seed), time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (disk := folder / "disk").mkdir()
        mounted = not subprocess.call(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk])
        if mounted:
            stack.callback(subprocess.call, ["umount", "--lazy", disk])
        simulator = Simulator(peaked_map(70), speed=2000, exposure=0.02, journal=folder / "journal")
        soak = Soak(folder, stack.enter_context(simulator), budget, mounted)
        stack.callback(soak.end)
        injected, seen, memory, count = Counter[str](), {}, [], 0
        for step in np.sort(rng.choice(np.arange(2, budget - 100), options.faults, replace=False)):
            count = soak.reach(max(step, count + 2))
            seen[count - 1] = StoreReader(soak.store).column("ended", count - 1)[0]
            heavy = soak.outages | (soak.deaths if count < 0.6 * budget else {})
            name = str(rng.choice(list(heavy) if rng.random() < 0.35 else SWITCHES))
            if count > 0.65 * budget:
                memory.append((count, _megabytes(soak.processes())))
            time.sleep(rng.uniform(0, 0.1))
            heavy.get(name, partial(simulator.fault, name))()
            injected[name] += 1
            print(f"{count}: {name}", file=sys.stderr, flush=True)
        soak.reach(budget)
        while read_state(soak.store).phase != "complete":
            time.sleep(0.2)
        wrong = audit(soak.store, folder / "journal", seen)
        wrong |= audit_dose(folder / "journal", soak.waits)
        wrong["shutter left open"] = int(simulator.get("shutter") != 1)
        reader, exposures = StoreReader(soak.store), journal(folder / "journal", "exposure")
        print(f"{injected.total()} faults in {time.monotonic() - began:.0f} s: {dict(injected)}")
        print(f"{reader.count} rows: {dict(Counter(reader.status.tolist()))}; {wrong}")
        print(f"{len(exposures)} exposures")
        for count, sizes in memory[:: max(1, len(memory) // 4)] + memory[-1:]:
            print(f"MB at step {count}: {sizes}")
    sys.exit(any(wrong.values()) or reader.count != budget)


def _megabytes(processes: dict[str, psutil.Process]) -> dict[str, int]:
    sizes = {}
    for part, process in sorted(processes.items()):
        with suppress(psutil.NoSuchProcess):
            sizes[part] = process.memory_info().rss >> 20
    return sizes


if __name__ == "__main__":
    main()
