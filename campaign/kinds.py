"""The pluggable parts of a campaign file, with those that other packages add."""

from functools import reduce
from importlib.metadata import entry_points
from operator import or_
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..instruments import DETECTORS
from ..search import STRATEGIES
from ..spectra import FEATURES

REGISTRIES: dict[str, dict[str, Any]] = {
    "labscout.strategies": STRATEGIES,
    "labscout.features": FEATURES,
    "labscout.detectors": DETECTORS,
}
"""By entry-point group. An entry's name is its `kind`; it cannot replace a built-in one."""

for _group, _registry in REGISTRIES.items():
    for _entry in entry_points(group=_group):
        _registry.setdefault(_entry.name, _entry.load())


def one_of(registry: dict[str, Any]) -> Any:
    """The type of a block whose `kind` picks its model. The bare kind stands for its defaults."""
    models = reduce(or_, registry.values())
    return Annotated[
        Annotated[models, Field(discriminator="kind")],
        BeforeValidator(
            lambda block: {"kind": block} if isinstance(block, str) else block,
            json_schema_input_type=Annotated[str, Field(json_schema_extra={"enum": [*registry]})]
            | models,
        ),
    ]
