"""What a campaign has found. Every output formats this one object, so that none can disagree.

Building it replays the store, which needs torch. A copy is therefore kept in the store, under a
fingerprint of all that it was built from, and reading that copy needs no model.
"""

import copy
import hashlib
import json
import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field

from ...common.axis import Axis
from .. import events
from ..budget import FULL, Budget
from ..store import durable, side_readings
from ..store.columns import SIDE, bound_column
from ..store.reader import OK, StoreReader
from .components import FoundComponent, FoundMisfit, found_components
from .drift import Drift, read_drift
from .evidence import NOTHING, Evidence, unfound_sentence
from .follow_ups import FollowUp, read_follow_ups
from .front import unbeaten
from .recipes import Effect, Forecast, Result, Untried, is_recipes, rank_results
from .rejections import Rejection, rejections

if TYPE_CHECKING:
    from ...search import Region
    from ..follow import Follower

UNFOUND_WORTH_SAYING = 0.2


class Best(BaseModel):
    """The best sound measurement of one feature."""

    feature: str
    step: int
    value: float
    point: list[float]
    lower_bound: bool
    """Whether the detector saturated, so that the true value may be higher."""


class Summit(BaseModel):
    """A search's `Region`, with its best full measurement, or else the one nearest to its peak."""

    peak: list[float]
    value: float
    interval: tuple[float, float]
    probability: float
    extent: list[tuple[float, float]]
    lower_bound: bool
    step: int | None
    has_full_spectrum: bool = True
    """False if it has only short measurements, or none."""


class FoundRegion(Summit):
    """A grain or flake: its best summit, its shape, and the other summits on it."""

    share: float = 0.0
    """How much of the space it covers."""
    area: float | None = None
    """With two numeric inputs, its area in the product of their units."""
    outline: list[list[tuple[float, float]]] = []
    """With two numeric inputs, the closed rings that bound it."""
    summits: list[Summit] = []


class TradeOff(BaseModel):
    """A sound measurement that no other beats in every objective."""

    step: int
    point: list[float]
    values: dict[str, float]
    lower_bounds: list[str]
    """The objectives in which the detector saturated."""


class Findings(BaseModel):
    """A measurement is sound if it succeeded and is not among the `rejected`."""

    built: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    recipes: bool = False
    """Whether the points are recipes. They have `ranked`, `untried` and `effects`, not regions."""
    modelled: bool = False
    """Whether there is a model, and it has results to go on."""
    best: list[Best] = []
    ranked: list[Result] = []
    untried: list[Untried] = []
    effects: list[Effect] = []
    regions: list[FoundRegion] = []
    unfound: float | None = None
    """The chance that a region as wide as `grain` has no measurement near its summit yet."""
    grain: float | None = None
    """A width at half height, as a share of each input's range."""
    unseen: float | None = None
    """The share of the sample in which a grain that wide could still hide."""
    stands_out: bool | None = None
    """Whether the results hold more than noise."""
    evidence: Evidence | None = None
    front: list[TradeOff] = []
    """For `pareto`, from the best in the first objective to the worst."""
    components: list[FoundComponent] = []
    """The distinct species or phases in the spectra, the largest share first."""
    misfits: list[FoundMisfit] = []
    """The spectra that no mixture of the components gives, the worst first."""
    follow_ups: list[FollowUp] = []
    """What each store of the follow-up stages holds. It is read anew each time."""
    drift: list[Drift] = []
    """How each feature of each reference point has changed."""
    caveats: list[str] = []
    rejected: dict[int, Rejection] = {}
    """The steps that succeeded but do not count, each with the reason."""

    def sound(self, reader: StoreReader) -> np.ndarray:
        """The steps that count."""
        return np.setdiff1d(np.flatnonzero(reader.status == OK), list(self.rejected))

    def unfound_line(self, inputs: list[Axis]) -> str:
        """`unfound`, `grain` and `unseen` in a sentence; empty if they are unknown."""
        if self.unfound is None or self.grain is None or self.unseen is None:
            return ""
        return unfound_sentence(inputs, self.unfound, self.grain, self.unseen)


class _Saved(BaseModel):
    fingerprint: str
    findings: Findings


def read_findings(reader: StoreReader) -> Findings:
    """The saved findings if nothing has changed, and else new ones.

    A store that cannot be replayed gives what its rows alone tell, with the cause as a caveat.
    """
    try:
        current = fingerprint(reader)
    except ValueError as error:  # an unreadable event might have rejected any measurement
        return Findings(caveats=[f"No result can be given: {error}"])
    with suppress(OSError, ValueError):
        saved = _Saved.model_validate_json(_file(reader.path).read_bytes())
        if saved.fingerprint == current:
            return saved.findings.model_copy(update={"follow_ups": read_follow_ups(reader)})
    if "target" not in reader.arrays:
        return Findings()
    from ..follow import Follower

    try:
        findings = build_findings(including_inbox(Follower(reader.path)))
    except Exception as error:
        findings = _from_rows(reader, events.read_said(reader.path, reader.count), gated=[])
        findings.caveats.append(
            f"The model could not be rebuilt, so nothing is predicted and the gate rejects "
            f"nothing: {str(error) or repr(error)}"
        )
    else:
        _save(reader.path, current, findings)
    return findings


