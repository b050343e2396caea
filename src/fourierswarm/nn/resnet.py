"""A frozen ResNet-18, arranged to pass a useful gradient back to its input."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm._downloads import WEIGHTS_FILE, HubModel, download
from fourierswarm._files import PathLike
from fourierswarm.nn.frozen import FrozenConvolution, Weights, folded

MODEL = HubModel(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    47,
    {WEIGHTS_FILE: "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"},
)
CHANNELS = (64, 128, 256, 512)  # of the four stages
RELU_CHANNELS = (CHANNELS[0], *(width for width in CHANNELS for _ in range(4)))  # in order of use
_BATCH_NORM_EPSILON = 1e-5

Activation = Callable[[Tensor], Tensor]


class ResNet18(nn.Module):
    """From RGB pixels in [−1, 1] to each stage's feature map."""

    mean: Tensor
    std: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        imagenet_mean = (0.485, 0.456, 0.406)
        imagenet_std = (0.229, 0.224, 0.225)
        mean, std = torch.tensor([imagenet_mean, imagenet_std]).float().view(2, 3, 1, 1)
        self.register_buffer("mean", 2 * mean - 1)
        self.register_buffer("std", 2 * std)
        # The 7 × 7 filter of stride 2 runs as a 4 × 4 one on 2 × 2 blocks of pixels, since the
        # backward pass is several times slower into 3 channels than into 12.
        weight, bias = folded(weights, "conv1", "bn1", _BATCH_NORM_EPSILON)
        on_blocks = functional.pixel_unshuffle(functional.pad(weight, (1, 0, 1, 0)), 2)
        self.stem = nn.Sequential(
            nn.ZeroPad2d((4, 2, 4, 2)),
            nn.PixelUnshuffle(2),
            FrozenConvolution(on_blocks, bias, padded=False),
            nn.MaxPool2d(3, stride=2, padding=1),
        )
        self.blocks = nn.ModuleList(
            _Block(weights, f"layer{stage}.{block}", halves=stage > 1 and block == 0)
            for stage in (1, 2, 3, 4)
            for block in (0, 1)
        )

    def forward(self, pixels: Tensor, relu: Activation = torch.relu_) -> list[Tensor]:
        """Four maps of shape (n, channels, rows, columns). The pixels' sides must be even."""
        maps = [relu(self.stem((pixels - self.mean) / self.std))]
        for block in self.blocks:
            maps.append(block(maps[-1], relu))
        return maps[2::2]

    @torch.no_grad()
    def spreads(self, pixels: Tensor) -> Tensor:
        """The standard deviation of each channel of each ReLU's input, for `surrogate_relu`."""
        found = []

        def record(x: Tensor) -> Tensor:
            found.append(x.float().std(dim=(0, 2, 3)))
            return x.relu_()

        self(pixels, record)
        return torch.cat(found)


def surrogate_relu(spreads: Tensor) -> Activation:
    """The ReLUs of one forward pass, whose backward pass has a sigmoid in place of the step.

    The exact gradient of a deep ReLU network changes abruptly with the input, and is blind to a
    unit just below its threshold.
    """
    # In standard deviations of a channel; at 1, gradients grow from layer to layer.
    gate_width = 0.2
    slopes = iter((1 / (gate_width * spreads + 1e-4)).view(-1, 1, 1).split(RELU_CHANNELS))
    return lambda x: _GatedBackward.apply(x, next(slopes).to(x))


def weights_file(folder: PathLike | None) -> Path:
    """The file in `folder` (or the file itself) if one is named, and else the hub's."""
    if folder is None:
        cure = (
            f"name a folder that holds its {WEIGHTS_FILE} with --encoder-weights, "
            "or encoder_weights= in Python"
        )
        return download(MODEL, cure) / WEIGHTS_FILE
    path = Path(folder, WEIGHTS_FILE) if Path(folder).is_dir() else Path(folder)
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file; it should hold the weights of {MODEL.name}")
    return path


def load_network(path: Path) -> ResNet18:
    """The network whose weights are in this file."""
    try:
        weights = safetensors.torch.load_file(path)
        if "layer1.2.conv1.weight" in weights or "layer1.0.conv3.weight" in weights:
            raise KeyError("it is a deeper ResNet")
        return ResNet18(weights)
    except (KeyError, RuntimeError, safetensors.SafetensorError) as error:
        raise ValueError(
            f"{path} does not hold the weights of a ResNet-18: "
            f"use the {WEIGHTS_FILE} of {MODEL.name}"
        ) from error


class _GatedBackward(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, slopes: Tensor) -> Tensor:
        context.save_for_backward((x * slopes).sigmoid_())
        context.mark_dirty(x)
        return x.relu_()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.saved_tensors[0] * gradient, None


class _Block(nn.Module):
    """A residual block."""

    def __init__(self, weights: Weights, name: str, halves: bool) -> None:
        super().__init__()

        def layer(convolution: str, norm: str, stride: int) -> FrozenConvolution:
            names = f"{name}.{convolution}", f"{name}.{norm}"
            return FrozenConvolution(*folded(weights, *names, _BATCH_NORM_EPSILON), stride)

        self.first = layer("conv1", "bn1", 2 if halves else 1)
        self.second = layer("conv2", "bn2", 1)
        self.shortcut = layer("downsample.0", "downsample.1", 2) if halves else nn.Identity()

    def forward(self, maps: Tensor, relu: Activation) -> Tensor:
        return relu(self.second(relu(self.first(maps))).add_(self.shortcut(maps)))
