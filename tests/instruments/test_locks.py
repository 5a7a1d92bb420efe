"""One campaign at a time: across processes, accounts and machines."""

import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.instruments import LockFiles, Refusal, connect
from labscout.instruments.epics import lease
from labscout.instruments.notes import MoveNote, reason_to_hold
from labscout.instruments.protocols import AxisState


def lock_text(sim):
    return sim.client.get(["SIM:lock"], text=True)["SIM:lock"].text


def test_one_shared_motor_is_enough_to_refuse_until_the_holder_dies(sim, settings_of, elsewhere):
    holder = elsewhere(settings_of(sim))
    mine = settings_of(sim, axes={"z": {"motor": "SIM:m2.VAL", "range": [1, 2]}})
    with (
        pytest.raises(Refusal, match=f"SIM:m2 is in use by the other campaign .*{holder.pid}"),
        connect(mine, holder="a test"),
    ):
        pass
    holder.kill()
    holder.wait()
    with connect(mine, holder="a test") as instrument:
        instrument.move([2])


def test_the_lock_pv_refuses_another_machine_until_its_holder_dies(
    sim, settings_of, elsewhere, tmp_path
):
    settings = settings_of(sim, lock="SIM:lock")
    holder = elsewhere(settings, LABSCOUT_LOCKS=str(tmp_path / "another machine"))
    with pytest.raises(Refusal, match=f"process {holder.pid}"), connect(settings, holder="a test"):
        pass
    holder.kill()
    holder.wait()
    with connect(settings, holder="a test"):
        assert f" {os.getpid()} #" in lock_text(sim)
    assert lock_text(sim) == ""


def test_a_lock_pv_whose_beat_has_stopped_lapses(sim, settings_of, take, monkeypatch):
    monkeypatch.setattr(lease, "LAPSE", 0.3)
    sim.put("lock", "someone@far-away 1 #7")
    instrument = take(settings_of(sim, lock="SIM:lock", at_end={"SIM:shutter": "Closed"}))
    sim.put("lock", "")
    instrument.move((2, 2))
    assert f" {os.getpid()} #" in lock_text(sim)
    with pytest.raises(Refusal, match="someone@far-away"):
        for _ in range(3):  # A beat already on its way may overwrite one such write.
            sim.put("lock", "someone@far-away 1 #8")
            instrument.move((2, 2))
    with pytest.raises(Refusal):
        instrument.finish()
    assert sim.get("shutter") == 0


def test_a_persons_note_in_the_lock_pv_never_lapses(sim, settings_of, take):
    sim.put("lock", "maintenance")
    with pytest.raises(Refusal, match="maintenance"):
        take(settings_of(sim, lock="SIM:lock"))


def test_files_are_open_to_other_accounts_whatever_the_umask(tmp_path):
    files, umask = LockFiles(["A:m/1"]), os.umask(0o077)
    try:
        with files.locked("a test"):
            files.place_hold("stopped")
            modes = {p.suffix: stat.S_IMODE(p.stat().st_mode) for p in tmp_path.rglob("*")}
    finally:
        os.umask(umask)
    assert modes == {"": 0o777, ".lock": 0o666, ".holder": 0o644, ".hold": 0o644}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")
def test_another_account_meets_the_lock_and_can_lift_the_hold(monkeypatch):
    program = (
        "import os, pwd, getpass\n"
        "from labscout.instruments import LockFiles\n"
        "os.setuid(65534); files = LockFiles(['A:m1']); print(files.lift_hold())\n"
        "with files.locked('nobody'): print('got it')"
    )

    def as_nobody():
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        return done.stdout + done.stderr

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        monkeypatch.setenv("LABSCOUT_LOCKS", f"{folder}/locks")
        files = LockFiles(["A:m1"])
        with files.locked("root's campaign"):
            files.place_hold("stopped")
            output = as_nobody()
        assert output.startswith("stopped")
        assert "in use by root's campaign" in output
        assert files.hold is None
        assert "got it" in as_nobody()


def test_a_hold_that_cannot_be_saved_still_binds(monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    files = LockFiles(["A:m1"])
    monkeypatch.setattr(files, "write", full)
    files.place_hold("stopped")
    assert files.hold.startswith("stopped")
    assert files.lift_hold()
    assert files.hold is None


places = st.integers(-1000, 1000).map(float)


@given(start=places, target=places, share=st.floats(0, 1), inherited=st.booleans())
def test_what_an_unfinished_move_leaves_behind(start, target, share, inherited):
    def judged(position, phase="moving", *, lost, zeroed=False):
        now = AxisState(position, position, 0.01, busy=False, zeroed=zeroed)
        return reason_to_hold(MoveNote(start, target, phase), now, lost=lost, inherited=inherited)

    short = start + share * (target - start)
    midway = min(abs(short - start), abs(short - target)) > 0.011
    assert judged(target, lost=False) is judged(start, lost=False) is None
    assert judged(short, lost=True) is judged(short, "stopped", lost=False) is None
    assert not midway or "stopped" in judged(short, lost=False)
    assert "IOC was away" in judged(max(start, target) + 1, lost=True)
    assert "IOC was away" in judged(0, lost=True, zeroed=True)
