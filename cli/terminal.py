"""What the commands share: their arguments, and how they print. Users' text is never markup."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

if TYPE_CHECKING:
    from ..campaign.record import Record

SHOWN = 20

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

CampaignFile = Annotated[Path, typer.Argument(metavar="FILE", help="A campaign file.")]
New = Annotated[bool, typer.Option("--new", help="Start afresh beside the old store.")]
Store = Annotated[
    Path, typer.Argument(metavar="STORE", help="A store, or the campaign file that names it.")
]


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut short, however narrow the terminal."""
    cells = [list(heads), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        console.print(f"  {line}".rstrip(), style=None if number else "bold")


def print_status(record: "Record") -> None:
    """Where a campaign stands, and what it has found."""
    from ..campaign.record import describe
    from ..campaign.status import read_status

    status = read_status(record)
    title = f"{status.name} ({status.sample})" if status.sample else status.name
    console.print(
        ": ".join(filter(None, [f"{title} is {status.state}", status.detail])), style="bold"
    )
    left = (
        f", about {timedelta(seconds=round(status.seconds_left))} left"
        if status.seconds_left
        else ""
    )
    console.print(f"{status.measured} of {status.budget} measured, {status.failed} failed{left}")
    for problem, count in status.problems.items():
        console.print(f"  {count} failed: {problem}")
    for best in status.best:
        where = describe(record.inputs, best.point)
        console.print(
            f"Best measured {best.feature}: {best.value:.6g} at {where} (step {best.step})"
        )
    if likely := [region for region in status.regions if region["probability"] >= 0.2]:
        console.print("Regions found:")
        print_table(
            ["", "peak", next(iter(record.objectives)), "interval", "probability"],
            (
                [
                    rank,
                    describe(record.inputs, region["peak"]),
                    f"{region['value']:.4g}",
                    "{:.4g} to {:.4g}".format(*region["interval"]),
                    f"{region['probability']:.0%}",
                ]
                for rank, region in enumerate(likely[:SHOWN], 1)
            ),
        )
        if len(likely) > SHOWN:
            console.print(f"  and {len(likely) - SHOWN} more, in the report")
