"""The options of the surrogate model."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny

from ..common.options import Options
from .fitters import FITTERS, Fitter, Map


class ModelSettings(Options):
    """The Gaussian process behind a search. What is left out stays the strategy's choice."""

    kernel: Literal["matern52", "matern32", "rbf"] = "matern52"
    """How values correlate with distance. Each input has its own length scale."""
    trend: Literal["constant", "linear", "quadratic"] = "constant"
    """The polynomial under the process."""
    fit: Annotated[SerializeAsAny[Fitter], BeforeValidator(FITTERS.build)] = Map()
    """How hyperparameters are found: a kind's name, or `{kind: ..., option: ...}`."""
    device: str = Field(default="cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    """Where the model is computed: `cpu`, `cuda` or `cuda:N`."""
