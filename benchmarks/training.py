"""Trains the networks in `search/regions/weights`, on simulated samples alone.

Run `python -m benchmarks.training` after changing the inputs, the model or the samples.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from labscout.search.regions.networks import Network, evaluate
from labscout.search.regions.peaks import unfound_inputs

from .episodes import progress_examples, region_examples

FIRST = 10_000
"""The first sample trained on. The calibration benchmark uses lower numbers."""


def fit(
    names: tuple[str, ...],
    inputs: np.ndarray,
    targets: np.ndarray,
    loss: Callable[[Tensor, Tensor], Tensor],
    sizes: list[int],
    steps: int,
    batch: int = 64,
) -> Network:
    """A network with layers of these sizes, the outputs last, fitted to (examples, ..., inputs)."""
    torch.manual_seed(0)
    some = inputs[:: 1 + len(inputs) // 5000].reshape(-1, inputs.shape[-1]).astype(np.float32)
    limits = np.quantile(some, [0.0005, 0.9995], axis=0).astype(np.float32)
    centre, spread = some.mean(axis=0), some.std(axis=0) + 1e-3
    linear = [nn.Linear(*pair) for pair in pairwise([len(centre), *sizes])]
    model = nn.Sequential(*[part for layer in linear for part in (layer, nn.ReLU())][:-1])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    x, y, low, high, shift, scale = map(
        torch.from_numpy, (inputs, targets, *limits, centre, spread)
    )
    for rows in torch.randint(len(x), (steps, batch)):
        optimiser.zero_grad()
        loss(model((x[rows].float().clamp(low, high) - shift) / scale), y[rows].float()).backward()
        optimiser.step()
        schedule.step()
    layers = [torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in linear]
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= centre @ layers[0][:-1]
    return Network(names, limits, layers)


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
        table, targets = (
            np.array([x.table for x, _ in examples]),
            np.array([y for _, y in examples]),
        )
        names = examples[0][0].names
        policy = fit(names, table, targets, poisson, [48, 24, 3], 8 * (first - FIRST))
        policy.save("progress")


def train_regions(samples: int = 600) -> None:
    """Whether a peak is real; then its value's interval, and whether any region is unfound."""
    seeds = range(2 * FIRST, 2 * FIRST + samples)
    moments = [moment for seed in seeds for moment in region_examples(seed)]
    peaks, rooms, labels, unfound = zip(*moments, strict=True)
    names, every = peaks[0].names, np.vstack([inputs.table for inputs in peaks])
    facts, errors = np.hsplit(np.vstack(labels), [2])
    fit(names, every, facts, cross_entropy, [32, 16, 2], 3 * samples, 512).save("real")
    chances = [expit(evaluate("real", inputs)) for inputs in peaks]
    likely = np.vstack(chances)[:, 0] > 0.4
    fit(names, every[likely], errors[likely], pinball, [8, 2], samples, 512).save("interval")
    rows = list(map(unfound_inputs, rooms, chances))
    table, targets = np.vstack([row.table for row in rows]), np.array(unfound)[:, None]
    fit(rows[0].names, table, targets, cross_entropy, [8, 1], samples, 512).save("unfound")


if __name__ == "__main__":
    train_progress()
    train_regions()
