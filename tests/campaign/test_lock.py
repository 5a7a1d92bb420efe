"""A store on a disk that has no `flock`, as Lustre is often mounted."""

import errno
import fcntl
import os
import subprocess
import sys

import pytest

from labscout.campaign.store.writer import Busy, create, locked
from labscout.instruments import LockFiles, Refusal

HOLDER = """
import errno, fcntl, pathlib, sys
from labscout.campaign.store.writer import locked

def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock = flock
with locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def without_flock(monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.fixture
def store(tmp_path):
    """One that has been written where `flock` works, and so has its lock file."""
    create(path := tmp_path / "c.zarr")
    with locked(path):
        pass
    (path / "labscout" / "lock").touch()
    return path


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK])
def test_an_old_store_has_one_writer_at_a_time(store, monkeypatch, code):
    without_flock(monkeypatch, code)
    for _ in range(2):
        with locked(store, 0), pytest.raises(Busy, match=r"delete .*holder"), locked(store, 0):
            pass


def test_a_killed_writer_leaves_it_free(store, monkeypatch):
    without_flock(monkeypatch, errno.ENOSYS)
    command = [sys.executable, "-c", HOLDER, store]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        with pytest.raises(Busy), locked(store, 0):
            pass
        holder.kill()
    with locked(store):
        pass


def test_the_instruments_locks_are_refused_there(tmp_path, monkeypatch):
    monkeypatch.setenv("LABSCOUT_LOCKS", str(tmp_path))
    without_flock(monkeypatch, errno.ENOSYS)
    with pytest.raises(Refusal, match="local disk"), LockFiles(["m1"]).locked("a test"):
        pass
