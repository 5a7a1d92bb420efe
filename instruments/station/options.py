"""What a campaign file says of a station's own code, and of the signals that it gives."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from ...common.options import Options
from ...common.spelling import nearest
from ..frame_settings import FrameSettings
from ..options import DetectorSettings

TIMING = ("exposure", "repeats", "timeout")
"""The options that all of a station's signals share, since they are measured in one go."""


class Code(Options):
    """An object in a module. It is imported only in the station's own process."""

    folder: Path
    """Where the module is sought first: the campaign file's folder."""
    module: str
    """The module's name."""
    name: str
    """The object's name."""

    def __str__(self) -> str:
        return f"{self.module}:{self.name}"

    def lock_name(self, axis: str) -> str:
        """An axis's lock. It leaves out the folder, as a copied module drives the same hardware."""
        return f"{self.module}/{axis}"


def _parsed(text: Any) -> Any:
    if isinstance(text, dict | Code):
        return text
    found = re.fullmatch(r"(\w+(?:\.\w+)*):(\w+)", str(text))
    if not found or found[1].endswith(".py"):
        raise ValueError('write "module:name", such as "station:measure" for station.py')
    return {"folder": Path(), "module": found[1], "name": found[2]}


NamedCode = Annotated[Code, BeforeValidator(_parsed, json_schema_input_type=str)]


class StationSignal(DetectorSettings):
    """A signal that a station's own code gives."""

    sources = ("device", "field", "axis_field")

    device: str | None = None
    """Under `bluesky`, the device in the module, such as `det` or `stage.diode`. By default, the
    one with this signal's name."""
    field: str | None = None
    """Under `bluesky`, the data key to store, if the device reads several of this kind."""
    axis_field: str | None = None
    """Under `bluesky`, the data key that holds the spectral axis."""
    exposure_signal: str | None = None
    """Under `bluesky`, what to set to the `exposure`, such as `det.cam.acquire_time`."""


class StationSpectrum(StationSignal):
    """A spectrum from a `python` or `bluesky` station."""

    kind: Literal["spectrum"] = "spectrum"


class StationScalar(StationSignal):
    """A number from a `python` or `bluesky` station."""

    dimensions: ClassVar[int] = 0
    kind: Literal["scalar"] = "scalar"


class StationFrame(StationSignal, FrameSettings):
    """A two-dimensional frame from a `python` or `bluesky` station."""

    dimensions: ClassVar[int] = 2
    kind: Literal["frame"] = "frame"


STATION_SIGNALS = {"spectrum": StationSpectrum, "scalar": StationScalar, "frame": StationFrame}


def station_signal(block: Any) -> Any:
    """A `detector` block of a station, as the settings of its kind."""
    if not isinstance(block, dict):
        return block
    if (kind := str(block.get("kind", "spectrum"))) not in STATION_SIGNALS:
        raise ValueError(
            f"a station's own code gives no kind {kind!r}{nearest(kind, list(STATION_SIGNALS))}"
        )
    return STATION_SIGNALS[kind].model_validate(block)


def timed_alike(signals: Mapping[str, DetectorSettings]) -> dict[str, DetectorSettings]:
    """These signals, each with the timing that any of them gives. Refuses two that disagree."""
    shared = {}
    for option in TIMING:
        default = DetectorSettings.model_fields[option].default
        given = {getattr(signal, option) for signal in signals.values()} - {default}
        if len(given) > 1:
            raise ValueError(f"the signals are measured in one go: give `{option}` once")
        shared[option] = given.pop() if given else default
    return {name: signal.model_copy(update=shared) for name, signal in signals.items()}
