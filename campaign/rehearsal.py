"""What a rehearsal tries on a recorded map, and what there is to find on it."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np

from ..common.signals import SPECTRUM
from ..instruments import AxisSettings, DetectorSettings, InstrumentSettings
from ..search import MAX_BUDGET, STRATEGIES, Travel
from ..search.scoring import Truth
from ..spectra import Feature, SpectralMap
from ..spectra.extractor import in_order
from ..spectra.joint import JointExtractor, Raw
from .build import make_plan, read_recorded
from .config.measuring import ScoutSettings
from .config.schema import CampaignSettings, StopWhen
from .dial import DEAD_TIME, Dial
from .measurements import make_extractor
from .measuring_checks import check_plan
from .plan import Plan
from .results.rehearsal import RASTER, SCOUTING, Clock

USUAL = ("discover", "ei", "sobol")


def on_map(
    settings: CampaignSettings,
    path: Path | None,
    speed: float | None = None,
    overhead: float | None = None,
) -> tuple[CampaignSettings, SpectralMap]:
    """The campaign with a recorded map for its instrument, and nothing that waits or ends early.

    If its exposure is known, its budget becomes a time, which is the same for every trial.
    """
    own, dial = settings.instrument, Dial.of(settings)
    source = path or (own and (own.replay or own.simulate))
    if not isinstance(source, Path):
        raise ValueError("A rehearsal needs a recorded map or a finished store: give --map.")
    computed = [*settings.features, *settings.scalars]
    if missing := [name for name in settings.results if name not in computed]:
        raise ValueError(f"A rehearsal computes {missing[0]!r} from spectra: add it to `features`.")
    budget = dial.budget(settings.budget)
    if not dial.exposure and (speed or overhead is not None or not budget.counts_steps):
        raise ValueError("To rehearse by the clock, give the campaign's detector its `exposure`.")
    features, main = _features_of_main_signal(settings), settings.main_signal
    recorded, wishes = read_recorded(source), own.axes if own else {}
    names = recorded.position_names
    speeds = dict.fromkeys(names, speed) if speed else _speeds(settings, source)
    axes = {
        name: AxisSettings(range=wish.range, units=wish.units, speed=speeds.get(name))
        for name, wish in ((name, wishes.get(name) or AxisSettings()) for name in names)
    }
    corrections = {"dark", "reference", "saturation"} | (set() if path else {"calibration"})
    kept = settings.signals[main].model_dump(include=corrections) if main else {}
    detector = DetectorSettings(**kept, exposure=dial.exposure and dial.full)
    replay = InstrumentSettings(replay=source.absolute(), axes=axes, detector=detector)
    changes = {"candidates": None, "queue": [], "stop_when": StopWhen(), "features": features}
    changes |= {"wait_for_votes": None, "failures_in_a_row": MAX_BUDGET}
    changes |= {"then": [], "dose": None, "periodic": []}
    if dial.exposure:
        overhead = dial.overhead if overhead is None else overhead
        travel = _travel(replay)
        third = np.array([(axis.high - axis.low) / 3 for axis in replay.layout(recorded).axes])
        step = dial.full + overhead + (float(travel.moving(0 * third, third)) if travel else 0)
        limit = budget.seconds or budget.measurements * step
        replay = replay.model_copy(update={"settle": overhead - DEAD_TIME})  # A replay counts it.
        scout = ScoutSettings(shortest=dial.shortest) if dial.shortest else None
        changes |= {"budget": timedelta(seconds=limit), "scout": scout}
    return settings.model_copy(update=changes | {"instrument": replay}), recorded


def clock_of(settings: CampaignSettings) -> Clock:
    """What measurements cost in a campaign that `on_map` has made."""
    if isinstance(settings.budget, int) or not settings.instrument:
        return Clock(Dial.of(settings).budget(settings.budget).measurements)
    dial, travel = Dial.of(settings), _travel(settings.instrument)
    return Clock(settings.budget.total_seconds(), dial.full, dial.overhead, travel, is_time=True)


def _travel(replay: InstrumentSettings) -> Travel | None:
    speeds = [axis.speed for axis in replay.axes.values()]
    return Travel(speeds=tuple(filter(None, speeds)), exposure=0) if all(speeds) else None


def _speeds(settings: CampaignSettings, source: Path) -> dict[str, float]:
    """The speeds that the file gives its axes, or else those that a store has seen."""
    axes, seen = settings.instrument.axes if settings.instrument else {}, {}
    for store in (source, settings.store):
        with suppress(ValueError, OSError):
            if travel := (plan := Plan.load(store)).travel:
                seen |= zip((axis.name for axis in plan.inputs), travel["speeds"], strict=True)
    return seen | {name: axis.speed for name, axis in axes.items() if axis.speed}


def _features_of_main_signal(settings: CampaignSettings) -> dict[str, Feature]:
    """The features that a map's one spectrum gives. Refuses a campaign that needs any other."""
    own, kept = settings.features_of(settings.main_signal), {}
    for name in in_order(settings.features, settings.scalars):
        if name in own and all(needed in kept for needed in own[name].needs):
            kept[name] = own[name].model_copy(update={"of": None})
    if lacking := [
        name for name in (*settings.outcomes, settings.noise) if name and name not in kept
    ]:
        raise ValueError(f"A map holds one signal, and {lacking[0]!r} needs another.")
    return {name: kept[name] for name in own if name in kept}


