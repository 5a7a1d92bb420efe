"""Commands that read a store. They work while its campaign runs."""

import threading
from pathlib import Path
from typing import Annotated

import typer

from .terminal import Store, console, errors, print_status


def _refuse_to_replace(file: Path, unless_it_starts: str) -> None:
    """Only an earlier output of the same kind is overwritten."""
    if file.is_file():
        with file.open(encoding="utf-8-sig", errors="replace") as old:
            if old.read(len(unless_it_starts)).lower() not in ("", unless_it_starts):
                raise ValueError(f"{file} holds something else, and was left. Name another file.")


def status(
    store: Store, json: Annotated[bool, typer.Option("--json", help="For programs.")] = False
) -> None:
    """Say where a campaign stands."""
    from ..campaign.config.document import find_store
    from ..campaign.results.status import read_status
    from ..campaign.store.reader import StoreReader

    reader = StoreReader(find_store(store))
    if json:
        print(read_status(reader).model_dump_json(indent=2))
    else:
        print_status(reader)


def report(
    store: Store,
    out: Annotated[Path | None, typer.Option(help="By default, beside the store.")] = None,
) -> None:
    """Write the report, as one HTML file that works offline."""
    from ..campaign.config.document import find_store

    store = find_store(store)
    from ..campaign.follow import Follower
    from ..campaign.store.paths import report_path
    from ..report.page import write_report

    out = out or report_path(store)
    _refuse_to_replace(out, unless_it_starts="<!doctype html>")
    follower = Follower(store)
    write_report(follower, out)
    if damage := follower.reader.damage_report():
        errors.print(f"{damage}. The rest was read.")
    console.print(f"Report: {out}")


def watch(
    store: Store, port: Annotated[int, typer.Option(help="By default, any free port.")] = 0
) -> None:
    """Serve the live page, to watch and steer a campaign from a browser on this machine."""
    from ..campaign.config.document import find_store

    store = find_store(store)
    from ..report.live import LivePage

    with LivePage(store, port) as page:
        console.print(f"Live page: {page.url}\nCtrl-C ends the page, not the campaign.")
        threading.Event().wait()


def export(
    store: Store, csv: Annotated[Path, typer.Option(metavar="OUT", help="The file to write.")]
) -> None:
    """Write a table with a row per measurement."""
    from ..campaign.config.document import find_store
    from ..campaign.results.export import as_table
    from ..campaign.results.findings import read_findings
    from ..campaign.store.reader import StoreReader
    from ..spectra import write_csv

    reader = StoreReader(find_store(store))
    if csv.suffix.lower() in (".xlsx", ".xls"):
        raise ValueError(f"The export is CSV, which spreadsheets open: name it {csv.stem}.csv.")
    _refuse_to_replace(csv, unless_it_starts="step,")
    findings = read_findings(reader)
    write_csv(as_table(reader, findings), csv)
    if not findings.modelled:  # without the model, `rejected` may lack the gate's verdicts
        for caveat in findings.caveats:
            errors.print(caveat)
    if damage := reader.damage_report():
        errors.print(f"{damage}. The rest was read.")
    console.print(f"Wrote {reader.count} rows to {csv}")
