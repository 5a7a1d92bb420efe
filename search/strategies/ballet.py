"""BALLET (Zhang et al., ICML 2023): a global model marks a region of interest, and a local model
fitted inside it helps to pick there."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ..model.fitter import Warp
from ..model.fitters import Auto, Deep
from ..model.posterior import Data, Posterior, mix
from ..model.settings import ModelSettings
from ..model.survey import Survey
from ..spaces import Space
from ..view import View
from .base import Strategy

FEWEST = 10
"""The local model sees at least this many results: those with the highest upper bounds."""
KNOWN = 0.1
"""Candidates less uncertain than this, in standard deviations of the values, count as known."""
JOINT = 1000
"""A Thompson sample covers at most this many candidates: those with the highest upper bounds."""
HOPE = 3.0
"""A region that is too large keeps the candidates with the highest mean plus this many sd."""
LEADING = 0.05
"""This part of its share goes to the highest means instead, which keeps the best results in it."""
PAPER = {"variant": "ici", "filter": 0.2, "share": 1.0, "delta": 0.2}


@dataclass(frozen=True)
class Limits:
    """What the global model must say of a point in the region of interest."""

    width: float
    """The half-width of the bounds, in standard deviations."""
    level: float
    """The largest lower bound, which the point's upper bound must reach."""
    hopeful: float = -np.inf
    """To keep the region to its share, `mean + HOPE * sd` must also reach this."""
    leading: float = -np.inf
    """A mean that reaches this will do instead."""

    def holds(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """Which points lie in the region."""
        kept = (mean + HOPE * sd >= self.hopeful) | (mean >= self.leading)
        return kept & (mean + self.width * sd >= self.level)


@dataclass(frozen=True)
class Bounds:
    """Both models' confidence intervals at the candidates `where`, on the global model's scale."""

    view: View
    where: np.ndarray
    inside: Data
    """The results that the local model learns from."""
    width: float
    """In standard deviations."""

    @cached_property
    def _local(self) -> tuple[Posterior, Warp]:
        problem, data, state = self.view.problem, self.inside, self.view.belief.state
        warp = Warp(data.y.numpy(force=True))
        y = (data.y - warp.centre) / warp.spread
        extra = None if data.extra is None else data.extra / warp.spread**2
        data = Data(data.x, y, data.noise / warp.spread**2, extra)
        if len(data) > 1:
            state = problem.model.fit.fit(problem, data, state, self.view.rng("local"))
        return Posterior(problem.model.fit.prior(problem, state), data), warp

    @cached_property
    def local(self) -> tuple[np.ndarray, np.ndarray]:
        posterior, warp = self._local
        mean, variance = mix(*posterior.moments(self.view.belief.inputs[self.where]))
        mean, reach = mean.numpy(force=True), self.width * variance.sqrt().numpy(force=True)
        return warp.inverse(mean - reach), warp.inverse(mean + reach)

    @cached_property
    def shared(self) -> tuple[np.ndarray, np.ndarray]:
        """The intersection of the two. Where it is empty, its upper end is below its lower."""
        belief, (low, high) = self.view.belief, self.local
        mean, reach = belief.mean[self.where], self.width * belief.sd[self.where]
        return np.maximum(low, mean - reach), np.minimum(high, mean + reach)

    def thompson(self) -> np.ndarray:
        """A draw of the local model."""
        top = np.argsort(-self.local[1], kind="stable")[:JOINT]
        draw = self._local[0].draw(self.view.belief.inputs[self.where[top]], 1, self.view.rng())
        values = np.full(len(self.where), float(draw.min()))
        values[top] = draw[0].numpy(force=True)
        return values


VARIANTS = {
    "ici": (lambda b: b.shared[1] - b.shared[0], "widest overlap of the two models' intervals"),
    "iucb": (lambda b: b.shared[1], "highest upper bound that both models allow"),
    "rci": (lambda b: b.local[1] - b.local[0], "widest interval of the local model"),
    "rts": (Bounds.thompson, "top of a random draw of the local model"),
}


class Ballet(Strategy):
    """Looks for the single best point, inside a region of interest that it learns."""

    kind: Literal["ballet"] = "ballet"
    """Selects this strategy."""
    paper: bool = False
    """Takes the published setting as the defaults: a deep kernel with one latent input,
    `variant: ici`, `filter: 0.2`, `share: 1` and `delta: 0.2`."""
    variant: Literal["ici", "iucb", "rci", "rts"] = "iucb"
    """The score inside the region: the width of both models' intersected intervals, the smaller
    of their upper bounds, the width of the local interval, or a local Thompson sample."""
    filter: PositiveFloat = 6.0
    """The bounds that define the region lie this many standard deviations from the mean."""
    share: float = Field(default=0.39, gt=0, le=1)
    """The region holds at most this share of the candidates: those that could be highest."""
    delta: float | None = Field(default=None, gt=0, lt=1)
    """The chance allowed for the scores' intervals to miss the truth, anywhere at any step.
    Without it, they reach two standard deviations from the mean."""

    @model_validator(mode="before")
    @classmethod
    def _published(cls, options: Any) -> Any:
        return PAPER | options if isinstance(options, dict) and options.get("paper") else options

    def model(self, space: Space, survey: Survey | None) -> ModelSettings:
        if self.paper:
            return ModelSettings(kernel="rbf", fit=Deep(latent=1))
        return ModelSettings(kernel="matern32", fit=Auto())

    def _region(self, view: View) -> Limits:
        """The region's limits. Its width doubles while it holds nothing unknown or promising."""
        mean, sd = view.belief.mean, view.belief.sd
        viable = view.viable | ~view.viable.any()
        parts = [(mean + HOPE * sd, 1 - LEADING), (mean, LEADING)] if self.share < 1 else []
        caps = [np.quantile(v[viable], 1 - part * self.share, method="higher") for v, part in parts]
        worthy = view.open & viable & ((sd > KNOWN) | (mean > view.best))
        widths = self.filter * 2.0 ** np.arange(8)
        regions = [Limits(width, (mean - width * sd)[viable].max(), *caps) for width in widths]
        return next((r for r in regions if r.holds(mean, sd)[worthy].any()), regions[-1])

    def interest(self, view: View) -> np.ndarray:
        return view.once(self._region).holds(view.belief.mean, view.belief.sd)

    def width(self, view: View) -> float:
        """The half-width of the scores' intervals in standard deviations: the root of beta."""
        if self.delta is None:
            return 2.0
        space, t = view.problem.space, max(1, view.step - view.initial + 1)
        size = len(space.candidates or view.candidates)
        return math.sqrt(2 * math.log(2 * size * (math.pi * t) ** 2 / (6 * self.delta)))

    def score(self, view: View, where: np.ndarray) -> np.ndarray:
        if len(where) == 1:
            return np.ones(1)
        posterior, region = view.belief.posterior, view.once(self._region)
        mean, variance = (m.numpy(force=True) for m in mix(*posterior.moments(posterior.data.x)))
        sd = np.sqrt(variance)
        held = region.holds(mean, sd)
        order = np.lexsort([-(mean + min(region.width, HOPE) * sd), ~held])
        inside = posterior.data[order[: max(FEWEST, held.sum())]]
        scores = VARIANTS[self.variant][0](Bounds(view, where, inside, self.width(view)))
        return scores - min(scores.min(), 0)

    def reason(self, view: View, position: int) -> str:
        size = (self.interest(view) & view.open).sum()
        return f"{VARIANTS[self.variant][1]}; region of interest of size {size}"
