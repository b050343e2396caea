"""The three spaces in which generated pictures can be compared with real ones."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.images import networks
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.networks import to_pixels
from fourierswarm.generators.images.recipe import Distance, Recipe
from fourierswarm.generators.steps import descend, draw, noise, schedule
from fourierswarm.nn import parallel

Batches = Callable[[], tuple[Tensor, Tensor]]  # a generated one and a real one


class Pixels(nn.Module):
    """No encoder: the kernel sees the pixels. The other two spaces refine this one."""

    warm_up_share = 0.0  # of the budget, spent before the generator starts
    optimiser: torch.optim.Optimizer | None = None

    def __init__(self, shape: networks.Shape, recipe: Recipe) -> None:
        super().__init__()
        self.shape, self.recipe = shape, recipe
        self.noise_size = recipe.latent_size

    def new_generator(self, n_classes: int) -> nn.Module:
        """A network from noise to whatever `render` takes."""
        return networks.dcgan_decoder(self.shape, self.recipe.latent_size, self.recipe.width)

    def real(self, pictures: Pictures, rng: np.random.Generator) -> Tensor:
        """A batch of real pictures, in the form that the generator makes."""
        return to_pixels(draw(pictures.images, self.recipe.batch_size, rng))

    def encode(self, made: Tensor) -> Tensor:
        """What the kernel sees."""
        return made

    def render(self, made: Tensor) -> Tensor:
        """Pixels."""
        return made

    def objective(self, mmd2: Distance, generated: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """What the generator minimises, given the codes; and the squared MMD."""
        value = mmd2(generated, real)
        return value, value

    def warm_up(self, pictures: Pictures, fraction: float, rng: np.random.Generator) -> float:
        """One step before the generator starts, in a space with a `warm_up_share`."""
        raise NotImplementedError

    def start(self, generator: nn.Module, pictures: Pictures, rng: np.random.Generator) -> None:
        """Ready the generator for its first step."""

    def before_step(self, mmd2: Distance, batches: Batches, rate: float) -> None:
        """The encoder's and the particles' steps that need batches of their own."""

    def after_step(self, mmd2: Distance, generated: Tensor, real: Tensor) -> None:
        """Move the particles. The generator's codes keep their meaning, so they serve again."""
        mmd2.adapt(generated, real)


class Frozen(Pixels):
    """An auto-encoder that is trained first. The generator then makes codes, not pictures."""

    n_seen: Tensor
    warm_up_share = 0.7
    _BATCH_SIZE = 64  # of the auto-encoder, whatever the generator's
    _RATE = 3e-3  # the auto-encoder's peak learning rate
    _MAX_CODES = 30_000  # bounds the time that encoding and k-means take
    _CODES_PER_NUMBER = 3  # a mode needs this many codes for each number in a code
    _JITTER = 0.05  # keeps the decoder smooth between the codes of real pictures

    def __init__(self, shape: networks.Shape, recipe: Recipe) -> None:
        super().__init__(shape, recipe)
        self.encoder, self.decoder = networks.patch_autoencoder(
            shape, recipe.latent_size, recipe.width
        )
        self.optimiser = torch.optim.Adam(self.parameters(), betas=(0.9, 0.99), fused=True)
        self.register_buffer("n_seen", torch.tensor(0))
        self.noise_size += 1
        self._codes: Tensor | None = None

    def warm_up(self, pictures: Pictures, fraction: float, rng: np.random.Generator) -> float:
        """One step of the auto-encoder; returns the mean error of a pixel, from 0 to 1."""
        pixels = to_pixels(draw(pictures.images, self._BATCH_SIZE, rng))
        codes = self.encoder(pixels)
        jitter = parallel.shard(noise((self._BATCH_SIZE, codes.shape[1]), rng, codes.device))
        raw = self.decoder(codes + self._JITTER * jitter)
        # The absolute error keeps strokes sharp; the cross-entropy frees a saturated pixel.
        error = functional.l1_loss(raw.tanh(), pixels) / 2
        entropy = functional.binary_cross_entropy_with_logits(2 * raw, (pixels + 1) / 2)
        assert self.optimiser is not None
        descend(self.optimiser, error + 0.1 * entropy, self._RATE * schedule(fraction))
        self.n_seen += self._BATCH_SIZE
        return error.item()

    def new_generator(self, n_classes: int) -> nn.Module:
        return networks.LatentGenerator(
            self.recipe.latent_size, self.recipe.width, self.recipe.n_modes, n_classes
        )

    def start(self, generator: nn.Module, pictures: Pictures, rng: np.random.Generator) -> None:
        assert isinstance(generator, networks.LatentGenerator)
        codes, classes = to_numpy(self.codes(pictures)), pictures.classes[self._chosen(pictures)]
        generator.fit(codes, classes, self._CODES_PER_NUMBER * codes.shape[1], rng)
        parallel.follow_the_leader(list(generator.buffers()))

    @torch.no_grad()
    def codes(self, pictures: Pictures) -> Tensor:
        """The codes that stand for the real pictures. The first call freezes the encoder."""
        if self._codes is None:
            self.encoder.eval()
            parallel.follow_the_leader(list(self.encoder.buffers()))
            parts = pictures.images[self._chosen(pictures)].split(256)
            self._codes = torch.cat([self.encoder(to_pixels(part)) for part in parts])
        return self._codes

    def _chosen(self, pictures: Pictures) -> np.ndarray:
        """No more pictures than the auto-encoder saw, so that encoding them fits any budget."""
        size = min(max(int(self.n_seen), self._BATCH_SIZE, pictures.n_classes), self._MAX_CODES)
        return pictures.stratified_order(np.random.default_rng(0))[:size]

    def real(self, pictures: Pictures, rng: np.random.Generator) -> Tensor:
        return draw(self.codes(pictures), self.recipe.batch_size, rng)

    def render(self, made: Tensor) -> Tensor:
        return self.decoder(made).tanh()


