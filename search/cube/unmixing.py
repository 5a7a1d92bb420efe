"""Find the distinct spectra of which all the others are mixtures.

They are the extreme spectra, found by successive projection. One counts only if it stands above
the noise and a second measurement bears it out.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from ...common.mixture import Mixture
from .axes import above_noise, channel_noise, principal_axes
from .background import baselines
from .cleaning import Table
from .lines import series

MOST = 12
RANK = 30
BLANK = 0.25
"""The mixture's `blank`, as a share of a strong spectrum's signal."""
DISTINCT = 0.4
"""A component differs from any mixture of the others by this share of the spectra's spread."""
FAINT, RARE = 0.12, 4.0
"""The first share is enough, if that is the second times what nine spectra in ten have of it."""
SIGNIFICANT = 4.0
"""It also differs by this many standard deviations more than noise would."""
ALIKE = 0.7
"""The least cosine between what is new in a spectrum and in the one that bears it out."""
OUTSIDE = 1.5
"""A spectrum that only needs negative amounts of others must differ this much more."""
ODD = 5.0
"""A background makes a misfit if it lies this many times as far out as 85% of the others."""
TRIED = 48
"""How many of the most unlike spectra are tried for each component."""
AVERAGED = 8
"""The most spectra that are averaged to give a component's."""


@dataclass(frozen=True)
class Unmixing:
    """The components of a table, and how well they explain each of its rows."""

    mixture: Mixture
    purest: np.ndarray
    """The position in the table of each component's purest spectrum."""
    spectra: np.ndarray
    """(components, channels): each component's spectrum there."""
    amounts: np.ndarray
    """(n, components)."""
    misfit: np.ndarray
    """What the mixture leaves of each row, over the most that is put down to noise or variety."""


