"""Put a dataset together, under names that do not clash and that say what is predicted."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray

from ...common.axis import Axis
from ..results.export import point_columns, unused

Kind = Literal["measured", "fitted", "predicted"]
"""Read from an instrument or told; worked out from measured spectra alone; given by a model."""


class Builder:
    """The variables of one dataset. An input keeps its name, and any other of that name gains `_`.

    A tree's names cannot hold `/`, so that becomes `_`, and the attribute `column` keeps the name.
    """

    def __init__(self, inputs: Sequence[Axis], description: str) -> None:
        self._inputs, self.attrs = list(inputs), {"description": description}
        self._taken: set[str] = set()
        self._input_names: dict[str, str] = {}
        for axis in inputs:
            written = axis.sequence or axis.name
            self._input_names[written] = self._input_names.get(written) or self.name(written)
        self.variables: dict[str, xarray.Variable] = {}
        self.coordinates: dict[str, xarray.Variable] = {}

    def name(self, wanted: str) -> str:
        """Claim a name."""
        self._taken.add(name := unused(wanted.replace("/", "_"), self._taken))
        return name

    def add(self, wanted: str, dims: Any, values: Any, kind: Kind, **attrs: Any) -> str:
        """Add a variable, and give the name that it got. Blank attributes are left out."""
        name = self.name(wanted)
        self.variables[name] = _variable(wanted, dims, values, {"kind": kind} | attrs)
        return name

    def label(self, wanted: str, dims: Any, values: Any, **attrs: Any) -> str:
        """Add a coordinate, which goes with every variable that has its dimensions."""
        name = self.name(wanted)
        self.coordinates[name] = _variable(wanted, dims, values, attrs)
        return name

    def dimension(self, wanted: str, values: Any) -> str:
        """Add a dimension whose places have these numbers."""
        name = self.name(wanted)
        self.coordinates[name] = xarray.Variable(name, values)
        return name

    def input(self, written: str, values: Any, dim: str | None = None) -> str:
        """Add the values of an input: along `dim`, or else as a dimension of their own."""
        name = self._input_names[written]
        units = next((axis.units for axis in self._inputs if axis.name == written), "")
        values = np.array(values, dtype=object) if isinstance(values, list) else values
        self.coordinates[name] = _variable(written, dim or name, values, {"units": units})
        return name

    def points(self, dim: str, points: Any) -> None:
        """Add where each place along a dimension lies, from (places, inputs)."""
        table = np.reshape(points, (-1, len(self._inputs)))
        for written, values in point_columns(self._inputs, table).items():
            self.input(written, values, dim)

    def dataset(self) -> xarray.Dataset:
        return xarray.Dataset(self.variables, self.coordinates, self.attrs)


def _variable(wanted: str, dims: Any, values: Any, attrs: dict[str, Any]) -> xarray.Variable:
    attrs = attrs | ({"column": wanted} if "/" in wanted else {})
    return xarray.Variable(dims, values, {key: one for key, one in attrs.items() if one != ""})