class Adversarial(Pixels):
    """An auto-encoder that keeps raising the MMD, with the weights of Li et al. (2017)."""

    _CLIP = 0.01  # bounds the encoder's weights, and so its Lipschitz constant
    _HINGE = 16.0  # weighs the penalty on generated codes whose mean exceeds the real ones'
    _RECONSTRUCTION = 8.0  # weighs the auto-encoder's error, which keeps the encoder injective

    def __init__(self, shape: networks.Shape, recipe: Recipe) -> None:
        super().__init__(shape, recipe)
        self.encoder = networks.dcgan_encoder(shape, recipe.latent_size, recipe.width)
        self.decoder = networks.dcgan_decoder(shape, recipe.latent_size, recipe.width)
        self.optimiser = recipe.optimiser(self)
        self._clip()

    def before_step(self, mmd2: Distance, batches: Batches, rate: float) -> None:
        for _ in range(self.recipe.encoder_steps):
            self._train_encoder(mmd2, *batches(), rate)
        with torch.no_grad():
            mmd2.adapt(*map(self.encode, batches()))

    def after_step(self, mmd2: Distance, generated: Tensor, real: Tensor) -> None:
        """Nothing: the particles have moved already."""

    def _train_encoder(self, mmd2: Distance, generated: Tensor, real: Tensor, rate: float) -> None:
        """One step of the auto-encoder, to raise the MMD and still reconstruct both sides."""
        codes = self.encoder(generated), self.encoder(real)
        errors = map(functional.mse_loss, map(self.decoder, codes), (generated, real))
        assert self.optimiser is not None
        descend(
            self.optimiser,
            self._RECONSTRUCTION * sum(errors) - self.objective(mmd2, *codes)[0],
            rate,
        )
        self._clip()

    def encode(self, made: Tensor) -> Tensor:
        return self.encoder(made)

    def objective(self, mmd2: Distance, generated: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        # Clipped weights give tiny codes: without the root, the other terms would drown the MMD.
        value = mmd2(generated, real)
        made, true = (parallel.pooled_mean(x.mean(dim=0), len(x))[0] for x in (generated, real))
        hinge = (made - true).relu().mean()
        return value.clamp(min=1e-12).sqrt() - self._HINGE * hinge, value

    @torch.no_grad()
    def _clip(self) -> None:
        for weight in self.encoder.parameters():
            weight.clamp_(-self._CLIP, self._CLIP)


SPACES = {"none": Pixels, "frozen": Frozen, "adversarial": Adversarial}
