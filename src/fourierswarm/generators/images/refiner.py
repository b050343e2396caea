"""The network that turns a blurred draft into a photograph."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.generators.images.networks import Shape

_MARGIN = 2  # pixels drawn beyond each edge and then cut, so that zero padding leaves no frame
_NOISE_CHANNELS = 4
_LAYOUT_SIDE = 5  # the coarse grid onto which a code is spread
_SMALL_SIDE = 40  # larger pictures get a third level, so that the deepest still spans an object
# A low-pass filter that is flat at low frequencies and zero at a period of two pixels. It removes
# the grid that a pixel shuffle leaves.
_NOTCH = (-1 / 16, 4 / 16, 10 / 16, 4 / 16, -1 / 16)
# These keep the draft the loudest input at the start.
_DRAFT_GAIN = 2.0
_NOISE_GAIN = 0.3
_CODE_GAIN = 0.3


class Refiner(nn.Module):
    """A small U-Net on 2 × 2 blocks of pixels, which adds detail to a draft. It starts at zero."""

    row_filter: Tensor
    column_filter: Tensor

    def __init__(self, shape: Shape, code_size: int, width: int) -> None:
        super().__init__()
        channels, *sides = shape
        rows, columns = (math.ceil(side / 2) + _MARGIN for side in sides)
        self.noise_shape = (_NOISE_CHANNELS, rows, columns)
        self.padding = [_MARGIN, _MARGIN + sides[1] % 2, _MARGIN, _MARGIN + sides[0] % 2]
        widths = [width, 2 * width]
        if max(sides) > _SMALL_SIDE:
            widths.insert(0, math.ceil(width / 2))
        steps = list(pairwise(widths))

        self.entry = _convolution(4 * channels + _NOISE_CHANNELS, widths[0])
        self.down = nn.ModuleList(_convolution(fine, coarse, stride=2) for fine, coarse in steps)
        self.content = nn.Linear(code_size, widths[-1])
        self.content.weight.data *= _CODE_GAIN
        self.layout = nn.Linear(code_size, widths[-1] * _LAYOUT_SIDE**2)
        self.middle = _convolution(widths[-1], widths[-1])
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.mix = nn.ModuleList(_convolution(fine, fine) for fine, _ in steps[::-1])
        self.exit = _convolution(widths[0], 4 * channels)
        for parameter in self.exit.parameters():
            nn.init.zeros_(parameter)
        for name, side in zip(("row_filter", "column_filter"), sides, strict=True):
            self.register_buffer(name, _notch_matrix(side), persistent=False)

    def forward(self, draft: Tensor, codes: Tensor, noise: Tensor) -> Tensor:
        """Pixels, which can stray outside [−1, 1]. `noise` is normal, (n, *noise_shape)."""
        blocks = functional.pixel_unshuffle(functional.pad(draft, self.padding, "replicate"), 2)
        maps = self.entry(torch.cat([_DRAFT_GAIN * blocks, _NOISE_GAIN * noise], dim=1))
        skips = []
        for down in self.down:
            skips.append(_activate(maps))
            maps = down(skips[-1])
        layout = self.layout(codes).unflatten(1, (_LAYOUT_SIDE, _LAYOUT_SIDE, -1)).movedim(3, 1)
        condition = _CODE_GAIN * layout + self.content(codes)[:, :, None, None]
        maps = _activate(maps + _resized(condition, maps))
        maps = maps + _activate(self.middle(maps))
        for up, mix, skip in zip(self.up, self.mix, skips[::-1], strict=True):
            maps = skip + _resized(up(maps), skip)
            maps = maps + _activate(mix(_activate(maps)))
        detail = functional.pixel_shuffle(self.exit(maps), 2)
        return draft + self.row_filter @ detail @ self.column_filter.T


def _convolution(before: int, after: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, 3, stride, padding=1)


def _activate(maps: Tensor) -> Tensor:
    return functional.leaky_relu(maps, 0.2)


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")


def _notch_matrix(side: int) -> Tensor:
    """Filters a line of pixels with its margins, and keeps the `side` pixels between them."""
    identity = torch.eye(side + side % 2 + 2 * _MARGIN)
    return torch.stack([tap * identity[k : k + side] for k, tap in enumerate(_NOTCH)]).sum(dim=0)
