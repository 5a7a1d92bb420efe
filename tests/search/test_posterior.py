"""The posterior's maths, against GPyTorch and BoTorch."""

import gpytorch
import numpy as np
import pytest
import torch
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel

from labscout.search import Box, Search
from labscout.search.model.fitter import maximise
from labscout.search.model.posterior import Data, Posterior, log_likelihood, mix
from labscout.search.model.priors import NOISE_FLOOR, Stationary

THETA = torch.tensor(
    [[0.3, -3.0, -1.2, -0.6, 0.2, 0.5, -0.4], [-0.2, -2.0, -0.7, -1.5, -0.1, 0.0, 0.3]],
    dtype=torch.float64,
)
REFERENCE = {
    "matern52": lambda: MaternKernel(2.5, ard_num_dims=2),
    "matern32": lambda: MaternKernel(1.5, ard_num_dims=2),
    "rbf": lambda: RBFKernel(ard_num_dims=2),
}


def points(count, seed):
    return torch.tensor(np.random.default_rng(seed).random((count, 2)))


def sample(count=30):
    x = points(count, 0)
    noise = torch.full((count,), torch.nan, dtype=torch.float64)
    noise[::3] = 0.2
    return Data(x, torch.sin(6 * x[:, 0]) + x[:, 1], noise)


class Exact(gpytorch.models.ExactGP):
    def __init__(self, data, theta, kernel):
        noise = torch.where(data.noise.isnan(), theta[1].exp(), data.noise) + NOISE_FLOOR
        super().__init__(data.x, data.y, gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise))
        self.kernel, self.theta = ScaleKernel(REFERENCE[kernel]()).double(), theta
        self.kernel.outputscale = theta[0].exp()
        self.kernel.base_kernel.lengthscale = theta[2:4].exp()

    def forward(self, x):
        trend = self.theta[4] + (2 * x - 1) @ self.theta[5:]
        return gpytorch.distributions.MultivariateNormal(trend, self.kernel(x))


@pytest.mark.parametrize("kernel", REFERENCE)
def test_each_sample_is_gpytorchs_exact_process(kernel):
    data, x, prior = sample(), points(40, 1), Stationary(THETA, kernel, "linear")
    grown = Posterior(prior, data[:7], x, spare=2).given(data)
    for i, theta in enumerate(THETA):
        exact = Exact(data, theta, kernel)
        density = exact.likelihood(exact(data.x)).log_prob(data.y) + 15 * np.log(2 * np.pi)
        torch.testing.assert_close(log_likelihood(prior, data)[i], density)
        expected = exact.eval()(x)
        for mean, variance in (grown.tracked_moments(), grown.moments(x)):
            torch.testing.assert_close(mean[i], expected.mean)
            torch.testing.assert_close(variance[i], expected.variance)
        torch.testing.assert_close(grown.joint(x)[1][i], expected.covariance_matrix)


def test_the_likelihoods_gradient_matches_finite_differences():
    data = sample(12)
    assert torch.autograd.gradcheck(
        lambda theta: log_likelihood(Stationary(theta, "rbf", "linear"), data),
        THETA.clone().requires_grad_(),
    )


def test_draws_have_the_joint_moments():
    posterior, x = Posterior(Stationary(THETA[:1], trend="linear"), sample(8)), points(5, 2)
    draws = posterior.draw(x, 40_000, np.random.default_rng(0))
    mean, covariance = posterior.joint(x)
    torch.testing.assert_close(draws.mean(0), mean[0], atol=0.02, rtol=0)
    torch.testing.assert_close(draws.T.cov(), covariance[0], atol=0.02, rtol=0)


def with_outputs(data, count):
    y = torch.tensor(np.random.default_rng(count).standard_normal((len(data), count)))
    return Data(data.x, y, data.noise)


