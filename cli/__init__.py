"""The `labscout` command. Each subcommand parses, calls one function and prints.

Heavy libraries are imported inside the subcommands that need them, so that the rest start at once.
"""

import gc
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from . import manual, preparing, results, running, steering
from .terminal import errors

app = typer.Typer(
    help="Find the regions of interest on a sample, in few measurements and unattended.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


@app.callback(invoke_without_command=True)
def options(
    show: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if show:
        from importlib.metadata import version

        print(version("labscout"))
        raise typer.Exit


PANELS = {
    "Prepare": [preparing.init, preparing.check, preparing.import_, preparing.sim],
    "Run": [running.demo, running.run, running.serve, running.rehearse],
    "Look": [results.status, results.report, results.watch, results.export],
    "Steer": [steering.vote, steering.pause, steering.resume, running.stop],
    "Without EPICS": [manual.suggest, manual.tell],
}
for _panel, _commands in PANELS.items():
    for _command in _commands:
        _negative_numbers = {"ignore_unknown_options": _command is manual.tell}
        app.command(
            _command.__name__.rstrip("_"),
            rich_help_panel=_panel,
            context_settings=_negative_numbers,
        )(_command)

PRIVATE = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
QUIET = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL": "WARNING",
}


def execute(arguments: list[str]) -> int:
    """Run one command, and give its exit status."""
    os.environ.update({**QUIET, **os.environ, **PRIVATE})  # Prefect reads these on import.
    try:
        app(arguments, prog_name="labscout")
    except SystemExit as leaving:
        return int(leaving.code or 0)
    except (ValueError, OSError) as error:
        errors.print(str(error), style="red")
        return 1
    return 0


def main() -> None:
    """Run the command, and skip Python's exit handlers, in which Prefect may wait for minutes."""
    logging.raiseExceptions = False
    gc.set_threshold(20_000)  # By default, a tenth of the time to start goes into collections.
    status = execute(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
