"""What a rehearsal tries, and what its runs say about strategy and budget."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common.signals import SPECTRUM
from ..instruments import AxisSettings, DetectorSettings, InstrumentSettings
from ..search import STRATEGIES
from ..search.scoring import Truth
from ..spectra import Feature, SpectralMap
from ..spectra.extractor import in_order
from ..spectra.joint import JointExtractor, Raw
from .build import make_plan, read_recorded
from .config.schema import CampaignSettings, StopWhen
from .measurements import make_extractor

USUAL = ("discover", "ei", "sobol", "raster")
ENOUGH = 0.9
"""The share of the regions, on average over seeds, that the advised budget finds."""


def on_map(settings: CampaignSettings, path: Path | None) -> tuple[CampaignSettings, SpectralMap]:
    """The campaign with a recorded map for its instrument, and nothing that waits or ends early."""
    own = settings.instrument
    source = path or (own and (own.replay or own.simulate))
    if not isinstance(source, Path):
        raise ValueError("A rehearsal needs a recorded map or a finished store: give --map.")
    computed = [*settings.features, *settings.scalars]
    if missing := [name for name in settings.results if name not in computed]:
        raise ValueError(f"A rehearsal computes {missing[0]!r} from spectra: add it to `features`.")
    features, main = _features_of_main_signal(settings), settings.main_signal
    recorded = read_recorded(source)
    axes = {
        name: AxisSettings(range=axis.range, units=axis.units)
        for name, axis in (own.axes if own else {}).items()
        if name in recorded.position_names
    }
    corrections = {"dark", "reference", "saturation"} | (set() if path else {"calibration"})
    detector = main and settings.signals[main].model_dump(include=corrections)
    replay = InstrumentSettings(
        replay=source.absolute(), axes=axes, detector=DetectorSettings(**(detector or {}))
    )
    changes = {"instrument": replay, "candidates": None, "queue": [], "stop_when": StopWhen()}
    changes |= {"wait_for_votes": None, "failures_in_a_row": settings.budget}
    return settings.model_copy(update=changes | {"features": features}), recorded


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
) -> list[CampaignSettings]:
    """A campaign for each strategy and seed. The file's own strategy keeps its options."""
    own = settings.strategy.model_dump()["kind"]
    if kinds is None:
        single = len(settings.objectives) == 1
        kinds = [own, *(kind for kind in USUAL if single or STRATEGIES[kind].several)]
    strategies = []
    for kind in dict.fromkeys(kinds):
        model = STRATEGIES.model(kind)
        if kind != own and any(f.is_required() for f in model.model_fields.values()):
            raise ValueError(f"{kind} needs options: make it the `strategy` of the campaign file.")
        strategies.append(settings.strategy if kind == own else model())
    return [
        settings.model_copy(update={"strategy": strategy, "seed": settings.seed + offset})
        for strategy in strategies
        for offset in range(seeds)
    ]


def truth_of(settings: CampaignSettings, recorded: SpectralMap) -> Truth:
    """The regions of the first objective over the whole map, where the constraints allow."""
    space = make_plan(settings, recorded).search().space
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


@dataclass(frozen=True)
class Rehearsal:
    """For each strategy, the measurement that found each region: (seeds, regions)."""

    waits: dict[str, np.ndarray]
    budget: int
    candidates: int

    @property
    def regions(self) -> int:
        return next(iter(self.waits.values())).shape[1]

    @property
    def ranking(self) -> list[str]:
        return sorted(self.waits, key=lambda kind: self.waits[kind].mean())

    def found(self, kind: str) -> np.ndarray:
        """The share of the regions found after 1, 2, ... measurements: (seeds, budget)."""
        return (self.waits[kind][..., None] <= np.arange(1, self.budget + 1)).mean(axis=1)

    def needed(self, kind: str) -> int | None:
        enough = np.flatnonzero(self.found(kind).mean(axis=0) >= ENOUGH - 1e-9)
        return int(enough[0]) + 1 if len(enough) else None

    def wait(self, kind: str) -> tuple[float, float]:
        """The mean wait for a region, and its standard error over seeds."""
        means = self.waits[kind].mean(axis=1)
        return means.mean(), means.std(ddof=1) / math.sqrt(len(means)) if len(
            means
        ) > 1 else math.nan

    def table(self) -> tuple[list[str], list[list[str]]]:
        heads = ["strategy", "mean wait", f"found in {self.budget}", f"budget for {ENOUGH:.0%}"]
        return heads, [
            [
                kind,
                "{:.1f} ± {:.1f}".format(*self.wait(kind)).removesuffix(" ± nan"),
                f"{self.found(kind)[:, -1].mean():.0%}",
                str(self.needed(kind) or f"over {self.budget}"),
            ]
            for kind in self.ranking
        ]

    def advice(self) -> str:
        best, *others = self.ranking
        if needed := self.needed(best):
            advice = f"Use {best}, with a budget of at least {needed}."
        else:
            share = self.found(best)[:, -1].mean()
            advice = (
                f"Use {best}, with a budget over {self.budget}: that many find {share:.0%} of the "
                "regions. Raise `budget` and rehearse again to learn how many it takes."
            )
        wait, error = self.wait(best)
        close = [
            k for k in others if self.wait(k)[0] - wait < 2 * math.hypot(error, self.wait(k)[1])
        ]
        return advice + (
            f" On these seeds {' and '.join(close)} did about as well." if close else ""
        )
