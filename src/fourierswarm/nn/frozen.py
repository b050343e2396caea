"""What the pretrained networks share: convolutions with their batch norms folded in."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

Weights = Mapping[str, Tensor]  # named as in timm and torchvision


def folded(weights: Weights, convolution: str, norm: str, epsilon: float) -> tuple[Tensor, Tensor]:
    """The weight and bias of a convolution, with the batch norm after it folded in."""
    scale, shift, mean, variance = (
        weights[f"{norm}.{part}"].float()
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = scale / (variance + epsilon).sqrt()
    return weights[f"{convolution}.weight"].float() * gain.view(-1, 1, 1, 1), shift - mean * gain


class FrozenConvolution(nn.Module):
    """A convolution whose weights are buffers, which no optimiser sees."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1, padded: bool = True) -> None:
        super().__init__()
        self.stride = stride
        self.padding = [side // 2 if padded else 0 for side in weight.shape[2:]]
        weight = weight.contiguous(memory_format=torch.channels_last)  # faster on CPUs
        self.register_buffer("weight", weight, persistent=False)
        self.register_buffer("bias", bias, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(maps, self.weight, self.bias, self.stride, self.padding)
