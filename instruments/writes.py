"""PV names, and the values that a campaign file writes to them."""

from typing import Annotated

from pydantic import AfterValidator, PositiveFloat

from ..common.options import Options


def _pv_name(name: str) -> str:
    if not 0 < len(name) <= 200 or not all("!" <= letter <= "~" for letter in name):
        raise ValueError(f"{name!r} is not a PV name: use up to 200 ASCII characters, no spaces")
    return name


PV = Annotated[str, AfterValidator(_pv_name)]


class Write(Options):
    """A write whose effect shows in another PV, or as another value."""

    value: float | str
    """What to write."""
    readback: PV | None = None
    """The PV that shows the effect. By default, the one written."""
    expect: float | str | None = None
    """What `readback` must come to read. By default, `value`."""
    timeout: PositiveFloat = 60
    """Seconds that this may take."""


Writes = dict[PV, float | str | Write]
