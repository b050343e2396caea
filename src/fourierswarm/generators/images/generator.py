"""`ImageGenerator`: its settings, training and sampling."""

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fourierswarm._files import PathLike
from fourierswarm._limits import check_memory
from fourierswarm.core.arrays import Seed, check_count, to_numpy
from fourierswarm.generators.base import BaseGenerator
from fourierswarm.generators.images.drawings import DrawingTrainer
from fourierswarm.generators.images.labels import (
    Label,
    Pictures,
    check_sizes,
    class_of,
    number_labels,
)
from fourierswarm.generators.images.paper import PaperTrainer
from fourierswarm.generators.images.photographs import PhotographTrainer
from fourierswarm.generators.images.recipe import ImageRecipe, recipe_for
from fourierswarm.generators.steps import in_float32
from fourierswarm.generators.training import Progress
from fourierswarm.io.pictures.images import open_images
from fourierswarm.io.pictures.pixels import Layout, as_images
from fourierswarm.nn import parallel
from fourierswarm.records import record

_Trainer = DrawingTrainer | PaperTrainer | PhotographTrainer


@record("picture description")
@dataclass(frozen=True)
class PictureDescription:
    """The training pictures' layout, their distinct labels, and a hash of each one's label."""

    PHOTOGRAPH_TRAINER: ClassVar[type[PhotographTrainer]] = PhotographTrainer

    layout: Layout
    labels: list[Label]
    labels_digest: str | None


