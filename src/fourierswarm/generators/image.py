"""The front door for pictures."""

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from fourierswarm import storage
from fourierswarm._limits import check_memory
from fourierswarm.core.arrays import Seed, check_count, check_positive, to_numpy
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.data.images import read_images
from fourierswarm.data.pixels import Layout, as_images
from fourierswarm.generators import checkpoint as checkpoints
from fourierswarm.generators.game import Game
from fourierswarm.generators.recipe import Recipe, recipe_for
from fourierswarm.generators.training import Progress, train
from fourierswarm.nn.loss import MMDLoss

_DEFAULT_MINUTES = 5.0
_SAMPLE_BATCH = 256


class ImageGenerator:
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
        self.max_minutes, self.n_steps = max_minutes, n_steps
        self.preset, self.kernel, self.encoder, self.bandwidth = preset, kernel, encoder, bandwidth
        self.n_particles, self.latent_size, self.width = n_particles, latent_size, width
        self.batch_size, self.learning_rate, self.n_modes = batch_size, learning_rate, n_modes
        self.encoder_steps, self.device, self.random_state = encoder_steps, device, random_state
        self._game: Game | None = None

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
        self._check_settings()
        if checkpoint is not None:
            storage.check_writable(checkpoint)
        elif resume:
            raise ValueError("resume=True needs the checkpoint to go on from")
        images = read_images(images) if isinstance(images, str | os.PathLike) else as_images(images)
        if len(images) < 2:
            raise ValueError("training needs at least 2 pictures, and there is 1")
        digest = hashlib.sha256(np.ascontiguousarray(images).data).hexdigest()
        if resume and checkpoint is not None:
            self._resume(checkpoint, digest)
        else:
            self._begin(images, digest)

        game = self._fitted().to(self.device)
        data = torch.tensor(self._layout.to_channels_first(images), device=self.device)
        try:
            train(
                partial(game.step, data),
                self.progress_,
                self._seed,
                save=lambda: None if checkpoint is None else self.save(checkpoint),
                report=lambda: None if callback is None else callback(self),
            )
        except FloatingPointError as error:
            self._game = None
            kept = "" if checkpoint is None else f", and {checkpoint} is left as it was last saved"
            raise FloatingPointError(
                f"{error}: training stopped{kept}. Try a lower learning rate"
            ) from error
        return self

    def sample(self, n: int, random_state: Seed = None) -> np.ndarray:
        """Make `n` pictures: uint8, shaped as the input was.

        With no `random_state` here, the generator's own is used: if that is set, each call gives
        the same pictures.
        """
        game = self._fitted()
        check_count(n, "n")
        rng = np.random.default_rng(self.random_state if random_state is None else random_state)
        check_memory(2 * n * math.prod(self._layout.shape), f"{n:,} pictures", "ask for fewer")
        pictures = np.empty((n, *self._layout.shape), np.uint8)
        for start in range(0, n, _SAMPLE_BATCH):
            part = pictures[start : start + _SAMPLE_BATCH]
            part[:] = to_numpy(game.sample(len(part), rng))
        return self._layout.from_channels_first(pictures)

    @property
    def kernel_(self) -> ParticleKernel:
        """The learned kernel as it stands."""
        loss = self._fitted().mmd2
        if not isinstance(loss, MMDLoss):
            raise AttributeError("only a generator with kernel='learned' has particles")
        return loss.kernel

    def save(self, path: storage.PathLike) -> None:
        """Write the model to a file that `fourierswarm.load` opens and `fit` can resume."""
        game = self._fitted()
        metadata = {
            "recipe": asdict(game.recipe),
            "layout": asdict(self._layout),
            "progress": asdict(self.progress_),
            "seed": self._seed,
            "random_state": self.random_state,
            "images_sha256": self._digest,
        }
        arrays = checkpoints.to_arrays(game, game.optimisers)
        storage.write(path, storage.Saved("ImageGenerator", arrays, metadata))

    @classmethod
    def _restore(cls, saved: storage.Saved) -> "ImageGenerator":
        metadata, progress = saved.metadata, Progress(**saved.metadata["progress"])
        model = cls(
            progress.max_minutes,
            n_steps=progress.n_steps,
            random_state=metadata["random_state"],
            **metadata["recipe"],
        )
        model._unpack(saved)
        return model

    def _begin(self, images: np.ndarray, digest: str) -> None:
        layout = Layout.of(images)
        recipe = recipe_for(layout.to_channels_first(images), self._given())
        seed = np.random.default_rng(self.random_state).integers(2**62)
        self._layout, self._digest, self._seed = layout, digest, int(seed)
        self._game = Game(layout.shape, recipe, self._seed)
        self.progress_ = Progress(
            **self._budget() or {"max_minutes": _DEFAULT_MINUTES, "n_steps": None}
        )

    def _resume(self, path: storage.PathLike, digest: str) -> None:
        saved = storage.read(path)
        if saved.kind != "ImageGenerator":
            raise ValueError(f"cannot resume {path}: it holds a {saved.kind}")
        if saved.metadata["images_sha256"] != digest:
            raise ValueError(f"cannot resume {path}: it was trained on other pictures")
        for name, value in self._given().items():
            if value != (before := saved.metadata["recipe"][name]):
                raise ValueError(f"cannot resume {path} with {name}={value!r}: it has {before!r}")
        self._unpack(saved)
        self.progress_ = replace(self.progress_, **self._budget())
        if self.random_state is None:
            self.random_state = saved.metadata["random_state"]

    def _unpack(self, saved: storage.Saved) -> None:
        metadata = saved.metadata
        self._layout = Layout(**metadata["layout"])
        self._digest, self._seed = metadata["images_sha256"], metadata["seed"]
        self.progress_ = Progress(**metadata["progress"])
        build = partial(Game, self._layout.shape, Recipe(**metadata["recipe"]), self._seed)
        checkpoints.check_fits(build, saved.arrays)
        game = build().to(self.device)
        checkpoints.from_arrays(game, game.optimisers, saved.arrays)
        self._game = game

    def _given(self) -> dict[str, Any]:
        settings = {field.name: getattr(self, field.name) for field in fields(Recipe)}
        return {name: value for name, value in settings.items() if value is not None}

    def _budget(self) -> dict[str, Any]:
        unset = self.max_minutes is None and self.n_steps is None
        return {} if unset else {"max_minutes": self.max_minutes, "n_steps": self.n_steps}

    def _check_settings(self) -> None:
        if self.max_minutes is not None:
            check_positive(self.max_minutes, "max_minutes")
        if self.n_steps is not None:
            check_count(self.n_steps, "n_steps")
        if self.random_state is not None:
            check_count(self.random_state, "random_state", minimum=0)
        try:
            torch.empty(0, device=self.device)
        except (AssertionError, RuntimeError) as error:
            raise ValueError(f"cannot use the device {self.device!r}: {error}") from error

    def _fitted(self) -> Game:
        if self._game is None:
            raise ValueError("this generator is not trained yet: call fit first")
        return self._game
