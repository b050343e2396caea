"""The features in which pictures are compared, and a memory of the real pictures' own."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fourierswarm.nn import resnet
from fourierswarm.nn.features import at_positions, some_positions

PATCH_SIDE = 5  # pixels: enough for an edge or a texture
_THUMBNAIL_SIDE = 8  # pixels: enough for a picture's layout and colours
# Of a side, whose length is 2. Without shifts, a generator can exploit the network's strides.
_SHIFTS = np.arange(-2, 3) / 16

# The number of channels in each kind of feature, in the order of `picture_features`.
LOCAL_WIDTHS = (3 * PATCH_SIDE**2, *resnet.CHANNELS)
GLOBAL_WIDTHS = (sum(resnet.CHANNELS[-2:]), 3 * _THUMBNAIL_SIDE**2)


def as_rgb(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    """Three channels. Transparent pictures lie on a random colour each, which shows their alpha."""
    if pixels.shape[1] < 4:
        return pixels.expand(-1, 3, -1, -1)
    background = pixels.new_tensor(rng.uniform(-1, 1, (len(pixels), 3, 1, 1)))
    return background + (pixels[:, :3] - background) * (pixels[:, 3:] + 1) / 2


def network_input(
    rgb: Tensor, flipped: np.ndarray | bool = False, rng: np.random.Generator | None = None
) -> Tensor:
    """Squares of at least 64 pixels, mirrored where `flipped`, and with `rng` shifted a little."""
    transforms = np.tile(np.eye(2, 3), (len(rgb), 1, 1))
    transforms[:, 0, 0] = np.where(flipped, -1, 1)
    if rng is not None:
        transforms[:, :, 2] = rng.choice(_SHIFTS, (len(rgb), 2))
    min_network_side = 64  # the smallest at which the last stage still has more than one position
    side = max(min_network_side, *rgb.shape[2:])
    shape = [len(rgb), 3, side + side % 2, side + side % 2]
    with torch.autocast(rgb.device.type, enabled=False):  # half precision cannot address pixels
        grid = functional.affine_grid(rgb.new_tensor(transforms), shape, align_corners=False)
        return functional.grid_sample(rgb, grid, padding_mode="border", align_corners=False)


def picture_features(
    rgb: Tensor, maps: Sequence[Tensor], n_positions: int, rng: np.random.Generator
) -> list[Tensor]:
    """Each kind of feature, of shape (n, positions, width).

    The local ones are pixel patches and the network's four `maps`, at up to `n_positions` places.
    The global ones have one position: the mean of the two deepest maps, and a thumbnail.
    """
    stages = [some_positions(each.flatten(2).mT, n_positions, rng) for each in maps]
    pooled = torch.cat([each.mean(dim=(2, 3)) for each in maps[-2:]], dim=1)
    thumbnail = resized(rgb, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)).flatten(1)
    kinds = [patches(rgb, n_positions, rng), *stages, pooled[:, None], thumbnail[:, None]]
    return [each.float() for each in kinds]


def resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Antialiased bilinear resampling, as two products: MPS cannot pool to uneven sizes."""
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    rows, columns = map(maps.new_tensor, map(_resampling_matrix, maps.shape[2:], size))
    return rows @ maps @ columns.T


@cache
def _resampling_matrix(before: int, after: int) -> np.ndarray:
    identity = torch.eye(before, device="cpu")[None, None]
    matrix = functional.interpolate(identity, (after, before), mode="bilinear", antialias=True)
    return matrix[0, 0].float().numpy()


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


class FeatureMemory:
    """A ring buffer of the latest pictures' features, in half precision."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.n_added = capacity, 0
        self._kinds: list[Tensor] = []

    def __len__(self) -> int:
        return min(self.n_added, self.capacity)

    @torch.inference_mode(False)  # a first call during validation must leave writable tensors
    def add(self, features: Sequence[Tensor]) -> None:
        """Store a batch in place of the oldest pictures. A new size of picture replaces all."""
        if [each.shape[1:] for each in features] != [each.shape[1:] for each in self._kinds]:
            self._kinds = [
                torch.empty(self.capacity, *each.shape[1:], dtype=torch.half, device=each.device)
                for each in features
            ]
            self.n_added = 0
        self._kinds = [stored.to(features[0].device) for stored in self._kinds]
        count = min(len(features[0]), self.capacity)
        slots = (self.n_added + np.arange(count)) % self.capacity
        for stored, each in zip(self._kinds, features, strict=True):
            stored[slots] = each[-count:].half()
        self.n_added += count

    def recall(self, kind: int, ages: np.ndarray) -> Tensor:
        """One kind of feature, for the pictures of these `ages`; the newest has age 0."""
        return self._kinds[kind][(self.n_added - 1 - ages) % self.capacity].float()
