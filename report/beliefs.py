"""What the page shows of the model: maps, regions, and the marks of the strategy."""

from typing import Any

import numpy as np

from ..campaign import events
from ..campaign.follow import Follower
from ..campaign.record import Input
from .maps import Canvas, Map, unit_scale
from .packing import rounded

LANDMARKS = 500
"""How many of the latest measured points a projection takes in, besides its even sample."""


def read_beliefs(follower: Follower) -> dict[str, Any]:
    """Ask the search. With nothing to go on, there are maps without layers, and no regions."""
    record, search, inputs = follower.record, follower.search, follower.plan.inputs
    targets = record.column("target", 0, search.steps)
    rejected = search.rejected()
    trusted = np.setdiff1d(np.flatnonzero(events.trusted(record)[: search.steps]), rejected)
    informed = len(trusted) > 0 or "earlier_points" in follower.plan.arrays
    regions = search.regions() if informed else []
    peaks = np.reshape([region.peak for region in regions], (-1, len(inputs)))
    canvas = Canvas(inputs, search.space, np.concatenate([peaks, targets[trusted[-LANDMARKS:]]]))
    layers = search.view(canvas.points) if informed else {}
    if "gate" in layers:
        layers |= _first_gate(follower, canvas)
    sign = next(iter(record.objectives.values()))
    maps = canvas.maps(sign * layers.get("mean", np.zeros(len(canvas.points))))

    def nearest(point: np.ndarray) -> int | None:
        distances = np.linalg.norm((targets[trusted] - point) / unit_scale(inputs), axis=1)
        return int(trusted[np.nanargmin(distances)]) if len(trusted) else None

    return {
        "steps": search.steps,
        "initial": search.initial,
        "rejected": rejected,
        "outsideLimits": _outside_limits(follower),
        "unfound": search.unfound() if informed else None,
        "level": follower.plan.options["strategy"].get("level"),
        "maps": [_describe(chart, inputs, layers) for chart in maps],
        "regions": [vars(region) | {"step": nearest(region.peak)} for region in regions],
        "marks": [
            {"name": name, "points": points, "steps": [nearest(point) for point in points]}
            for name, points in (search.marks() if informed else {}).items()
            if name != "outline"  # drawn as the contour at `level`
        ],
    }


def _outside_limits(follower: Follower) -> np.ndarray:
    """The steps that break a constraint on a feature."""
    outside = np.zeros(follower.record.count, dtype=bool)
    for limit in follower.search.problem.limits:
        values, (low, high) = follower.record.column(str(limit.feature)), limit.bounds
        outside |= (values < low) | (values > high)
    return np.flatnonzero(outside)


def _first_gate(follower: Follower, canvas: Canvas) -> dict[str, np.ndarray]:
    """The gate as the first votes made it, unless that is how it still stands."""
    start = next((step for step, event in follower.events if event.kind == "vote"), None)
    if start is None or start == follower.search.steps:
        return {}
    view = Follower(follower.record.path, until=start).search.view(canvas.points)
    return {"firstGate": view["gate"]} if "gate" in view else {}


def _describe(chart: Map, inputs: list[Input], layers: dict[str, np.ndarray]) -> dict[str, Any]:
    shown = [inputs[axis] for axis in chart.axes]
    spans = [axis.high - axis.low for axis in shown]
    alike = len(shown) == 2 and shown[0].units == shown[1].units != ""
    return {
        "axes": list(chart.axes),
        "ticks": chart.ticks,
        "aspect": spans[1] / spans[0] if alike and 0 < max(spans) <= 4 * min(spans) else None,
        "layers": {name: rounded(chart.layer(values)) for name, values in layers.items()},
    }
