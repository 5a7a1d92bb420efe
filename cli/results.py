"""Commands that read a store. They work while its campaign runs."""

import threading
from pathlib import Path
from typing import Annotated

import typer

from .terminal import Store, console, errors, print_status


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
    figures: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write PDF figures and a methods paragraph here."),
    ] = None,
) -> None:
    """Write the report, as one HTML file that works offline."""
    from ..campaign.config.document import find_store

    store = find_store(store)
    from ..campaign.exports.files import refuse_to_replace, starts_with
    from ..campaign.follow import Follower
    from ..campaign.store.paths import report_path
    from ..report.page import write_report

    out = out or report_path(store)
    refuse_to_replace(out, starts_with("<!doctype html>"))
    follower = Follower(store)
    write_report(follower, out)
    if damage := follower.reader.damage_report():
        errors.print(f"{damage}. The rest was read.")
    console.print(f"Report: {out}")
    if figures:
        from ..campaign.exports.source import source_of
        from ..report.paper.folder import write_figures

        names = write_figures(source_of(follower), figures)
        console.print(f"In {figures}: {', '.join(names)}")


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
    store: Store,
    out: Annotated[
        Path | None,
        typer.Argument(help="The file to write: `.nxs` or `.h5`, `.tif`, or `.csv`."),
    ] = None,
    what: Annotated[
        str,
        typer.Option(
            metavar="PARTS",
            help="Any of measurements, spectra, frames, regions, summits, outlines, components, "
            "amounts, maps and cube, with commas between them.",
        ),
    ] = "",
    signal: Annotated[
        str | None, typer.Option(help="Which spectra or frames. By default, the raw main signal.")
    ] = None,
    points: Annotated[
        int | None, typer.Option(min=1, help="About how many points stand for continuous ranges.")
    ] = None,
    stage: Annotated[
        int | None, typer.Option(min=1, help="Write a follow-up stage instead.")
    ] = None,
    place: Annotated[
        int | None, typer.Option(min=1, help="For an `around` stage, which region or component.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="OUT", help="In place of OUT: a CSV of any name.")
    ] = None,
) -> None:
    """Write the results as NeXus, TIFF or CSV.

    NeXus holds every part. A TIFF holds the maps, and a CSV the table of measurements, unless
    `--what` or the file's name, as in `regions.csv`, names another part.
    """
    from ..campaign.config.document import find_store
    from ..campaign.exports.writing import Export, format_of, parts_named_by

    if not (file := out or csv) or (out and csv):
        raise ValueError(f"Name one file to write, as in `labscout export {store} results.nxs`.")
    kind, parts = format_of(file, csv=bool(csv)), [*dict.fromkeys(what.replace(",", " ").split())]
    parts = parts or (parts_named_by(out) if out else [])
    request = Export(find_store(store), file, kind, parts, signal, points, stage, place)
    words, source = request.write()
    if not source.findings.modelled:  # without the model, `rejected` may lack the gate's verdicts
        for caveat in source.findings.caveats:
            errors.print(caveat)
    if damage := source.reader.damage_report():
        errors.print(f"{damage}. The rest was read.")
    console.print(f"Wrote {words}")
