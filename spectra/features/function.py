"""The user's own feature."""

import pkgutil
from typing import Any, Literal

import numpy as np
from pydantic import field_validator

from .base import Measure, RangeFeature, Spectrum, fill_gaps


class Function(RangeFeature):
    """Your own `function(axis, spectrum)`, which returns one number."""

    kind: Literal["function"] = "function"

    function: str
    """`module:function`. The module lies beside the campaign file, or is installed."""

    @field_validator("function")
    @classmethod
    def _names_a_function(cls, function: str) -> str:
        module, _, name = function.partition(":")
        if module.endswith(".py") or not all(map(str.isidentifier, [*module.split("."), name])):
            raise ValueError("write it as module:function, such as analysis:strain for analysis.py")
        return function

    def prepare(self, axis: np.ndarray) -> Measure:
        try:
            function = pkgutil.resolve_name(self.function)
        except Exception as error:
            raise ValueError(f"cannot import {self.function}: {error!r}") from error
        if not callable(function):
            raise ValueError(f"{self.function} is not a function")
        inside = self.channels(axis)

        def measure(spectrum: Spectrum) -> float:
            values = self.values_of(spectrum)
            self.readable(axis, values)
            try:
                result: Any = function(axis[inside], fill_gaps(values)[inside])
                return float(result)
            except Exception as error:
                raise ValueError(f"{self.function} gave no number: {error!r}") from error

        return measure
