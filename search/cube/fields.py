"""Maps of several quantities that were measured at the same places: a Gaussian process each."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

LENGTHS = np.array([0.7, 1.4, 2.8, 5.6, 11.0])
"""The length scales that are tried, in typical distances between measurements."""
NUGGETS = np.array([0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 30])
WHOLE, TILE, AROUND = 320, 64, 128
"""More measurements than the first are split into tiles, each modelled with those around it."""
PIECE = 2048


def _kernel(distances: np.ndarray) -> np.ndarray:
    smooth = 3**0.5 * distances
    return 1 + (np.exp(-distances) + (1 + smooth) * np.exp(-smooth)) / 2


def _tiles(places: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    if len(rows) <= TILE:
        return [rows]
    order = rows[places[rows, np.ptp(places[rows], axis=0).argmax()].argsort(kind="stable")]
    return [tile for half in np.array_split(order, 2) for tile in _tiles(places, half)]


class Fields:
    """Predicts each column of `values`, (n, k), from its values at `places`, (n, d)."""

    def __init__(self, places: np.ndarray, values: np.ndarray) -> None:
        self._places, self._tree, self._mean = places, KDTree(places), values.mean(axis=0)
        self._values, count = values - self._mean, len(places)
        gaps = self._tree.query(places, [min(4, count)])[0]
        spacing = float(np.median(gaps)) or 1.0
        self._tile_of, self._rows = np.zeros(count, dtype=int), [np.arange(count)]
        if count > WHOLE:
            tiles = _tiles(places, self._rows.pop())
            for number, tile in enumerate(tiles):
                self._tile_of[tile] = number
                distances = cdist(places[tile], places).min(axis=0)
                self._rows.append(np.sort(distances.argsort(kind="stable")[:AROUND]))
        sample = self._rows[:: -(-len(self._rows) // 4)]
        misfit, volume = np.zeros((2, len(LENGTHS), len(NUGGETS), values.shape[1]))
        for rows in sample:
            distances = cdist(places[rows], places[rows]) / spacing
            for number, length in enumerate(LENGTHS):
                power, vectors = np.linalg.eigh(_kernel(distances / length))
                power = power + NUGGETS[:, None]
                misfit[number] += (1 / power) @ np.square(vectors.T @ self._values[rows])
                volume[number] += np.log(power).sum(axis=1)[:, None]
        used = sum(map(len, sample))
        cost = (used * np.log(misfit + 1e-300) + volume).reshape(len(LENGTHS) * len(NUGGETS), -1)
        self._choice, self._lengths = cost.argmin(axis=0), LENGTHS * spacing
        self._scale = misfit.reshape(cost.shape)[self._choice, np.arange(cost.shape[1])] / used

    def __call__(self, places: np.ndarray, *, sd: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of each quantity, (m, k) each."""
        mean, variance = np.zeros((2, len(places), len(self._mean)))
        tile_of = self._tile_of[self._tree.query(places)[1]]
        for tile in np.unique(tile_of):
            rows, wanted = self._rows[tile], np.flatnonzero(tile_of == tile)
            own = self._places[rows]
            for choice in np.unique(self._choice):
                length, nugget = divmod(choice, len(NUGGETS))
                length, columns = self._lengths[length], np.flatnonzero(self._choice == choice)
                gram = _kernel(cdist(own, own) / length) + NUGGETS[nugget] * np.eye(len(own))
                factor = cho_factor(gram, lower=True)
                weights = cho_solve(factor, self._values[np.ix_(rows, columns)])
                for piece in np.array_split(wanted, -(-len(wanted) // PIECE)):
                    cross = _kernel(cdist(places[piece], own) / length)
                    mean[np.ix_(piece, columns)] = cross @ weights
                    if sd:
                        known = np.square(solve_triangular(factor[0], cross.T, lower=True)).sum(0)
                        variance[np.ix_(piece, columns)] = (2 - known + NUGGETS[nugget])[:, None]
        return mean + self._mean, np.sqrt(np.maximum(variance, 0) * self._scale)
