"""The baseline: the MMD under exact Gaussian kernels, at a cost of b² for a batch of b rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fourierswarm.core.targets import class_coupling
from fourierswarm.nn import parallel
from fourierswarm.nn.features import two_sides


class GaussianMMDLoss(torch.nn.Module):
    """The unbiased squared MMD under ``Σ_σ exp(−‖x − x'‖² / 2σ²)``."""

    def __init__(self, bandwidths: Sequence[float]) -> None:
        super().__init__()
        self.bandwidths = tuple(bandwidths)

    def forward(self, generated: Tensor, real: Tensor) -> Tensor:
        """The loss, for two batches of shape (n, ...) with the same trailing size."""
        generated, real = map(parallel.gathered, two_sides(generated, real))
        centre = real.detach().mean(dim=0)
        generated, real = generated - centre, real - centre
        coupling = 4 * class_coupling([len(generated), len(real)])
        return (
            coupling[0, 0] * self._sum(generated, generated)
            + coupling[1, 1] * self._sum(real, real)
            + 2 * coupling[0, 1] * self._sum(generated, real)
        )

    def _sum(self, x: Tensor, y: Tensor) -> Tensor:
        """``Σ_ij (K_ij − K_ii)``: that drops the diagonal, and a constant changes no MMD."""
        lengths = x.square().sum(dim=1, keepdim=True) + y.square().sum(dim=1)
        squares = torch.addmm(lengths, x, y.T, alpha=-2)
        # The clamp keeps exp away from denormal results, which are slow.
        exponents = ((squares * (-0.5 / sigma**2)).clamp(min=-40) for sigma in self.bandwidths)
        return torch.stack([(exponent.exp() - 1).sum() for exponent in exponents]).sum()

    def adapt(self, generated: Tensor, real: Tensor) -> None:
        """Do nothing: the kernel is fixed."""
