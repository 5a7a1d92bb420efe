"""The store's own columns, and how each is named.

Declaration, reserved names, damage checks, the export and the table in the docs all follow this.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from ...common.signals import SPECTRUM

SIDE = "labscout"
"""The folder inside a store for what is not an array: lock, state, plan, checkpoint, events."""
UNIX_TIME = {"units": "seconds since 1970-01-01"}


@dataclass(frozen=True)
class Own:
    """The key of a store's own column whose name is not reserved, so a user's may have it too."""

    name: str


Key = str | Own
"""What a column is found by. A plain string is a user's name, or a reserved one."""

RESERVED = (
    *("status", "problem", "reason", "interest", "target", "position", "started", "ended"),
    *("spectrum", "saturated", "monitor", "step", "axis", "channel", "spectral_axis"),
)
"""The names that no feature or logged PV may take. It never grows, since old stores may use any
other: a new column is an `Own`."""


def _key(name: str) -> Key:
    return name if name in RESERVED else Own(name)


@dataclass(frozen=True)
class Column:
    """An array with a row for each step, which every store has."""

    name: str
    dtype: Any
    holds: str
    by_axis: bool = False
    """Whether a row has a number for each input."""
    in_every_row: bool = False
    """Whether a row always has a value, so that a chunk that is missing has been lost."""
    exported: bool = False
    """Whether the table of measurements has it, if it is not all blank."""
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return _key(self.name)


COLUMNS = (
    Column("status", str, "`ok`; `failed`; `measured` (features to come); empty (no such row)"),
    Column("committed", "uint8", "1 once the row and its features are stored, and 0 before"),
    Column("problem", str, "why the step, or one of its features, failed"),
    Column(
        "target",
        float,
        "where the stage was sent, or what a person achieved; categories by their code",
        by_axis=True,
        in_every_row=True,
    ),
    Column("position", float, "its read-back; NaN if the row has no signals", by_axis=True),
    Column("reason", str, "why the point was chosen", in_every_row=True),
    Column("interest", float, "how many candidates the region of interest held"),
    Column("started", float, "when the exposure began, in seconds since 1970", attrs=UNIX_TIME),
    Column(
        "ended", float, "when it ended, or the row was told", in_every_row=True, attrs=UNIX_TIME
    ),
    Column("measuring_time", float, "seconds from decision to last exposure, waits left out"),
    Column("monitor", float, "the beam monitor, as read after the exposure", exported=True),
    Column("exposure", float, "seconds of one exposure, where that is known", exported=True),
    Column(
        "share",
        float,
        "the row's length over a full measurement's, by exposure and repeats; blank for 1",
        exported=True,
    ),
    Column("suggestion", float, "the id of the suggestion that the row answers", exported=True),
    Column("note", str, "what a person said with the result", exported=True),
)
COMMITTED, MEASURING_TIME, EXPOSURE = Own("committed"), Own("measuring_time"), Own("exposure")
SHARE, SUGGESTION, NOTE = Own("share"), Own("suggestion"), Own("note")


@dataclass(frozen=True)
class SignalColumn:
    """An array that goes with a signal. It appears once there is something to put in it."""

    name: str
    dtype: Any
    holds: str
    by_channel: bool = True

    def key(self, signal: str) -> Key:
        """`NAME_saturated` and so on, but plain `saturated` for a lone detector."""
        return _key(self.name) if signal == SPECTRUM else Own(f"{signal}_{self.name}")


SATURATED = SignalColumn("saturated", bool, "the channels that reached the file's `saturation`")
LIVE_SHARE = SignalColumn(
    "live_share", float, "the share of the exposure for which it could count", by_channel=False
)
EXPOSURE_SHARE = SignalColumn(
    "exposure_share",
    float,
    "its exposure by read-back, over the full one, by which it is scaled; blank for 1",
    by_channel=False,
)
LOWEST_REPEAT = SignalColumn("lowest_repeat", float, "each channel's least value among `repeats`")
REDUCED = SignalColumn("reduced", float, "the raw spectrum of a frame: the sum of its `rows`")
CORRECTED = SignalColumn("corrected", "float32", "the spectrum as the search is told it")
SIGNAL_COLUMNS = (SATURATED, LIVE_SHARE, EXPOSURE_SHARE, LOWEST_REPEAT, REDUCED, CORRECTED)


def axis_key(signal: str) -> Key:
    """The array that says what a signal's channels stand for."""
    return "spectral_axis" if signal == SPECTRUM else Own(f"{signal}_axis")


def signal_dimensions(signal: str) -> tuple[str, str]:
    """The dimensions of a frame. A spectrum has the second."""
    return f"{signal}_row", "channel" if signal == SPECTRUM else f"{signal}_channel"


def bound_column(feature: str) -> str:
    """The column that marks where the detector saturated inside a feature's range."""
    return f"{feature}_is_lower_bound"


def array_name(column: str) -> str:
    """A column's name in the store: a table's heading may hold anything, a Zarr name may not."""
    name = quote(column, safe=" ()[]:+,=").replace(".", "%2E")
    return f"%5F{name[1:]}" if name.startswith("__") else name
