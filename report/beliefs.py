"""What the page shows of the model: the findings, maps, and the marks of the strategy.

Importing this loads no model, so that a live page that nobody opens stays light.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..campaign.results import wording
from ..campaign.results.evidence import NOTHING
from ..campaign.results.findings import Findings, Nearest, build_findings, including_inbox
from ..campaign.store.reader import StoreReader
from ..common.axis import Axis
from .cube import HUES, describe_cube
from .facts import typeset
from .follow_ups import describe_follow_ups
from .packing import pack_axis, pack_values, rounded
from .pictures import survey_axes

if TYPE_CHECKING:
    from ..campaign.follow import Follower
    from ..campaign.plan import Plan
    from ..search.cube.cube import Cube
    from .maps import Canvas, Map

LANDMARKS = 500
"""How many of the latest measured points a projection takes in, besides its even sample."""
OVERLAID = 8


def read_beliefs(follower: "Follower") -> dict[str, Any]:
    """Ask the search. With nothing to go on, there are maps without layers, and no regions."""
    follower = including_inbox(follower)
    return describe_beliefs(follower, build_findings(follower))


def describe_beliefs(follower: "Follower", findings: Findings) -> dict[str, Any]:
    """Findings as the page takes them, with the maps of the follower that they came from."""
    from .maps import Canvas

    reader, search, inputs = follower.reader, follower.search, follower.plan.inputs
    sound, informed = findings.sound(reader), findings.modelled
    peaks = np.reshape([region.peak for region in findings.regions], (-1, len(inputs)))
    targets = reader.column("target")
    canvas = Canvas(inputs, search.space, np.concatenate([peaks, targets[sound[-LANDMARKS:]]]))
    layers = search.view(canvas.points) if informed else {}
    if "gate" in layers:
        layers |= _first_gate(follower, canvas)
    cube = search.cube() if findings.components else None
    maps = canvas.maps(_merit(reader, layers, cube, canvas.points))
    nearest = Nearest(reader, sound)
    marks = {
        name: {"name": name, "points": points, "steps": [nearest(point) for point in points]}
        for name, points in (search.marks() if informed else {}).items()
        if name not in ("outline", "front")  # the contour at `level`, and the findings' own
    }
    if front := [one.step for one in findings.front]:
        marks["front"] = {"name": "front", "points": targets[front], "steps": front}
    return {
        **_describe_findings(findings, reader),
        **(describe_cube(cube, findings, reader, canvas.points) if cube else {}),
        "features": _other_features(follower, cube, canvas.points) if informed else [],
        "followUps": describe_follow_ups(findings, reader, cube),
        "hues": HUES,
        "informed": informed,
        "steps": search.steps,
        "initial": search.initial,
        "level": follower.plan.options["strategy"].get("level"),
        "maps": [_describe(chart, inputs, layers) for chart in maps],
        "area": _describe_area(follower.plan),
        "surveyAxes": survey_axes(follower.plan),
        "marks": list(marks.values()),
    }


def _merit(
    reader: StoreReader, layers: dict[str, np.ndarray], cube: "Cube | None", points: np.ndarray
) -> np.ndarray:
    """What a projection shows the best of: the first objective, or else the first component."""
    if "mean" in layers:
        return next(iter(reader.objectives.values())) * layers["mean"]
    return cube.amounts(points)[0][:, 0] if cube else np.zeros(len(points))


def _other_features(
    follower: "Follower", cube: "Cube | None", points: np.ndarray
) -> list[tuple[str, Any]]:
    """The maps of the features but the first objective: by the search's model, or the cube's."""
    reader, search = follower.reader, follower.search
    names = [name for name in reader.features if name not in list(reader.objectives)[:1]]
    modelled = [name for name in names if name in search.problem.outcomes]
    maps = {name: search.predict(points, name, noise=False) for name in modelled}
    if cube and (rest := [name for name in names if name not in maps]):
        mean, sd = cube.interpolate(np.column_stack(list(map(reader.column, rest))), points)
        maps |= {name: (mean[:, column], sd[:, column]) for column, name in enumerate(rest)}
    return [
        (name, list(map(pack_values, pair)))
        for name, pair in maps.items()
        if np.isfinite(pair[0]).any()
    ]


def _describe_findings(findings: Findings, reader: StoreReader) -> dict[str, Any]:
    inputs = [replace(axis, units=typeset(axis.units)) for axis in reader.inputs]
    unfound, plainly = findings.unfound_line(inputs), findings.unfound_line(reader.inputs)
    return {
        "built": wording.built_at(findings),
        "best": [wording.best_line(inputs, best) for best in findings.best],
        "rejected": findings.rejected,
        "rejectedText": wording.rejected_line(findings),
        "nothing": NOTHING if NOTHING in findings.caveats else "",
        "caveats": [unfound if c == plainly else c for c in findings.caveats if c != NOTHING],
        "unfound": "" if plainly in findings.caveats else unfound,
        "drift": [dict(one) for one in findings.drift],
        "evidence": (check := findings.evidence) and dict(check) | {"line": check.line()},
        "regions": [
            dict(region)
            | {"words": wording.estimate(region)._asdict(), "size": wording.size(inputs, region)}
            for region in findings.regions
        ],
        "overlay": _region_spectra(findings, reader),
        "front": _listed(
            wording.trade_offs(findings, inputs), [one.step for one in findings.front]
        ),
        "ranked": _listed(wording.ranked(findings, inputs), [one.step for one in findings.ranked]),
        "untried": _listed(wording.untried(findings, inputs), []),
        "effects": [
            dict(one) | {"words": words}
            for one, words in zip(
                findings.effects, wording.effects(findings, inputs).rows, strict=True
            )
        ],
    }


def _region_spectra(findings: Findings, reader: StoreReader) -> dict[str, Any] | None:
    """The best regions' corrected spectra, which compare whatever their exposures and rays."""
    rows = []
    for rank, region in enumerate(findings.regions[:OVERLAID], 1):
        if region.step is None:
            continue
        spectrum = reader.corrected_spectra(region.step, region.step + 1)
        if spectrum is not None and np.isfinite(spectrum).any():
            name = f"{rank}{'' if region.has_full_spectrum else ' (short)'}"
            rows.append((name, pack_values(spectrum[0].astype(float))))
    return {"axis": pack_axis(reader), "rows": rows} if len(rows) > 1 else None


