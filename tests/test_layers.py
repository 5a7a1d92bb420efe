"""Imports point down the list of folders, and heavy libraries load only where they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from rig import run, write_campaign

ROOT = Path(__file__).parents[1]
LAYERS = [
    "cli",
    "flows",
    "tasks",
    "report",
    "campaign",
    "instruments",
    "spectra",
    "search",
    "common",
]
HOMES = {
    "prefect": {"flows", "tasks"},
    "zarr": {"campaign"},
    "epics": {"instruments"},
    "caproto": {"instruments"},
    "torch": {"search"},
    "pickle": set(),
}


def imports(layer):
    """The top-level name of everything that a folder imports, other folders included."""
    for file in (ROOT / layer).rglob("*.py"):
        depth = len(file.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level in (0, depth):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                yield from (name.partition(".")[0] for name in names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    used = set(imports(layer))
    below = ["common"] if layer in ("spectra", "search") else LAYERS[LAYERS.index(layer) + 1 :]
    assert used & {*LAYERS, "labscout"} <= set(below)
    assert not {name for name, homes in HOMES.items() if name in used and layer not in homes}


def test_quick_commands_import_nothing_heavy(tmp_path):
    run(write_campaign(tmp_path, budget=2))
    script = (
        "import sys; from labscout.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "print(*sys.modules)"
    )
    heavy = {"torch", "prefect", "epics", "matplotlib", "pandas"}
    for arguments, also in (
        (["--help"], {"numpy"}),
        (["status", "c.zarr"], set()),
        (["pause", "c.yaml"], set()),
        (["resume", "c.zarr"], set()),
    ):
        command = [sys.executable, "-c", script, *arguments]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert not set(output.splitlines()[-1].split()) & (heavy | also), arguments
