"""Inception-v3 (Szegedy et al. 2016) in torchvision's weights, without timm or torchvision."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.nn.frozen import FrozenConvolution, Weights, folded


class Inception(nn.Module):
    """From RGB pixels in [−1, 1], of any size, to 2,048 pooled features and 1,000 logits."""

    classifier: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _unit(weights, "Conv2d_1a_3x3", stride=2),
            _unit(weights, "Conv2d_2a_3x3", padded=False),
            _unit(weights, "Conv2d_2b_3x3"),
            nn.MaxPool2d(3, stride=2),
            _unit(weights, "Conv2d_3b_1x1"),
            _unit(weights, "Conv2d_4a_3x3", padded=False),
            nn.MaxPool2d(3, stride=2),
            *(_mixed(weights, f"Mixed_5{letter}", "5x5", "3x3dbl") for letter in "bcd"),
            _reduction(weights, "Mixed_6a", "3x3", "3x3dbl"),
            *(_mixed(weights, f"Mixed_6{letter}", "7x7", "7x7dbl") for letter in "bcde"),
            _reduction(weights, "Mixed_7a", "3x3", "7x7x3"),
            *(_mixed(weights, f"Mixed_7{letter}", "3x3", "3x3dbl") for letter in "bc"),
        )
        self.register_buffer("classifier", weights["fc.weight"].float())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The logits have no bias, as in the Inception Score's original code."""
        input_side = 299
        pixels = functional.interpolate(pixels, (input_side, input_side), mode="bilinear")
        features = self.layers(pixels).mean(dim=(2, 3))
        return features, features @ self.classifier.T


class _Concatenated(nn.ModuleList):
    """Branches on one input, joined along the channels."""

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self], dim=1)


def _unit(weights: Weights, name: str, stride: int = 1, padded: bool = True) -> nn.Module:
    """A convolution, its batch norm and a ReLU. None that has a stride is padded."""
    batch_norm_epsilon = 1e-3
    weight, bias = folded(weights, f"{name}.conv", f"{name}.bn", batch_norm_epsilon)
    convolution = FrozenConvolution(weight, bias, stride, padded and stride == 1)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _branch(weights: Weights, name: str, last_stride: int = 1) -> nn.Module:
    """The units ``NAME_1``, ``NAME_2`` and so on. A last pair, ``a`` and ``b``, is side by side."""
    units = sorted(
        key.removesuffix(".conv.weight")
        for key in weights
        if key.startswith((f"{name}.", f"{name}_")) and key.endswith(".conv.weight")
    )
    if units[-1].endswith("b"):
        earlier, last = units[:-2], _Concatenated(_unit(weights, unit) for unit in units[-2:])
        return nn.Sequential(*(_unit(weights, unit) for unit in earlier), last)
    return nn.Sequential(
        *(_unit(weights, unit) for unit in units[:-1]), _unit(weights, units[-1], last_stride)
    )


def _mixed(weights: Weights, name: str, *kinds: str) -> nn.Module:
    """A block that keeps the map's size."""
    branches = [_branch(weights, f"{name}.branch{kind}") for kind in ("1x1", *kinds)]
    pooled = nn.Sequential(nn.AvgPool2d(3, 1, padding=1), _unit(weights, f"{name}.branch_pool"))
    return _Concatenated([*branches, pooled])


def _reduction(weights: Weights, name: str, *kinds: str) -> nn.Module:
    """A block that halves the map's size."""
    branches = [_branch(weights, f"{name}.branch{kind}", last_stride=2) for kind in kinds]
    return _Concatenated([*branches, nn.MaxPool2d(3, stride=2)])