@pytest.mark.parametrize("samples", [1, 2])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_several_outputs_on_one_factor_are_as_many_separate_posteriors(count, samples, monkeypatch):
    data, x = with_outputs(sample(), count), points(300, 1)
    theta = THETA[:samples].clone().requires_grad_()
    prior, columns = (
        Stationary(theta, trend="linear"),
        [Data(data.x, y, data.noise) for y in data.y.T],
    )
    fits = log_likelihood(prior, data), sum(log_likelihood(prior, column) for column in columns)
    torch.testing.assert_close(*fits)
    slopes = [torch.autograd.grad(fit.sum(), theta, retain_graph=True) for fit in fits]
    torch.testing.assert_close(*slopes)

    def grown(data):
        return Posterior(prior, data[:7], x, spare=2).given(data).expecting(x[:2])

    prior, factored, factor = (
        Stationary(THETA[:samples], trend="linear"),
        [],
        torch.linalg.cholesky_ex,
    )
    monkeypatch.setattr(
        torch.linalg, "cholesky_ex", lambda a: factored.append(a.shape) or factor(a)
    )
    together = grown(data)
    assert factored == [(samples, 7, 7)]
    for i, alone in enumerate(map(grown, columns)):
        for read in (
            Posterior.tracked_moments,
            lambda p: p.moments(x),
            lambda p: mix(*p.moments(x)),
        ):
            torch.testing.assert_close([part[..., i] for part in read(together)], read(alone))
        mean, covariance = together.joint(x[:9])
        torch.testing.assert_close((mean[..., i], covariance), alone.joint(x[:9]))


def test_several_outputs_are_drawn_independently():
    posterior = Posterior(Stationary(THETA[:1], trend="linear"), with_outputs(sample(8), 3))
    draws = posterior.draw(x := points(5, 2), 40_000, np.random.default_rng(0))
    mean, covariance = posterior.joint(x)
    torch.testing.assert_close(draws.mean(0), mean[0], atol=0.02, rtol=0)
    expected = torch.block_diag(*[covariance[0]] * 3)
    torch.testing.assert_close(draws.mT.flatten(1).T.cov(), expected, atol=0.03, rtol=0)
    with pytest.raises(ValueError, match="one output"):
        posterior.as_botorch()


def test_a_pending_point_lowers_the_variance_and_nothing_else():
    x = points(10, 3)
    posterior = Posterior(Stationary(THETA[:1], trend="linear"), sample(8), x, spare=1)
    mean, variance = posterior.tracked_moments()
    hoped_mean, hoped_variance = posterior.expecting(x[:2]).tracked_moments()
    torch.testing.assert_close(hoped_mean, mean)
    assert (hoped_variance[0, :2] < 0.2).all() and (variance[0, :2] > 0.2).all()
    assert torch.equal(posterior.tracked_moments()[1], variance)


@pytest.mark.parametrize("count", [150, 400])
def test_the_fit_recovers_length_scales_and_noise(count):
    x, rng = points(count, 4), np.random.default_rng(4)
    truth = Stationary(torch.tensor([[1, 0.01, 0.1, 0.4, 1]], dtype=torch.float64).log())
    gram = truth.covariance(truth.embed(x), truth.embed(x))[0].numpy() + 0.01 * np.eye(count)
    y = torch.tensor(np.linalg.cholesky(gram) @ rng.standard_normal(count))
    theta = maximise(Stationary, *Stationary.hyperprior(2), Data(x, y, y * torch.nan))
    np.testing.assert_allclose(np.exp(theta[0, 1:4]), [0.01, 0.1, 0.4], rtol=0.4)


def test_botorchs_acquisition_functions_run_on_it():
    from botorch.acquisition import LogExpectedImprovement, qLogExpectedImprovement

    from labscout.search.strategies.ei import expected_improvement

    posterior, x = Posterior(Stationary(THETA[:1], trend="linear"), sample(8)), points(6, 5)
    mean, variance = (moment[0].numpy() for moment in posterior.moments(x))
    single = LogExpectedImprovement(posterior.as_botorch(), best_f=0.5)(x[:, None]).exp()
    np.testing.assert_allclose(single, expected_improvement(mean, variance**0.5, 0.5), rtol=1e-6)
    batch = qLogExpectedImprovement(posterior.as_botorch(), best_f=0.5)(x[None]).exp()
    assert 0.95 * single.max() < batch < single.sum()


def test_given_noise_decides_which_reading_is_believed():
    search = Search(Box([(0, 1)]), "ei", initial=0)
    for x in np.linspace(0, 1, 9):
        search.tell([x], 100 * x, noise=1.0)
    search.tell([0.5], 90, noise=200.0)
    assert search.predict([0.5])[0] == pytest.approx(50, abs=1.5)
    search.tell([0.5], 52, noise=0.05)
    assert search.predict([0.5])[0] == pytest.approx(52, abs=0.1)


def test_a_trend_carries_on_beyond_the_data():
    search = Search(Box([(0, 1)]), "ei", initial=0, model={"trend": "quadratic"})
    for x in np.linspace(0, 0.6, 20):
        search.tell([x], x**2)
    assert search.predict([1.0])[0] == pytest.approx(1, abs=0.35)
