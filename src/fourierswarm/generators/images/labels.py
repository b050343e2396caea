"""The training pictures, and their labels: checked, numbered, and spread through a sample."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fourierswarm._notes import listed
from fourierswarm.core.arrays import to_numpy
from fourierswarm.core.targets import check_not_row_ids, unbox
from fourierswarm.generators.images.networks import to_pixels
from fourierswarm.nn import parallel

MAX_LABELS = 1000  # each needs a mode of its own in the mixture
MIN_PICTURES_PER_LABEL = 5  # a mode of fewer would give them away

Label = str | int | float | bool


class Pictures:
    """Bytes of shape (n, channels, height, width), which may lie on disk, and their classes.

    Attributes
    ----------
    classes : array of shape (n,)
        The number of each picture's label; all 0 where there are no labels.
    order : array of shape (n,)
        A random order that starts with a few pictures of each class, then keeps their shares.
    """

    def __init__(
        self, planes: np.ndarray, classes: np.ndarray, device: str = "cpu", seed: int = 0
    ) -> None:
        self.planes, self.classes, self.device = planes, classes, device
        self.order = stratified_order(classes, np.random.default_rng(seed))

    def __len__(self) -> int:
        return len(self.planes)

    @property
    def n_to_cover_classes(self) -> int:
        """How far into `order` every class has had enough pictures to hide one among them."""
        return int(np.minimum(np.bincount(self.classes), MIN_PICTURES_PER_LABEL).sum())

    def pixels(self, numbers: np.ndarray) -> Tensor:
        """These pictures on the device, in [−1, 1]."""
        return to_pixels(torch.tensor(self.planes[numbers]).to(self.device))

    def draw(self, size: int, rng: np.random.Generator) -> Tensor:
        """This process's shard of a batch, drawn with replacement."""
        return self.pixels(parallel.shard(rng.integers(len(self), size=size)))


def stratified_order(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """See `Pictures.order`."""
    shuffled = rng.permutation(len(classes))
    classes, quantiles = classes[shuffled], np.empty(len(shuffled))
    for number, count in enumerate(np.bincount(classes)):
        ranks = np.arange(count)
        quantiles[classes == number] = np.where(ranks < MIN_PICTURES_PER_LABEL, 0, ranks / count)
    return shuffled[np.argsort(quantiles, kind="stable")]


def check_label_sizes(labels: Sequence[Label], classes: np.ndarray) -> None:
    """Refuse labels whose samples would be near copies of their few pictures."""
    counts = np.bincount(classes)
    if rare := [
        label for label, n in zip(labels, counts, strict=False) if n < MIN_PICTURES_PER_LABEL
    ]:
        raise ValueError(
            f"a label needs {MIN_PICTURES_PER_LABEL} pictures, or its samples would copy them; "
            f"merge or drop those with fewer: {listed(rare)}"
        )


def number_labels(labels: ArrayLike | None, n_pictures: int) -> tuple[list[Label], np.ndarray]:
    """The distinct labels in order, and each picture's place among them."""
    if labels is None:
        return [], np.zeros(n_pictures, np.int64)
    labels = to_numpy(labels)
    if labels.ndim == 2 and labels.shape[1] == 1:  # as Keras gives CIFAR-10's
        labels = labels[:, 0]
    if labels.shape != (n_pictures,):
        raise ValueError(
            f"labels must have one entry for each of the {n_pictures:,} pictures, "
            f"and has shape {labels.shape}"
        )
    labels = unbox(labels.astype(object)) if labels.dtype.kind in "fO" else labels
    distinct, classes = np.unique(
        labels if labels.dtype.kind in "biuf" else labels.astype(str), return_inverse=True
    )
    if len(distinct) > MAX_LABELS:
        raise ValueError(f"there are {len(distinct):,} labels, and the limit is {MAX_LABELS:,}")
    check_not_row_ids(classes)
    return distinct.tolist(), classes


def class_of(label: Label, labels: Sequence[Label]) -> int:
    """The place of `label`. Its text matches too, since a command line has nothing else."""
    if not labels:
        raise ValueError("this generator was trained without labels, so it cannot pick one")
    for place, known in enumerate(labels):
        spellings = [str(known), f"{known:g}"] if isinstance(known, float) else [str(known)]
        if label == known or str(label) in spellings:
            return place
    raise ValueError(f"unknown label {label!r}: the labels are {listed(labels, most=20)}")
