"""The front door for pictures."""

import hashlib
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import torch

from fourierswarm import storage
from fourierswarm._limits import check_memory
from fourierswarm.core.arrays import Seed, check_count, to_numpy
from fourierswarm.data.images import read_images
from fourierswarm.data.pixels import Layout, as_images
from fourierswarm.generators.base import Generator
from fourierswarm.generators.images.game import Game
from fourierswarm.generators.images.recipe import Recipe, recipe_for
from fourierswarm.generators.training import Progress
from fourierswarm.nn import parallel

_DEFAULT_MINUTES = 5.0
_SAMPLE_BATCH = 256


class ImageGenerator(Generator):
    """Learns to make pictures like the ones that it is shown.

    Parameters
    ----------
    max_minutes, n_steps : optional
        The budget; training ends at whichever comes first. With neither, five minutes. Only a
        budget in steps alone makes a seed give the same model twice.
    preset : {"default", "paper"}
        ``"paper"`` is Algorithm 1 with its published settings, and wants a GPU.
    kernel : {"learned", "gaussian", "mixture"}
        The last two are exact, fixed baselines: σ = 16, and σ ∈ {1, 2, 4, 8, 16}.
    encoder : {"frozen", "adversarial", "none"}
        Where pictures are compared: in the codes of an auto-encoder that is trained first, in
        those of one that plays against the generator, or pixel by pixel.
    bandwidth : float, optional
        Takes the place of 16 in the baselines; for the learned kernel, where the particles start.
    n_particles, latent_size, width, batch_size, learning_rate : optional
        `width` is the number of channels in the networks' outermost layer.
    n_modes : int, optional
        With the frozen encoder, the most Gaussians in the mixture that the generator starts
        from (128).
    encoder_steps : int, optional
        Steps of the adversarial encoder for each one of the generator (5).
    device : str
        A torch device.
    random_state : int, optional

    Attributes
    ----------
    progress_ : Progress
        The steps and seconds spent, the `fraction` of the budget, and the losses' `history`.
    kernel_ : ParticleKernel
        The learned kernel, on the encoder's codes.
    """

    _KIND, _RECIPE, _DIGEST, _DATA = "ImageGenerator", Recipe, "images_sha256", "pictures"

    def __init__(
        self,
        max_minutes: float | None = None,
        *,
        n_steps: int | None = None,
        preset: str | None = None,
        kernel: str | None = None,
        encoder: str | None = None,
        bandwidth: float | None = None,
        n_particles: int | None = None,
        latent_size: int | None = None,
        width: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        n_modes: int | None = None,
        encoder_steps: int | None = None,
        device: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        super().__init__(max_minutes, n_steps, device, random_state)
        self.preset, self.kernel, self.encoder, self.bandwidth = preset, kernel, encoder, bandwidth
        self.n_particles, self.latent_size, self.width = n_particles, latent_size, width
        self.batch_size, self.learning_rate, self.n_modes = batch_size, learning_rate, n_modes
        self.encoder_steps = encoder_steps

    def fit(
        self,
        images: Any,
        *,
        checkpoint: storage.PathLike | None = None,
        resume: bool = False,
        callback: Callable[["ImageGenerator"], None] | None = None,
    ) -> "ImageGenerator":
        """Train on `images`.

        Parameters
        ----------
        images : array of shape (n, h, w), (n, h, w, channels) or (n, channels, h, w), or a path
            Bytes, or floats in [0, 1] or [−1, 1]. A path goes to `fourierswarm.read_images`.
        checkpoint : path, optional
            The whole model is saved there every 20 seconds, on Ctrl-C and at the end.
        resume : bool
            Go on from `checkpoint`, with what is left of its budget. A budget given to this
            generator replaces the total.
        callback : callable, optional
            Called with this generator after each step.

        Raises
        ------
        FloatingPointError
            If the loss becomes NaN. The last good checkpoint stays as it was.
        """
        self._check_settings(checkpoint, resume)
        images = read_images(images) if isinstance(images, str | os.PathLike) else as_images(images)
        if len(images) < 2:
            raise ValueError("training needs at least 2 pictures, and there is 1")
        digest = hashlib.sha256(np.ascontiguousarray(images).data).hexdigest()
        parallel.join(self.device)
        if resume and checkpoint is not None:
            self._resume(checkpoint, digest)
        else:
            layout = Layout.of(images)
            recipe = recipe_for(layout.to_channels_first(images), self._given())
            self._begin(digest, Progress(_DEFAULT_MINUTES, None))
            self._layout, self._game = layout, Game(layout.shape, recipe, self._seed)
        data = torch.tensor(self._layout.to_channels_first(images), device=self.device)
        self._train(data, checkpoint, callback)
        return self

    def sample(self, n: int, random_state: Seed = None) -> np.ndarray:
        """Make `n` pictures: uint8, shaped as the input was.

        With no `random_state` here, the generator's own is used: if that is set, each call gives
        the same pictures.
        """
        game = self._fitted()
        check_count(n, "n")
        rng = self._rng(random_state)
        check_memory(2 * n * math.prod(self._layout.shape), f"{n:,} pictures", "ask for fewer")
        pictures = np.empty((n, *self._layout.shape), np.uint8)
        for start in range(0, n, _SAMPLE_BATCH):
            part = pictures[start : start + _SAMPLE_BATCH]
            part[:] = to_numpy(game.sample(len(part), rng))
        return self._layout.from_channels_first(pictures)

    def _described(self) -> dict[str, Any]:
        return {"layout": asdict(self._layout)}

    def _builder(self, metadata: Mapping[str, Any]) -> Callable[[], Game]:
        self._layout = Layout(**metadata["layout"])
        return partial(Game, self._layout.shape, Recipe(**metadata["recipe"]), self._seed)
