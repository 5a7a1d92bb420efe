"""The pluggable parts of a campaign file, with those that other packages add."""

from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..instruments import DETECTORS
from ..search import STRATEGIES
from ..search.settings import add_plug_ins
from ..spectra import FEATURES

add_plug_ins(STRATEGIES, "strategy")
add_plug_ins(FEATURES, "feature")
add_plug_ins(DETECTORS, "detector")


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
