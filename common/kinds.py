"""Look up a strategy, feature, detector or fitter by its `kind`."""

import logging
from collections import UserDict
from collections.abc import Mapping
from functools import cached_property, reduce
from importlib.metadata import entry_points
from operator import or_
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from .options import Options
from .spelling import nearest

Model = TypeVar("Model", bound=Options)

logger = logging.getLogger(__name__)


class Kinds(UserDict[str, type[Model]]):
    """The models of one pluggable part: ours, and those of other packages' entry points in `group`.

    An entry point's name is its kind. It cannot replace one of ours.
    """

    def __init__(self, what: str, group: str, built_in: Mapping[str, type[Model]]) -> None:
        self._what, self._group, self._built_in = what, group, built_in

    @cached_property
    def data(self) -> dict[str, type[Model]]:  # pyright: ignore[reportIncompatibleVariableOverride]
        """Loaded at first use, since a plug-in imports the package that holds this."""
        added = {}
        for entry in entry_points(group=self._group):
            try:
                added[entry.name] = self._built_in.get(entry.name) or entry.load()
            except Exception as error:  # Campaigns that do not use it must still run.
                logger.warning("The %s %r cannot be loaded: %r", self._what, entry.name, error)
        return {**self._built_in, **added}

    def model(self, kind: object) -> type[Model]:
        """The model of a kind. Raises ValueError if there is none."""
        if not isinstance(kind, str) or kind not in self:
            raise ValueError(f"there is no {self._what} {kind!r}{nearest(str(kind), self)}")
        return self[kind]

    def build(self, choice: Any) -> Model:
        """Options from a kind's name, or from a mapping with `kind` and that kind's options."""
        if isinstance(choice, Options):
            return choice  # pyright: ignore[reportReturnType]
        options = dict(choice) if isinstance(choice, Mapping) else {"kind": choice}
        return self.model(options.get("kind")).model_validate(options)

    def field_type(self) -> Any:
        """The type of a block whose `kind` picks its model. A bare kind stands for its defaults."""
        models = reduce(or_, self.values())
        kinds = Annotated[str, Field(json_schema_extra={"enum": [*self]})]
        return Annotated[
            Annotated[models, Field(discriminator="kind")],
            BeforeValidator(
                lambda block: {"kind": block} if isinstance(block, str) else block,
                json_schema_input_type=kinds | models,
            ),
        ]
