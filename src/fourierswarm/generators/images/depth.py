"""The losses in the features of one depth: the pixel patches, or one stage of the network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.generators.images.projections import Whitening
from fourierswarm.generators.images.recipe import Distance
from fourierswarm.nn import parallel

_TINY = 1e-30  # keeps the direction of a zero gradient finite


class Depth(nn.Module):
    """A whitening and a kernel, for features of shape (n, positions, `width`)."""

    def __init__(self, width: int, mmd2: Distance) -> None:
        super().__init__()
        self.whitening, self.mmd2 = Whitening(width), mmd2

    def mmd_term(self, generated: Tensor, real: Tensor) -> tuple[float, Tensor]:
        """The squared MMD, and a term whose gradient is the MMD's, scaled to a fixed length.

        All depths then count alike, whatever their kernels and however small their MMD gets.
        The particles move too.
        """
        generated = self.whitening(generated)
        value = self.mmd2(generated.mT, self.whitening(real).mT)
        (gradient,) = torch.autograd.grad(value, generated)
        own = gradient.square().sum(dim=2).mean()
        squared_length, _ = parallel.pooled_mean(own[None], len(gradient))
        direction = gradient / (squared_length + _TINY).sqrt()
        return value.item(), (generated * direction).sum(dim=2).mean()

    def perceptual_loss(self, reconstructed: Tensor, real: Tensor) -> Tensor:
        """The mean cosine distance between each picture's centred map and its reconstruction's."""
        made, true = ((maps - self.whitening.mean).flatten(1) for maps in (reconstructed, real))
        return 1 - functional.cosine_similarity(made, true).mean()
