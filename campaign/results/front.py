"""The Pareto front of a table of merits."""

import numpy as np


def unbeaten(merits: np.ndarray) -> list[int]:
    """The rows of (rows, objectives) that no other row betters without being worse in any."""
    front, left = [], np.lexsort(-merits.T[::-1])  # only an earlier row can beat a later one
    while len(left):
        front.append(int(left[0]))
        ahead = merits[left[0]] - merits[left[1:]]
        left = left[1:][~((ahead >= 0).all(axis=1) & ahead.any(axis=1))]
    return front
