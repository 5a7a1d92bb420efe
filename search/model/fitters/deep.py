"""A deep-kernel process: a network, pre-trained as an autoencoder, under a kernel."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from ..fitter import Arrays, FitProblem, Fitter
from ..posterior import Data, groups, log_likelihood
from ..priors import Prior, Stationary

UNLABELLED, BATCH = 2048, 64
"""The number of candidates that the autoencoder learns from, and how many at a time."""
KERNEL_RATE = 0.1
"""The learning rate of the kernel's hyperparameters, which are logarithms."""


def random_weights(widths: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """A network's weights in one vector: for each layer, its matrix and then its biases."""
    layers = [rng.uniform(-1, 1, (a + 1) * b) * math.sqrt(3 / a) for a, b in pairwise(widths)]
    return np.concatenate(layers)


def network(weights: Tensor, widths: Sequence[int], x: Tensor) -> Tensor:
    """A perceptron with leaky ReLUs between its layers."""
    layers = weights.split([(a + 1) * b for a, b in pairwise(widths)])
    for depth, (layer, width) in enumerate(zip(layers, widths[1:], strict=True)):
        matrix, bias = layer.view(-1, width).split([x.shape[1], 1])
        x = torch.addmm(bias, torch.nn.functional.leaky_relu(x) if depth else x, matrix)
    return x


def descend(loss: Callable[[], Tensor], rates: dict[Tensor, float], steps: int) -> None:
    """Lower `loss` by Adam, changing each tensor in place at its own learning rate."""
    parameters = [{"params": [p.requires_grad_()], "lr": rate} for p, rate in rates.items()]
    adam = torch.optim.Adam(parameters, fused=True)
    with torch.enable_grad():
        for _ in range(steps):
            adam.zero_grad()
            loss().backward()
            adam.step()


class Latent(Stationary):
    """A trend and a kernel on what `encode` makes of the inputs."""

    def __init__(
        self, encode: Callable[[Tensor], Tensor], theta: Tensor, kernel: str, trend: str
    ) -> None:
        super().__init__(theta, kernel, trend)
        self._encode = encode

    def embed(self, x: Tensor) -> Tensor:
        return super().embed(self._encode(x))

    def mean(self, x: Tensor) -> Tensor:
        return super().mean(self._encode(x) if self.coefficients.shape[1] > 1 else x)


class LatentLinear(Latent):
    """The same with a linear kernel."""

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        return self.signal[:, None] * (1 + a @ b.mT)

    def variance(self, a: Tensor) -> Tensor:
        return self.signal * (1 + a.square().sum(2))


class Deep(Fitter):
    """Learns a few features of the inputs with a network, and puts the kernel on those."""

    warm: ClassVar[bool] = True
    patch_components: ClassVar[int] = 16

    kind: Literal["deep"] = "deep"
    """Selects this fitter."""
    layers: tuple[PositiveInt, ...] = (64, 64)
    """The widths of the hidden layers."""
    latent: PositiveInt = 2
    """The number of features that the kernel sees."""
    linear: bool = False
    """Whether the kernel on top is linear, rather than the model's `kernel`."""
    epochs: PositiveInt = 30
    """The training steps at each refit, which starts from the autoencoder's weights."""
    rate: PositiveFloat = 0.003
    """The network's learning rate."""
    pretraining: PositiveInt = 100
    """The training steps of the autoencoder, each on 64 candidates."""
    retrain: PositiveInt = 50
    """The autoencoder trains further, on new candidates, after this many more results."""

    def _prior(self, problem: FitProblem, weights: Tensor, theta: Tensor) -> Prior:
        def encode(x: Tensor) -> Tensor:
            return 0.5 + network(weights, [x.shape[1], *self.layers, self.latent], 2 * x - 1) / 4

        top = LatentLinear if self.linear else Latent
        return top(encode, theta, problem.model.kernel, problem.model.trend)

    def prior(self, problem: FitProblem, state: Arrays) -> Prior:
        weights, theta = problem.tensor(state["weights"]), problem.tensor(state["theta"])
        return self._prior(problem, weights, theta)

    def _pretrain(
        self, problem: FitProblem, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        """Train the autoencoder, holding its code near zero mean and unit variance."""
        x = 2 * problem.inputs(problem.space.spread(UNLABELLED, rng)) - 1
        down = [x.shape[1], *self.layers, self.latent]
        encoder = problem.tensor(previous["encoder"] if previous else random_weights(down, rng))
        up = down[::-1]
        decoder = problem.tensor(previous["decoder"] if previous else random_weights(up, rng))

        def loss() -> Tensor:
            batch = x[rng.integers(len(x), size=BATCH)]
            code = network(encoder, down, batch)
            drift = code.mean(0).square() + (code.var(0) - 1).square()
            return (network(decoder, up, code) - batch).square().mean() + 0.01 * drift.mean()

        descend(loss, {encoder: self.rate, decoder: self.rate}, self.pretraining)
        return {"encoder": encoder.numpy(force=True), "decoder": decoder.numpy(force=True)}

    def fit(
        self, problem: FitProblem, data: Data, previous: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        if previous is None or len(data) >= previous["rows"].item() + self.retrain:
            previous = self._pretrain(problem, previous, rng) | {"rows": np.array([len(data)])}
        centre, spread = map(
            problem.tensor, Stationary.hyperprior(self.latent, problem.model.trend)
        )
        weights, theta = problem.tensor(previous["encoder"]), centre[None].clone()
        parts = groups(data)

        def loss() -> Tensor:
            prior = self._prior(problem, weights, theta)
            fit = torch.cat([log_likelihood(prior, part) for part in parts]).sum()
            return 0.5 * ((theta - centre) / spread).square().sum() - fit

        descend(loss, {weights: self.rate, theta: KERNEL_RATE}, self.epochs)
        return previous | {"weights": weights.numpy(force=True), "theta": theta.numpy(force=True)}
