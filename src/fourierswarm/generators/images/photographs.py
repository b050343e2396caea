"""Algorithm 1 for photographs: a mixture of codes and a decoder, trained by `ImageMMDLoss`."""

import copy
import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm._files import PathLike
from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.images.codes import CodeCollector, Coder
from fourierswarm.generators.images.decoder import Decoder
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.mixture import GaussianMixture
from fourierswarm.generators.images.networks import Shape, to_uint8
from fourierswarm.generators.images.recipe import ImageRecipe
from fourierswarm.generators.muon import Muon
from fourierswarm.generators.steps import descend_together, noise, seeded, update_ema
from fourierswarm.nn import image_loss, parallel, resnet
from fourierswarm.nn.image_features import as_rgb, network_input
from fourierswarm.nn.whitened import Distance

_BLOCK_SIZE = 64  # real pictures that go through the network together
_STEPS_PER_BLOCK = 16  # so the loss's memory gains four real pictures for each step
_CODES_PER_MODE = 25  # smaller modes give clearer objects, but come nearer to copying
_RATE_FACTORS = {"generator": 1.0, "convolutions": 15.0, "modes": 10.0}  # of the learning rate


class PhotographTrainer(nn.Module):
    """The mixture, the decoder and the loss, and one step of their training."""

    CODER: ClassVar[type[Coder]] = Coder
    DECODER: ClassVar[type] = Decoder
    RANK: ClassVar[int | None] = 4  # of each mode's covariance
    n_coded: Tensor  # real pictures whose codes have been computed
    n_updates: Tensor

    def __init__(
        self,
        shape: Shape,
        recipe: ImageRecipe,
        n_classes: int,
        seed: int,
        encoder_weights: PathLike | None = None,
    ) -> None:
        super().__init__()
        self.recipe, self.seed = recipe, seed
        self.coder = self.CODER(shape, recipe.latent_size)
        self.mixture = GaussianMixture(recipe.latent_size, recipe.n_modes, n_classes, self.RANK)
        self.offsets = nn.Parameter(torch.zeros_like(self.mixture.means))  # of the modes
        with seeded(seed):
            self.generator = self.DECODER(shape, recipe.latent_size, recipe.width)
        self.generator.to(memory_format=torch.channels_last)
        self.ema = copy.deepcopy(self.generator).requires_grad_(False)
        self.loss = recipe.image_loss(seed, encoder_weights)
        # Muon's steps are too long for the last layer, which starts at zero.
        others = dict(self.generator.named_parameters())
        names = [name for name, each in others.items() if each.ndim == 4 and name != "exit.weight"]
        inner = [others.pop(name) for name in names]
        self.optimisers = {
            "generator": recipe.optimiser(others.values()),
            "convolutions": Muon(inner),
            "modes": recipe.optimiser([self.offsets]),
        }
        self.register_buffer("n_coded", torch.tensor(0))
        self.register_buffer("n_updates", torch.tensor(0))
        # No file holds single pictures' codes or features, so a resumed run computes them again.
        self._collector = CodeCollector(self.coder, seed)
        self._n_blocks_remembered = 0

    @property
    def mmd2(self) -> Distance:
        """The loss in the deepest local features."""
        return self.loss.terms[len(resnet.CHANNELS)].mmd2

    @torch.enable_grad()
    def step(
        self, pictures: Pictures, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        coding_share = 0.15  # the most of the budget that goes to the real pictures' codes
        if self.n_updates == 0:
            # More codes than twice what the modes need would change little.
            wanted = min(len(pictures.order), 2 * _CODES_PER_MODE * len(self.mixture.means))
            if fraction < coding_share and self.n_coded < wanted:
                self._collect_codes(pictures, int(self.n_coded) + 1)
                return {}
            self._start(pictures, rng)
        self._refresh_memory(pictures)
        losses, objective = self._losses(rng)
        warm_up_steps = 15  # the schedule's own warm-up passes while the codes are computed
        rate = self.recipe.rate(fraction) * min((int(self.n_updates) + 1) / warm_up_steps, 1)
        self._descend(objective, rate)
        self.n_updates += 1
        update_ema(self.ema, self.generator, int(self.n_updates))
        return losses

    @torch.no_grad()
    def sample(self, n: int, rng: np.random.Generator, of_class: int | None = None) -> Tensor:
        """Pictures as bytes, from the EMA of the weights."""
        _, codes = self._draw_codes(self._noise((n, self.mixture.noise_size), rng), of_class)
        # Of the decoder's noise in training; all of it draws hatching on flat areas.
        sampling_noise = 0.5
        detail = sampling_noise * self._noise((n, *self.ema.blocks.noise_shape), rng)
        return to_uint8(self.ema(self.coder.draft(codes), codes, detail))

    @torch.no_grad()
    def _collect_codes(self, pictures: Pictures, count: int) -> None:
        """Code whole blocks of pictures until there are at least `count` codes."""
        while (done := self._collector.n_pictures) < min(count, len(pictures.order)):
            pixels = pictures.pixels(pictures.order[done : done + _BLOCK_SIZE])
            inputs = network_input(as_rgb(pixels, np.random.default_rng([self.seed, done, 1])))
            self._collector.add(pixels, self.loss._network()(inputs))
        self.n_coded.fill_(self._collector.n_pictures)

    def _start(self, pictures: Pictures, rng: np.random.Generator) -> None:
        """Fit the mixture, and start the decoder on the error in pixels, which costs little."""
        self._collect_codes(pictures, max(int(self.n_coded), pictures.n_to_cover_classes))
        codes = self._collector.codes()
        self._collector = CodeCollector(self.coder, self.seed)
        numbers = pictures.order[: len(codes)]
        classes, metric = pictures.classes[numbers], self.coder.metric()
        self.mixture.fit(to_numpy(codes), classes, _CODES_PER_MODE, rng, metric)
        parallel.follow_the_leader([codes, *self.coder.buffers(), *self.mixture.buffers()])
        # The first steps, in pixels alone, grow in number with the codes.
        codes_per_reconstruction = 128
        n_steps = len(codes) // codes_per_reconstruction
        for step in range(n_steps):
            chosen = parallel.shard(rng.integers(len(codes), size=self.recipe.batch_size))
            pixels = self._decode(codes[chosen], rng)
            error = functional.l1_loss(pixels, pictures.pixels(numbers[chosen]))
            self._descend(error, self.recipe.rate(step / n_steps))

    def _refresh_memory(self, pictures: Pictures) -> None:
        """Show the loss the blocks of real pictures that are due, going round all the pictures.

        A block depends only on the seed and its number, so a resumed run has the same memory.
        """
        at_start = math.ceil(min(int(self.n_coded), image_loss.WHITENING_SIZE) / _BLOCK_SIZE)
        due = at_start + int(self.n_updates) // _STEPS_PER_BLOCK
        oldest = due - image_loss.MEMORY_SIZE // _BLOCK_SIZE
        for block in range(max(self._n_blocks_remembered, oldest), due):
            # From the end of the order, since the mixture has seen its start.
            places = -1 - np.arange(block * _BLOCK_SIZE, (block + 1) * _BLOCK_SIZE)
            pixels = pictures.pixels(pictures.order.take(places, mode="wrap"))
            rng = np.random.default_rng([self.seed, block, 2])
            self.loss._remember(pixels, rng, self.loss._memory)
        self._n_blocks_remembered = due

    def _losses(self, rng: np.random.Generator) -> tuple[dict[str, float], Tensor]:
        """The losses to report, and the sum that the generator descends."""
        start = self._noise((self.recipe.batch_size, self.mixture.noise_size), rng)
        drawn, codes = self._draw_codes(parallel.shard(start))
        pixels = self._decode(codes, rng)
        encoded = self.loss._encode(pixels, rng)
        mmd2 = self.loss._compare(encoded, rng, self.loss._memory)
        # A code says where an object's parts are, which a mirrored picture cannot be held to.
        upright = pixels.new_tensor(~encoded.flipped)
        distances = self.coder.content_distances(encoded.maps, drawn)
        content = (distances * upright).sum() / upright.sum().clamp(min=1)
        out_of_range = (pixels.abs() - 1).relu().mean()
        # Beside 1 for the content loss. Without that loss a few motifs fill every picture, and with
        # three times as much of it the pictures are smooth averages.
        mmd_weight = 2.0
        objective = mmd_weight * mmd2 + content + out_of_range
        return {"content": content.item(), "mmd2": mmd2.item()}, objective

    def _draw_codes(self, start: Tensor, of_class: int | None = None) -> tuple[Tensor, Tensor]:
        """Codes from the mixture as it was fitted, and after training has moved its modes."""
        drawn = self.mixture(start, of_class)
        return drawn, drawn + self.offsets.index_select(0, self.mixture.modes(start, of_class))

    def _decode(self, codes: Tensor, rng: np.random.Generator) -> Tensor:
        """This process's shard of a training batch."""
        detail = self._noise((self.recipe.batch_size, *self.generator.blocks.noise_shape), rng)
        return self.generator(self.coder.draft(codes), codes, parallel.shard(detail))

    def _descend(self, loss: Tensor, rate: float) -> None:
        rates = {self.optimisers[name]: factor * rate for name, factor in _RATE_FACTORS.items()}
        max_gradient_norm = 1.0  # one wild batch must not upset the optimisers' moments
        descend_together(rates, loss, max_gradient_norm)

    def _noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> Tensor:
        return noise(shape, rng, self.n_updates.device)
