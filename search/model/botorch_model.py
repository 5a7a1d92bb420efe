"""The posterior behind BoTorch's interface. Apart, because importing BoTorch takes seconds."""

from collections.abc import Callable
from typing import Any

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultivariateNormal
from torch import Tensor

Moments = Callable[[Tensor], tuple[Tensor, Tensor]]


class BotorchModel(Model):
    """One outcome on the model's scale. Several samples act as one Gaussian of equal moments."""

    def __init__(self, mixed: Moments, joint: Moments, noise: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._mixed, self._joint, self._noise = mixed, joint, noise

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Any:
        *batch, q, d = X.shape
        if q == 1:
            mean, covariance = self._mixed(X.reshape(-1, d))
        else:
            parts = [self._matched(x) for x in X.reshape(-1, q, d)]
            mean, covariance = (torch.stack(part) for part in zip(*parts, strict=True))
        mean, covariance = mean.reshape(*batch, q), covariance.reshape(*batch, q, q)
        if isinstance(observation_noise, Tensor):
            covariance = covariance + torch.diag_embed(observation_noise[..., 0])
        elif observation_noise:
            noise = self._noise(X.reshape(-1, d)).mean(0).reshape(*batch, q)
            covariance = covariance + torch.diag_embed(noise)
        result = GPyTorchPosterior(MultivariateNormal(mean, covariance))
        return result if posterior_transform is None else posterior_transform(result, X=X)

    def _matched(self, x: Tensor) -> tuple[Tensor, Tensor]:
        means, covariances = self._joint(x)
        offsets = means - means.mean(0)
        jitter = 1e-10 * torch.eye(len(x), dtype=x.dtype, device=x.device)
        return means.mean(0), covariances.mean(0) + offsets.T @ offsets / len(means) + jitter
