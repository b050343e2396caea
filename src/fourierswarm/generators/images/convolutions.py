"""Frozen convolutions on small square maps, as matrix products.

torch's CPU convolution rearranges its weights at every call, which on maps of 8 × 8 or less takes
longer than the arithmetic. These are prepared once. Maps have shape (positions, n, channels).
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# Where Winograd's polynomials are evaluated, besides infinity. Small numbers and their reciprocals
# keep the transforms well conditioned: at a side of 8, float32 is still good to 1e-4.
_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)


class WinogradConvolution(nn.Module):
    """A 3 × 3 convolution with zero padding, by Winograd's algorithm with the map as one tile.

    It takes (side + 2)² products for each pair of channels, in place of 9 side².
    """

    before: Tensor
    weight: Tensor
    after: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, side: int) -> None:
        super().__init__()

        def vandermonde(n_powers: int) -> np.ndarray:
            finite = np.vander(_POINTS[: side + 1], n_powers, increasing=True)
            return np.vstack([finite, np.eye(n_powers)[-1]])

        def on_both_axes(matrix: np.ndarray) -> Tensor:
            return torch.tensor(np.kron(matrix, matrix), dtype=weight.dtype)

        of_padded_map = np.linalg.inv(vandermonde(side + 2)).T
        of_filter = torch.einsum("tk,oik->tio", on_both_axes(vandermonde(3)), weight.flatten(2))
        self.register_buffer("before", on_both_axes(of_padded_map[:, 1:-1]))
        self.register_buffer("weight", of_filter.contiguous())
        self.register_buffer("after", on_both_axes(vandermonde(side).T))
        self.register_buffer("bias", bias)

    def forward(self, maps: Tensor) -> Tensor:
        transformed = (self.before @ maps.flatten(1)).unflatten(1, maps.shape[1:])
        products = transformed @ self.weight
        return (self.after @ products.flatten(1)).unflatten(1, products.shape[1:]) + self.bias


class StridedConvolution(nn.Module):
    """A convolution of stride 2 with zero padding, on maps whose `side` is even."""

    sources: Tensor  # for each tap and output position, the input position; 0 is the padding
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, side: int) -> None:
        super().__init__()
        size = weight.shape[-1]
        numbers = torch.arange(1.0, side**2 + 1).view(1, side, side)
        sources = functional.unfold(numbers, size, padding=size // 2, stride=2)
        self.register_buffer("sources", sources.long().flatten())
        self.register_buffer("weight", weight.flatten(2).permute(2, 1, 0).contiguous())
        self.register_buffer("bias", bias)

    def forward(self, maps: Tensor) -> Tensor:
        n_positions, n, channels = maps.shape
        padded = functional.pad(maps, (0, 0, 0, 0, 1, 0))
        taps = padded.index_select(0, self.sources).view(len(self.weight), -1, channels)
        return (taps @ self.weight).sum(dim=0).view(n_positions // 4, n, -1) + self.bias
