"""The user's own feature."""

import pkgutil
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from .base import Measure, RangeFeature, Spectrum, fill_gaps


class Function(RangeFeature):
    """Your own `function(axis, spectrum)`, which returns one number."""

    kind: Literal["function"] = "function"

    function: str
    """`module:function`. The module lies beside the campaign file, or is installed."""

    frame: bool = Field(default=False, exclude_if=lambda frame: not frame)
    """Call `function(frame)` instead, with a camera's whole frame. Its gaps and mask are NaN."""

    @property
    def reads_frame(self) -> bool:
        return self.frame

    @model_validator(mode="after")
    def _no_range_of_a_frame(self) -> Self:
        if self.frame and self.range:
            raise ValueError("a function of the frame gets all of it, so leave out `range`")
        return self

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

        def arguments(spectrum: Spectrum) -> tuple[np.ndarray, ...]:
            if not self.frame:
                self.readable(axis, values := self.values_of(spectrum))
                return axis[inside], fill_gaps(values)[inside]
            if not spectrum.frame:
                raise ValueError("there is no frame")
            return (spectrum.frame(),)

        def measure(spectrum: Spectrum) -> float:
            given = arguments(spectrum)
            try:
                result: Any = function(*given)
                return float(result)
            except Exception as error:
                raise ValueError(f"{self.function} gave no number: {error!r}") from error

        return measure
