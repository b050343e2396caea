"""Algorithm 1 as published: the encoder and the particles raise the MMD, and a DCGAN lowers it."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.generators.images import networks
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.recipe import ImageRecipe
from fourierswarm.generators.steps import descend, noise, seeded, update_ema
from fourierswarm.nn import parallel
from fourierswarm.nn.whitened import Distance

Batches = Callable[[], tuple[Tensor, Tensor]]  # a generated one and a real one


class PaperTrainer(nn.Module):
    """The generator, the encoder if any, and the particles, and one step of their training."""

    n_updates: Tensor

    def __init__(self, shape: networks.Shape, recipe: ImageRecipe, seed: int) -> None:
        super().__init__()
        self.recipe = recipe
        with seeded(seed):
            self.critic = Critic(shape, recipe) if recipe.encoder == "adversarial" else None
            self.generator = networks.dcgan_decoder(shape, recipe.latent_size, recipe.width)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # faster on CPUs
        self.ema = copy.deepcopy(self.generator).requires_grad_(False).eval()
        self.mmd2 = recipe.loss(seed).eval()
        self.optimisers = {"generator": recipe.optimiser(self.generator.parameters())}
        if self.critic is not None:
            self.optimisers["encoder"] = self.critic.optimiser
        self.register_buffer("n_updates", torch.tensor(0))

    @torch.enable_grad()
    def step(
        self, pictures: Pictures, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        rate, size = self.recipe.rate(fraction), self.recipe.batch_size

        def batches() -> tuple[Tensor, Tensor]:
            return self.generator(parallel.shard(self._noise(size, rng))), pictures.draw(size, rng)

        if self.critic is None:
            generated, real = batches()
            loss = mmd2 = self.mmd2(generated, real)
            self.mmd2.adapt(generated, real)
        else:
            self.critic.step(self.mmd2, torch.no_grad()(batches), rate)
            generated, real = batches()
            codes = self.critic.encoder(generated), torch.no_grad()(self.critic.encoder)(real)
            loss, mmd2 = self.critic.objective(self.mmd2, *codes)
        descend(self.optimisers["generator"], loss, rate)
        self.n_updates += 1
        update_ema(self.ema, self.generator, int(self.n_updates))
        return {"mmd2": mmd2.item()}

    @torch.no_grad()
    def sample(self, n: int, rng: np.random.Generator, of_class: int | None = None) -> Tensor:
        """Pictures as bytes, from the EMA of the weights. There are no classes."""
        return networks.to_uint8(self.ema(self._noise(n, rng)))

    def _noise(self, n: int, rng: np.random.Generator) -> Tensor:
        return noise((n, self.recipe.latent_size), rng, self.n_updates.device)


class Critic(nn.Module):
    """An auto-encoder that keeps raising the MMD, with the weights of Li et al. (2017)."""

    _CLIP = 0.01  # bounds the encoder's weights, and so its Lipschitz constant
    _HINGE = 16.0  # weighs the penalty on generated codes whose mean exceeds the real ones'
    _RECONSTRUCTION = 8.0  # weighs the auto-encoder's error, which keeps the encoder injective

    def __init__(self, shape: networks.Shape, recipe: ImageRecipe) -> None:
        super().__init__()
        self.n_steps = recipe.encoder_steps
        self.encoder = networks.dcgan_encoder(shape, recipe.latent_size, recipe.width)
        self.decoder = networks.dcgan_decoder(shape, recipe.latent_size, recipe.width)
        self.optimiser = recipe.optimiser(self.parameters())
        self._clip()

    def step(self, mmd2: Distance, batches: Batches, rate: float) -> None:
        """The encoder's steps and then the particles', each on batches of their own."""
        for _ in range(self.n_steps):
            sides = batches()
            codes = [self.encoder(side) for side in sides]
            errors = map(functional.mse_loss, map(self.decoder, codes), sides)
            loss = self._RECONSTRUCTION * sum(errors) - self.objective(mmd2, *codes)[0]
            descend(self.optimiser, loss, rate)
            self._clip()
        with torch.no_grad():
            mmd2.adapt(*map(self.encoder, batches()))

    def objective(self, mmd2: Distance, generated: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """What the generator minimises, given the codes; and the squared MMD."""
        # Clipped weights give tiny codes: without the root, the other terms would drown the MMD.
        value = mmd2(generated, real)
        made, true = (parallel.pooled_mean(x.mean(dim=0), len(x))[0] for x in (generated, real))
        hinge = (made - true).relu().mean()
        return value.clamp(min=1e-12).sqrt() - self._HINGE * hinge, value

    @torch.no_grad()
    def _clip(self) -> None:
        for weight in self.encoder.parameters():
            weight.clamp_(-self._CLIP, self._CLIP)
