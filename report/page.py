"""The page, as one HTML document that needs no network: a report, or the shell of the live page."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from ..campaign.results.findings import refresh_findings
from ..campaign.store import durable
from .beliefs import describe_beliefs
from .facts import read_facts, read_rows
from .packing import encode, pack_spectra
from .pictures import pack_frames, pack_survey

if TYPE_CHECKING:
    from ..campaign.follow import Follower

WEB = Path(__file__).with_name("web")
SCRIPTS = [
    "common",
    "spectra",
    "plots",
    "quantities",
    "predictions",
    "components",
    "maps",
    "main_map",
    "charts",
    "inspector",
    "pictures",
    "tables",
    "recipes",
    "follow_ups",
    "page",
]
LIVE_SCRIPTS = ["live", "steer", "sheet"]
SPECTRUM_POINTS = 1_500_000
"""How many points of spectra a report holds; past that they are thinned, except the regions'."""


def write_report(follower: "Follower", out: Path) -> None:
    """Write a campaign's report as one HTML file, and save its findings in the store."""
    follower, findings = refresh_findings(follower)
    reader, beliefs = follower.reader, describe_beliefs(follower, findings)
    most = max(64, SPECTRUM_POINTS // max(1, reader.count))
    peaks = {region.step for region in findings.regions if region.step is not None}
    content = {
        "facts": read_facts(reader),
        "rows": read_rows(reader),
        "beliefs": beliefs,
        "survey": pack_survey(follower.plan),
        "frames": pack_frames(reader, peaks),
        "spectra": [
            pack_spectra(reader, peaks),
            pack_spectra(reader, range(reader.count), most),
        ],
    }
    durable.write_bytes(out, _document([*SCRIPTS, "offline"], content=content).encode())


def live_document() -> str:
    """The page with its controls and no content, which it asks its server for."""
    return _document([*SCRIPTS, *LIVE_SCRIPTS], controls=_asset("controls.html"))


def _document(scripts: list[str], content: Any = None, controls: str = "") -> str:
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    ours = "\n".join(_asset(f"{name}.js") for name in scripts)
    return Template(_asset("page.html")).substitute(
        allowed=" ".join(_fingerprint(script) for script in (plotly, ours)),
        style=_asset("page.css"),
        controls=controls,
        content=encode(content),
        plotly=plotly,
        script=ours,
    )


def _asset(name: str) -> str:
    return (WEB / name).read_text("utf-8")


def _fingerprint(script: str) -> str:
    """The browser runs only scripts that the page's policy names in this way."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
