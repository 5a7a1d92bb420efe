"""An image of the sample, and where it lies on the stage."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Survey:
    """An image, (rows, columns) or (rows, columns, channels).

    `extent` names two axes: first the one along the columns, with the positions of the left and
    right edges, then the one along the rows, with those of the top and bottom edges.
    """

    image: np.ndarray
    extent: Mapping[str, tuple[float, float]]

    def __post_init__(self) -> None:
        if np.ndim(self.image) not in (2, 3) or not np.size(self.image):
            raise ValueError("A survey image needs the shape (rows, columns[, channels]).")
        if len(self.extent) != 2 or any(a == b for a, b in self.extent.values()):
            raise ValueError("A survey's extent needs two axes, each with two different edges.")
