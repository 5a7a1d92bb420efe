"""Trains the networks in `search/regions/weights`, on simulated samples and recorded maps.

Run `python -m benchmarks.training` after changing the inputs, the model or the samples. The
episodes are kept in `benchmarks/results/training`, so that a run that was cut short goes on where
it stopped. Delete that folder first if any of the three has changed.
"""

import multiprocessing
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from labscout.search.regions.networks import Inputs, Network
from labscout.search.regions.peaks import unfound_inputs

from .crops import trainable
from .episodes import IN_CAPS, Examples, progress_examples
from .runs import RESULTS
from .verdicts import region_examples, whole_map_examples

FIRST = 10_000
"""The first sample trained on. The calibration benchmark uses lower numbers."""
ROUNDS = (100, 300, 600)
"""The episodes of each round of training the score."""
JUDGED = 500
"""The episodes behind what is said of regions."""
WHOLE, WEIGHT = 84, 3
"""The further episodes on whole recorded maps, and how many times over each one counts."""
WORKERS = 2
"""The processes that run episodes. Their number does not change the weights."""


def joined(parts: Iterable[Examples]) -> Examples:
    """Examples one after the other. The names of their inputs are the same in all."""
    parts = [part for part in parts if part]
    return {
        key: first if key.endswith("names") else np.concatenate([part[key] for part in parts])
        for key, first in (parts[0] if parts else {}).items()
    }


def examples(name: str, make: Callable[[int], Examples], first: int, count: int) -> Examples:
    """The examples of these episodes, made a hundred at a time unless they are on disk."""
    folder, parts, seeds = RESULTS / "training", [], range(first, first + count)
    folder.mkdir(parents=True, exist_ok=True)
    # Workers are forked anew for each call, so that they search with the newest networks.
    with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
        for start in range(0, len(seeds), 100):
            some = seeds[start : start + 100]
            if not (path := folder / f"{name}-{some[0]}-{some[-1]}.npz").exists():
                np.savez(path, **joined(pool.imap(make, some)))
                print(f"{name}: episodes to {some[-1]}", flush=True)
            with np.load(path) as file:
                parts.append(dict(file))
    return joined(parts)


def fit(
    names: Iterable[str],
    inputs: np.ndarray,
    targets: np.ndarray,
    loss: Callable[[Tensor, Tensor], Tensor],
    sizes: list[int],
    steps: int,
    batch: int = 64,
    decay: float = 0.05,
) -> Network:
    """A network with layers of these sizes, the outputs last, fitted to (examples, ..., inputs)."""
    torch.manual_seed(0)
    some = inputs[:: 1 + len(inputs) // 5000].reshape(-1, inputs.shape[-1]).astype(np.float32)
    limits = np.quantile(some, [0.0005, 0.9995], axis=0).astype(np.float32)
    centre, spread = some.mean(axis=0), some.std(axis=0) + 1e-3
    linear = [nn.Linear(*pair) for pair in pairwise([len(centre), *sizes])]
    model = nn.Sequential(*[part for layer in linear for part in (layer, nn.ReLU())][:-1])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=decay, fused=True)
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
    return Network(tuple(map(str, names)), limits, layers)


def poisson(logs: Tensor, targets: Tensor) -> Tensor:
    """The weighted loss of a predicted rate, mostly for its ranking within one moment."""
    progress, weight = targets[..., :-1], targets[..., -1:]
    rate, rank = logs.exp() - progress * logs, -progress * logs.log_softmax(dim=1)
    return (weight * (rate + rank)).mean()


def pinball(ends: Tensor, errors: Tensor) -> Tensor:
    """The loss that is least when the two ends hold the central 95% of the errors."""
    return ((errors - ends) * (torch.tensor([0.025, 0.975]) - (errors < ends).float())).mean()


def contrast(logs: Tensor, _: Tensor) -> Tensor:
    """The loss of telling each point of a cap from points drawn anywhere, by their odds."""
    inside, anywhere = logs[:, :IN_CAPS], logs[:, IN_CAPS:].logsumexp(dim=1, keepdim=True)
    return (torch.logaddexp(inside, anywhere) - inside).mean()


def fit_score(known: Examples, targets: np.ndarray, steps: int) -> None:
    """Fit and save the network behind the score."""
    learn = partial(fit, known["names"], known["inputs"], targets, poisson, [48, 24, 3])
    learn(steps, decay=0.1).save("progress")


def train_score() -> Examples:
    """The score and the region of interest, in rounds that each search with the last one's."""
    known: Examples = {}
    for first, last in pairwise(FIRST + np.cumsum([0, *ROUNDS])):
        make, steps = partial(progress_examples, learned=bool(known)), 4 * int(last - FIRST)
        known = joined([known, examples("score", make, first, last - first)])
        learn = partial(fit, known["brief_names"], known["brief"], known["targets"], contrast)
        learn([12, 1], steps, decay=0.1).save("interest")
        fit_score(known, known["targets"], steps)
    return known


def finish_score(known: Examples) -> None:
    """Fit the score at length. Simulated samples count for more, or smooth hills are neglected."""
    targets = known["targets"].copy()
    targets[np.isin(known["source"], ["simulated", "grains"]), :, -1] *= 2.5
    fit_score(known, targets, 9000)


def _judged(make: Callable[[int], list[Examples]], seed: int) -> Examples:
    return joined(make(seed))


def _region_episodes() -> Examples:
    return examples("regions", partial(_judged, region_examples), 2 * FIRST, JUDGED)


def fit_real(without: str = "") -> Network:
    """The network that says whether a peak is real, trained `without` any map of one sample."""
    known = _region_episodes()
    whole = examples("whole", partial(_judged, whole_map_examples), 3 * FIRST, WHOLE)
    inputs, labels = (
        np.concatenate([known[key], *WEIGHT * [whole[key][whole["group"] != without]]])
        for key in ("inputs", "labels")
    )
    # The strong decay keeps it from being too sure on kinds of sample that it has not seen.
    return fit(known["names"], inputs, labels[:, :2], cross_entropy, [32, 16, 2], 1000, 512, 2.5)


def train_regions() -> None:
    """Whether a peak is real; then its value's interval, and whether any region is unfound."""
    known, real = _region_episodes(), fit_real()
    names, every, errors = known["names"], known["inputs"], known["labels"][:, 2:]
    real.save("real")
    chances = expit(real(every))
    likely = chances[:, 0] > 0.3
    fit(names, every[likely], errors[likely], pinball, [8, 2], 800, 512).save("interval")
    rooms = (Inputs(tuple(known["room_names"].tolist()), row[None]) for row in known["room"])
    rows = list(map(unfound_inputs, rooms, np.split(chances, known["peaks"].cumsum()[:-1])))
    names, table = rows[0].names, np.vstack([row.table for row in rows])
    fit(names, table, known["missing"], cross_entropy, [12, 1], 1000, 512, 0.3).save("unfound")


if __name__ == "__main__":
    if not trainable():
        raise SystemExit("Training needs the recorded maps, in ../shared/data.")
    torch.set_num_threads(1)
    finish_score(train_score())
    train_regions()
