"""Algorithm 1: the encoder and the particles raise the MMD, and the generator lowers it."""

import copy
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.generators.images.encoders import SPACES
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.networks import Shape, to_uint8
from fourierswarm.generators.images.recipe import Recipe
from fourierswarm.generators.steps import descend, noise, seeded, update_ema
from fourierswarm.nn import parallel


class ImageTrainer(nn.Module):
    """The generator, the encoder and the particles, and one step of their training."""

    SAVED_NAMES: ClassVar[Mapping[str, str]] = {"ema": "average"}
    n_updates: Tensor

    def __init__(self, shape: Shape, recipe: Recipe, n_classes: int, seed: int) -> None:
        super().__init__()
        self.recipe = recipe
        with seeded(seed):
            self.space = SPACES[recipe.encoder](shape, recipe)
            self.generator = self.space.new_generator(n_classes)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # faster on CPUs
        self.ema = copy.deepcopy(self.generator).requires_grad_(False).eval()
        self.mmd2 = recipe.loss(seed).eval()
        self.optimiser = recipe.optimiser(self.generator)
        self.register_buffer("n_updates", torch.tensor(0))

    @property
    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """The optimisers, by name."""
        encoder = {} if self.space.optimiser is None else {"encoder": self.space.optimiser}
        return {"generator": self.optimiser} | encoder

    @torch.enable_grad()
    def step(
        self, pictures: Pictures, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        space, share = self.space, self.space.warm_up_share
        if self.n_updates == 0:
            if fraction < share:
                return {"reconstruction": space.warm_up(pictures, fraction / share, rng)}
            space.start(self.generator, pictures, rng)
        rate = self.recipe.rate(max(fraction - share, 0) / (1 - share))

        def batches() -> tuple[Tensor, Tensor]:
            start = parallel.shard(self._noise(self.recipe.batch_size, rng))
            return self.generator(start), space.real(pictures, rng)

        space.before_step(self.mmd2, torch.no_grad()(batches), rate)
        generated, real = batches()
        codes = space.encode(generated), torch.no_grad()(space.encode)(real)
        loss, mmd2 = space.objective(self.mmd2, *codes)
        descend(self.optimiser, loss, rate)
        space.after_step(self.mmd2, *codes)
        self.n_updates += 1
        update_ema(self.ema, self.generator, int(self.n_updates))
        return {"mmd2": mmd2.item()}

    @torch.no_grad()
    def sample(self, n: int, rng: np.random.Generator, of_class: int | None = None) -> Tensor:
        """Pictures as bytes, from the EMA of the weights."""
        start = self._noise(n, rng)
        made = self.ema(start) if of_class is None else self.ema(start, of_class)
        return to_uint8(self.space.render(made))

    def _noise(self, n: int, rng: np.random.Generator) -> Tensor:
        return noise((n, self.space.noise_size), rng, self.n_updates.device)
