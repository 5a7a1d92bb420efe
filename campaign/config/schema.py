"""What a campaign file may say."""

import re
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    model_validator,
)

from ...common.options import Options
from ...common.scales import Scale
from ...common.signals import SPECTRUM
from ...common.spelling import nearest
from ...instruments import DetectorSettings, InstrumentSettings, Writes
from ...search import (
    DEFAULT_STRATEGY,
    MAX_COMPONENTS,
    STRATEGIES,
    Constraint,
    GateSettings,
    ModelSettings,
)
from ...spectra import FEATURES, Feature
from ...spectra.by_signal import signal_of
from ...spectra.extractor import in_order
from ..store.columns import RESERVED, SIDE, array_name, bound_column, signal_dimensions
from ..store.ownership import Owner
from ..store.paths import beside
from .measuring import CountOrTime, DoseSettings, PeriodicJob, ScoutSettings
from .schedule import Duration, Schedule
from .shorthand import completed
from .stages import AnyStrategy, StageSettings

if TYPE_CHECKING:
    AnyFeature = Feature
else:
    AnyFeature = FEATURES.field_type()

Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=80),
    BeforeValidator(lambda name: str(name) if type(name) is int else name),
]
MAX_FOLDER_NAME = 255


def _refuse(keys: tuple[str | int, ...], why: str) -> NoReturn:
    """Raise a mistake that spans several settings at the one to change, which gives its line."""
    raise ValidationError.from_exception_data(
        "CampaignSettings",
        [{"type": "value_error", "loc": keys, "input": None, "ctx": {"error": why}}],
    )


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[Name], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Paths = Annotated[list[Path], BeforeValidator(_listed, json_schema_input_type=str | list[str])]


class StopWhen(Options):
    """Ways for a campaign to be complete before its budget is spent. Any one is enough."""

    unfound: float | None = Field(default=None, gt=0, lt=1)
    """The chance that a region is still unfound is below this. Judged every tenth step."""
    value: float | None = None
    """A measurement of the first objective has reached this."""
    time: Duration | None = None
    """This much time has gone into measuring, such as `8h`. Time between runs does not count."""


class SurveySettings(Options):
    """An image of the sample, or earlier results to make one from, for the model to follow."""

    image: Path | None = None
    """A PNG, TIFF or npy file."""
    extent: dict[str, tuple[float, float]] = {}
    """Where `image` lies on the stage: `{x: [left, right], y: [top, bottom]}`."""
    results: Path | None = None
    """In place of those: an earlier store, a map file or a table, at any exposure and step."""
    feature: str | None = None
    """The feature or column of `results` to use. By default, the first objective."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        pictured = self.image and self.extent and not (self.results or self.feature)
        if not pictured and not (self.results and not (self.image or self.extent)):
            raise ValueError("give `image` and `extent`, or else `results` and perhaps `feature`")
        return self


class Queued(Options):
    """One sample of a queue. It gets a store of its own, named after it."""

    sample: Name
    """Its name."""
    origin: dict[str, float] = {}
    """Its place on the holder: added to every position, so that all samples share one `range`."""
    load: Writes = {}
    """PVs to write to bring it into place, such as a sample changer's slot."""
    budget: CountOrTime | None = None
    """In place of the campaign's."""


