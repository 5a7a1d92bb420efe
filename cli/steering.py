"""Commands that tell a campaign something, whether or not it is running."""

import re
from typing import Annotated, Any

import typer

from .terminal import Store, console


def _steps_option(meaning: str) -> Any:
    return typer.Option(metavar="STEPS", help=f"{meaning}, such as 1,4,7-9.", show_default=False)


def _steps(typed: list[str] | None, count: int) -> list[int]:
    """Read step numbers such as 1,4,7-9. A range is cut one past the store's end."""
    steps = []
    for word in filter(None, re.split(r"[,; ]+", ",".join(typed or []))):
        if not (ends := re.fullmatch(r"(\d+)(?:-(\d+))?", word)):
            raise ValueError(f"{word!r} is not a step number. Write them like 1,4,7-9.")
        first, last = sorted([int(ends[1]), int(ends[2] or ends[1])])
        steps += range(first, max(first, min(last, count)) + 1)
    return steps


def vote(
    store: Store,
    good: Annotated[list[str] | None, _steps_option("Spectra that are sound")] = None,
    bad: Annotated[list[str] | None, _steps_option("Spectra that are broken")] = None,
    clear: Annotated[list[str] | None, _steps_option("Votes to take back")] = None,
    strike: Annotated[list[str] | None, _steps_option("Mistakes, to keep out of the model")] = None,
) -> None:
    """Vote on spectra, and end a wait for votes. With no votes given, draw a numbered sheet."""
    from ..campaign.config.document import find_store
    from ..campaign.events import Command, Strike, Vote, post, read_log, votes
    from ..campaign.store.reader import StoreReader
    from ..campaign.store.state import ACTIVE, read_state

    reader = StoreReader(find_store(store))
    cast: dict[int, bool | None] = {}
    for typed, verdict in ((good, True), (bad, False), (clear, None)):
        for step in _steps(typed, reader.count):
            if cast.setdefault(step, verdict) is not verdict:
                raise ValueError(f"Step {step} is given two different votes.")
    events = [Strike(step=step) for step in _steps(strike, reader.count)]
    if events := [*events, *([Vote(votes=cast)] if cast else [])]:
        for event in events:
            event.check(reader)
        for event in events:
            post(reader.path, event)
        state = read_state(reader.path)
        if state.votes_until is not None and state.phase in ACTIVE and (good or bad):
            post(reader.path, Command(kind="proceed"))
            console.print("Stored. That ends the wait for votes, and counts from the next step.")
        elif state.phase == "running":
            console.print("Stored. It counts once the step under way has ended.")
        elif state.phase in ACTIVE:
            console.print(f"Stored. It counts now; the campaign is still {state.phase}.")
        else:
            console.print("Stored. It counts now: in `status`, in a new report, and in any run.")
        return
    if reader.main_signal is None:
        raise ValueError(f"{reader.path} holds no spectra to draw.")
    from ..report.figures import vote_sheet

    voted = votes(read_log(reader.path))
    steps = [step for step in range(reader.count) if step not in voted][:48]
    out = reader.path.with_name(f"{reader.path.stem}.votes.png")
    vote_sheet(reader, steps or list(range(reader.count))[-48:], out)
    console.print(f"Sheet: {out}\nThen, by its numbers: labscout vote {store} --good 1,4 --bad 2")


def pause(store: Store) -> None:
    """Pause after the step under way, until `labscout resume`."""
    from ..campaign.config.document import find_store
    from ..campaign.events import Command, post

    store = find_store(store)
    post(store, Command(kind="pause"))
    console.print(f"No further step will start until: labscout resume {store}")


def resume(store: Store) -> None:
    """Go on after a pause or a wait for votes, and lift the hold that an operator's STOP left."""
    from ..campaign.config.document import find_store
    from ..campaign.events import Command, is_paused, post, read_said
    from ..campaign.store.reader import read_attributes
    from ..campaign.store.state import ACTIVE, read_state
    from ..instruments.locks import LockFiles

    store = find_store(store)
    state, paused = read_state(store), is_paused(read_said(store, 0))
    post(store, Command(kind="resume"))
    if hold := LockFiles(read_attributes(store).get("identity", {}).get("motors", [])).lift_hold():
        console.print(f"Lifted the hold: {hold}")
    if state.phase not in ACTIVE:
        console.print("No run is under way: `labscout run FILE`.")
    elif state.votes_until is not None and not (paused or hold):
        post(store, Command(kind="proceed"))
        console.print("The campaign goes on without waiting for votes.")
    else:
        console.print("The pause is over." if paused else "The campaign goes on.")
