"""Linear maps that are fitted once to real pictures: principal components, and whitening."""

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from fourierswarm.core.arrays import to_numpy

_TINY = 1e-4  # a smaller standard deviation is rounding error
_WHITENING_POWER = 0.4  # 0.5 would whiten fully, and amplify the directions that are only noise
_WHITENING_RIDGE = 0.01  # of the mean eigenvalue


class PrincipalComponents(nn.Module):
    """Rows of `width` numbers to `size` standardised scores, and back."""

    mean: Tensor
    axes: Tensor
    deviations: Tensor

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("axes", torch.zeros(size, width))
        self.register_buffer("deviations", torch.full((size,), _TINY))

    def fit(self, rows: Tensor, rng: np.random.Generator) -> None:
        """Too few rows leave the last scores at zero."""
        self.mean.copy_(rows.mean(dim=0))
        centred = to_numpy(rows - self.mean) / len(rows) ** 0.5
        _, deviations, axes = randomized_svd(
            centred, len(self.axes), n_iter=3, random_state=rng.integers(2**32)
        )
        rank = np.count_nonzero(deviations > _TINY)
        self.axes[:rank] = torch.tensor(axes[:rank].copy())
        self.deviations[:rank] = torch.tensor(deviations[:rank])

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.axes.T / self.deviations

    def inverse(self, scores: Tensor) -> Tensor:
        return (scores * self.deviations) @ self.axes + self.mean

    def relative_deviations(self) -> Tensor:
        """The weights under which scores keep their distances, with a total variance of one."""
        return self.deviations / self.deviations.norm()


class Whitening(nn.Module):
    """Centres and partly whitens features, to a mean variance of one.

    Raw features vary mostly in a few directions, and a kernel on them would see little else.
    """

    mean: Tensor
    matrix: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("matrix", torch.eye(width))

    def fit(self, rows: Tensor) -> None:
        self.mean.copy_(rows.mean(dim=0))
        variances, axes = torch.linalg.eigh(torch.cov(rows.T).cpu().double())
        variances = variances.clamp(min=_TINY**2)
        gains = (variances + _WHITENING_RIDGE * variances.mean()) ** -_WHITENING_POWER
        self.matrix.copy_(axes * gains / (gains**2 * variances).mean().sqrt())

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.matrix
