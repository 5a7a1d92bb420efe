"""The package works when it is installed outside the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_package(tmp_path, source):
    """What is committed is installed; its dependencies are borrowed from this environment."""
    package = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
        subprocess.run([sys.executable, "-m", "build", tmp_path / "clone"], check=True)
        [package] = (tmp_path / "clone" / "dist").glob("*.whl")
    venv.create(tmp_path / "env", with_pip=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--no-deps", package], check=True)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    demo = subprocess.check_output([tmp_path / "env/bin/labscout", "demo"], cwd=tmp_path, text=True)
    assert "Prefect UI" in demo and "Live page" in demo and "Report: " in demo
    where = "import labscout.search as s; print(s.__file__)"
    origin = subprocess.check_output([tmp_path / "env/bin/python", "-c", where], cwd=tmp_path)
    assert Path(origin.decode().strip()).is_relative_to(site)
