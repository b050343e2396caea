"""Networks for photographs work on 2 × 2 blocks of pixels, which costs a quarter as much."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.generators.images.networks import Shape

_MARGIN = 2  # pixels drawn beyond each edge and then cut, so that zero padding leaves no frame
CODE_GAIN = 0.3  # keeps the draft the loudest input at the start


class PixelBlocks(nn.Module):
    """From a draft and noise to blocks, and from blocks back to pixels."""

    row_filter: Tensor
    column_filter: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        channels, *sides = shape
        self.grid = [math.ceil(side / 2) + _MARGIN for side in sides]
        noise_channels = 4
        self.noise_shape = (noise_channels, *self.grid)
        self.n_inputs, self.n_outputs = 4 * channels + noise_channels, 4 * channels
        self.padding = [_MARGIN, _MARGIN + sides[1] % 2, _MARGIN, _MARGIN + sides[0] % 2]
        for name, side in zip(("row_filter", "column_filter"), sides, strict=True):
            self.register_buffer(name, _notch_matrix(side), persistent=False)

    def forward(self, draft: Tensor, noise: Tensor) -> Tensor:
        blocks = functional.pixel_unshuffle(functional.pad(draft, self.padding, "replicate"), 2)
        # These keep the draft the loudest input at the start.
        draft_gain, noise_gain = 2.0, 0.3
        inputs = torch.cat([draft_gain * blocks, noise_gain * noise], dim=1)
        return inputs.contiguous(memory_format=torch.channels_last)

    def to_pixels(self, blocks: Tensor) -> Tensor:
        return self.row_filter @ functional.pixel_shuffle(blocks, 2) @ self.column_filter.T


def convolution(before: int, after: int, stride: int = 1) -> nn.Conv2d:
    """A 3 × 3 convolution that keeps the map's size, or with a stride of 2 halves it."""
    return nn.Conv2d(before, after, 3, stride, padding=1)


def activate(maps: Tensor) -> Tensor:
    return functional.leaky_relu(maps, 0.2)


def _notch_matrix(side: int) -> Tensor:
    """Filters a line of pixels with its margins, and keeps the `side` pixels between them."""
    identity = torch.eye(side + side % 2 + 2 * _MARGIN)
    # A low-pass filter that is flat at low frequencies and zero at a period of two pixels. It
    # removes the grid that a pixel shuffle leaves.
    notch = (-1 / 16, 4 / 16, 10 / 16, 4 / 16, -1 / 16)
    return torch.stack([tap * identity[k : k + side] for k, tap in enumerate(notch)]).sum(dim=0)
