"""Every setting of a run, with the defaults and the presets filled in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from fourierswarm._files import PathLike
from fourierswarm.core.arrays import check_choice, check_count, check_positive
from fourierswarm.generators.steps import schedule
from fourierswarm.nn.exact import KERNELS, GaussianMMDLoss, fixed_bandwidths
from fourierswarm.nn.image_loss import ImageMMDLoss
from fourierswarm.nn.loss import MMDLoss
from fourierswarm.nn.whitened import Distance
from fourierswarm.records import record

PRESETS = ("default", "paper")
ENCODERS = ("pretrained", "frozen", "adversarial", "none")


@record("picture recipe")
@dataclass(frozen=True)
class ImageRecipe:
    """A model file keeps its recipe, so new defaults never change how an old one is rebuilt."""

    preset: str
    kernel: str
    encoder: str
    bandwidth: float | None
    n_particles: int
    latent_size: int
    width: int
    batch_size: int
    learning_rate: float
    n_modes: int = 128
    encoder_steps: int = 5
    size: int | None = None

    def __post_init__(self) -> None:
        check_choice(self.preset, "preset", PRESETS)
        check_choice(self.kernel, "kernel", KERNELS)
        check_choice(self.encoder, "encoder", ENCODERS)
        for name in ("n_particles", "latent_size", "width", "n_modes", "encoder_steps"):
            check_count(getattr(self, name), name)
        check_count(self.batch_size, "batch_size", minimum=2)
        check_positive(self.learning_rate, "learning_rate")
        if self.bandwidth is not None:
            check_positive(self.bandwidth, "bandwidth")

    def loss(self, seed: int) -> Distance:
        """The MMD between pixels or the adversarial encoder's codes, under the recipe's kernel."""
        if self.kernel != "learned":
            return GaussianMMDLoss(fixed_bandwidths(self.kernel, self.bandwidth or 16.0))
        if self.preset == "default":
            return MMDLoss(
                self.n_particles,
                base="multiscale",
                bandwidth=self.bandwidth,
                selection=0.0,
                distributed=True,
                random_state=seed,
            )
        return MMDLoss(
            self.n_particles,
            objective="risk",
            alpha=1.0,
            base="gaussian",
            bandwidth=self.bandwidth or 1.0,
            radius=None,
            step_size=10.0,
            method="pair",
            n_steps=2048,
            distributed=True,
            random_state=seed,
        )

    def image_loss(self, seed: int, encoder_weights: PathLike | None = None) -> ImageMMDLoss:
        """The loss of the pretrained encoder, under the recipe's kernel."""
        return ImageMMDLoss(
            self.n_particles,
            kernel=self.kernel,
            bandwidth=self.bandwidth,
            encoder_weights=encoder_weights,
            distributed=True,
            random_state=seed,
        )

    def optimiser(self, weights: Iterable[torch.Tensor]) -> torch.optim.Optimizer:
        """The paper's RMSprop, or Adam."""
        if self.preset == "paper":
            return torch.optim.RMSprop(weights, self.learning_rate)
        return torch.optim.Adam(weights, self.learning_rate, (0.5, 0.99), fused=True)

    def rate(self, fraction: float) -> float:
        """The learning rate, a `fraction` of the way through a phase."""
        return self.learning_rate * (1.0 if self.preset == "paper" else schedule(fraction))


def recipe_for(images: np.ndarray, given: dict[str, Any]) -> ImageRecipe:
    """The recipe for bytes of shape (n, channels, height, width), around what the user chose."""
    preset = given.get("preset", "default")
    usual = "pretrained" if _are_photographs(images) else "frozen"
    encoder = given.get("encoder", "adversarial" if preset == "paper" else usual)
    if encoder == "pretrained":
        sizes = {"n_particles": 256, "latent_size": 224, "width": 64, "batch_size": 32}
        defaults = ImageRecipe(
            preset, "learned", encoder, None, learning_rate=1e-3, n_modes=2048, **sizes
        )
        return replace(defaults, **given)
    n_particles = 256 if encoder == "frozen" else 512
    if preset == "paper":
        latent_size, width, batch_size, rate = 128 if images.shape[1] > 1 else 10, 64, 64, 5e-5
    elif encoder == "frozen":
        latent_size, width, batch_size, rate = _latent_size(images), 32, 256, 1e-3
    else:
        latent_size, width, batch_size, rate = 32, 16, 64, 5e-4
    defaults = ImageRecipe(
        preset, "learned", encoder, None, n_particles, latent_size, width, batch_size, rate
    )
    return replace(defaults, **given)


def _mid_tones(images: np.ndarray) -> float:
    """The share of pixels that are neither black nor white."""
    some = images[:: len(images) // 500 + 1]
    return float(np.mean((some >= 32) & (some < 224)))


def _are_photographs(images: np.ndarray) -> bool:
    # The pretrained network finds nothing that it knows in smaller pictures.
    min_photograph_side = 16
    min_mid_tones = 0.5  # of a photograph's pixels; line art and digits have far fewer
    return min(images.shape[2:]) >= min_photograph_side and _mid_tones(images) >= min_mid_tones


def _latent_size(images: np.ndarray) -> int:
    """Line art needs a short code and photographs, with their mid-tones, a long one.

    A few pictures cannot fill a long code.
    """
    wanted = np.interp(_mid_tones(images), [0.15, 0.8], [24, 128])
    return math.ceil(min(wanted, images[0].size / 3, max(len(images) / 12, 8)))