class _Cloud:
    """Spectra as points in the few dimensions that hold signal, with the blank as one more."""

    def __init__(self, compared: np.ndarray, least_rank: int, photon: float) -> None:
        """`photon` is the size of one count in sparse spectra, and else 0."""
        self._lone = np.zeros(len(compared), dtype=bool)
        """The points that were taken for corners, but that no other bears out."""
        mean = compared.mean(axis=0)
        centred = compared - mean
        axes, self.noise = above_noise(centred, RANK)
        spread = float(np.sqrt(np.square(centred @ axes.T).sum(axis=1).mean()))
        if len(axes) < least_rank:
            axes = principal_axes(centred, least_rank)
        self.axes = np.linalg.qr(np.vstack([axes, mean]).T).Q
        points = compared @ self.axes
        self.blank = BLANK * float(np.quantile(np.linalg.norm(points, axis=1), 0.95)) or 1.0
        self.points = np.column_stack([points, np.full(len(points), self.blank)])
        middle, sizes = self.points.mean(axis=0), np.linalg.norm(self.points, axis=1)
        size = max(np.linalg.norm(middle), np.median(sizes))
        along = self.points @ middle / np.linalg.norm(middle)
        self.brightness = np.maximum(along, sizes / 2) / size
        # Directions that were fitted to the noise hold more of it than any other.
        fitted = np.sqrt(1 + compared.shape[1] / len(compared))
        self.by_chance = self.noise * (fitted * np.sqrt(len(axes)) + SIGNIFICANT)
        self.by_chance = np.clip(SIGNIFICANT * photon, self.by_chance, 4 * self.by_chance)
        spread = np.maximum(spread * np.maximum(self.brightness, 1), 1e-3 * size)
        self.bar = np.maximum(self.by_chance, DISTINCT * spread)
        self.low_bar = np.maximum(self.by_chance, FAINT * spread)

    def beyond(self, corners: list[int]) -> np.ndarray:
        """What is left of each point that no sum of these points gives."""
        span = np.linalg.qr(self.points[corners].T).Q
        return self.points - self.points @ span @ span.T

    def _stand_out(self, left: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Which of the `tried` points have enough `left`, with another point to bear it out."""
        sizes = np.linalg.norm(left, axis=1)
        own = np.maximum(sizes[tried], 1e-300)
        along = left[tried] @ left.T / own[:, None]
        usual = np.quantile(np.abs(along) / self.brightness, 0.9, axis=1)
        is_rare = own / self.brightness[tried] > RARE * usual
        bar, each = np.where(is_rare[:, None], self.low_bar, self.bar), np.arange(len(tried))
        along[each, tried] = 0
        bears_out = (along > ALIKE * sizes) & (along > np.maximum(self.by_chance, bar / 2))
        return (bears_out & (along > own[:, None] / 20)).any(axis=1) & (own > bar[each, tried])

    def extreme(self, left: np.ndarray, *, any_will_do: bool = False) -> int | None:
        """The purest of the points that stand out by what is `left` of them."""
        sizes = np.linalg.norm(left, axis=1)
        purity = (sizes - self.by_chance / 2) / self.brightness
        tried = np.flatnonzero((sizes > self.low_bar) & ~self._lone)
        tried = tried[np.argsort(-purity[tried], kind="stable")[:TRIED]]
        if (found := self._stand_out(left, tried)).any():
            return int(tried[found.argmax()])
        return int((sizes / self.brightness).argmax()) if any_will_do else None

    def corners(self, count: int | None) -> list[int]:
        """The positions of the extreme points: `count` of them, or as many as are distinct."""
        middle = self.points.mean(axis=0)
        corners = [int(np.linalg.norm(self.points - middle, axis=1).argmin())]
        for _ in range(MOST):
            corners = self._improved(self._improved(self._spanning(corners, count)))
            if count or (lone := self._first_lone(corners)) is None:
                break
            self._lone[lone] = True
            corners.remove(lone)
        corners = self._spanning(corners, count)  # An exchange may have left a rare species out.
        corners = corners if count else self._distinct_in_shape(corners)
        return self._enclosing(corners, count)

    def _spanning(self, corners: list[int], count: int | None) -> list[int]:
        """With more corners, while some point stands out from all sums of them."""
        while len(corners) < min(count or MOST, self.points.shape[1]):
            new = self.extreme(self.beyond(corners), any_will_do=count is not None)
            if new is None or new in corners:
                break
            corners = self._improved([*corners, new]) if len(corners) == 1 else [*corners, new]
        return corners

    def _first_lone(self, corners: list[int]) -> int | None:
        """A corner that no longer stands out beside the others, if there is one."""
        for corner in reversed(corners) if len(corners) > 1 else ():
            left = self.beyond([one for one in corners if one != corner])
            if not self._stand_out(left, np.array([corner]))[0]:
                return corner
        return None

    def _distinct_in_shape(self, corners: list[int]) -> list[int]:
        """Without the corners that are only brighter or dimmer, short of blank, than the others."""
        shapes, corners = self.points[:, :-1], list(corners)
        for corner in sorted(corners, key=lambda one: self.brightness[one]):
            others = [one for one in corners if one != corner]
            if others and np.linalg.norm(shapes[corner]) > self.blank:
                size = np.abs(shapes[corners]).max()
                left = size * nnls(shapes[others].T / size, shapes[corner] / size, maxiter=999)[1]
                if left < self.low_bar[corner]:
                    corners = others
        return corners

    def _enclosing(self, corners: list[int], count: int | None) -> list[int]:
        """With more corners, while some points would need a negative amount of one.

        Projection cannot find these, nor more corners than a short spectrum has channels.
        """
        shapes, corners = self.points[:, :-1], list(corners)
        left, size = shapes.copy(), np.abs(shapes).max() or 1.0
        while len(corners) < (count or MOST):
            own, sizes = shapes[corners].T / size, np.linalg.norm(left, axis=1)
            for row in np.flatnonzero(sizes > (0 if count else self.low_bar)):
                amounts = nnls(own, shapes[row] / size, maxiter=999)[0]
                left[row] = shapes[row] - size * own @ amounts
            new = self.extreme(left / OUTSIDE, any_will_do=count is not None)
            if new is None or new in corners:
                break
            corners.append(new)
        return corners

    def _improved(self, corners: list[int]) -> list[int]:
        """Each corner exchanged for the point that lies furthest out on its side of the others."""
        corners = list(corners)
        for place in range(len(corners) if len(corners) > 1 else 0):
            left = self.beyond(corners[:place] + corners[place + 1 :])
            own = left[corners[place]] / (np.linalg.norm(left[corners[place]]) or 1)
            along = left @ own
            same_side = along > ALIKE * np.linalg.norm(left, axis=1)
            better = self.extreme(np.outer(along * same_side, own))
            corners[place] = corners[place] if better is None else better
        return corners

    def like(self, corner: int) -> np.ndarray:
        """The points that differ from a corner by no more than noise, the nearest first."""
        distances = np.linalg.norm(self.points - self.points[corner], axis=1)
        near = np.argsort(distances, kind="stable")[:AVERAGED]
        return near[distances[near] <= self.by_chance[corner]]


def unmix(table: Table, drifting: np.ndarray, count: int | None) -> Unmixing:
    """The components of a table, from whose spectra the `drifting` part was taken."""
    values = table.values
    free = np.vstack([baselines(values), principal_axes(drifting, 3)])
    empty = Mixture(values[:0], table.rows[:0], free, channel_noise(values, table.places), 0.0)
    compared = empty.compared(values)
    is_sparse = 0 < np.count_nonzero(values > 0) < values.size / 2 and table.non_negative
    photon = float(np.quantile(values[values > 0], 0.1)) if is_sparse else 0.0
    cloud = _Cloud(compared, (count or 1) - 1, photon)
    corners = cloud.corners(count)
    spectra = _denoised(values, cloud, corners)
    spectra = np.maximum(spectra, 0) if table.non_negative else spectra
    owners = np.arange(len(corners)) if count else series(spectra)
    mixture = replace(empty, spectra=spectra, owners=owners, blank=cloud.blank)
    amounts = mixture.forms(values)
    left = compared - (amounts @ mixture.compared(spectra)).astype(compared.dtype)
    inside = np.linalg.norm(left @ cloud.axes, axis=1)
    rest = np.maximum(np.square(left).sum(axis=1) - np.square(inside), 0)
    # Beyond the cloud's few dimensions, only what is smooth along the spectrum is no noise.
    rough = np.square(np.diff(left, axis=1)).sum(axis=1) / 2
    unseen = np.maximum(rest - 2 * np.maximum(rough, np.median(rest)), 0)
    sizes = np.sqrt(np.square(inside) + unseen) / cloud.bar
    misfit = sizes / max(1.5, 4 * float(np.median(sizes)))
    misfit = np.maximum(misfit, _odd_background(mixture, values, amounts, cloud.bar))
    usual = (np.eye(owners.max() + 1)[owners].T * (1 + amounts.sum(axis=0))).argmax(axis=1)
    purest = np.array(corners)[usual]
    return Unmixing(mixture, purest, spectra[usual], mixture.summed(amounts), misfit)


def _odd_background(
    mixture: Mixture, values: np.ndarray, amounts: np.ndarray, bar: np.ndarray
) -> np.ndarray:
    """How far each row's background lies from the usual one, over the most that is allowed."""
    own = mixture.background(values) - amounts @ mixture.background(mixture.spectra)
    sizes = np.linalg.norm(own - np.median(own, axis=0), axis=1)
    return sizes / (ODD * np.maximum(np.quantile(sizes, 0.85), bar))


def _denoised(values: np.ndarray, cloud: _Cloud, corners: list[int]) -> np.ndarray:
    """Each corner's spectrum, as all spectra together give it at that place in the cloud."""
    terms = np.column_stack([np.ones(len(values)), cloud.points[:, :-1]])
    weights = 1 / np.maximum(cloud.noise, cloud.noise.max() * 1e-3 + 1e-30)
    alike = map(cloud.like, corners)
    wanted = np.array([np.average(terms[rows], 0, np.square(weights[rows])) for rows in alike])
    return (wanted @ np.linalg.pinv(terms * weights[:, None], rcond=1e-6) * weights) @ values
