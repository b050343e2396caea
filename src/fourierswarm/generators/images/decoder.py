"""The network that turns a code and its blurred draft into a photograph."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.generators.images.blocks import CODE_GAIN, PixelBlocks, activate, convolution
from fourierswarm.generators.images.networks import Shape


class Decoder(nn.Module):
    """A U-Net whose every level is modulated by the code. At first it returns the draft."""

    def __init__(self, shape: Shape, code_size: int, width: int) -> None:
        super().__init__()
        self.blocks = PixelBlocks(shape)
        coarsest_side = 5  # a 3 × 3 convolution there spans most of the picture
        n_halvings = max(math.ceil(math.log2(max(self.blocks.grid) / coarsest_side)), 1)
        self.coarsest = [math.ceil(side / 2**n_halvings) for side in self.blocks.grid]
        # From fine to coarse. Finer levels are narrower, so that each costs about the same.
        down = [math.ceil(2 * width / 2 ** min(level, 3)) for level in range(n_halvings, -1, -1)]
        up = [2 * each for each in down[:-1]] + [2 * width]
        hidden = 4 * width
        style = hidden + code_size

        self.mapping = nn.Linear(code_size, hidden)
        self.layout = nn.Linear(style, width * math.prod(self.coarsest))
        self.entry = convolution(self.blocks.n_inputs, down[0])
        self.down = nn.ModuleList(convolution(*pair, stride=2) for pair in pairwise(down))
        self.merge = nn.Conv2d(down[-1] + width, hidden, 1)
        self.middle = _Modulated(hidden, up[-1], style)
        self.residuals = nn.ModuleList(_Modulated(each, each, style) for each in up[::-1])
        self.up = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in pairwise(up[::-1]))
        self.skips = nn.ModuleList(
            nn.Conv2d(*pair, 1) for pair in zip(down[-2::-1], up[-2::-1], strict=True)
        )
        self.exit = convolution(up[0], self.blocks.n_outputs)
        for parameter in self.exit.parameters():
            nn.init.zeros_(parameter)

    def forward(self, draft: Tensor, codes: Tensor, noise: Tensor) -> Tensor:
        """Pixels, which can stray outside [−1, 1]. `noise` is normal, (n, *blocks.noise_shape)."""
        style = torch.cat([activate(self.mapping(codes)), codes], dim=1)
        levels = [activate(self.entry(self.blocks(draft, noise)))]
        for down in self.down:
            levels.append(activate(down(levels[-1])))
        layout = self.layout(style).unflatten(1, (*self.coarsest, -1)).movedim(3, 1)
        maps = self.middle(self.merge(torch.cat([levels.pop(), CODE_GAIN * layout], dim=1)), style)
        first, *later = self.residuals
        maps = maps + first(maps, style)
        for up, skip, residual, level in zip(self.up, self.skips, later, levels[::-1], strict=True):
            maps = functional.interpolate(up(maps), level.shape[2:], mode="bilinear") + skip(level)
            maps = maps + residual(maps, style)
        return draft + self.blocks.to_pixels(self.exit(activate(maps))) / 2


class _Modulated(nn.Module):
    """A layer norm whose gain and bias come from the style, an activation and a convolution."""

    def __init__(self, before: int, after: int, style: int) -> None:
        super().__init__()
        self.modulation = nn.Linear(style, 2 * before)
        self.modulation.weight.data *= CODE_GAIN
        self.convolution = convolution(before, after)

    def forward(self, maps: Tensor, style: Tensor) -> Tensor:
        gain, bias = self.modulation(style)[:, :, None, None].chunk(2, dim=1)
        normalised = functional.layer_norm(maps.movedim(1, 3), maps.shape[1:2]).movedim(3, 1)
        return self.convolution(activate(torch.addcmul(bias, normalised, 1 + gain)))
