"""The progress bar of `labscout run`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich import progress as bars

from ..campaign.budget import Budget, Spent, effort
from ..common.numbers import duration
from ..tasks.options import RunOptions
from .terminal import console

STEPS = 1_000_000
"""The length of a bar, which shows a share of a budget."""


@contextmanager
def progress_bar() -> Iterator[RunOptions]:
    """Give options that draw a bar for each store, or print a line for each tenth into a pipe."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[words]}", markup=False),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
    )
    display = bars.Progress(
        *columns,
        console=console,
        refresh_per_second=2,
        speed_estimate_period=3600,
        transient=True,
        disable=not console.is_terminal,
    )
    shown: dict[Path, bars.TaskID] = {}
    tenths: dict[Path, int] = {}

    def say(text: str) -> None:
        with suppress(OSError, SystemExit):  # Rich exits when its reader has gone away.
            console.print(text)

    def progress(store: Path, budget: Budget, spent: Spent, dose: float) -> None:
        used, tally = budget.used(spent), budget.tally(spent)
        done, tenth = round(STEPS * used), int(10 * used + 1e-9)
        if store not in shown:
            shown[store] = display.add_task(store.stem, total=STEPS, completed=done, words="")
        elif not console.is_terminal and tenth > tenths[store]:
            say(f"{tally}: {effort(spent, dose)}")
        tenths[store] = tenth
        display.update(shown[store], completed=done, words=f"{tally}, dose {duration(dose)},")

    with display:
        yield RunOptions(say=say, progress=progress)
