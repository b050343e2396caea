"""Tensors as the engine takes them, and the differentiable feature map."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fourierswarm.core.arrays import Array
from fourierswarm.core.backends import array_api, backend_for


def engine_view(tensor: Tensor, local: bool = False) -> Array:
    """A tensor's memory as NumPy, which takes the fused loops, if it is on the CPU.

    Local features stay tensors: with few rows and many channels, torch's threads are faster.
    """
    return tensor.detach().numpy() if tensor.device.type == "cpu" and not local else tensor.detach()


def two_sides(generated: Tensor, real: Tensor, local: bool = False) -> tuple[Tensor, Tensor]:
    """Both batches in one dtype, float32 at least: (n, d), or if `local` (n, positions, d)."""
    for name, side in (("generated", generated), ("real", real)):
        if side.ndim == 0 or len(side) < 2:
            raise ValueError(f"{name} needs at least 2 rows, and has shape {tuple(side.shape)}")
        if local and (side.ndim < 3 or side.numel() == 0):
            raise ValueError(
                f"with local=True, {name} must be feature maps of shape (n, channels, ...), "
                f"not {tuple(side.shape)}"
            )
    dtype = torch.promote_types(generated.dtype, torch.float32)
    generated, real = (
        (side.flatten(2).mT if local else side.reshape(len(side), -1)).to(dtype)
        for side in (generated, real)
    )
    if generated.shape[-1] != real.shape[-1]:
        raise ValueError(
            f"mismatched widths: generated rows have {generated.shape[-1]} numbers each, "
            f"and real ones {real.shape[-1]}"
        )
    return generated, real


def some_positions(x: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """At most `count` positions of each example in `x`, of shape (n, positions, d).

    Each example gets its own: a shared choice would make them dependent, and bias the MMD.
    """
    if x.shape[1] <= count:
        return x
    return at_positions(x, rng.random(x.shape[:2]).argsort(axis=1)[:, :count])


def at_positions(x: Tensor, positions: np.ndarray) -> Tensor:
    """``x[i, positions[i]]`` for each example i."""
    rows = positions + x.shape[1] * np.arange(len(x))[:, None]
    chosen = x.flatten(end_dim=1).index_select(0, torch.tensor(rows.ravel(), device=x.device))
    return chosen.unflatten(0, rows.shape)


def embed(x: Tensor, frequencies: Tensor, keep: bool) -> tuple[Tensor, Tensor | None]:
    """The mean embedding of each (rows, d) matrix in `x`, differentiable in `x`.

    With `keep`, also every row's features, which are not differentiable.
    """
    if keep or x.ndim > 2 or (torch.is_grad_enabled() and x.requires_grad):
        rows = engine_view(x.flatten(end_dim=-2), local=x.ndim > 2)
        z = torch.as_tensor(backend_for(rows).features(rows, frequencies))
        mean = _MeanFeatures.apply(x, z.unflatten(0, x.shape[:-1]), frequencies)
        return mean, z if keep else None
    rows = engine_view(x)
    return torch.as_tensor(backend_for(rows).embed(rows, frequencies)).to(x), None


class _MeanFeatures(torch.autograd.Function):
    """The mean of the features `z` of `x`. Autograd's chain rule would compute every sine again."""

    @staticmethod
    def forward(context: Any, x: Tensor, z: Tensor, frequencies: Tensor) -> Tensor:
        context.save_for_backward(z, frequencies)
        return z.mean(dim=-2)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        z, frequencies = context.saved_tensors
        by_angle = array_api.by_angle(z, gradient.unsqueeze(-2) / z.shape[-2])
        return by_angle @ frequencies, None, None
