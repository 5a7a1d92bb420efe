"""Write a campaign's figures as PDFs, and its methods as text, into one folder."""

import io
import re
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from ...campaign.exports.files import refuse_to_replace, replacing, starts_with
from ...campaign.exports.source import Source
from ...campaign.results.export import unused
from .drawings import drawings
from .methods import HEADING, methods_text

CREATOR = "labscout"
METHODS = "methods.txt"
STYLE = {
    "pdf.fonttype": 42,  # TrueType, embedded; publishers refuse matplotlib's default, Type 3
    "text.parse_math": False,  # a `$` in a person's text is a dollar
    "savefig.dpi": 600,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.02,
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1,
    "legend.frameon": False,
}


def write_figures(source: Source, folder: Path) -> list[str]:
    """Write the files, and give their names. All are made and checked before any is written."""
    if not source.follower:
        why = " ".join(source.findings.caveats) or "No measurement counts yet."
        raise ValueError(f"{source.reader.path} gives no figures. {why}")
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. `--figures` takes a folder.")
    refuse_to_replace(folder / METHODS, starts_with(HEADING))
    files, stems = {METHODS: methods_text(source).encode()}, set[str]()
    with matplotlib.style.context(["default", STYLE]):
        for name, figure in drawings(source):
            stems.add(stem := unused(re.sub(r"\W+", "-", name.lower())[:80].strip("-"), stems))
            refuse_to_replace(folder / f"{stem}.pdf", _is_ours)
            files[f"{stem}.pdf"] = _as_pdf(figure)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(folder / name, len(content)) as partial:
            partial.write_bytes(content)
    return list(files)


def _as_pdf(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="pdf", metadata={"Creator": CREATOR})
    return content.getvalue()


def _is_ours(file: Path) -> bool:
    return f"/Creator ({CREATOR})".encode() in file.read_bytes()
