"""A frozen ResNet-18, arranged to pass gradients back to its input quickly on a CPU."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.generators.images.convolutions import StridedConvolution, WinogradConvolution

INPUT_SIDE = 64  # the smallest at which the last stage still has more than one position
CHANNELS = (64, 128, 256, 512)  # of the four stages
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
_BATCH_NORM_EPSILON = 1e-5
_GATE_WIDTH = 0.3  # in standard deviations of a channel; at 1, gradients grow from layer to layer

Weights = Mapping[str, Tensor]  # named as in timm and torchvision


class ResNet18(nn.Module):
    """From RGB pixels in [−1, 1], of shape (n, 3, 64, 64), to each stage's feature map."""

    mean: Tensor
    std: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.register_buffer("mean", 2 * torch.tensor(_IMAGENET_MEAN).view(3, 1, 1) - 1)
        self.register_buffer("std", 2 * torch.tensor(_IMAGENET_STD).view(3, 1, 1))
        # The 7 × 7 filter of stride 2 runs as a 4 × 4 one on 2 × 2 blocks of pixels, since the
        # backward pass is several times slower into 3 channels than into 12.
        weight, bias = _folded(weights, "conv1", "bn1")
        on_blocks = functional.pixel_unshuffle(functional.pad(weight, (1, 0, 1, 0)), 2)
        self.stem = nn.Sequential(
            nn.ZeroPad2d((4, 2, 4, 2)),
            nn.PixelUnshuffle(2),
            _Convolution(on_blocks, bias, padding=0),
            nn.MaxPool2d(3, stride=2, padding=1),
            SurrogateReLU(channel_axis=1),
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(_Block(weights, stage, block) for block in (0, 1)))
            for stage in (1, 2, 3, 4)
        )

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """Four maps of shape (n, positions, channels), with 256, 64, 16 and 4 positions."""
        first, *later = self.stages
        maps = first(self.stem((pixels - self.mean) / self.std))
        outputs = [maps.flatten(2).mT]
        for stage in later:
            maps = stage(maps)
            outputs.append(maps.transpose(0, 1).contiguous())
        return outputs


class SurrogateReLU(nn.Module):
    """A ReLU whose backward pass has a sigmoid in place of the step.

    The exact gradient of a deep ReLU network changes abruptly with the input, and is blind to a
    unit just below its threshold. The first batch sets the sigmoid's width in each channel.
    """

    def __init__(self, channel_axis: int) -> None:
        super().__init__()
        self.channel_axis = channel_axis
        self.slopes: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.slopes is None:
            others = [axis for axis in range(x.ndim) if axis != self.channel_axis]
            self.slopes = 1 / (_GATE_WIDTH * x.detach().std(dim=others, keepdim=True) + 1e-4)
        return _GatedBackward.apply(x, self.slopes) if x.requires_grad else x.relu_()


class _GatedBackward(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, slopes: Tensor) -> Tensor:
        context.save_for_backward((x * slopes).sigmoid_())
        context.mark_dirty(x)
        return x.relu_()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.saved_tensors[0] * gradient, None


class _Convolution(nn.Module):
    """torch's own convolution, for the large maps of shape (n, channels, height, width)."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, padding: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.padding, self.stride = padding, stride
        self.register_buffer("weight", weight.contiguous(memory_format=torch.channels_last))
        self.register_buffer("bias", bias)

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(maps, self.weight, self.bias, self.stride, self.padding)


class _PositionsFirst(nn.Module):
    """From torch's layout to that of the small maps, (positions, n, channels)."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.flatten(2).permute(2, 0, 1).contiguous()


def _halving(weight: Tensor, bias: Tensor, stage: int, side: int) -> nn.Module:
    """A convolution of stride 2, onto a map of this `side`."""
    if stage > 2:
        return StridedConvolution(weight, bias, 2 * side)
    padding = weight.shape[-1] // 2
    return nn.Sequential(_Convolution(weight, bias, padding, stride=2), _PositionsFirst())


class _Block(nn.Module):
    """A residual block. The first one of stages 2 to 4 halves the map's side."""

    def __init__(self, weights: Weights, stage: int, block: int) -> None:
        super().__init__()
        name, side = f"layer{stage}.{block}", INPUT_SIDE // 2 ** (stage + 1)
        first, second = (_folded(weights, f"{name}.conv{k}", f"{name}.bn{k}") for k in (1, 2))
        self.first: nn.Module
        self.shortcut: nn.Module = nn.Identity()
        if stage == 1:
            self.first = _Convolution(*first)
        elif block == 1:
            self.first = WinogradConvolution(*first, side)
        else:
            self.first = _halving(*first, stage, side)
            shortcut = _folded(weights, f"{name}.downsample.0", f"{name}.downsample.1")
            self.shortcut = _halving(*shortcut, stage, side)
        self.second = _Convolution(*second) if stage == 1 else WinogradConvolution(*second, side)
        self.inner, self.outer = (SurrogateReLU(1 if stage == 1 else 2) for _ in range(2))

    def forward(self, maps: Tensor) -> Tensor:
        return self.outer(self.second(self.inner(self.first(maps))).add_(self.shortcut(maps)))


def _folded(weights: Weights, convolution: str, norm: str) -> tuple[Tensor, Tensor]:
    """The weight and bias of a convolution, with the batch norm after it folded in."""
    scale, shift, mean, variance = (
        weights[f"{norm}.{part}"].float()
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = scale / (variance + _BATCH_NORM_EPSILON).sqrt()
    return weights[f"{convolution}.weight"].float() * gain.view(-1, 1, 1, 1), shift - mean * gain
