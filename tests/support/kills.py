"""Kill a campaign at an exact write to its store."""

import itertools
import os
import signal

from labscout.campaign.store import durable
from rig import run


def run_until_write(file, after_step, writes):
    """Run, and die by SIGKILL at that many writes after a step's spectrum reaches the disk."""
    write, since = durable.write_bytes, itertools.count()
    spectrum = file.with_suffix(".zarr") / "spectrum" / f"c.{after_step}.0"

    def write_or_die(*arguments):
        if spectrum.exists() and next(since) >= writes:
            os.kill(os.getpid(), signal.SIGKILL)
        write(*arguments)

    durable.write_bytes = write_or_die
    run(file)
