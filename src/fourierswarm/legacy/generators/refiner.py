"""The generator of photographs in model files of format 2.

No new run builds it. It still samples as it did, and a resumed run trains it with today's loss.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.generators.images.blocks import CODE_GAIN, PixelBlocks, activate, convolution
from fourierswarm.generators.images.codes import Coder
from fourierswarm.generators.images.generator import PictureDescription
from fourierswarm.generators.images.networks import Shape
from fourierswarm.generators.images.photographs import PhotographTrainer
from fourierswarm.nn import resnet
from fourierswarm.records import record

_LAYOUT_SIDE = 5  # the coarse grid onto which a code is spread


class Refiner(nn.Module):
    """A small U-Net that adds detail to a draft, with the interface of `Decoder`."""

    def __init__(self, shape: Shape, code_size: int, width: int) -> None:
        super().__init__()
        self.blocks = PixelBlocks(shape)
        widths = [width, 2 * width]
        small_side = 40  # larger pictures have a third level
        if max(shape[1:]) > small_side:
            widths.insert(0, math.ceil(width / 2))
        steps = list(pairwise(widths))
        self.entry = convolution(self.blocks.n_inputs, widths[0])
        self.down = nn.ModuleList(convolution(fine, coarse, stride=2) for fine, coarse in steps)
        self.content = nn.Linear(code_size, widths[-1])
        self.layout = nn.Linear(code_size, widths[-1] * _LAYOUT_SIDE**2)
        self.middle = convolution(widths[-1], widths[-1])
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.mix = nn.ModuleList(convolution(fine, fine) for fine, _ in steps[::-1])
        self.exit = convolution(widths[0], self.blocks.n_outputs)

    def forward(self, draft: Tensor, codes: Tensor, noise: Tensor) -> Tensor:
        maps = self.entry(self.blocks(draft, noise))
        skips = []
        for down in self.down:
            skips.append(activate(maps))
            maps = down(skips[-1])
        layout = self.layout(codes).unflatten(1, (_LAYOUT_SIDE, _LAYOUT_SIDE, -1)).movedim(3, 1)
        condition = CODE_GAIN * layout + self.content(codes)[:, :, None, None]
        maps = activate(maps + _resized(condition, maps))
        maps = maps + activate(self.middle(maps))
        for up, mix, skip in zip(self.up, self.mix, skips[::-1], strict=True):
            maps = skip + _resized(up(maps), skip)
            maps = maps + activate(mix(activate(maps)))
        return draft + self.blocks.to_pixels(self.exit(maps))


class _RefinerCoder(Coder):
    PIXEL_SHARE, DRAFT_SIDE, CONTENT_WIDTH = 5 / 8, math.inf, resnet.CHANNELS[-1]

    def descriptors(self, maps: Sequence[Tensor]) -> Tensor:
        """The kind of object alone."""
        return super().descriptors(maps)[:, -self.CONTENT_WIDTH :]


class RefinerTrainer(PhotographTrainer):
    """Trains the networks of format 2."""

    CODER, DECODER, RANK = _RefinerCoder, Refiner, None


@record("picture description for a refiner")
class RefinerDescription(PictureDescription):
    """By this name, a model that is saved again keeps its networks."""

    PHOTOGRAPH_TRAINER = RefinerTrainer


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")