def _describe_area(plan: "Plan") -> dict[str, Any] | None:
    """The edges of the sample's area, on its two inputs in the order of a map's axes."""
    if plan.area is None:
        return None
    names = [axis.name for axis in plan.inputs]
    axes = [names.index(name) for name in plan.area.names]
    rings = [ring[:, np.argsort(axes)] for ring in plan.area.outlines()]
    return {"axes": sorted(axes), "rings": rings}


def _listed(listing: wording.Listing, steps: list[int]) -> dict[str, Any]:
    """A table, with the step that each of its rows shows when it is picked."""
    return {"heads": listing.heads, "rows": listing.rows, "steps": steps}


def _first_gate(follower: "Follower", canvas: "Canvas") -> dict[str, np.ndarray]:
    """The gate as the first votes made it, unless that is how it still stands."""
    from ..campaign.follow import Follower

    start = next((step for step, event in follower.events if event.kind == "vote"), None)
    if start is None or start == follower.search.steps:
        return {}
    view = Follower(follower.reader.path, until=start).search.view(canvas.points)
    return {"firstGate": view["gate"]} if "gate" in view else {}


def _describe(chart: "Map", inputs: list[Axis], layers: dict[str, np.ndarray]) -> dict[str, Any]:
    shown = [inputs[axis] for axis in chart.axes]
    spans = [axis.high - axis.low for axis in shown]
    alike = len(shown) == 2 and shown[0].units == shown[1].units != ""
    return {
        "axes": list(chart.axes),
        "ticks": chart.ticks,
        "cells": chart.cells,
        "aspect": spans[1] / spans[0] if alike and 0 < max(spans) <= 4 * min(spans) else None,
        "layers": {name: rounded(chart.layer(values)) for name, values in layers.items()},
    }
