"""A photograph's code: principal components of its pixels, and then of its content.

The first part decodes linearly to a blurred draft. The second says what the picture shows, and
where, as a pretrained network sees it.
"""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.core.arrays import check_count, to_numpy
from fourierswarm.generators.images.mixture import are_shared
from fourierswarm.generators.images.networks import Shape
from fourierswarm.nn import resnet
from fourierswarm.nn.image_features import resized

_CONTENT_SIDE = 4  # the grid on which a code records where an object's parts are
_TINY = 1e-4  # a smaller standard deviation or activation is rounding error


class PrincipalComponents(nn.Module):
    """Rows of `width` numbers to `size` standardised scores, and back."""

    mean: Tensor
    axes: Tensor
    deviations: Tensor

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("axes", torch.zeros(size, width))
        self.register_buffer("deviations", torch.full((size,), _TINY))

    def fit(self, rows: Tensor, rng: np.random.Generator) -> None:
        """No axis is mostly one row's. Too few rows leave the last scores at zero."""
        self.mean.copy_(rows.mean(dim=0))
        centred = to_numpy(rows - self.mean) / len(rows) ** 0.5
        scores, deviations, axes = randomized_svd(
            centred, len(self.axes), n_iter=3, random_state=rng.integers(2**32)
        )
        kept = np.flatnonzero((deviations > _TINY) & are_shared(scores))
        self.axes[: len(kept)] = torch.tensor(axes[kept])
        self.deviations[: len(kept)] = torch.tensor(deviations[kept])

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.axes.T / self.deviations

    def inverse(self, scores: Tensor) -> Tensor:
        return (scores * self.deviations) @ self.axes + self.mean

    def relative_deviations(self) -> Tensor:
        """The weights under which scores keep their distances, with a total variance of one."""
        return self.deviations / self.deviations.norm()


class Coder(nn.Module):
    """From pictures to codes of `size` numbers, and from codes to drafts."""

    PIXEL_SHARE: ClassVar[float] = 4 / 7  # of a code
    DRAFT_SIDE: ClassVar[float] = 32  # a draft has too few components for finer detail
    CONTENT_WIDTH: ClassVar[int] = resnet.CHANNELS[2] * _CONTENT_SIDE**2 + resnet.CHANNELS[3]

    def __init__(self, shape: Shape, size: int) -> None:
        super().__init__()
        check_count(size, "latent_size", minimum=3)  # both parts of a code need a number
        channels, *self.sides = shape
        shrink = min(self.DRAFT_SIDE / max(self.sides), 1)
        self.draft_shape = (channels, *(math.ceil(side * shrink) for side in self.sides))
        self.n_pixel_scores = math.ceil(self.PIXEL_SHARE * size)
        self.pixels = PrincipalComponents(math.prod(self.draft_shape), self.n_pixel_scores)
        self.contents = PrincipalComponents(self.CONTENT_WIDTH, size - self.n_pixel_scores)

    def thumbnails(self, pixels: Tensor) -> Tensor:
        return resized(pixels, self.draft_shape[1:]).flatten(1)

    def descriptors(self, maps: Sequence[Tensor]) -> Tensor:
        """An object's parts on a coarse grid, and its kind, with a root to temper the largest."""
        parts = resized(maps[2], (_CONTENT_SIDE, _CONTENT_SIDE)).flatten(1)
        kind = (maps[3].mean(dim=(2, 3)) + _TINY).sqrt()
        return torch.cat([functional.normalize(parts), functional.normalize(kind)], dim=1)

    def forward(self, thumbnails: Tensor, descriptors: Tensor) -> Tensor:
        return torch.cat([self.pixels(thumbnails), self.contents(descriptors)], dim=1)

    def draft(self, codes: Tensor) -> Tensor:
        thumbnails = self.pixels.inverse(codes[:, : self.n_pixel_scores])
        return resized(thumbnails.unflatten(1, self.draft_shape), self.sides)

    def metric(self) -> np.ndarray:
        """The weight of each number of a code, in the distance by which codes are clustered."""
        pixel_weight = 0.5  # in k-means, beside 1 for the content: modes are kinds of object first
        pixels = pixel_weight * self.pixels.relative_deviations()
        return to_numpy(torch.cat([pixels, self.contents.relative_deviations()]))

    def content_distances(self, maps: Sequence[Tensor], codes: Tensor) -> Tensor:
        """The cosine distance between what each picture shows and what its code asked for."""
        weights = self.contents.relative_deviations()
        shown, asked = self.contents(self.descriptors(maps)), codes[:, self.n_pixel_scores :]
        return 1 - functional.cosine_similarity(shown * weights, asked * weights)


class CodeCollector:
    """Gathers pictures' codes. The first pictures wait until there are enough to fit the coder."""

    def __init__(self, coder: Coder, seed: int) -> None:
        self.coder, self.seed, self.n_pictures = coder, seed, 0
        self._waiting: list[tuple[Tensor, Tensor]] = []
        self._codes: list[Tensor] = []

    def add(self, pixels: Tensor, maps: Sequence[Tensor]) -> None:
        self._waiting.append((self.coder.thumbnails(pixels), self.coder.descriptors(maps)))
        self.n_pictures += len(pixels)
        fit_pictures = 4096  # enough for the principal components
        if self.n_pictures >= fit_pictures:
            self._encode_waiting()

    def codes(self) -> Tensor:
        """Those of all the pictures, in order."""
        if self._waiting:
            self._encode_waiting()
        return torch.cat(self._codes)

    def _encode_waiting(self) -> None:
        thumbnails, descriptors = map(torch.cat, zip(*self._waiting, strict=True))
        if not self._codes:
            rng = np.random.default_rng(self.seed)
            self.coder.pixels.fit(thumbnails, rng)
            self.coder.contents.fit(descriptors, rng)
        self._codes.append(self.coder(thumbnails, descriptors))
        self._waiting = []
