"""The MCMC and deep-kernel fitters, and the survey image."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro.infer import MCMC, NUTS

from labscout.search import FITTERS, Box, Grid, Pool, Search, Survey
from labscout.search.model.fitters.deep import network
from labscout.search.model.posterior import Data, Posterior, mix
from labscout.search.model.priors import NOISE_FLOOR, Stationary

SQUARE = Box([(0, 1)] * 2)


def wave(x):
    return np.sin(6 * x[..., 0]) * np.cos(4 * x[..., 1])


def cold_chain(data, draws):
    """Pyro's own warm-up and likelihood, on the same prior."""
    centre, spread = map(torch.tensor, Stationary.hyperprior(2))

    def model():
        prior = Stationary(pyro.sample("theta", dist.Normal(centre, spread).to_event(1))[None])
        features = prior.embed(data.x)
        gram = (
            prior.covariance(features, features) + (prior.noise(data.x) + NOISE_FLOOR).diag_embed()
        )
        pyro.sample("y", dist.MultivariateNormal(prior.mean(data.x)[0], gram[0]), obs=data.y)

    with torch.random.fork_rng():
        torch.manual_seed(0)
        chain = MCMC(NUTS(model), draws, draws // 2, disable_progbar=True)
        chain.run()
    return chain.get_samples()["theta"]


@pytest.mark.parametrize("draws", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_the_warm_chain_agrees_with_a_long_cold_one(draws):
    rng, fitter, state, kept = np.random.default_rng(0), FITTERS["mcmc"](), None, []
    problem, x = Search(SQUARE).problem, rng.random((30, 2))
    y = 2 * wave(x) + rng.normal(0, 0.3, 30)
    data = Data(*map(problem.tensor, (x, y, np.full(30, np.nan))))
    for rows in [10, 15, 20, 25, *[30] * (draws // fitter.samples)]:
        state = fitter.fit(problem, data[:rows], state, rng)
        kept.append(state["theta"])
    warm, cold = problem.tensor(np.vstack(kept[4:])), cold_chain(data, draws)
    tolerance = 6 / draws**0.5
    assert ((warm.mean(0) - cold.mean(0)).abs() < tolerance * cold.std(0)).all()
    assert ((warm.std(0) / cold.std(0)).log().abs() < tolerance).all()
    elsewhere = problem.tensor(rng.random((50, 2)))
    (first, _), (mean, variance) = (
        mix(*Posterior(Stationary(theta), data).moments(elsewhere)) for theta in (warm[:8], cold)
    )
    assert ((first - mean).square() / variance).mean().sqrt() < 0.25


def run(fit, steps, replay=(), checkpoint=None):
    search, points = Search(SQUARE, "sane", 1, 20, 4, model={"fit": fit}), []
    for step in range(steps):
        if checkpoint and checkpoint[0] == step:
            search.restore(*checkpoint)
        points.append(replay[step] if step < len(replay) else search.ask().point)
        search.tell(points[-1], wave(points[-1]))
    return np.array(points), search.checkpoint()


@pytest.mark.parametrize(
    "fit",
    [
        {"kind": "mcmc", "warmup": 5, "samples": 2, "thinning": 2},
        {"kind": "deep", "pretraining": 10, "epochs": 5, "retrain": 2, "linear": True},
    ],
    ids=["mcmc", "deep"],
)
def test_resuming_is_exact_in_threads_and_leaves_the_global_generator_alone(fit):
    before, (points, _), (_, saved) = torch.get_rng_state(), run(fit, 9), run(fit, 6)
    assert all(array.dtype.kind in "fiu" for array in saved[1].values())
    with ThreadPoolExecutor(2) as threads:
        for again, _ in threads.map(lambda c: run(fit, 9, points[:7], c), [None, saved]):
            assert np.array_equal(again, points)
    assert torch.equal(before, torch.get_rng_state())


def plane_in_twenty_inputs():
    rng = np.random.default_rng(0)
    hidden = rng.uniform(-1, 1, (400, 2))
    return Pool(np.tanh(hidden @ rng.normal(size=(2, 20)))), hidden


def test_the_autoencoder_learns_the_candidates_and_is_retrained_when_due():
    pool, _ = plane_in_twenty_inputs()
    search, states = (
        Search(pool, "ei", initial=3, model={"fit": {"kind": "deep", "retrain": 2}}),
        [],
    )
    for row in range(5):
        search.tell(pool.points[row], row)
        if row >= 2:
            search.refit()
            states.append(search.checkpoint()[1])
    assert np.array_equal(states[0]["0.encoder"], states[1]["0.encoder"])
    x, errors = torch.tensor(2 * pool.scale(pool.points) - 1), []
    for state in states[::2]:
        code = network(torch.tensor(state["0.encoder"]), [20, 64, 64, 2], x)
        errors.append((network(torch.tensor(state["0.decoder"]), [2, 64, 64, 20], code) - x).var())
    assert errors[1] < errors[0] < 0.05 * x.var()


@pytest.mark.parametrize("linear", [False, True])
def test_a_deep_kernel_predicts_unmeasured_candidates(linear):
    pool, hidden = plane_in_twenty_inputs()
    values = hidden[:, 0] + hidden[:, 1] ** 2
    search = Search(pool, "ei", model={"fit": {"kind": "deep", "linear": linear}})
    search.warm_start(pool.points[:40], values[:40])
    assert np.std(search.predict(pool.points)[0] - values) < 0.2 * values.std()


def grains():
    """Values that change from pixel to pixel, and an image of them on a tilted background."""
    axis, values = np.arange(16.0), np.random.default_rng(0).random((16, 16))
    image = np.kron(values, np.ones((20, 20)))[::-1] + np.linspace(0, 9, 320)
    survey = Survey(image, {"x": (-0.5, 15.5), "y": (15.5, -0.5)}, patch=0.03)
    return Grid({"x": axis, "y": axis}), values.ravel(), survey


@pytest.mark.parametrize("fit", FITTERS)
def test_a_survey_image_lets_every_model_see_what_positions_cannot(fit):
    grid, values, survey = grains()
    errors = []
    for seen in (None, survey):
        search = Search(grid, "ei", model={"fit": fit}, survey=seen)
        search.warm_start(grid.points[::7], values[::7])
        errors.append(np.std(search.predict(grid.points)[0] - values))
    assert errors[1] < 0.5 * errors[0]


@pytest.mark.parametrize("kind", ["discover", "sane", "ballet", "optimize", "map"])
def test_strategies_take_a_survey_image(kind):
    grid, values, survey = grains()
    search = Search(grid, kind, survey=survey, initial=20)
    for _ in range(22):
        search.tell(pick := search.ask(), values[pick.index])
    assert np.corrcoef(search.predict(grid.points)[0], values)[0, 1] > 0.7


def test_a_survey_is_neutral_beyond_its_edges_and_where_it_is_flat():
    image = np.random.default_rng(0).random((9, 7, 3))
    image[2, 2] = np.nan
    extent, points = {"y": (0, 1), "x": (0, 1)}, np.array([[0.3, 0.4], [1.2, 0.4]])
    inside, outside = Survey(image, extent).describe(["x", "y"], points, 3)
    assert np.abs(inside - 0.5).max() > 0.01
    assert outside.tolist() == [0.5] * 3
    flat = Survey(np.full((5, 1), 200, dtype=np.uint8), extent).describe(["x", "y"], points, 3)
    assert flat == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("image", "edges", "patch", "message"),
    [
        (np.ones(4), (0, 1), 0.1, "shape"),
        (np.ones((4, 4, 90)), (0, 1), 0.1, "4 channels"),
        (np.full((4, 4), np.nan), (0, 1), 0.1, "no finite value"),
        (np.ones((4, 4)), (1, 1), 0.1, "different edges"),
        (np.ones((4, 4)), (0, 1), 8, "share of the image"),
    ],
)
def test_a_bad_survey_is_refused(image, edges, patch, message):
    with pytest.raises(ValueError, match=message):
        Survey(image, {"x": (0, 1), "y": edges}, patch)
