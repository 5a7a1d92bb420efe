"""What the commands share: their arguments, and how they print. Users' text is never markup."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

if TYPE_CHECKING:
    from ..campaign.results.findings import Findings
    from ..campaign.results.status import Progress
    from ..campaign.store.reader import StoreReader

SHOWN = 20
SHOWN_OF_RECIPES = 5
"""Rows of each of their three lists, so that what `tell` prints fits on a screen."""

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

CampaignFile = Annotated[Path, typer.Argument(metavar="FILE", help="A campaign file.")]
New = Annotated[bool, typer.Option("--new", help="Start afresh beside the old store.")]
Store = Annotated[
    Path, typer.Argument(metavar="STORE", help="A store, or the campaign file that names it.")
]


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut short, however narrow the terminal."""
    cells = [list(heads), *([" ".join(str(cell).splitlines()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        console.print(f"  {line}".rstrip(), style=None if number else "bold")


def print_status(reader: "StoreReader") -> None:
    """Where a campaign stands, and what it has found."""
    from ..campaign.results.status import read_status

    status = read_status(reader)
    _print_progress(status)
    _print_findings(status, reader)


def _print_progress(progress: "Progress") -> None:
    name = f"{progress.name} ({progress.sample})" if progress.sample else progress.name
    title = ": ".join(filter(None, [f"{name} is {progress.state}", progress.detail]))
    front = [(progress.warning, "bold red"), (title, "bold")]
    for text, style in reversed(front) if progress.state == "failed" else front:
        if text:
            console.print(text, style=style)
    seconds = progress.seconds_left
    left = f", about {timedelta(seconds=round(seconds))} left" if seconds else ""
    console.print(f"{progress.tally}, {progress.failed} failed{left}")
    if progress.effort:
        console.print(progress.effort)
    for problem, count in progress.problems.items():
        console.print(f"  {count} failed: {problem}")
    for stage in progress.stages:
        console.print(str(stage))


def _print_findings(findings: "Findings", reader: "StoreReader") -> None:
    from ..campaign.results import wording
    from ..common.axis import describe

    inputs, objectives = reader.inputs, list(reader.objectives)
    if findings.rejected:
        console.print(wording.rejected_line(findings))
    for best in findings.best:
        console.print(wording.best_line(inputs, best))
    _print_list(*wording.trade_offs(findings, inputs))
    for listing in (wording.ranked, wording.untried, wording.effects):
        _print_list(*listing(findings, inputs), most=SHOWN_OF_RECIPES)
    regions = [
        [
            rank,
            describe(inputs, region.peak),
            *wording.estimate(region),
            wording.size(inputs, region),
        ]
        for rank, region in enumerate(findings.regions, 1)
    ]
    heads = ["", "peak", *objectives[:1], "interval", "probability", "size"]
    _print_list("Regions found", heads, regions)
    if len(findings.components) > 1 or not objectives:
        _print_list(*wording.components(findings, inputs))
    if findings.misfits:
        console.print(wording.misfits_line(findings))
    if findings.evidence:
        console.print(findings.evidence.line())
    _print_list(*wording.follow_ups(findings, inputs, objectives or reader.features))
    for caveat in findings.caveats:
        console.print(caveat, style="yellow")


def _print_list(
    title: str, heads: Sequence[str], rows: Sequence[Sequence[object]], most: int = SHOWN
) -> None:
    if rows:
        console.print(f"{title}:")
        print_table(heads, rows[:most])
    if len(rows) > most:
        console.print(f"  and {len(rows) - most} more, in the report")
