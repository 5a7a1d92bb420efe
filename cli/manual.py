"""Commands for a lab where a person does the measuring."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .terminal import SHOWN, CampaignFile, New, console, print_status, print_table

if TYPE_CHECKING:
    from ..campaign.campaign import Campaign


@contextmanager
def _opened(file: Path, *, new: bool = False) -> Iterator["Campaign"]:
    from ..campaign.config.file import read_settings
    from ..campaign.opening import open_campaign
    from ..campaign.samples import fresh_stores, samples

    if file.is_dir():
        raise ValueError(f"{file} is a folder. Name the campaign file, which says what to seek.")
    settings = read_settings(file)
    if settings.queue:
        raise ValueError("`suggest` and `tell` serve one sample; remove `queue` from the file.")
    with (
        fresh_stores(settings) if new else nullcontext(),
        open_campaign(samples(settings)[0]) as campaign,
    ):
        yield campaign


def suggest(
    file: CampaignFile,
    count: Annotated[int, typer.Option("--count", "-n", min=0, max=1000, help="How many.")] = 1,
    csv: Annotated[
        Path | None, typer.Option(help="Also write all that are pending, as a table to fill in.")
    ] = None,
    new: New = False,
) -> None:
    """Print the next point to measure, or a batch. With `-n 0`, list those pending."""
    if csv and csv.exists():
        raise ValueError(f"{csv} exists, and may hold results. Name another file.")
    with _opened(file, new=new) as campaign:
        from ..campaign.manual import exchange as manual
        from ..campaign.manual.worksheet import suggestion_rows, worksheet
        from ..spectra import write_csv

        made = manual.suggest(campaign, count) if count else manual.pending(campaign)
        rows, pending = suggestion_rows(campaign, made), manual.pending(campaign)
        cells = zip(rows.to_numpy().tolist(), made.values(), strict=True)
        print_table([*rows.columns, "why"], ([*row, one.reason] for row, one in cells))
        if earlier := [str(label) for label in pending if label not in made]:
            console.print(f"Still pending from before: {', '.join(earlier)}")
        told = "VALUE" if campaign.settings.objectives else "--spectrum FILE"
        if csv:
            write_csv(worksheet(campaign), csv)
        if csv and campaign.settings.objectives:
            console.print(f"Fill in {csv}, then: labscout tell {file} --table {csv}")
        elif made:
            console.print(f"Then: labscout tell {file} --id {next(iter(made))} {told}")


def _print_told(told: list[tuple[int | None, int]]) -> None:
    """Say which step each id became, since the status and the report go by steps."""
    console.print(f"Stored {len(told)} new result{'s' * (len(told) != 1)}.")
    names = [f"{f'id {label}' if label else 'your own point'} is step {n}" for label, n in told]
    if names:
        rest = "; `labscout export` lists the rest" * (len(names) > SHOWN)
        console.print(f"In the status and the report, {', '.join(names[:SHOWN])}{rest}.")


def tell(
    file: CampaignFile,
    values: Annotated[
        list[str] | None, typer.Argument(help="A number, or NAME=NUMBER for each result.")
    ] = None,
    label: Annotated[
        int | None, typer.Option("--id", help="Which suggestion, if several are pending.")
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="With --id, a setting as you achieved it. Without, each input of your own point.",
        ),
    ] = None,
    spectrum: Annotated[Path | None, typer.Option(help="An exported spectrum.")] = None,
    column: Annotated[str | None, typer.Option(help="Which of the export's channels.")] = None,
    table: Annotated[Path | None, typer.Option(help="A table of inputs and results.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="It could not be measured.")] = False,
    note: Annotated[str, typer.Option(help="Words to keep with the result.")] = "",
    correct: Annotated[
        bool, typer.Option("--correct", help="Replace what was told before under the same id.")
    ] = False,
) -> None:
    """Store what you measured: values, an exported spectrum, or a table of results."""
    if [bool(values or spectrum), bool(table), failed].count(True) != 1:
        raise ValueError("Give values or --spectrum, or else --table, or else --failed.")
    if unknown := [word for word in values or [] if word.startswith("--")]:
        raise ValueError(f"There is no option {unknown[0]}; see `labscout tell --help`.")
    with _opened(file) as campaign:
        from ..campaign.manual import exchange as manual
        from ..campaign.manual.worksheet import read_worksheet
        from ..campaign.store.reader import StoreReader
        from ..spectra import describe_spectrum, read_spectrum

        later_notes = {}
        if table:
            results, later_notes = read_worksheet(campaign, table, correct=correct)
        else:
            result = manual.typed_result(campaign, values or [], label, at or [], correct=correct)
            results = [
                replace(result, spectrum=spectrum and read_spectrum(spectrum, column=column))
            ]
        if spectrum:
            console.print(describe_spectrum(spectrum, column=column))
        said = (note,) if note else ()
        told = manual.tell(campaign, [replace(one, notes=one.notes + said) for one in results])
        _print_told(told)
        if gained := manual.add_notes(campaign, later_notes):
            console.print(f"Added notes to {gained} told before.")
        if table and (waiting := manual.pending(campaign)):
            console.print(f"Still pending: {', '.join(map(str, waiting))}")
        print_status(StoreReader(campaign.path))
