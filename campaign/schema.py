"""What a campaign file may say."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    StringConstraints,
    model_validator,
)

from ..instruments import InstrumentSettings, Writes
from ..instruments.options import Options
from ..search import (
    DEFAULT_STRATEGY,
    MAX_BUDGET,
    STRATEGIES,
    Constraint,
    GateSettings,
    ModelSettings,
    Strategy,
)
from ..spectra import FEATURES, Feature
from .kinds import one_of
from .names import beside, nearest
from .record import COLUMNS
from .schedule import Duration, Schedule

if TYPE_CHECKING:
    AnyStrategy = Strategy
    AnyFeature = Feature
else:
    AnyStrategy, AnyFeature = one_of(STRATEGIES), one_of(FEATURES)

Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=80),
    BeforeValidator(lambda name: str(name) if type(name) is int else name),
]
Budget = Annotated[int, Field(gt=0, le=MAX_BUDGET)]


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
    """This long has passed since the first measurement, such as `8h`."""


class SurveySettings(Options):
    """An image of the sample, whose patch around each position the model also sees."""

    image: Path
    """A PNG, TIFF or npy file."""
    extent: dict[str, tuple[float, float]]
    """Where it lies on the stage: `{x: [left, right], y: [top, bottom]}`."""


class Queued(Options):
    """One sample of a queue. It gets a store of its own, named after it."""

    sample: Name
    """Its name."""
    origin: dict[str, float] = {}
    """Its place on the holder: added to every position, so that all samples share one `range`."""
    load: Writes = {}
    """PVs to write to bring it into place, such as a sample changer's slot."""
    budget: Budget | None = None
    """In place of the campaign's."""


class Settings(Options):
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
    """The columns of `candidates` to search over. By default, all that are not results."""
    features: dict[Name, AnyFeature] = {}
    """Numbers to compute from each spectrum, by name."""
    maximize: Names = []
    """The feature to make large; several for `pareto`."""
    minimize: Names = []
    """The feature to make small; several for `pareto`."""
    noise: Name | None = None
    """A feature that gives each measurement's standard deviation. By default it is learned."""
    constraints: list[Constraint] = []
    """Limits on other features, or on sums of inputs."""
    strategy: AnyStrategy = Field(default_factory=STRATEGIES[DEFAULT_STRATEGY])
    """How to choose the next point: a kind, or a block with its options."""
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
    budget: Budget
    """Measurements, the initial design and failed ones included."""
    initial: PositiveInt | None = None
    """The size of the initial design. By default, the strategy's own choice."""
    seed: NonNegativeInt = 0
    """All random numbers derive from this and the step."""
    stop_when: StopWhen = StopWhen()
    """Ways to finish early."""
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
        """The names under which other PVs are stored."""
        return list(self.instrument.log) if self.instrument else []

    @property
    def is_manual(self) -> bool:
        """Whether a person does the measuring, with `suggest` and `tell`."""
        return not (self.instrument and (self.instrument.stand_in or self.instrument.detector))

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

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.instrument is None) == (self.candidates is None):
            raise ValueError("give `instrument` or `candidates`, one of the two")
        if not self.objectives:
            raise ValueError("say what to seek, with `maximize` or `minimize`")
        if both := set(self.maximize) & set(self.minimize):
            raise ValueError(f"minimize: {both.pop()!r} is also maximised")
        for name in self.results:
            if name not in self.features and not self.is_manual:
                key = next((k for k in ("maximize", "minimize") if name in getattr(self, k)), None)
                key = key or ("noise" if name == self.noise else "constraints")
                raise ValueError(
                    f"{key}: there is no feature {name!r}{nearest(name, self.features)}"
                )
        taken = {*COLUMNS}
        others = [*(self.instrument.axes if self.instrument else ()), *self.logged]
        for name in [*others, *self.results]:
            if name in taken or name.endswith("_is_lower_bound"):
                raise ValueError(f"features: the name {name!r} is taken; choose another")
            taken.add(name)
        for block in self.notify:
            if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", block):
                raise ValueError(f"notify: write {block!r} as type/name, such as slack-webhook/lab")
        if self.inputs and not self.candidates:
            raise ValueError("inputs: these are columns of `candidates`; an instrument has `axes`")
        if (self.initial or 0) > self.budget:
            raise ValueError("initial: the initial design must fit in the `budget`")
        for entry in self.queue:
            if entry.origin and (not self.instrument or self.instrument.stand_in):
                raise ValueError("queue: a stand-in has one sample, in one place; remove `origin`")
            for axis in set(entry.origin) - set(self.instrument.axes if self.instrument else ()):
                raise ValueError(f"queue: the origin of {entry.sample} names no axis {axis!r}")
        if self.queue and self.sample:
            raise ValueError("sample: a `queue` names its own samples; remove this line")
        if len({one.store for one in self.samples()}) < len(self.queue):
            raise ValueError("queue: two samples have the same name")
        return self
