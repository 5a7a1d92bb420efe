"""The base of every option block, and the lookup of pluggable ones by kind."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen options that refuse unknown names and non-finite numbers."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


Plugin = TypeVar("Plugin", bound=Settings)


def resolve(choice: Any, registry: Mapping[str, type[Plugin]], what: str) -> Plugin:
    """Turn a kind's name, or a mapping with `kind` and options, into its settings object."""
    if isinstance(choice, Settings):
        return choice  # pyright: ignore[reportReturnType]
    options = dict(choice) if isinstance(choice, Mapping) else {"kind": choice}
    kind = options.get("kind")
    if not isinstance(kind, str) or kind not in registry:
        raise ValueError(f"Unknown {what} {kind!r}. Choose from: {', '.join(registry)}.")
    return registry[kind].model_validate(options)
