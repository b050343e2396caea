"""The training pictures, and their labels: checked, numbered, and spread through a sample."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fourierswarm._notes import listed
from fourierswarm.core.arrays import to_numpy
from fourierswarm.core.targets import check_not_row_ids, unbox
from fourierswarm.data.privacy import FEWEST_PEOPLE
from fourierswarm.generators.images.networks import to_pixels
from fourierswarm.nn import parallel

Label = str | int | float | bool


class Pictures:
    """Bytes of shape (n, channels, height, width), which may lie on disk, and their classes.

    Attributes
    ----------
    classes : array of shape (n,)
        The number of each picture's label; all 0 where there are no labels.
    counts : array
        The distinct pictures of each class.
    order : array
        The distinct pictures, since a mean of copies would be a picture. They are in a random
        order that starts with a few of each class, then keeps the classes' shares.
    """

    def __init__(
        self, planes: np.ndarray, classes: np.ndarray, device: str = "cpu", seed: int = 0
    ) -> None:
        self.planes, self.classes, self.device = planes, classes, device
        digests = [hashlib.sha256(picture.tobytes()).digest() for picture in planes]
        (distinct,) = np.nonzero(~pd.MultiIndex.from_arrays([digests, classes]).duplicated())
        self.order = distinct[stratified_order(classes[distinct], np.random.default_rng(seed))]
        self.counts = np.bincount(classes[distinct])

    def __len__(self) -> int:
        return len(self.planes)

    @property
    def n_to_cover_classes(self) -> int:
        """How far into `order` every class has had enough pictures to hide one among them."""
        return int(np.minimum(self.counts, FEWEST_PEOPLE).sum())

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
        quantiles[classes == number] = np.where(ranks < FEWEST_PEOPLE, 0, ranks / count)
    return shuffled[np.argsort(quantiles, kind="stable")]


def check_sizes(labels: Sequence[Label], counts: np.ndarray) -> None:
    """Refuse a set, or labels, with too few distinct pictures to hide one among them."""
    if not labels and counts.sum() < FEWEST_PEOPLE:
        raise ValueError(
            f"training needs at least {FEWEST_PEOPLE} different pictures, or the model would "
            f"hold them: there are {counts.sum()}"
        )
    if rare := [label for label, n in zip(labels, counts, strict=False) if n < FEWEST_PEOPLE]:
        raise ValueError(
            f"a label needs {FEWEST_PEOPLE} pictures that differ, or its samples would copy them; "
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
    max_labels = 1000  # each needs a mode of its own in the mixture
    if len(distinct) > max_labels:
        raise ValueError(f"there are {len(distinct):,} labels, and the limit is {max_labels:,}")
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
