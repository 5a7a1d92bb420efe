"""Commands that run campaigns."""

import time
from contextlib import nullcontext
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from .terminal import CampaignFile, New, Store, console, print_status, print_table

NoServer = Annotated[bool, typer.Option("--no-server", help="Run without Prefect's server and UI.")]


def run(
    file: CampaignFile,
    new: New = False,
    no_server: NoServer = False,
) -> None:
    """Start or resume a campaign. Exits with 0 only when it is complete."""
    from ..campaign.config.file import read_settings
    from ..campaign.store.reader import StoreReader

    settings = read_settings(file)
    from ..campaign.samples import fresh_stores
    from ..flows import run as flows
    from .progress import progress_bar

    try:
        with fresh_stores(settings) if new else nullcontext(), progress_bar() as options:
            results = flows.run(settings, options, with_server=not no_server)
    except KeyboardInterrupt as interruption:
        if hasattr(interruption, "__notes__"):  # It failed to shut down, and has said so.
            raise typer.Exit(1) from None
        console.print(f"Interrupted. Nothing measured is lost; `labscout run {file}` resumes.")
        raise typer.Exit(130) from None
    for result in results:
        if result.store and result.phase != "failed":
            print_status(StoreReader(result.store))
        elif not result.store:
            console.print(f"{settings.name} is {result.phase}: {result.detail}")
        if result.report and result.report.exists():
            console.print(f"Report: {result.report}")
    if any(result.phase != "complete" for result in results):
        raise typer.Exit(1)


def stop(store: Store) -> None:
    """End the run after the step under way, or shut down the instrument that a killed run left."""
    from ..campaign.config.document import find_store
    from ..campaign.events import Command, post
    from ..campaign.store.state import ACTIVE, read_state

    store = find_store(store)
    state = read_state(store)
    post(store, Command(kind="stop"))
    if state.phase in ACTIVE:
        console.print("It stops after the step under way.")
    elif state.left_open:
        from ..flows.safety import make_safe
        from ..instruments import Fault

        try:
            make_safe(store)
        except Fault as problem:
            raise ValueError(f"No run is under way, but {problem}") from None
        console.print(f"No run is under way. Now made safe: {', '.join(state.left_open)}.")
    else:
        console.print("No run is under way.")


def demo(
    folder: Annotated[Path, typer.Option(help="Where to put its files.")] = Path("labscout-demo"),
    no_server: NoServer = False,
) -> None:
    """Run a whole campaign on the simulator and a synthetic Raman sample."""
    file = folder / "demo.yaml"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes((files("labscout.campaign.config") / "demo.yaml").read_bytes())
    console.print(f"The campaign file is {file}")
    run(file, new=True, no_server=no_server)


def serve(
    campaigns: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Campaign files. With none, only the UI is served."),
    ] = None,
    now: Annotated[bool, typer.Option("--now", help="Also start each campaign at once.")] = False,
    no_runner: Annotated[
        bool, typer.Option("--no-runner", help="Only recover the runs of a work pool's worker.")
    ] = False,
) -> None:
    """Run campaigns on their schedules, with the Prefect UI, and resume those that crash."""
    from ..campaign.config.file import read_settings

    settings = [read_settings(file) for file in campaigns or []]
    from ..flows.supervisor import serve as flows

    def say(text: str) -> None:
        console.print(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}")

    flows.serve(settings, say, now=now, runner=not no_runner)


def rehearse(
    file: CampaignFile,
    recorded: Annotated[
        Path | None,
        typer.Option("--map", help="A map or finished store. By default, the file's stand-in."),
    ] = None,
    strategies: Annotated[
        str | None, typer.Option(help="Kinds, with commas. By default the file's, and the usual.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each strategy.")] = 5,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler, in place of local cores."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The plot. By default, beside the file.")] = None,
    speed: Annotated[
        float | None, typer.Option(min=1e-12, max=1e12, help="Of the stage, in units a second.")
    ] = None,
    overhead: Annotated[
        float | None,
        typer.Option(min=0, max=1e5, help="Seconds that a step takes besides exposure and travel."),
    ] = None,
) -> None:
    """Replay a campaign on a recorded map, to learn which strategy and budget it needs."""
    from ..campaign.config.file import read_settings

    settings = read_settings(file)
    from ..flows.rehearsal import rehearse
    from ..report.rehearsal import plot_rehearsal

    kinds = [kind.strip().lower() for kind in strategies.split(",")] if strategies else None
    result = rehearse(settings, recorded, kinds, seeds, dask, speed, overhead)
    console.print(f"Regions to find among {result.candidates} points: {result.regions}")
    print_table(*result.table())
    for note in result.notes():
        console.print(note)
    console.print(result.advice(), style="bold")
    out = out or file.with_suffix(".rehearsal.png")
    plot_rehearsal(result, out)
    console.print(f"Plot: {out}")
