"""Algorithm 1: the encoder and the particles widen the gap, and the generator closes it."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.generators.checkpoint import Optimisers
from fourierswarm.generators.images.encoders import SPACES
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.networks import Shape, to_bytes
from fourierswarm.generators.images.recipe import Recipe
from fourierswarm.generators.steps import descend, follow, noise, seeded
from fourierswarm.nn import parallel


class Game(nn.Module):
    """All the players, and one step of their game."""

    n_updates: Tensor

    def __init__(self, shape: Shape, recipe: Recipe, n_classes: int, seed: int) -> None:
        super().__init__()
        self.recipe = recipe
        with seeded(seed):
            self.space = SPACES[recipe.encoder](shape, recipe)
            self.generator = self.space.new_generator(n_classes)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # faster on CPUs
        self.average = copy.deepcopy(self.generator).requires_grad_(False).eval()
        self.mmd2 = recipe.loss(seed).eval()
        self.optimiser = recipe.optimiser(self.generator)
        self.register_buffer("n_updates", torch.tensor(0))

    @property
    def optimisers(self) -> Optimisers:
        """The optimisers, by name."""
        encoder = {} if self.space.optimiser is None else {"encoder": self.space.optimiser}
        return {"generator": self.optimiser} | encoder

    @torch.enable_grad()
    def step(
        self, pictures: Pictures, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Play one round, a `fraction` of the way through the budget, and return the losses."""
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
        loss, mmd2 = space.gap(self.mmd2, *codes)
        descend(self.optimiser, loss, rate)
        space.after_step(self.mmd2, *codes)
        self.n_updates += 1
        follow(self.average, self.generator, int(self.n_updates))
        return {"mmd2": mmd2.item()}

    @torch.no_grad()
    def sample(self, n: int, rng: np.random.Generator, of_class: int | None = None) -> Tensor:
        """Pictures as bytes, from the averaged weights."""
        start = self._noise(n, rng)
        made = self.average(start) if of_class is None else self.average(start, of_class)
        return to_bytes(self.space.render(made))

    def _noise(self, n: int, rng: np.random.Generator) -> Tensor:
        return noise((n, self.space.noise_size), rng, self.n_updates.device)
