"""The model's options as a user gives them, with the fitter named by its kind."""

from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny

from .fitter import Fitter, ModelOptions
from .fitters import FITTERS, Map


class ModelSettings(ModelOptions):
    """The Gaussian process behind a search. What is left out stays the strategy's choice."""

    fit: Annotated[SerializeAsAny[Fitter], BeforeValidator(FITTERS.build)] = Map()
    """How hyperparameters are found: a kind's name, or `{kind: ..., option: ...}`."""
