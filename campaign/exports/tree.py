"""All of a campaign's results as one `xarray.DataTree`, from which every file is written."""

from collections.abc import Collection
from importlib.metadata import version

import xarray

from ..results.export import as_table
from . import found, measured
from .parts import PARTS, PREDICTED
from .source import Source, stage_source


def results_tree(
    source: Source,
    parts: Collection[str] = PARTS,
    points: int | None = None,
    *,
    stages: bool = True,
) -> xarray.DataTree:
    """Those of the `parts` that the campaign has. About `points` stand for continuous ranges."""
    attrs = source.reader.attrs
    said = {
        "name": attrs.get("name"),
        "sample": attrs.get("sample"),
        "created": attrs.get("created"),
        "campaign_file": attrs.get("campaign_file"),
        "caveats": " ".join(source.findings.caveats),
        "labscout_version": version("labscout"),
    }
    root = xarray.Dataset(attrs={key: text for key, text in said.items() if text})
    nodes = {"/": root.assign_attrs(_title(source)), **_datasets(source, parts, points)}
    for stage in (one for one in source.findings.follow_ups if stages and one.measured):
        name = "_".join(stage.label.replace(",", "").split())
        own = stage_source(source, stage, predicting=bool(PREDICTED & set(parts)))
        if datasets := _datasets(own, parts, None):
            nodes[name] = xarray.Dataset(attrs=_title(own))
            nodes |= {f"{name}/{part}": data for part, data in datasets.items()}
    return xarray.DataTree.from_dict(nodes)


def _title(source: Source) -> dict[str, str]:
    return {"stage": f"{source.stage.label}: {source.stage.title}"} if source.stage else {}


def _datasets(
    source: Source, parts: Collection[str], points: int | None
) -> dict[str, xarray.Dataset]:
    reader, follower = source.reader, source.follower
    if not reader.count:
        return {}
    table = as_table(reader, source.findings)
    makers = {
        "measurements": lambda: measured.measurements(reader, table),
        "spectra": lambda: measured.signals(reader, table, 1),
        "frames": lambda: measured.signals(reader, table, 2),
        "regions": lambda: found.regions(source),
        "summits": lambda: found.summits(source),
        "outlines": lambda: found.outlines(source),
    }
    if follower and PREDICTED & set(parts):
        from .predicted import Predictions

        cube, predictions = follower.search.cube(), Predictions(source, points)
        makers["maps"] = lambda: predictions.maps(cube if source.findings.components else None)
        if cube:
            makers["cube"] = lambda: predictions.cube(cube)
        if cube and source.findings.components:
            makers["components"] = lambda: found.components(source, cube)
            makers["amounts"] = lambda: found.amounts(source, cube)
    made = {name: makers[name]() for name in PARTS if name in parts and name in makers}
    return {name: one for name, one in made.items() if one is not None}
