"""The MMD between whitened features, with a gradient of fixed length."""

import math

import torch
from torch import Tensor, nn

from fourierswarm.nn import parallel
from fourierswarm.nn.exact import GaussianMMDLoss, fixed_bandwidths
from fourierswarm.nn.loss import MMDLoss

Distance = MMDLoss | GaussianMMDLoss

# The widest Gaussian, in units of a whitened feature vector's root mean square length.
_BANDWIDTHS = {"learned": 2.0, "gaussian": 2.0, "mixture": 4.0}


class WhitenedMMD(nn.Module):
    """A whitening and a kernel, for features of shape (n, positions, `width`).

    Raw features vary mostly in a few directions, and a kernel on them would see little else.
    Features that are not local have one position.
    """

    mean: Tensor
    matrix: Tensor

    def __init__(
        self,
        width: int,
        is_local: bool,
        kernel: str,
        n_particles: int,
        bandwidth: float | None,
        distributed: bool,
        seed: int,
    ) -> None:
        super().__init__()
        self.distributed = distributed
        widest = (bandwidth or _BANDWIDTHS[kernel]) * math.sqrt(width)
        self.mmd2: Distance
        renewal = 0.05  # a particle lives for 20 steps on average
        local_step_size = 0.03  # in that life it can move about its own length
        # With one row a picture, faster particles all gather on one difference.
        global_step_size = 0.01
        if kernel == "learned":
            self.mmd2 = MMDLoss(
                n_particles,
                base="multiscale",
                bandwidth=widest,
                radius=None,
                renewal=renewal,
                selection=0.0,
                step_size=local_step_size if is_local else global_step_size,
                local=True,
                distributed=distributed,
                random_state=seed,
            )
        else:
            bandwidths = fixed_bandwidths(kernel, widest)
            self.mmd2 = GaussianMMDLoss(bandwidths, local=True, distributed=distributed)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("matrix", torch.eye(width))

    def fit(self, real: Tensor) -> None:
        """Centre and partly whiten, to a mean variance of one.

        The map is symmetric (ZCA), so fitting it again does not rotate the particles' space.
        """
        rows = real.flatten(end_dim=1)
        self.mean.copy_(rows.mean(dim=0))
        covariance = torch.atleast_2d(torch.cov(rows.T))
        variances, axes = torch.linalg.eigh(covariance.cpu().double())
        min_variance = 1e-8  # a smaller one is rounding error
        variances = variances.clamp(min=min_variance)
        # 0.5 would whiten fully, and amplify the directions that are only noise.
        whitening_power = 0.4
        whitening_ridge = 0.01  # of the mean eigenvalue
        gains = (variances + whitening_ridge * variances.mean()) ** -whitening_power
        self.matrix.copy_((axes * gains) @ axes.T / (gains**2 * variances).mean().sqrt())
        parallel.follow_the_leader([self.mean, self.matrix] if self.distributed else [])

    def forward(self, generated: Tensor, real: Tensor) -> Tensor:
        """The squared MMD. Its gradient is rescaled to a root mean square length of one.

        All kinds of feature then count alike, whatever their kernels and however small their
        MMD gets.
        """
        # A copy, since `fit` may run again before the backward pass.
        mean, matrix = self.mean.float(), self.matrix.to(torch.float32, copy=True)
        generated, real = (generated - mean) @ matrix, (real - mean) @ matrix
        value = self.mmd2(generated.mT, real.mT)
        if not generated.requires_grad:
            return value
        (gradient,) = torch.autograd.grad(value, generated)
        squared_length = gradient.square().sum(dim=2).mean()[None]
        if self.distributed:
            squared_length, _ = parallel.pooled_mean(squared_length, len(gradient))
        tiny = 1e-30  # keeps the direction of a zero gradient finite
        direction = gradient / (squared_length + tiny).sqrt()
        linear = ((generated - generated.detach()) * direction).sum(dim=2).mean()
        return value.detach() + linear