def refresh_findings(follower: "Follower") -> tuple["Follower", Findings]:
    """Build the findings anew and save them. Also gives the follower that they came from."""
    # Taken first, the fingerprint can be older than the findings, but never newer.
    current = fingerprint(follower.reader.reopened())
    follower.refresh()
    follower = including_inbox(follower)
    findings = build_findings(follower)
    _save(follower.reader.path, current, findings)
    return follower, findings


def fingerprint(reader: StoreReader) -> str:
    """Changes whenever the findings may: with the rows, the events, the plan or the release."""
    said = [
        (step, event.model_dump_json())
        for step, event in events.read_said(reader.path, reader.count)
        if not isinstance(event, events.Command)
    ]
    settings = [reader.attrs.get(name) for name in ("objectives", "limits", "inputs")]
    described = [version("labscout"), reader.status.tolist(), said, settings, _plan_sums(reader)]
    stores = side_readings.related_stores(reader)
    described.append([file.name for store in stores for file in side_readings.files(store.path)])
    digest = hashlib.sha256(json.dumps([described, list(Findings.model_fields)]).encode())
    for name in ("target", "position", *reader.features, *map(bound_column, reader.objectives)):
        if name in reader.arrays:
            digest.update(reader.column(name).tobytes())
    return digest.hexdigest()


def _plan_sums(reader: StoreReader) -> list[int]:
    """The checksums that the plan's file carries, which spares reading millions of candidates."""
    try:
        with zipfile.ZipFile(reader.path / SIDE / "plan.npz") as plan:
            return [member.CRC for member in plan.infolist()]
    except (OSError, zipfile.BadZipFile):
        return []


def _file(store: Path) -> Path:
    return store / SIDE / "findings.json"


def _save(store: Path, fingerprint: str, findings: Findings) -> None:
    saved = _Saved(fingerprint=fingerprint, findings=findings.model_copy(update={"follow_ups": []}))
    with suppress(OSError):  # a read-only store is only slower to read
        durable.write_bytes(_file(store), saved.model_dump_json().encode())


def including_inbox(follower: "Follower") -> "Follower":
    """A follower to read results from, which also knows the events that are yet to be taken.

    It is replayed anew if there are any, since the campaign may log them under a later step.
    """
    from ..follow import Follower, apply

    def untold(one: Follower) -> list[events.Logged]:
        return events.read_said(one.reader.path, one.reader.count)[len(one.events) :]

    if not all(isinstance(event, events.Command) for _, event in untold(follower)):
        follower = Follower(follower.reader.path)
        rest = untold(follower)
        apply(follower.search, rest)
        follower.events += rest
    follower = copy.copy(follower)
    follower.search = follower.search.for_results()
    return follower


def build_findings(follower: "Follower") -> Findings:
    """The findings from all that a follower has been told."""
    reader, search = follower.reader, follower.search
    findings = _from_rows(reader, follower.events, search.rejected().tolist())
    steps = findings.sound(reader)
    succeeded = len(steps) or "outside the limits" in findings.rejected.values()
    if not succeeded and "earlier_points" not in follower.plan.arrays:
        return findings
    findings.modelled = True
    findings.components, findings.misfits = found_components(search, reader.spectral_axis())
    if not reader.objectives:
        return findings
    if findings.recipes:
        forecast = Forecast(follower, steps)
        findings.untried, findings.effects = forecast.untried(), forecast.effects()
        return findings
    findings.unfound = search.unfound()
    findings.regions = _by_plateau(
        search.regions(), Nearest(reader, steps), scouts=bool(search.problem.scout)
    )
    checks = search.checks()
    findings.stands_out = bool(checks and checks.stands_out)
    if checks:
        findings.grain, findings.unseen = checks.coverage.grain, checks.coverage.unseen
        findings.evidence = Evidence.model_validate(_plain(checks.validation))
    findings.caveats = list(dict.fromkeys(findings.caveats + _caveats(findings, reader.inputs)))
    return findings


def _plain(record: object) -> dict[str, object]:
    """A dataclass's fields, with lists for arrays."""
    return {
        name: [one.tolist() for one in value]
        if isinstance(value, list)
        else np.array(value).tolist()
        for name, value in vars(record).items()
    }


