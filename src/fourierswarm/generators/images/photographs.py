"""Algorithm 1 for photographs: the MMD between local features of a frozen pretrained network.

A picture's code has two parts: principal components of its pixels, and of its features. A Gaussian
mixture draws codes, the first part decodes linearly to a blurred draft, and the refiner adds all
the rest. Each depth of the network, and the pixel patches, has its own particles.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.images import features, resnet
from fourierswarm.generators.images.depth import Depth
from fourierswarm.generators.images.features import FeatureBank
from fourierswarm.generators.images.mixture import GaussianMixture
from fourierswarm.generators.images.networks import Shape, to_uint8
from fourierswarm.generators.images.projections import PrincipalComponents
from fourierswarm.generators.images.recipe import Distance, Recipe
from fourierswarm.generators.images.refiner import Refiner
from fourierswarm.generators.steps import descend, noise, seeded, update_ema
from fourierswarm.nn import parallel
from fourierswarm.nn.features import some_positions

_BANK_SHARE = 0.1  # the most of the budget that goes to the real pictures' features
_FIT_PICTURES = 4096  # enough for the principal components
_WHITENING_PICTURES = 1024  # the last stage then has eight rows for each channel
_ENTRIES_PER_RECONSTRUCTION = 64  # the first steps, in pixels alone, grow in number with the bank
_PIXEL_SHARE = 5 / 8  # of a code
_PIXEL_WEIGHT = 0.5  # in k-means, beside 1 for the content: modes are kinds of object first
_CODES_PER_MODE = 48  # smaller modes give clearer objects, but come nearer to copying
_GENERATED_POSITIONS = 64  # of each map
_REAL_POSITIONS = 32  # more pictures steady the real side better than more positions do
_REAL_PER_GENERATED = 2  # real pictures are cheap, since their features are stored
_RECONSTRUCTED_EVERY = 4  # one picture in four is made from a real picture's code
_COLOUR_SIDE = 8  # a reconstruction's pixels count on this coarse grid only, since finer would blur
_LAYOUT_SIDE = 4  # every picture keeps its draft's colours on this grid
# The losses' weights, chosen on CIFAR-10. With the MMD alone, a few motifs repeat in every picture.
_MMD_WEIGHT = 0.3
_PERCEPTUAL_WEIGHT = 1.0
_RECONSTRUCTION_WEIGHT = 1.5
_LAYOUT_WEIGHT = 3.0
_MAX_GRADIENT_NORM = 1.0  # one wild batch must not upset Adam's moments
_SAMPLING_NOISE = 0.5  # of the refiner's noise in training; all of it draws hatching on flat areas
_WARM_UP_STEPS = 15  # the schedule's own warm-up passes while the bank fills


class PhotographTrainer(nn.Module):
    """The mixture, the refiner and the particles, and one step of their training."""

    SAVED_NAMES: ClassVar[Mapping[str, str]] = {"ema": "average", "depths": "kernels"}
    n_entries: Tensor  # in the bank
    n_updates: Tensor

    def __init__(self, shape: Shape, recipe: Recipe, n_classes: int, seed: int) -> None:
        super().__init__()
        self.shape, self.recipe = shape, recipe
        size, n_pixel_scores = recipe.latent_size, math.ceil(_PIXEL_SHARE * recipe.latent_size)
        self.pixel_components = PrincipalComponents(math.prod(shape), n_pixel_scores)
        self.content_components = PrincipalComponents(resnet.CHANNELS[-1], size - n_pixel_scores)
        self.mixture = GaussianMixture(size, recipe.n_modes, n_classes)
        with seeded(seed):
            self.generator = Refiner(shape, size, recipe.width)
        self.generator.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.ema = copy.deepcopy(self.generator).requires_grad_(False)
        widths = [shape[0] * features.PATCH_SIDE**2, *resnet.CHANNELS]
        self.depths: Sequence[Depth] = nn.ModuleList(  # type: ignore[assignment]
            Depth(width, recipe.local_loss(width, seed + k)) for k, width in enumerate(widths)
        )
        self.optimisers = {"generator": recipe.optimiser(self.generator)}
        self.register_buffer("n_entries", torch.tensor(0))
        self.register_buffer("n_updates", torch.tensor(0))

    @property
    def mmd2(self) -> Distance:
        """The loss in the deepest features."""
        return self.depths[-1].mmd2

    @torch.enable_grad()
    def step(
        self, bank: FeatureBank, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        if self.n_updates == 0:
            if fraction < _BANK_SHARE and bank.size < bank.capacity:
                self._fill(bank, bank.size + 1)
                return {}
            self.start(bank, rng)
            self._learn_to_reconstruct(bank, rng)
        losses, objective = self._losses(bank, rng)
        rate = self.recipe.rate(fraction) * min((int(self.n_updates) + 1) / _WARM_UP_STEPS, 1)
        self._descend(objective, rate)
        self.n_updates += 1
        update_ema(self.ema, self.generator, int(self.n_updates))
        return losses

    @torch.no_grad()
    def start(self, bank: FeatureBank, rng: np.random.Generator) -> None:
        """Fit the codes, their mixture and the whitenings to the pictures in the bank."""
        self._fill(bank, bank.pictures.n_classes)
        entries = np.arange(min(bank.size, len(bank.pictures.images)))  # each picture once
        self.pixel_components.fit(bank.pixels(entries[:_FIT_PICTURES]).flatten(1), rng)
        self.content_components.fit(bank.descriptors(entries[:_FIT_PICTURES]), rng)
        parts = np.array_split(entries, len(entries) // _FIT_PICTURES + 1)
        codes = to_numpy(torch.cat([self._encode(bank, part) for part in parts]))
        weights = [
            _PIXEL_WEIGHT * self.pixel_components.relative_deviations(),
            self.content_components.relative_deviations(),
        ]
        classes = bank.pictures.classes[bank.numbers[entries]]
        self.mixture.fit(codes, classes, _CODES_PER_MODE, rng, to_numpy(torch.cat(weights)))

        some = np.arange(min(bank.size, _WHITENING_PICTURES))
        samples = _local_features(bank.pixels(some), bank.maps(some), _REAL_POSITIONS, rng)
        for depth, sample in zip(self.depths, samples, strict=True):
            depth.whitening.fit(sample.flatten(end_dim=1))
        parallel.follow_the_leader(list(self.buffers()))

    @torch.no_grad()
    def sample(self, n: int, rng: np.random.Generator, of_class: int | None = None) -> Tensor:
        """Pictures as bytes, from the EMA of the weights."""
        codes = self.mixture(self._noise((n, self.recipe.latent_size + 1), rng), of_class)
        detail = _SAMPLING_NOISE * self._noise((n, *self.ema.noise_shape), rng)
        return to_uint8(self.ema(self._draft(codes), codes, detail))

    def _learn_to_reconstruct(self, bank: FeatureBank, rng: np.random.Generator) -> None:
        """Start the refiner on the error in pixels, in steps that skip the pretrained network."""
        n_steps, size = bank.size // _ENTRIES_PER_RECONSTRUCTION, self.recipe.batch_size
        for step in range(n_steps):
            entries = parallel.shard(rng.integers(bank.size, size=size))
            codes = self._encode(bank, entries)
            detail = parallel.shard(self._noise((size, *self.generator.noise_shape), rng))
            pixels = self.generator(self._draft(codes), codes, detail)
            error = functional.l1_loss(pixels, bank.pixels(entries))
            self._descend(error, self.recipe.rate(step / n_steps))

    def _descend(self, loss: Tensor, rate: float) -> None:
        descend(self.optimisers["generator"], loss, rate, _MAX_GRADIENT_NORM)

    def _losses(
        self, bank: FeatureBank, rng: np.random.Generator
    ) -> tuple[dict[str, float], Tensor]:
        """The losses to report, and the sum that the refiner descends."""
        size = self.recipe.batch_size
        n_paired = parallel.n_ranks() * math.ceil(size / _RECONSTRUCTED_EVERY / parallel.n_ranks())
        paired = parallel.shard(rng.integers(bank.size, size=n_paired))
        # The real batch is drawn apart from those: a picture on both sides would bias the MMD.
        real = parallel.shard(rng.integers(bank.size, size=_REAL_PER_GENERATED * size))
        drawn = self._noise((size - n_paired, self.recipe.latent_size + 1), rng)
        codes = torch.cat([self._encode(bank, paired), self.mixture(parallel.shard(drawn))])
        transforms = parallel.shard(features.random_transforms(size, rng))
        transforms[: len(paired)] = bank.transforms[paired]

        draft = self._draft(codes)
        detail = parallel.shard(self._noise((size, *self.generator.noise_shape), rng))
        pixels = self.generator(draft, codes, detail)
        maps = features.feature_maps(bank.network, pixels, transforms)

        sides = (
            _local_features(pixels, maps, _GENERATED_POSITIONS, rng),
            _local_features(bank.pixels(real), bank.maps(real), _REAL_POSITIONS, rng),
        )
        values, terms = zip(*map(Depth.mmd_term, self.depths, *sides), strict=True)
        own = slice(len(paired))
        perceptual = self._perceptual_loss([each[own] for each in maps], bank.maps(paired))
        reconstruction = _coarse(pixels[own] - bank.pixels(paired), _COLOUR_SIDE).abs().mean()
        # The MMD is local, so only this keeps a picture where its code put it.
        layout = _coarse(pixels - draft, _LAYOUT_SIDE).square().mean()
        out_of_range = (pixels.abs() - 1).relu().mean()
        objective = (
            _MMD_WEIGHT * sum(terms)
            + _PERCEPTUAL_WEIGHT * perceptual
            + _RECONSTRUCTION_WEIGHT * reconstruction
            + _LAYOUT_WEIGHT * layout
            + out_of_range
        )
        return {"perceptual": perceptual.item(), "mmd2": float(np.mean(values))}, objective

    def _perceptual_loss(self, reconstructed: list[Tensor], real: list[Tensor]) -> Tensor:
        """The sum over the stages but the first, whose stored maps lack most positions."""
        losses = map(Depth.perceptual_loss, self.depths[2:], reconstructed[1:], real[1:])
        return torch.stack(list(losses)).sum()

    def _fill(self, bank: FeatureBank, size: int) -> None:
        bank.fill(size)
        self.n_entries.fill_(bank.size)

    def _encode(self, bank: FeatureBank, entries: np.ndarray) -> Tensor:
        pixel_scores = self.pixel_components(bank.pixels(entries).flatten(1))
        return torch.cat([pixel_scores, self.content_components(bank.descriptors(entries))], dim=1)

    def _draft(self, codes: Tensor) -> Tensor:
        pixel_scores = codes[:, : len(self.pixel_components.axes)]
        return self.pixel_components.inverse(pixel_scores).unflatten(1, self.shape)

    def _noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> Tensor:
        return noise(shape, rng, self.n_updates.device)


def _local_features(
    pixels: Tensor, maps: list[Tensor], count: int, rng: np.random.Generator
) -> list[Tensor]:
    """Patches and each stage's features, at no more than `count` positions of each picture."""
    return [features.patches(pixels, count, rng), *(some_positions(m, count, rng) for m in maps)]


def _coarse(pixels: Tensor, side: int) -> Tensor:
    return functional.adaptive_avg_pool2d(pixels, side)
