"""The features in which photographs are compared, and a store of the real pictures' own."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.networks import to_pixels
from fourierswarm.generators.images.resnet import INPUT_SIDE, ResNet18
from fourierswarm.nn.features import at_positions, some_positions

PATCH_SIDE = 5  # pixels: enough for an edge or a texture
# Of a side, whose length is 2. Without shifts, a generator can exploit the network's strides.
_SHIFTS = np.arange(-2, 3) / 16
_BLOCK_SIZE = 64  # pictures that go through the network together
_MAX_ENTRIES = 12_800  # about 400 MB
_MIN_ENTRIES = 2048  # a small set is stored several times, shifted and flipped anew
_STORED_POSITIONS = 64  # of each map: all, but for the first stage's


def random_transforms(n: int, rng: np.random.Generator) -> np.ndarray:
    """Affine maps of shape (n, 2, 3): a small shift, and half of the time a horizontal flip."""
    transforms = np.tile(np.eye(2, 3, dtype=np.float32), (n, 1, 1))
    transforms[:, 0, 0] = rng.choice([-1, 1], n)
    transforms[:, :, 2] = rng.choice(_SHIFTS, (n, 2))
    return transforms


def feature_maps(network: ResNet18, pixels: Tensor, transforms: np.ndarray) -> list[Tensor]:
    """The network's maps for the transformed pictures. It does not see transparency."""
    colours = pixels[:, :3].expand(-1, 3, -1, -1)
    shape = [len(pixels), 3, INPUT_SIDE, INPUT_SIDE]
    grid = functional.affine_grid(pixels.new_tensor(transforms), shape, align_corners=False)
    return network(
        functional.grid_sample(colours, grid, padding_mode="border", align_corners=False)
    )


def patches(pixels: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Squares of pixels around `count` random centres: shape (n, count, channels × 25)."""
    height, width = pixels.shape[2:]
    offsets = np.arange(PATCH_SIDE) - PATCH_SIDE // 2
    rows, columns = (
        (rng.integers(side, size=(len(pixels), count, 1)) + offsets).clip(0, side - 1)
        for side in (height, width)
    )
    positions = (rows[..., None] * width + columns[..., None, :]).reshape(len(pixels), -1)
    return at_positions(pixels.flatten(2).mT, positions).reshape(len(pixels), count, -1)


class FeatureBank:
    """Real pictures' feature maps, computed once, a block at a time.

    A block depends only on the seed and its number, so a resumed run can compute it again.

    Attributes
    ----------
    numbers, transforms : arrays
        Each entry's picture, and how it was shifted and flipped.
    size : int
        The entries that have been computed.
    """

    def __init__(self, pictures: Pictures, network: ResNet18, seed: int) -> None:
        self.pictures, self.network, self.seed = pictures, network, seed
        n_pictures = len(pictures.images)
        wanted = np.clip(n_pictures, min(_MIN_ENTRIES, 8 * n_pictures), _MAX_ENTRIES)
        self.capacity = _BLOCK_SIZE * math.ceil(wanted / _BLOCK_SIZE)
        rng = np.random.default_rng(seed)
        self.numbers = np.resize(pictures.stratified_order(rng), self.capacity)
        self.transforms = random_transforms(self.capacity, rng)
        self.size = 0
        self._maps: list[Tensor] = []

    @torch.no_grad()
    def fill(self, size: int) -> None:
        """Compute whole blocks until there are at least `size` entries."""
        while self.size < size:
            block = np.arange(self.size, self.size + _BLOCK_SIZE)
            rng = np.random.default_rng([self.seed, self.size, 1])
            maps = feature_maps(self.network, self.pixels(block), self.transforms[block])
            maps = [some_positions(each, _STORED_POSITIONS, rng).half() for each in maps]
            if not self._maps:
                self._maps = [each.new_empty(self.capacity, *each.shape[1:]) for each in maps]
            for stored, each in zip(self._maps, maps, strict=True):
                stored[self.size : self.size + _BLOCK_SIZE] = each
            self.size += _BLOCK_SIZE

    def pixels(self, entries: np.ndarray) -> Tensor:
        """The entries' pictures, untransformed."""
        return to_pixels(self.pictures.images[self.numbers[entries]])

    def maps(self, entries: np.ndarray) -> list[Tensor]:
        """The entries' feature maps. The first stage's has only some of its positions."""
        return [stored[entries].float() for stored in self._maps]

    def descriptors(self, entries: np.ndarray) -> Tensor:
        """What each picture shows: its last map's mean, with a root to temper the largest."""
        return functional.normalize(self._maps[-1][entries].float().mean(dim=1).sqrt())
