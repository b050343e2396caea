"""The baseline: the MMD under exact Gaussian kernels, at a cost of b² for a batch of b rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fourierswarm.core.targets import class_coupling
from fourierswarm.nn import parallel
from fourierswarm.nn.features import two_sides

KERNELS = ("learned", "gaussian", "mixture")


def fixed_bandwidths(kernel: str, widest: float) -> list[float]:
    """One Gaussian's, or for the mixture five that halve."""
    return [widest / 2**halving for halving in range(5 if kernel == "mixture" else 1)]


class GaussianMMDLoss(torch.nn.Module):
    """The unbiased squared MMD under ``Σ_σ exp(−‖x − x'‖² / 2σ²)``.

    `local` and `distributed` are as in `MMDLoss`.
    """

    def __init__(
        self, bandwidths: Sequence[float], local: bool = False, distributed: bool = True
    ) -> None:
        super().__init__()
        self.bandwidths, self.local, self.distributed = tuple(bandwidths), local, distributed

    def forward(self, generated: Tensor, real: Tensor) -> Tensor:
        """The loss, for two batches of shape (n, ...) with the same trailing size."""
        generated, real = two_sides(generated, real, self.local)
        if self.distributed:
            generated, real = parallel.gathered(generated), parallel.gathered(real)
        if not self.local:
            generated, real = generated[:, None], real[:, None]
        centre = real.detach().mean(dim=(0, 1))
        generated, real = generated - centre, real - centre
        coupling = 4 * class_coupling([len(generated), len(real)])
        within_generated, within_real = self._gram(generated, generated), self._gram(real, real)
        return (
            coupling[0, 0] * (within_generated.sum() - within_generated.trace())
            + coupling[1, 1] * (within_real.sum() - within_real.trace())
            + 2 * coupling[0, 1] * self._gram(generated, real).sum()
        )

    def _gram(self, x: Tensor, y: Tensor) -> Tensor:
        """The kernel between examples of shape (positions, d): its mean over their positions."""
        rows, columns = x.flatten(end_dim=1), y.flatten(end_dim=1)
        lengths = rows.square().sum(dim=1, keepdim=True) + columns.square().sum(dim=1)
        squares = torch.addmm(lengths, rows, columns.T, alpha=-2)
        # The clamp keeps exp away from denormal results, which are slow.
        exponents = ((squares * (-0.5 / sigma**2)).clamp(min=-40) for sigma in self.bandwidths)
        shape = (*x.shape[:2], *y.shape[:2])
        # A constant changes no MMD, and sums near zero round less.
        means = [exponent.exp().view(shape).mean(dim=3).mean(dim=1) - 1 for exponent in exponents]
        return torch.stack(means).sum(dim=0)

    def adapt(self, generated: Tensor, real: Tensor) -> None:
        """Do nothing: the kernel is fixed."""
