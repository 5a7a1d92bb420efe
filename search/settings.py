"""The base of every option block, and the lookup of pluggable ones by kind."""

import logging
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

GROUPS = {
    "strategy": "labscout.strategies",
    "feature": "labscout.features",
    "detector": "labscout.detectors",
}
"""The entry-point group through which another package adds each."""

logger = logging.getLogger(__name__)


class Settings(BaseModel):
    """Frozen options that refuse unknown names and non-finite numbers."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


Plugin = TypeVar("Plugin", bound=Settings)


def add_plug_ins(registry: dict[str, Any], what: str) -> None:
    """Register other packages' kinds under their entry points' names. None replaces another."""
    for entry in entry_points(group=GROUPS[what]):
        if entry.name not in registry:
            try:
                registry[entry.name] = entry.load()
            except Exception as error:  # Campaigns that do not use it must still run.
                logger.warning("The %s %r cannot be loaded: %r", what, entry.name, error)


def resolve(choice: Any, registry: dict[str, type[Plugin]], what: str) -> Plugin:
    """Turn a kind's name, or a mapping with `kind` and options, into its settings object."""
    if isinstance(choice, Settings):
        return choice  # pyright: ignore[reportReturnType]
    options = dict(choice) if isinstance(choice, Mapping) else {"kind": choice}
    kind = options.get("kind")
    if what in GROUPS and str(kind) not in registry:
        add_plug_ins(registry, what)
    if not isinstance(kind, str) or kind not in registry:
        raise ValueError(f"Unknown {what} {kind!r}. Choose from: {', '.join(registry)}.")
    return registry[kind].model_validate(options)
