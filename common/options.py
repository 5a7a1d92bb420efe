"""The base of every block of options, in a campaign file or in Python."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """Frozen options that refuse unknown names and non-finite numbers."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
