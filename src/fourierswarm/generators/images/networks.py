"""The networks. Pictures are (n, channels, height, width), of any size, with pixels in [−1, 1]."""

import math

import torch
from torch import Tensor, nn

from fourierswarm.generators.images.mixture import GaussianMixture

Shape = tuple[int, int, int]  # channels, height, width

_HIDDEN_PER_CHANNEL = 8  # a dense layer's units, for each channel of the recipe's width


def to_pixels(images: Tensor) -> Tensor:
    """Bytes as numbers in [−1, 1]."""
    return images / 127.5 - 1


def to_uint8(pixels: Tensor) -> Tensor:
    """The inverse of `to_pixels`."""
    return ((pixels.clamp(-1, 1) + 1) * 127.5).round().to(torch.uint8)


class LatentGenerator(GaussianMixture):
    """A draw from a mixture of Gaussians, plus a learned correction that starts at zero.

    The mixture is a first model of the codes that takes seconds and misses no kind of picture,
    so the MMD's budget goes to what Gaussians cannot express.
    """

    def __init__(self, size: int, width: int, n_modes: int, n_classes: int) -> None:
        super().__init__(size, n_modes, n_classes)
        hidden = _HIDDEN_PER_CHANNEL * width
        last = nn.Linear(hidden, size, bias=False)
        nn.init.zeros_(last.weight)
        self.correction = nn.Sequential(
            *_dense(size, hidden), *_dense(hidden, hidden), *_dense(hidden, hidden), last
        )

    def forward(self, noise: Tensor, of_class: int | None = None) -> Tensor:
        drawn = super().forward(noise, of_class)
        return drawn + self.correction(drawn)


class _Bridge(nn.Module):
    """A hidden layer between a code and a grid of patches.

    A long code also gets a linear shortcut, which learns the detail of photographs early. A short
    one does not: its codes would be harder to imitate.
    """

    def __init__(self, before: int, after: int, width: int, shortcut: bool) -> None:
        super().__init__()
        hidden = _HIDDEN_PER_CHANNEL * width
        self.hidden = nn.Sequential(*_dense(before, hidden), nn.Linear(hidden, after))
        self.shortcut = nn.Linear(before, after, bias=False) if shortcut else None

    def forward(self, x: Tensor) -> Tensor:
        return self.hidden(x) if self.shortcut is None else self.hidden(x) + self.shortcut(x)


def patch_autoencoder(shape: Shape, latent_size: int, width: int) -> tuple[nn.Module, nn.Module]:
    """An encoder and a decoder that work on a grid of at most 8 × 8 patches.

    On a CPU, convolutions at full resolution cost more time than they repay. The decoder's
    output is unbounded: `tanh` makes it pixels.
    """
    channels, *sides = shape
    patch = max(math.ceil(max(sides) / 8), 2)
    rows, columns = (math.ceil(side / patch) for side in sides)
    overlap = math.ceil(patch / 2)
    inner, shortcut = 3 * width // 2, latent_size > 32
    encoder = nn.Sequential(
        _resize(sides, [rows * patch, columns * patch]),
        nn.Conv2d(channels, width, patch + 2 * overlap, stride=patch, padding=overlap),
        nn.LeakyReLU(0.2, inplace=True),
        nn.Flatten(),
        _Bridge(width * rows * columns, latent_size, width, shortcut),
        nn.BatchNorm1d(latent_size, affine=False),
    )
    decoder = nn.Sequential(
        _Bridge(latent_size, width * rows * columns, width, shortcut),
        nn.LeakyReLU(0.2, inplace=True),
        nn.Unflatten(1, (width, rows, columns)),
        nn.Conv2d(width, inner, 3, padding=1),
        nn.LeakyReLU(0.2, inplace=True),
        nn.Conv2d(inner, channels * patch**2, 1),
        nn.PixelShuffle(patch),
        _resize([rows * patch, columns * patch], sides),
    )
    return encoder, decoder


def dcgan_encoder(shape: Shape, latent_size: int, width: int) -> nn.Module:
    """Strided convolutions down to at most 4 × 4, then a linear map to the code."""
    widths, grid, padded = _pyramid(shape, width)
    layers: list[nn.Module] = [_resize(shape[1:], padded)]
    for level, (before, after) in enumerate(zip([shape[0], *widths], widths, strict=False)):
        layers.append(nn.Conv2d(before, after, 4, stride=2, padding=1, bias=False))
        layers += [nn.BatchNorm2d(after)] if level else []
        layers.append(nn.LeakyReLU(0.2, inplace=True))
    layers += [nn.Flatten(), nn.Linear(widths[-1] * math.prod(grid), latent_size, bias=False)]
    return _dcgan_init(nn.Sequential(*layers))


def dcgan_decoder(shape: Shape, latent_size: int, width: int) -> nn.Module:
    """The mirror of `dcgan_encoder`, from a code or from noise to pixels."""
    widths, grid, padded = _pyramid(shape, width)
    layers: list[nn.Module] = [
        nn.Linear(latent_size, widths[-1] * math.prod(grid), bias=False),
        nn.Unflatten(1, (widths[-1], *grid)),
    ]
    for before, after in zip(widths[::-1], [*widths[-2::-1], shape[0]], strict=True):
        layers += [nn.BatchNorm2d(before), nn.ReLU(inplace=True)]
        layers.append(nn.ConvTranspose2d(before, after, 4, stride=2, padding=1, bias=False))
    return _dcgan_init(nn.Sequential(*layers, _resize(padded, shape[1:]), nn.Tanh()))


def _dense(before: int, after: int) -> list[nn.Module]:
    return [nn.Linear(before, after), nn.LeakyReLU(0.2, inplace=True)]


def _pyramid(shape: Shape, width: int) -> tuple[list[int], list[int], list[int]]:
    """The channels at each level, the smallest grid, and the picture size that it doubles to."""
    levels = max(math.ceil(math.log2(max(shape[1:]) / 4)), 1)
    grid = [math.ceil(side / 2**levels) for side in shape[1:]]
    return [width * 2**level for level in range(levels)], grid, [side * 2**levels for side in grid]


def _resize(before: list[int] | tuple[int, ...], after: list[int] | tuple[int, ...]) -> nn.Module:
    """Pad or crop about the middle."""
    rows, columns = (new - old for old, new in zip(before, after, strict=True))
    left, top = int(columns / 2), int(rows / 2)
    return (
        nn.ZeroPad2d((left, columns - left, top, rows - top)) if rows or columns else nn.Identity()
    )


@torch.no_grad()
def _dcgan_init(network: nn.Module) -> nn.Module:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            layer.weight.normal_(0, 0.02)
    return network