def trials(
    settings: CampaignSettings, kinds: list[str] | None, seeds: int
) -> list[tuple[str, CampaignSettings]]:
    """A named campaign for each strategy and seed. A raster needs none, as it is worked out.

    The file's own strategy keeps its options, and is tried with and without any `scout`.
    """
    own = settings.strategy.model_dump()["kind"]
    if kinds is None:
        single = len(settings.objectives) == 1
        kinds = [own, *(kind for kind in USUAL if single or STRATEGIES[kind].several)]
    variants = {}
    for kind in (kind for kind in kinds if kind != RASTER):
        model = STRATEGIES.model(kind)
        if kind != own and any(f.is_required() for f in model.model_fields.values()):
            raise ValueError(f"{kind} needs options: make it the `strategy` of the campaign file.")
        variants[kind] = {"strategy": settings.strategy if kind == own else model(), "scout": None}
        if kind == own and settings.scout:
            variants[kind + SCOUTING] = {}
    return [
        (name, settings.model_copy(update=changes | {"seed": settings.seed + offset}))
        for name, changes in variants.items()
        for offset in range(seeds)
    ]


def truth_of(settings: CampaignSettings, recorded: SpectralMap) -> Truth:
    """The regions of the first objective over the whole map, where the constraints allow."""
    if not settings.objectives:
        raise ValueError("A rehearsal scores the regions found: name a feature to `maximize`.")
    check_plan(settings, plan := make_plan(settings, recorded))
    space = plan.search().space
    rows = {tuple(point): row for row, point in enumerate(recorded.positions.tolist())}
    points = np.array([point for point in rows if space.index(np.array(point)) is not None])
    spectra = (Raw(point, recorded.spectra[rows[tuple(point)]]) for point in points)
    extracted = JointExtractor(make_extractor(settings, SPECTRUM, recorded.axis)).extract_all(
        spectra
    )
    blank = dict.fromkeys(settings.features, np.nan)
    found = [extracted[row].values if row in extracted else blank for row in range(len(points))]
    name, sign = next(iter(settings.objectives.items()))
    values = np.array([sign * row[name] for row in found])
    for limit in settings.constraints:
        if limit.feature:
            other = np.array([row[limit.feature] for row in found])
            values[~limit.met_by(other)] = np.nan
    truth = Truth.of(points, values)
    if not len(truth.summits):
        raise ValueError(f"{name} is flat over this map, so there is no region to find.")
    return truth