def _by_plateau(summits: list["Region"], nearest: "Nearest", *, scouts: bool) -> list[FoundRegion]:
    regions: dict[int, FoundRegion] = {}
    for summit in summits:
        full = summit.step if scouts and summit.step is not None and summit.step >= 0 else None
        described = _plain(summit) | {
            "step": nearest(summit.peak) if full is None else full,
            "has_full_spectrum": not scouts or full is not None,
        }
        if summit.plateau in regions:
            regions[summit.plateau].summits.append(Summit.model_validate(described))
        else:
            regions[summit.plateau] = FoundRegion.model_validate(described)
    return list(regions.values())


class Nearest:
    """Finds which of some steps lies nearest to a point; of replicates, the best."""

    def __init__(self, reader: StoreReader, steps: np.ndarray) -> None:
        self._steps = steps
        for name, sign in list(reader.objectives.items())[:1]:
            self._steps = steps[np.argsort(-sign * reader.column(name)[steps], kind="stable")]
        self._inputs = reader.inputs
        self._targets = in_spans(self._inputs, reader.column("target")[self._steps])

    def __call__(self, point: np.ndarray) -> int | None:
        distances = np.linalg.norm(self._targets - in_spans(self._inputs, point), axis=1)
        return int(self._steps[np.nanargmin(distances)]) if len(self._steps) else None


def in_spans(inputs: list[Axis], points: np.ndarray) -> np.ndarray:
    """Points, (..., inputs), where each input spans 1 on its scale and categories lie 1 apart."""
    spans = [1 if one.categories else np.ptp(one.on_scale([one.low, one.high])) for one in inputs]
    columns = zip(inputs, np.moveaxis(points, -1, 0), spans, strict=True)
    return np.stack([axis.on_scale(column) / (span or 1) for axis, column, span in columns], -1)


def _from_rows(reader: StoreReader, said: list[events.Logged], gated: list[int]) -> Findings:
    """Those of the findings that need no model."""
    findings = Findings(recipes=is_recipes(reader), rejected=rejections(reader, said, gated))
    findings.follow_ups = read_follow_ups(reader)
    findings.drift, findings.caveats = read_drift(reader)
    names, steps = list(reader.objectives), findings.sound(reader)
    if len(full := steps[reader.shares()[steps] >= FULL]):  # The best of many short ones is luck.
        steps = full
    elif len(steps) and Budget.of(reader).shortest:
        findings.caveats.append("All measurements so far are short, so their values are noisy.")
    if not names:
        return findings
    values = np.column_stack([reader.column(name) for name in names])
    bounds = np.column_stack([reader.column(bound_column(name)) for name in names])
    merits, points = values * list(reader.objectives.values()), reader.points()
    steps = steps[np.isfinite(values[steps]).all(axis=1)]  # a damaged chunk reads as NaN
    if len(steps):
        findings.best = [
            Best(
                feature=names[column],
                step=step,
                value=values[step, column],
                point=points[step].tolist(),
                lower_bound=bool(bounds[step, column]),
            )
            for column, step in enumerate(steps[merits[steps].argmax(axis=0)].tolist())
        ]
    if findings.recipes:
        findings.ranked = rank_results(reader, steps, findings.rejected)
    if reader.attrs.get("strategy") == "pareto":
        findings.front = [
            TradeOff(
                step=step,
                point=points[step].tolist(),
                values=dict(zip(names, values[step].tolist(), strict=True)),
                lower_bounds=np.compress(bounds[step], names).tolist(),
            )
            for step in steps[unbeaten(merits[steps])].tolist()
        ]
    findings.caveats += _caveats(findings, reader.inputs)
    return findings


def _caveats(findings: Findings, inputs: list[Axis]) -> list[str]:
    caveats = []
    if findings.rejected and not findings.best:
        caveats.append("No measurement is sound, so none is named the best.")
    marked = [*findings.best, *findings.regions]
    if any(one.lower_bound for one in marked) or any(one.lower_bounds for one in findings.front):
        caveats.append(
            'The detector saturated where a value says "at least", so the ranking may be wrong. '
            "Measure there again with a shorter exposure."
        )
    lacking = [
        str(rank)
        for rank, region in enumerate(findings.regions, 1)
        if not any(one.has_full_spectrum for one in (region, *region.summits))
    ]
    if lacking:
        which = f"Regions {', '.join(lacking)} have" if lacking[1:] else f"Region {lacking[0]} has"
        caveats.append(f"{which} no full-exposure spectrum yet. Raise `budget`, and run it again.")
    if findings.stands_out is False and findings.best:
        caveats.append(NOTHING)
    if findings.regions and (findings.unfound or 0) >= UNFOUND_WORTH_SAYING:
        caveats.append(findings.unfound_line(inputs))
    return caveats