class CampaignSettings(Options):
    """A campaign: what to measure, what to seek and for how long."""

    name: Name
    """Shown in the report and in Prefect."""
    sample: Name | None = None
    """A different sample is never resumed into this store."""
    store: Path
    """The Zarr folder to write. Every path is relative to the campaign file."""
    instrument: InstrumentSettings | None = None
    """The stage and the detector. Give this or `candidates`."""
    candidates: Path | None = None
    """A CSV or Excel table, one candidate a row, for `labscout suggest` and `tell`."""
    inputs: Names = []
    """The columns of `candidates` to search over. By default, all but results, notes and those
    that number or name the rows."""
    scale: Scale | dict[Name, Scale] = {}
    """`linear` or `log`, for all numeric columns of `candidates` or by column. By default, `log`
    for a column such as a dilution series, whose values are spaced by ratios."""
    features: dict[Name, AnyFeature] = {}
    """Numbers to compute from each spectrum, by name."""
    maximize: Names = []
    """The feature or scalar signal to make large; several for `pareto`. `like_step_57` is the
    component that step 57 shows."""
    minimize: Names = []
    """The feature or scalar signal to make small; several for `pareto`."""
    noise: Name | None = None
    """A feature that gives each measurement's standard deviation. By default it is learned."""
    constraints: list[Constraint] = []
    """Limits on other features, or on sums of inputs."""
    strategy: AnyStrategy = Field(default_factory=STRATEGIES[DEFAULT_STRATEGY])
    """How to choose the next point: a kind, or a block with its options. With neither `maximize`
    nor `minimize`, it is `explore` by default."""
    components: Annotated[int, Field(gt=0, le=MAX_COMPONENTS)] | None = None
    """How many components the spectra are split into. By default, as many as they show."""
    model: ModelSettings | None = None
    """The surrogate. By default, the strategy's own choice."""
    gate: GateSettings | None = None
    """How votes steer the search."""
    survey: SurveySettings | Literal["recorded"] | None = None
    """An image of the sample, or `recorded` for the one in a stand-in's map."""
    travel: bool = True
    """Weigh the time that the stage needs to reach each point, where its speeds are known."""
    warm_start: Paths = []
    """Tables or stores of earlier results. They use none of the budget."""
    budget: CountOrTime
    """Measurements, the initial design and failed ones included, or a measuring time such as
    `45m`. Under `scout`, a number stands for the time of that many full measurements."""
    scout: ScoutSettings | None = None
    """Let the search choose each exposure too: short ones first, and full ones where they count."""
    dose: DoseSettings | None = None
    """A limit on the exposure of any one spot."""
    periodic: list[PeriodicJob] = []
    """What to do at intervals: take a new dark, make writes, or revisit a reference point."""
    initial: PositiveInt | None = None
    """The size of the initial design. By default, the strategy's own choice."""
    seed: NonNegativeInt = 0
    """All random numbers derive from this and the step."""
    stop_when: StopWhen = StopWhen()
    """Ways to finish early."""
    then: list[StageSettings] = []
    """Follow-up stages, measured in order once the campaign is complete. They use no `budget`."""
    wait_for_votes: Duration | None = None
    """After the initial design, wait up to this long for votes, such as `10m`. `initial` is then
    30 by default, or a third of the budget if that is less."""
    failures_in_a_row: PositiveInt = 5
    """This many failed measurements in a row end the run."""
    schedule: Schedule | None = None
    """When `labscout serve` starts it."""
    restarts: NonNegativeInt = 3
    """How often in a row `labscout serve` resumes a crashed run that measures nothing new."""
    notify: Names = []
    """Prefect notification blocks, each `type/name`, told of a finish, a failure or a wait."""
    queue: list[Queued] = []
    """Samples to run in turn, in place of `sample`."""

    _file: Path = PrivateAttr(default_factory=Path)
    _text: str = PrivateAttr("")

    @property
    def file(self) -> Path:
        return self._file

    @property
    def text(self) -> str:
        """The file as it was written."""
        return self._text

    def written_in(self, file: Path, text: str) -> Self:
        self._file, self._text = file, text
        return self

    @property
    def owner(self) -> Owner:
        return Owner(self.file, self.name, self.store)

    @property
    def title(self) -> str:
        return f"{self.name} ({self.sample})" if self.sample else self.name

    @property
    def objectives(self) -> dict[str, int]:
        return dict.fromkeys(self.maximize, 1) | dict.fromkeys(self.minimize, -1)

    @property
    def outcomes(self) -> list[str]:
        """The features that the search is told."""
        limited = [limit.feature for limit in self.constraints if limit.feature]
        return list(dict.fromkeys([*self.objectives, *limited]))

    @property
    def results(self) -> list[str]:
        """Every feature that is stored: computed from a spectrum, or told by a person."""
        return list(dict.fromkeys([*self.features, *self.outcomes, *filter(None, [self.noise])]))

    @property
    def logged(self) -> list[str]:
        """The names under which other PVs, and axes that follow the inputs, are stored."""
        return [*self.instrument.log, *self.instrument.followers] if self.instrument else []

    @property
    def signals(self) -> dict[str, DetectorSettings]:
        """Each signal's name, with its detector's options. A person's is `spectrum`."""
        return (self.instrument and self.instrument.signals) or {SPECTRUM: DetectorSettings()}

    @property
    def scalars(self) -> list[str]:
        """The signals that are one number each."""
        return [name for name, detector in self.signals.items() if not detector.dimensions]

    def signal_of(self, feature: str) -> str | None:
        """The signal that a feature reads, or None if it needs only scalars."""
        dimensions = {name: detector.dimensions for name, detector in self.signals.items()}
        return signal_of(feature, self.features, dimensions)

    def features_of(self, signal: str | None) -> dict[str, Feature]:
        """The features that read a signal."""
        return {name: one for name, one in self.features.items() if self.signal_of(name) == signal}

    @property
    def main_signal(self) -> str | None:
        """The signal whose spectra the search is told: the first objective's, if it has one."""
        read = (
            self.signal_of(name)
            for name in (*self.outcomes, *self.features)
            if name in self.features
        )
        spectral = [name for name in self.signals if name not in self.scalars]
        simplest = sorted(spectral, key=lambda name: self.signals[name].dimensions)
        return next(filter(None, chain(read, simplest)), None)

    @property
    def spans(self) -> dict[str, tuple[float, float]]:
        """The ranges of the main signal's features, to shade on its spectra."""
        shown = self.features_of(self.main_signal)
        return {name: one.span for name, one in shown.items() if one.span}

    @property
    def used_spectra(self) -> list[str]:
        """The signals that a feature reads or the search is told."""
        used = {self.main_signal, *map(self.signal_of, self.features)}
        return [name for name in self.signals if name in used]

    @property
    def feature_definitions(self) -> dict[str, dict[str, Any]]:
        """Each feature's settings, as a store keeps them."""
        return {
            name: one.model_dump(mode="json", exclude=None if one.of else {"of"})
            for name, one in self.features.items()
        }

    @property
    def is_manual(self) -> bool:
        """Whether a person does the measuring, with `suggest` and `tell`."""
        return not (self.instrument and self.instrument.signals)

    @property
    def placement(self) -> Queued | None:
        """The sample's entry in the queue, in the settings of one of `samples()`."""
        return next((entry for entry in self.queue if entry.sample == self.sample), None)

    def samples(self) -> list[Self]:
        """The campaigns that this file stands for: itself, or one for each sample of its queue."""
        return [
            self.model_copy(
                update={
                    "sample": entry.sample,
                    "store": beside(self.store, entry.sample),
                    "budget": entry.budget or self.budget,
                }
            )
            for entry in self.queue
        ] or [self]

    @model_validator(mode="before")
    @classmethod
    def _with_shorthand(cls, document: Any) -> Any:
        return completed(document)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.instrument is None) == (self.candidates is None):
            raise ValueError("give `instrument` or `candidates`, one of the two")
        if not self.objectives:
            self._check_seeks_nothing()
        if both := set(self.maximize) & set(self.minimize):
            _refuse(("minimize",), f"{both.pop()!r} is also maximised")
        for name in self.results:
            if name not in (known := [*self.features, *self.scalars]) and not self.is_manual:
                why = f"there is no feature {name!r}{nearest(name, known)}"
                if name in self.signals:
                    why = f"{name} is not one number; name a feature that has `of: {name}`"
                _refuse(self._where_named(name), why)
        self._check_features()
        for block in self.notify:
            if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", block):
                _refuse(("notify",), f"write {block!r} as type/name, such as slack-webhook/lab")
        if self.inputs and not self.candidates:
            _refuse(("inputs",), "these are columns of `candidates`; an instrument has `axes`")
        if self.scale and not self.candidates:
            _refuse(("scale",), "this is for `candidates`; give each of the `axes` its own `scale`")
        if isinstance(self.budget, int) and not self.scout and (self.initial or 0) > self.budget:
            _refuse(("initial",), "the initial design must fit in the `budget`")
        if self.then and self.is_manual:
            _refuse(("then",), "stages need a detector to measure with; remove them")
        if self.store.name in ("", ".."):
            _refuse(("store",), "name a folder of its own, such as film.zarr")
        self._check_names()
        self._check_queue()
        return self

    @model_validator(mode="after")
    def _despiked_as_suits_the_signal(self) -> Self:
        for name, feature in self.features.items():
            is_unsaid = "despike" in type(feature).model_fields.keys() - feature.model_fields_set
            if is_unsaid and (signal := self.signal_of(name)) and not self.signals[signal].despiked:
                self.features[name] = feature.model_copy(update={"despike": False})
        return self

    def _check_seeks_nothing(self) -> None:
        why = "say what to seek, with `maximize` or `minimize`"
        if self.main_signal is None:
            raise ValueError(f"{why}: no detector gives a spectrum to explore")
        if self.strategy.needs_objective:
            _refuse(("strategy",), f"{why}; or remove this line to explore the whole spectrum")
        for rule in ("value", "unfound"):
            if getattr(self.stop_when, rule) is not None:
                _refuse(("stop_when", rule), f"this needs an objective; {why}")
        for key in ("warm_start", "noise"):
            if getattr(self, key):
                _refuse((key,), f"this needs an objective; {why}")

    def _where_named(self, result: str) -> tuple[str, ...]:
        if result in self.features:
            return "features", result
        key = next((k for k in ("maximize", "minimize") if result in getattr(self, k)), None)
        return (key or ("noise" if result == self.noise else "constraints"),)

    def _check_features(self) -> None:
        keys: tuple[str, ...] = ("features",)
        try:
            for name in in_order(self.features, self.scalars):
                keys = ("features", name)
                signal = self.signal_of(name)
                if self.features[name].reads_frame:
                    self._check_frame(signal)
        except ValueError as error:
            _refuse(keys, str(error))

    def _check_frame(self, signal: str | None) -> None:
        if not self.instrument or self.instrument.stand_in or self.instrument.detector:
            raise ValueError("only `detectors` give frames; a stand-in or a lone `detector` none")
        frames = [name for name, one in self.signals.items() if one.dimensions == 2]
        if signal not in frames:
            raise ValueError(f"{signal} is no frame{nearest(str(signal), frames)}")

    def _check_names(self) -> None:
        """Each name must serve as a column, and as a folder on a disk that ignores letter case."""
        axes, log = (self.instrument.axes, self.instrument.log) if self.instrument else ((), ())
        signals = [name for name in self.signals if name != SPECTRUM or name in self.scalars]
        results = (name for name in self.results if name in self.features or name not in signals)
        named = [
            *((name, ("instrument", "detectors", name)) for name in signals),
            *((name, ("instrument", "axes", name)) for name in axes),
            *((name, ("instrument", "log", name)) for name in log),
            *((name, self._where_named(name)) for name in results),
        ]
        dimensions = [dimension for name in signals for dimension in signal_dimensions(name)]
        own = (*RESERVED, *dimensions, SIDE, "zarr.json")
        taken = {array_name(name.casefold()): name for name in own}
        for name, keys in named:
            folder = array_name(name.casefold())
            other = taken.get(folder, name)
            if folder in taken or folder.endswith(bound_column("")):
                by = f" by {other!r}, letter case aside" if other != name else ""
                _refuse(keys, f"the name {name!r} is taken{by}; choose another")
            if not name.strip():
                _refuse(keys, "a name cannot be blank")
            if len(array_name(bound_column(name))) > MAX_FOLDER_NAME:
                _refuse(keys, "the name is too long for a folder of the store; shorten it")
            taken[folder] = name

    def _check_queue(self) -> None:
        if self.queue and self.sample:
            _refuse(("sample",), "a `queue` names its own samples; remove this line")
        stores: dict[str, str] = {}
        for number, entry in enumerate(self.queue):
            store = beside(self.store, entry.sample).name.casefold()
            if store in stores:
                why = (
                    f"it would share a store with {stores[store]!r}; no two may have the same name"
                )
                _refuse(("queue", number, "sample"), why)
            stores[store] = entry.sample
            try:
                self._check_origin(entry.origin)
            except ValueError as error:
                _refuse(("queue", number, "origin"), str(error))

    def _check_origin(self, origin: dict[str, float]) -> None:
        if not origin:
            return
        if not self.instrument or self.instrument.stand_in:
            raise ValueError("a stand-in has one sample, in one place; remove `origin`")
        self.instrument.refuse_origin(origin)