class ImageGenerator(BaseGenerator[_Trainer]):
    """Learns to make pictures like the ones that it is shown.

    Parameters
    ----------
    max_minutes, n_steps : optional
        The budget; training ends at whichever comes first. With neither, five minutes. Only a
        budget in steps alone makes a seed give the same model twice.
    size : int, optional
        The longer side at which to train, up to 256 pixels. By default the pictures' own, up to 64.
    preset : {"default", "paper"}
        ``"paper"`` is Algorithm 1 with its published settings, and wants a GPU.
    kernel : {"learned", "gaussian", "mixture"}
        The last two are exact, fixed baselines: one Gaussian, and five that halve in width.
    encoder : {"pretrained", "frozen", "adversarial", "none"}
        Where pictures are compared: in the features of a pretrained ResNet-18 (the default for
        photographs), in the codes of an auto-encoder that is trained first (the default for other
        pictures), in those of one that is trained against the generator, or pixel by pixel.
    encoder_weights : path, optional
        A folder with the ``model.safetensors`` of ``timm/resnet18.a1_in1k``. By default that
        file is downloaded once. Only training needs it.
    bandwidth : float, optional
        The widest Gaussian of a baseline, or of the particles' start. With the pretrained
        or the frozen encoder it is in units of a feature vector's typical length.
    n_particles, latent_size, width, batch_size, learning_rate : optional
        `width` is the number of channels in the networks' outermost layer.
    n_modes : int, optional
        With the pretrained or frozen encoder, the most Gaussians in the mixture that the
        generator starts from (2,048 and 128). Every label has at least one.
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
        The learned kernel, on the encoder's codes or its deepest features, after any whitening.
    labels_ : list
        The distinct labels that `sample` takes; empty if `fit` had none.
    n_pictures_ : int
        The number that `fit` was given.

    Examples
    --------
    >>> import fourierswarm as fs
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits().images[:100] / 16
    >>> model = fs.ImageGenerator(n_steps=5, width=8, random_state=0).fit(digits)  # far too short
    >>> model.sample(3).shape
    (3, 8, 8)
    """

    _KIND = "ImageGenerator"
    _RECIPE = ImageRecipe
    _DATA = "pictures"

    def __init__(
        self,
        max_minutes: float | None = None,
        *,
        n_steps: int | None = None,
        size: int | None = None,
        preset: str | None = None,
        kernel: str | None = None,
        encoder: str | None = None,
        encoder_weights: PathLike | None = None,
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
        self.encoder_steps, self.encoder_weights, self.size = encoder_steps, encoder_weights, size

    @in_float32()
    def fit(
        self,
        images: ArrayLike | PathLike,
        labels: ArrayLike | None = None,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        callback: Callable[["ImageGenerator"], None] | None = None,
    ) -> "ImageGenerator":
        """Train on `images`.

        Parameters
        ----------
        images : array of shape (n, h, w), (n, h, w, channels) or (n, channels, h, w), or a path
            Bytes, or floats in [0, 1] or [−1, 1]. A path is read as by
            `fourierswarm.read_images`, but a folder need not fit in memory.
        labels : array of shape (n,), or True, optional
            Numbers or strings, one for each picture, among which `sample` can then choose. Each
            label needs five pictures. True takes them from the path, such as its subfolders.
        checkpoint : path, optional
            The whole model is saved there every 20 seconds, on Ctrl-C and at the end.
        resume : bool
            Go on from `checkpoint`, with what is left of its budget. A budget given to this
            generator replaces the total.
        callback : callable, optional
            Called with this generator after each step.

        Raises
        ------
        OSError
            If the pretrained network's weights are needed, and cannot be downloaded.
        FloatingPointError
            If the loss becomes NaN. The last good checkpoint stays as it was.
        """
        self._check_settings(checkpoint, resume)
        size = self.size
        if resume and checkpoint is not None and size is None:
            size = self._read_checkpoint(checkpoint)[0].recipe.size
        images, labels = _read(images, labels, size)
        names, classes = number_labels(labels, len(images))
        layout = Layout.of(images)
        planes = layout.to_channels_first(images)
        digest = hashlib.sha256(np.ascontiguousarray(images).data).hexdigest()
        pictures = Pictures(planes, classes, self.device)
        parallel.join(self.device)
        default_minutes = 5.0  # enough for sharp digits on two cores
        if resume and checkpoint is not None:
            self._resume(checkpoint, digest)
            self._check_resumed_labels(checkpoint, _labels_digest(names, classes))
        else:
            check_sizes(names, pictures.counts)
            recipe = self._plan(planes, labelled=bool(names))
            self._begin(digest, Progress(default_minutes, None))
            description = PictureDescription(layout, names, _labels_digest(names, classes))
            self._trainer = self._builder(recipe, description)()
        if isinstance(self._trainer, PhotographTrainer):
            self._trainer.loss._network()  # a download must not use up the budget
        self.n_pictures_ = len(images)
        self._train(pictures, checkpoint, callback)
        return self

    @in_float32()
    def sample(
        self, n: int, random_state: Seed = None, *, label: Label | None = None
    ) -> np.ndarray:
        """Make `n` pictures: uint8, shaped as the input was.

        With a `label`, all are of that kind; otherwise the kinds are as common as in training.
        With no `random_state` here, the generator's own is used: if that is set, each call gives
        the same pictures.
        """
        trainer = self._fitted()
        check_count(n, "n")
        of_class = None if label is None else class_of(label, self.labels_)
        rng, layout = self._rng(random_state), self._description.layout
        check_memory(2 * n * math.prod(layout.shape), f"{n:,} pictures", "ask for fewer")
        pictures = np.empty((n, *layout.shape), np.uint8)
        sample_batch = 256  # pictures made at once, which bounds the memory
        for start in range(0, n, sample_batch):
            part = pictures[start : start + sample_batch]
            part[:] = to_numpy(trainer.sample(len(part), rng, of_class))
        return layout.from_channels_first(pictures)

    def _plan(self, planes: np.ndarray, labelled: bool) -> ImageRecipe:
        """The recipe for a new run."""
        given = self._settings()
        if self.encoder_weights is not None:
            given.setdefault("encoder", "pretrained")
            if self.encoder not in (None, "pretrained"):
                raise ValueError(f"encoder_weights has no use with encoder={self.encoder!r}")
        recipe = recipe_for(planes, given)
        if labelled and recipe.encoder not in ("pretrained", "frozen"):
            raise ValueError(
                f"labels need the pretrained or the frozen encoder, not {recipe.encoder!r}"
            )
        return recipe

    def _check_resumed_labels(self, checkpoint: PathLike, digest: str | None) -> None:
        if digest == self._description.labels_digest:
            return
        if not self.labels_:
            raise ValueError(f"cannot resume {checkpoint} with labels: it was trained without")
        if digest is None:
            raise ValueError(f"cannot resume {checkpoint} without its labels: give them again")
        raise ValueError(f"cannot resume {checkpoint}: it was trained with other labels")

    def _describe(self) -> PictureDescription:
        return self._description

    def _builder(
        self, recipe: ImageRecipe, description: PictureDescription
    ) -> Callable[[], _Trainer]:
        self._description, self.labels_ = description, description.labels
        shape = description.layout.shape
        settings = shape, recipe, max(len(self.labels_), 1), self._seed
        if recipe.encoder == "pretrained":
            return partial(description.PHOTOGRAPH_TRAINER, *settings, self.encoder_weights)
        if recipe.encoder == "frozen":
            return partial(DrawingTrainer, *settings)
        return partial(PaperTrainer, shape, recipe, self._seed)


def _read(
    images: ArrayLike | PathLike, labels: ArrayLike | None, size: int | None
) -> tuple[np.ndarray, ArrayLike | None]:
    if isinstance(images, str | os.PathLike):
        pixels, own_labels = open_images(images, size, labelled=labels is True)
        labels = own_labels if labels is True else labels
    elif labels is True:
        raise ValueError("labels=True needs the path of the pictures, where the labels are")
    else:
        pixels = as_images(images, size)
    return pixels, labels


def _labels_digest(names: list[Label], classes: np.ndarray) -> str | None:
    return hashlib.sha256(repr((names, classes.tolist())).encode()).hexdigest() if names else None
