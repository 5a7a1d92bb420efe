"""What a fitter is: it turns data into hyperparameter samples, saved as plain arrays."""

import zlib
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.optimize import minimize
from torch import Tensor

from ...common.options import Options
from ..spaces import Space
from .layers import Layers
from .posterior import Data, groups, log_likelihood
from .priors import Prior, Stationary
from .survey import Survey

Arrays = dict[str, np.ndarray]


class Warp:
    """Standardises values. A subclass may bend them too, but must keep their order."""

    def __init__(self, values: np.ndarray) -> None:
        size = float(np.abs(values).max()) or 1.0
        self.centre = size * float(np.mean(values / size))
        spread = float(np.std(values / size))
        self.spread = size * (spread if spread > 1e-14 else 1.0)

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Measured values on the model's scale."""
        return (values - self.centre) / self.spread

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """The model's values in measured units."""
        return self.centre + self.spread * values


class Fitter(Options):
    """Fits one outcome. Each method must be a function of its arguments alone."""

    warm: ClassVar[bool] = False
    """Whether `fit` goes on from the previous fit. If not, a resume skips all but the last."""
    patch_components: ClassVar[int] = 2
    """How many components of the survey image's patch follow the position in `inputs`."""

    def inputs(self, problem: "FitProblem", points: np.ndarray) -> np.ndarray:
        """What the model sees of each point, (m, d)."""
        space, survey = problem.space, problem.survey
        if survey is None:
            return space.scale(points)
        patches = survey.describe(space.names, points, self.patch_components)
        return np.hstack([space.scale(points), patches])

    def warp(self, values: np.ndarray) -> Warp:
        """The scale on which these values are modelled. Called at every step."""
        return Warp(values)

    def gap(self, rows: int) -> int:
        """The number of steps from a refit on `rows` results to the next."""
        return max(1, rows // 8)

    @abstractmethod
    def fit(
        self, problem: "FitProblem", data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        """The state to save, from at least two rows of data."""

    def prior(self, problem: "FitProblem", state: Arrays) -> Prior:
        """The samples that a saved state stands for."""
        return Stationary(problem.tensor(state["theta"]), problem.model.kernel, problem.model.trend)


class ModelOptions(Options):
    """The options of a Gaussian process, with any fitter. `ModelSettings` names ours."""

    kernel: Literal["matern52", "matern32", "rbf"] = "matern52"
    """How values correlate with distance. Each input has its own length scale."""
    trend: Literal["constant", "linear", "quadratic"] = "constant"
    """The polynomial under the process."""
    fit: Fitter
    device: str = Field(default="cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    """Where the model is computed: `cpu`, `cuda` or `cuda:N`."""


@dataclass(frozen=True, eq=False)
class FitProblem:
    """The part of a search's `Problem` that its models see."""

    space: Space
    """Already restricted to the constraints on inputs."""
    model: ModelOptions
    survey: Survey | None
    seed: int
    tiled: bool = field(default=False, kw_only=True)
    """Whether posteriors are `Tiled`: near enough for results, but never used for a pick."""

    @cached_property
    def layers(self) -> Layers:
        """The survey image at the space's own pixels. Only a problem with a survey has them."""
        assert self.survey is not None
        return Layers(self.survey, self.space)

    def rng(self, step: int, purpose: str) -> np.random.Generator:
        """Random numbers that depend only on the seed, the step and the purpose."""
        return np.random.default_rng([self.seed, step, zlib.crc32(purpose.encode())])

    def tensor(self, array: ArrayLike) -> torch.Tensor:
        """A float64 copy on the model's device."""
        return torch.tensor(
            np.ascontiguousarray(array), dtype=torch.float64, device=self.model.device
        )

    def inputs(self, points: np.ndarray) -> torch.Tensor:
        """What the model sees of each point."""
        return self.tensor(self.model.fit.inputs(self, points))


def maximise(
    build: Callable[[Tensor], Prior],
    centre: np.ndarray,
    spread: np.ndarray,
    data: Data,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """The most probable `theta`, (1, p), for `build(theta)` under independent normal priors."""
    parts = groups(data)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            tensor = data.y.new_tensor(theta[None]).requires_grad_()
            prior = build(tensor)
            fit = torch.stack([log_likelihood(prior, part) for part in parts]).sum()
            (slope,) = torch.autograd.grad(fit, tensor)
        z = (theta - centre) / spread
        return float(z @ z) / 2 - fit.item(), z / spread - slope[0].cpu().numpy()

    bounds = np.column_stack([centre - 5 * spread, centre + 5 * spread])
    options = {"maxiter": 40, "ftol": 1e-4, "gtol": 0.05}
    first = centre if start is None else start.ravel()
    return minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x[
        None
    ]
