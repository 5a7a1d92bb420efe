"""Trains the networks in `search/networks`, on simulated samples alone.

Run `python -m benchmarks.training` after changing the clues, the model or the samples.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from labscout.search.network import Network, network
from labscout.search.regions import outlook

from .episodes import progress_examples, surveys

FIRST = 10_000
"""The first sample trained on. The calibration benchmark uses lower numbers."""


def fit(
    clues: np.ndarray,
    targets: np.ndarray,
    loss: Callable[[Tensor, Tensor], Tensor],
    sizes: list[int],
    steps: int,
    batch: int = 64,
) -> Network:
    """A network with layers of these sizes, the outputs last, fitted to (examples, ..., clues)."""
    torch.manual_seed(0)
    some = clues[:: 1 + len(clues) // 5000].reshape(-1, clues.shape[-1]).astype(np.float32)
    limits = np.quantile(some, [0.0005, 0.9995], axis=0).astype(np.float32)
    centre, spread = some.mean(axis=0), some.std(axis=0) + 1e-3
    linear = [nn.Linear(*pair) for pair in pairwise([len(centre), *sizes])]
    model = nn.Sequential(*[part for layer in linear for part in (layer, nn.ReLU())][:-1])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    x, y, low, high, shift, scale = map(torch.from_numpy, (clues, targets, *limits, centre, spread))
    for rows in torch.randint(len(x), (steps, batch)):
        optimiser.zero_grad()
        loss(model((x[rows].float().clamp(low, high) - shift) / scale), y[rows].float()).backward()
        optimiser.step()
        schedule.step()
    layers = [torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in linear]
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= centre @ layers[0][:-1]
    return Network(limits, layers)


def poisson(logs: Tensor, targets: Tensor) -> Tensor:
    """The weighted loss of a predicted rate, mostly for its ranking within one moment."""
    progress, weight = targets[..., :-1], targets[..., -1:]
    rate, rank = logs.exp() - progress * logs, -progress * logs.log_softmax(dim=1)
    return (weight * (rate + rank)).mean()


def pinball(ends: Tensor, errors: Tensor) -> Tensor:
    """The loss that is least when the two ends hold the central 95% of the errors."""
    return ((errors - ends) * (torch.tensor([0.025, 0.975]) - (errors < ends).float())).mean()


def train_progress() -> None:
    """In rounds, each searching new samples with the last round's network."""
    policy, examples, first = None, [], FIRST
    for count in (100, 250, 500, 750, 500):
        seeds, first = range(first, first + count), first + count
        examples += [example for seed in seeds for example in progress_examples(seed, policy)]
        table = np.array(examples)
        policy = fit(table[..., :-4], table[..., -4:], poisson, [48, 24, 3], 8 * (first - FIRST))
        policy.save("progress")


def train_regions(samples: int = 600) -> None:
    """Whether a peak is real; then its value's interval, and whether any region is unfound."""
    moments = [moment for seed in range(2 * FIRST, 2 * FIRST + samples) for moment in surveys(seed)]
    clues, overall, labels, unfound = zip(*moments, strict=True)
    every, (facts, errors) = np.vstack(clues), np.hsplit(np.vstack(labels), [2])
    fit(every, facts, cross_entropy, [32, 16, 2], 3 * samples, 512).save("real")
    likely = expit(network("real")(every))[:, 0] > 0.4
    fit(every[likely], errors[likely], pinball, [8, 2], samples, 512).save("interval")
    pairs = zip(overall, clues, strict=True)
    outlooks = np.array([outlook(sample, expit(network("real")(peaks))) for sample, peaks in pairs])
    fit(outlooks, np.array(unfound)[:, None], cross_entropy, [8, 1], samples, 512).save("unfound")


if __name__ == "__main__":
    train_progress()
    train_regions()
