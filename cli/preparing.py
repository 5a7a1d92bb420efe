"""Commands that come before a campaign."""

import sys
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .terminal import CampaignFile, console, errors

if TYPE_CHECKING:
    from ..campaign.config.schema import CampaignSettings


def init(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("campaign.yaml"),
) -> None:
    """Write a commented campaign file, which runs as it is on the simulator."""
    if file.exists():
        raise ValueError(f"{file} exists, and was left as it is. Name another file.")
    import json

    template = (files("labscout.campaign.config") / "template.yaml").read_text()
    names = {"NAME": file.stem, "STORE": f"{file.stem}.zarr"}
    for placeholder, name in names.items():
        template = template.replace(placeholder, json.dumps(name, ensure_ascii=False), 1)
    file.write_text(template, encoding="utf-8")
    console.print(f"Wrote {file}. Edit it, then: labscout check {file}")


def check(
    file: CampaignFile,
    acquire: Annotated[
        bool,
        typer.Option("--acquire", help="Also take and plot a spectrum where the stage stands."),
    ] = False,
) -> None:
    """Check a campaign file and its hardware, moving nothing."""
    from ..campaign import check as checks
    from ..campaign.config.file import read_settings

    settings = read_settings(file)
    findings, schedule = checks.check(settings), None
    if settings.schedule:
        from ..flows.supervisor.cron import describe_schedule

        schedule = findings.attempt(describe_schedule, settings)
    if problems := findings.problems:
        errors.print(f"{file} has {len(problems)} problem{'s' * (len(problems) > 1)}:", style="red")
        for problem in problems:
            errors.print(f"- {problem}")
        raise typer.Exit(1)
    console.print(f"{file} is ready. {findings.summary}")
    for sentence in (*findings.stages, *_spectra_read(settings)):
        console.print(sentence)
    if schedule:
        console.print(f"Under `labscout serve`: {schedule}")
    if acquire:
        from ..report.figures import spectrum_figure

        spectrum, found = checks.acquire_in_place(settings)
        for name, value in found.values.items():
            bound = " or more: the detector saturated" if name in found.lower_bounds else ""
            console.print(f"  {name}: {found.problems.get(name, f'{value:.6g}{bound}')}")
        if spectrum and (axis := spectrum.axis) and axis.values is not None:
            label = f"{axis.name} ({axis.units})" if axis.units else axis.name
            out = file.with_suffix(".spectrum.png")
            spectrum_figure(axis.values, spectrum.values, label, settings.spans, found.values, out)
            console.print(f"Plot: {out}")


def _spectra_read(settings: "CampaignSettings") -> list[str]:
    """What is taken from each dark and reference spectrum that the campaign names."""
    from .. import spectra

    owners = [*settings.signals.values(), *settings.features.values()]
    named = ((role, getattr(one, role, None)) for one in owners for role in ("dark", "reference"))
    return [
        f"{role}: {spectra.describe_spectrum(path)}"
        for role, path in dict.fromkeys(named)
        if isinstance(path, Path)
    ]


def import_(
    file: Annotated[Path, typer.Argument(help="A map, as an instrument's software exports it.")],
    out: Annotated[Path | None, typer.Option(help="By default, FILE with the ending .npz.")] = None,
    layout: Annotated[
        Literal["long", "wide", "columns"] | None,
        typer.Option(help="A line per point, a line per spectrum, or a column per spectrum."),
    ] = None,
    column: Annotated[str | None, typer.Option(help="Which column, scan or block to take.")] = None,
    names: Annotated[str | None, typer.Option(help="The position columns, such as y,x.")] = None,
    units: Annotated[str | None, typer.Option(help="Their units, such as um.")] = None,
    axis_name: Annotated[str | None, typer.Option(help="Such as 'Raman shift'.")] = None,
    axis_units: Annotated[str | None, typer.Option(help="Such as cm-1.")] = None,
) -> None:
    """Turn an exported map into one that `simulate`, `replay` and `rehearse` take."""
    from ..spectra import read_map

    out = out or file.with_suffix(".npz")
    if out.exists():
        raise ValueError(f"{out} exists, and was left as it is. Name another with --out.")
    found = read_map(
        file,
        layout=layout,
        column=column,
        names=names.split(",") if names else None,
        units=units.split(",") if units else None,
        axis_name=axis_name,
        axis_units=axis_units,
    )
    console.print(f"Read {file}: {found.describe()}.")
    if len(found.spectra) < 2:
        raise ValueError(
            f"{file} holds one spectrum, not a map. `tell --spectrum` takes it as it is."
        )
    found.save(out)
    photo = "" if found.image is None else ", and the file's photo as its survey image"
    console.print(f"Wrote {out}: {len(found.spectra)} spectra of {len(found.axis)} points{photo}")
    if not names:
        console.print("If the positions are named wrongly, import it again with --names.")


def sim(
    recorded: Annotated[
        Path | None,
        typer.Argument(metavar="MAP", help="A map or finished store. By default, a synthetic one."),
    ] = None,
    prefix: Annotated[str, typer.Option(help="What every PV's name starts with.")] = "SIM:",
    port: Annotated[
        int, typer.Option(envvar="EPICS_CA_SERVER_PORT", help="Its Channel Access port.")
    ] = 5064,
    speed: Annotated[float | None, typer.Option(help="Of the motors, in units a second.")] = None,
    exposure: Annotated[
        float | None,
        typer.Option(help="Seconds of a full exposure. If given, a shorter one gets less light."),
    ] = None,
    detector: Annotated[
        Literal["waveform", "mca", "area_detector"], typer.Option(help="Whose PVs to print.")
    ] = "waveform",
    journal: Annotated[Path | None, typer.Option(help="Where to log all that it does.")] = None,
    pva: Annotated[bool, typer.Option("--pva", help="Serve PVAccess too, one port up.")] = False,
) -> None:
    """Serve a simulated stage and spectrometer over Channel Access, on this machine only."""
    from ruamel.yaml import YAML

    from ..campaign.build import read_recorded
    from ..instruments.simulator.process import EXPOSURE, Simulator

    sample = recorded and read_recorded(recorded)
    with Simulator(
        sample,
        prefix=prefix,
        port=port,
        speed=speed,
        exposure=EXPOSURE if exposure is None else exposure,
        proportional=exposure is not None,
        journal=journal,
        pva=pva,
    ) as simulator:
        print("# The simulator runs until Ctrl-C. A campaign file reaches it with:")
        writer = YAML()
        writer.default_flow_style = None
        writer.dump({"instrument": simulator.block(detector)}, sys.stdout)
        sys.stdout.flush()
        simulator.wait()
