"""Algorithm 1 for digits, drawings and other pictures in which a pretrained network sees little.

The design is that of photographs, a mixture of codes and a decoder that the MMD trains, but an
auto-encoder supplies the codes and the features. It is trained first, and its encoder then frozen.
"""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.core.arrays import chunk_slices, to_numpy
from fourierswarm.generators.images import networks
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.recipe import ImageRecipe
from fourierswarm.generators.steps import (
    descend,
    descend_together,
    noise,
    schedule,
    seeded,
    update_ema,
)
from fourierswarm.nn import parallel
from fourierswarm.nn.image_features import PATCH_SIDE, patches, resized
from fourierswarm.nn.whitened import Distance, WhitenedMMD

AUTOENCODER_SHARE = 0.7  # of the budget
_AUTOENCODER_BATCH = 64


class DrawingTrainer(nn.Module):
    """The auto-encoder, the generator of codes and the kernels, and one step of their training."""

    n_seen: Tensor  # pictures, by the auto-encoder
    n_updates: Tensor
    is_whitened: Tensor

    def __init__(
        self, shape: networks.Shape, recipe: ImageRecipe, n_classes: int, seed: int
    ) -> None:
        super().__init__()
        self.recipe, size = recipe, recipe.latent_size
        with seeded(seed):
            self.encoder, self.decoder = networks.patch_autoencoder(shape, size, recipe.width)
            self.generator = networks.LatentGenerator(size, recipe.width, recipe.n_modes, n_classes)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # faster on CPUs
        self.ema = copy.deepcopy(self.generator).requires_grad_(False)
        self.terms = kernels_for(shape, recipe, seed)
        autoencoder = [*self.encoder.parameters(), *self.decoder.parameters()]
        self.optimisers = {
            "encoder": torch.optim.Adam(autoencoder, betas=(0.9, 0.99), fused=True),
            "generator": recipe.optimiser(self.generator.parameters()),
            "decoder": recipe.optimiser(self.decoder.parameters()),
        }
        self.register_buffer("n_seen", torch.tensor(0))
        self.register_buffer("n_updates", torch.tensor(0))
        self.register_buffer("is_whitened", torch.tensor(False))

    @property
    def mmd2(self) -> Distance:
        """The loss in the encoder's codes."""
        return self.terms[0].mmd2

    @torch.enable_grad()
    def step(
        self, pictures: Pictures, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        if self.n_updates == 0 and fraction < AUTOENCODER_SHARE:
            error = self._train_autoencoder(pictures, fraction / AUTOENCODER_SHARE, rng)
            return {"reconstruction": error}
        self.encoder.eval()
        if self.n_updates == 0:
            self._fit_mixture(pictures, rng)
        if not self.is_whitened:
            self._whiten(pictures, rng)
        size = self.recipe.batch_size
        start = parallel.shard(self._noise(size, self.generator.noise_size, rng))
        generated = self._features(self.decoder(self.generator(start)).tanh(), rng)
        with torch.no_grad():
            real = self._features(pictures.draw(size, rng), rng)
        mmd2 = torch.stack(list(map(WhitenedMMD.__call__, self.terms, generated, real))).mean()
        own_fraction = max(fraction - AUTOENCODER_SHARE, 0) / (1 - AUTOENCODER_SHARE)
        fine_tuning_rate = 0.1  # of the recipe's: the MMD starts from a good model
        rate = fine_tuning_rate * self.recipe.rate(own_fraction)
        descend_together({self.optimisers[name]: rate for name in ("generator", "decoder")}, mmd2)
        self.n_updates += 1
        update_ema(self.ema, self.generator, int(self.n_updates))
        return {"mmd2": mmd2.item()}

    @torch.no_grad()
    def sample(self, n: int, rng: np.random.Generator, of_class: int | None = None) -> Tensor:
        """Pictures as bytes, from the EMA of the generator of codes."""
        codes = self.ema(self._noise(n, self.ema.noise_size, rng), of_class)
        return networks.to_uint8(self.decoder(codes).tanh())

    def _train_autoencoder(
        self, pictures: Pictures, fraction: float, rng: np.random.Generator
    ) -> float:
        """One step; returns the mean error of a pixel, from 0 to 1."""
        pixels = pictures.draw(_AUTOENCODER_BATCH, rng)
        jitter = parallel.shard(self._noise(_AUTOENCODER_BATCH, self.recipe.latent_size, rng))
        jitter_size = 0.05  # keeps the decoder smooth between the codes of real pictures
        raw = self.decoder(self.encoder(pixels) + jitter_size * jitter)
        # The absolute error keeps strokes sharp; the cross-entropy frees a saturated pixel.
        error = functional.l1_loss(raw.tanh(), pixels) / 2
        entropy = functional.binary_cross_entropy_with_logits(2 * raw, (pixels + 1) / 2)
        autoencoder_rate = 3e-3
        rate = autoencoder_rate * schedule(fraction)
        descend(self.optimisers["encoder"], error + 0.1 * entropy, rate)
        self.n_seen += _AUTOENCODER_BATCH
        return error.item()

    @torch.no_grad()
    def _fit_mixture(self, pictures: Pictures, rng: np.random.Generator) -> None:
        parallel.follow_the_leader(list(self.encoder.buffers()))
        # No more pictures than the auto-encoder saw, so that encoding them fits any budget.
        count = max(int(self.n_seen), _AUTOENCODER_BATCH, pictures.n_to_cover_classes)
        max_codes = 30_000  # bounds the time that encoding and k-means take
        chosen = pictures.order[: min(count, max_codes)]
        parts = (pictures.pixels(chosen[rows]) for rows in chunk_slices(len(chosen), 256))
        codes = to_numpy(torch.cat([self.encoder(part) for part in parts]))
        codes_per_number = 3  # a mode needs this many codes for each number in a code
        self.generator.fit(codes, pictures.classes[chosen], codes_per_number * codes.shape[1], rng)
        parallel.follow_the_leader(list(self.generator.buffers()))

    @torch.no_grad()
    def _whiten(self, pictures: Pictures, rng: np.random.Generator) -> None:
        whitening_pictures = 2000
        chosen = pictures.order[:whitening_pictures]
        parts = [
            self._features(pictures.pixels(chosen[rows]), rng)
            for rows in chunk_slices(len(chosen), 256)
        ]
        for term, features in zip(self.terms, zip(*parts, strict=True), strict=True):
            term.fit(torch.cat(features))
        self.is_whitened.fill_(True)

    def _features(self, pixels: Tensor, rng: np.random.Generator) -> list[Tensor]:
        """Whole pictures, as codes and as thumbnails, and their patches."""
        thumbnails = resized(pixels, _thumbnail_size(pixels.shape[2:])).flatten(1)
        n_patches = 8  # of each picture
        return [
            self.encoder(pixels)[:, None],
            thumbnails[:, None],
            patches(pixels, n_patches, rng),
        ]

    def _noise(self, n: int, width: int, rng: np.random.Generator) -> Tensor:
        return noise((n, width), rng, self.n_updates.device)


def kernels_for(shape: networks.Shape, recipe: ImageRecipe, seed: int) -> Sequence[WhitenedMMD]:
    """One for each kind of `DrawingTrainer`'s features."""
    channels, *sides = shape
    widths = (
        recipe.latent_size,
        channels * math.prod(_thumbnail_size(sides)),
        channels * PATCH_SIDE**2,
    )
    settings = recipe.kernel, recipe.n_particles, recipe.bandwidth
    return nn.ModuleList(  # type: ignore[return-value]
        WhitenedMMD(width, is_local, *settings, distributed=True, seed=seed + number)
        for number, (width, is_local) in enumerate(zip(widths, (False, False, True), strict=True))
    )


def _thumbnail_size(sides: Sequence[int]) -> list[int]:
    thumbnail_side = 14  # pixels: enough to read a digit
    return [min(side, thumbnail_side) for side in sides]
