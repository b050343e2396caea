"""The pictures' labels: checked, numbered, and spread evenly through a sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from fourierswarm._notes import listed
from fourierswarm.core.arrays import to_numpy
from fourierswarm.core.targets import check_not_row_ids, unbox

MAX_LABELS = 1000  # each needs a mode of its own in the mixture

Label = str | int | float | bool


class Pictures(NamedTuple):
    """Bytes of shape (n, channels, height, width), and the number of each picture's label."""

    images: Tensor
    classes: np.ndarray  # all 0 where there are no labels

    @property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1

    def stratified_order(self, rng: np.random.Generator) -> np.ndarray:
        """A random order that starts with one picture of each class, then keeps their shares."""
        shuffled = rng.permutation(len(self.classes))
        classes, quantiles = self.classes[shuffled], np.empty(len(shuffled))
        for number, count in enumerate(np.bincount(classes)):
            quantiles[classes == number] = np.arange(count) / count
        return shuffled[np.argsort(quantiles, kind="stable")]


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
