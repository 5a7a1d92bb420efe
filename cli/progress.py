"""The progress bar of `labscout run`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich import progress as bars

from ..tasks.options import RunOptions
from .terminal import console


@contextmanager
def progress_bar() -> Iterator[RunOptions]:
    """Give options that draw a bar for each store, or print a line for each tenth into a pipe."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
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

    def say(text: str) -> None:
        with suppress(OSError, SystemExit):  # Rich exits when its reader has gone away.
            console.print(text)

    def progress(store: Path, steps: int, budget: int) -> None:
        if store not in shown:
            shown[store] = display.add_task(store.stem, total=budget, completed=steps)
        elif not console.is_terminal and steps % max(1, budget // 10) == 0:
            say(f"{steps} of {budget} measured")
        display.update(shown[store], completed=steps)

    with display:
        yield RunOptions(say=say, progress=progress)
