"""Imports point down the list of folders, never in a circle, and heavy libraries load late."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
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
    "labscout": set(),
}


def import_graph(root, folders):
    """What each module imports, wherever it does so. Ours are named from the top folder down."""
    files = {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for folder in folders
        for file in (root / folder).rglob("*.py")
    }

    def imported(file):
        package = file.relative_to(root).parent.parts
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                above = package[: len(package) + 1 - node.level] if node.level else ()
                base = [*above, *filter(None, [node.module])]
                for alias in node.names:
                    whole = ".".join([*base, alias.name])
                    yield whole if whole in files else ".".join(base)

    return {name: set(imported(file)) for name, file in files.items()}


GRAPH = import_graph(ROOT, LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    own = (names for module, names in GRAPH.items() if module.partition(".")[0] == layer)
    used = {name.partition(".")[0] for names in own for name in names} - {layer}
    below = ["common"] if layer == "spectra" else LAYERS[LAYERS.index(layer) + 1 :]
    assert used & set(LAYERS) <= set(below)
    assert not {name for name, homes in HOMES.items() if name in used and layer not in homes}


def test_no_imports_go_in_a_circle():
    TopologicalSorter(GRAPH).prepare()


def test_a_circle_is_seen_even_inside_a_function_or_a_type_check(tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p" / "a.py").write_text("if TYPE_CHECKING:\n    from .b import B")
    (tmp_path / "p" / "b.py").write_text("def f():\n    from . import a")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path, ["p"])).prepare()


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
