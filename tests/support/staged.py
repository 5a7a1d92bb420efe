"""Run a campaign that has follow-up stages, and act or die at an exact point in them."""

import itertools
import multiprocessing
import os
import signal

from labscout.campaign.config.file import read_settings
from labscout.campaign.store import durable
from labscout.campaign.store.reader import StoreReader
from labscout.flows.lifecycle import run_sample
from labscout.tasks.options import RunOptions


def measure(file, on_step=lambda: None, **options):
    """Run in this process. `on_step` is called after each step, and before each store's first."""
    options = RunOptions(live_page=False, progress=lambda *_: on_step(), **options)
    return run_sample(read_settings(file), options, report=False)


def followed(store):
    """How many rows the stages have."""
    exists = (store / "zarr.json").exists()
    return sum(part.count for part in StoreReader(store).stages()) if exists else 0


def at_row(store, count, act):
    """An `on_step` that acts once, when the stages have so many rows."""
    acts = [act]
    return lambda: acts.pop()() if acts and followed(store) >= count else None


def run_until_write(file, writes):
    """Run, and die by SIGKILL at that many writes to disk."""
    write_bytes, count = durable.write_bytes, itertools.count()

    def write_or_die(*arguments):
        if next(count) >= writes:
            os.kill(os.getpid(), signal.SIGKILL)
        write_bytes(*arguments)

    durable.write_bytes = write_or_die
    measure(file)


def run_until_row(file, rows):
    store = file.with_suffix(".zarr")
    measure(file, at_row(store, rows, lambda: os.kill(os.getpid(), signal.SIGKILL)))


def killed(target, *arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["labscout.flows.run", "labscout.campaign.config.file"])
    (process := context.Process(target=target, args=arguments)).start()
    process.join()
    return process.exitcode == -9
