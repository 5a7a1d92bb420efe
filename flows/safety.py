"""Leave the instrument safe. This is plain code, which needs nothing of Prefect."""

from pathlib import Path

from ..campaign.store.log import write_log
from ..campaign.store.state import read_state, set_state, update_state
from ..campaign.store.writer import locked
from ..instruments import Fault, Instrument, InstrumentSettings, Refusal, connect
from .signals import run_and_finish


def shut_down(store: Path, instrument: Instrument) -> str | None:
    """Stop the stage, make the `at_end` writes, restore the detector and park.

    Gives what went wrong, if anything did. The caller holds the store's lock.
    """
    try:
        instrument.finish()
    except (Fault, Refusal, OSError) as problem:
        return _not_shut_down(problem)
    update_state(store, left_open=[], instrument=None)
    return None


def shut_down_last_run(store: Path) -> str | None:
    """As `shut_down`, for an instrument that an earlier run of this store may have left open."""
    state = read_state(store)
    if not state.instrument:
        return None
    settings = InstrumentSettings.model_validate(state.instrument)
    try:
        with connect(settings, holder=f"the shut-down of {store}") as instrument:
            return run_and_finish(lambda: None, lambda _: shut_down(store, instrument))
    except (Fault, Refusal) as problem:
        return _not_shut_down(problem)


def make_safe(store: Path) -> None:
    """Do for a run that was killed, or could not shut down, what it left undone.

    Raises Fault if the instrument is still not known to be safe.
    """
    with locked(store):
        state = read_state(store)
        if not state.left_open:
            return
        problem = shut_down_last_run(store)
        write_log(store, problem or "The instrument was shut down for the last run.")
        if problem:
            set_state(store, "failed", problem)
            raise Fault(problem)
        phase = "interrupted" if state.phase == "interrupted" else "stopped"
        set_state(store, phase, "its instrument has since been shut down; run it again to resume")


def _not_shut_down(problem: Exception) -> str:
    return f"the instrument could not be shut down: {problem}"
