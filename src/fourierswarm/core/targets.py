"""What the kernel should agree with: the similarity ``y_i·y_j`` of each pair of rows.

Classes are the corners of a regular simplex, so ``y_i·y_j`` is 1 within a class and −1/(C−1)
across; two classes are the paper's ±1. Every class counts the same, whatever its size.
Real targets are standardised.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fourierswarm.core.arrays import Array, as_rows, check_choice, like, to_numpy


class Targets(NamedTuple):
    """A batch's targets, in a form that needs no b × b matrix.

    Attributes
    ----------
    factors, coupling : arrays of shapes (b, m) and (m, m)
        Off its diagonal, ``factors @ coupling @ factors.T`` is ``y_i·y_j`` times the pair's
        weight in a mean over pairs.
    weights : array of shape (b, 1)
        Each row's share; they sum to one.
    energy : float
        The mean of ``(y_i·y_j)²`` over pairs.
    """

    factors: Array
    coupling: Array
    weights: Array
    energy: float

    def like(self, model: Array) -> "Targets":
        """The same targets in the library, dtype and device of `model`."""
        factors, coupling, weights = (like(array, model) for array in self[:3])
        return Targets(factors, coupling, weights, self.energy)


def _simplex(same: np.ndarray, n_classes: int) -> np.ndarray:
    return np.where(same, 1.0, -1 / (n_classes - 1))


def class_coupling(counts: Sequence[int]) -> np.ndarray:
    """``y·y'`` for each two classes, over C² times the number of pairs that they form."""
    sizes = np.asarray(counts, np.float64)
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    return _simplex(np.eye(len(sizes), dtype=bool), len(sizes)) / (len(sizes) ** 2 * pairs)


def class_targets(counts: Sequence[int]) -> Targets:
    """Targets for rows that are sorted by class, with `counts` of each (two or more)."""
    one_hot = np.repeat(np.eye(len(counts)), counts, axis=0)
    weights = one_hot @ (1 / (len(counts) * np.asarray(counts)))[:, None]
    return Targets(one_hot, class_coupling(counts), weights, 1 / (len(counts) - 1))


def real_targets(values: np.ndarray) -> Targets:
    """Targets for standardised `values` of shape (b, m)."""
    n, width = values.shape
    pairs = n * (n - 1)
    energy = (np.sum((values.T @ values) ** 2) - np.sum(np.sum(values**2, axis=1) ** 2)) / pairs
    return Targets(values, np.eye(width) / pairs, np.full((n, 1), 1 / n), max(float(energy), 0.0))


class ClassLabels:
    """Draws rows so that every class counts the same."""

    def __init__(self, codes: np.ndarray) -> None:
        self.counts = np.bincount(codes)
        self.order = np.argsort(codes, kind="stable")
        self.firsts = np.cumsum(self.counts) - self.counts

    def batch(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, Targets]:
        """About `size` row numbers, and their targets."""
        taken = np.maximum(np.minimum(self.counts, size // len(self.counts)), 2)
        picks = [
            first + rng.choice(count, take, replace=bool(take > count))
            for first, count, take in zip(self.firsts, self.counts, taken, strict=True)
        ]
        return self.order[np.concatenate(picks)], class_targets(taken.tolist())

    def pairs(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers of shape (2, size), all independent, and each pair's ``y·y'``."""
        classes = rng.integers(len(self.counts), size=(2, size))
        rows = self.order[self.firsts[classes] + rng.integers(self.counts[classes])]
        return rows, _simplex(classes[0] == classes[1], len(self.counts))


class RealLabels:
    """Draws rows uniformly, for targets that are numbers."""

    def __init__(self, values: np.ndarray) -> None:
        centred = values - values.mean(axis=0)
        spread = centred.std(axis=0)
        self.values = centred / np.where(spread > 0, spread, 1) / math.sqrt(values.shape[1])

    def batch(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, Targets]:
        """At most `size` row numbers, and their targets."""
        rows = rng.choice(len(self.values), min(size, len(self.values)), replace=False)
        return rows, real_targets(self.values[rows])

    def pairs(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers of shape (2, size), all independent, and each pair's ``y·y'``."""
        rows = rng.integers(len(self.values), size=(2, size))
        return rows, np.sum(self.values[rows[0]] * self.values[rows[1]], axis=1)


Labels = ClassLabels | RealLabels


def read_labels(labels: ArrayLike, n_rows: int, kind: str = "auto") -> Labels:
    """Check `labels` and wrap them; `kind` is ``"classes"``, ``"real"`` or ``"auto"``."""
    check_choice(kind, "label_kind", ("auto", "classes", "real"))
    labels = to_numpy(labels)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 0 or len(labels) != n_rows:
        raise ValueError(f"labels must have one entry for each of {n_rows} rows: {labels.shape}")
    if labels.dtype == object:
        labels = unbox(labels)
    if labels.dtype.kind in "iuf":
        as_rows(labels, "labels")
    if (labels == labels[0]).all():
        raise ValueError(f"labels hold only one class ({labels[0]}); at least two are needed")
    if kind == "real" or (kind == "auto" and look_real(labels)):
        return RealLabels(as_rows(labels, "labels").astype(np.float64))
    if labels.ndim != 1:
        raise ValueError(f"class labels must have shape (rows,), not {labels.shape}")
    codes = np.unique(labels, return_inverse=True)[1]
    check_not_row_ids(codes)
    return ClassLabels(codes)


def check_not_row_ids(codes: np.ndarray) -> None:
    """Raise ``ValueError`` if classes, numbered from 0, are too many and too small to learn."""
    if codes.max() + 1 > _most_classes(len(codes)) and np.median(np.bincount(codes)) < 2:
        raise ValueError(f"most of the {codes.max() + 1} classes have one row: are they row IDs?")


def unbox(labels: np.ndarray) -> np.ndarray:
    """Python objects as an array of numbers or of strings."""
    import pandas as pd  # slow to load, and only boxed labels need it

    missing = np.argwhere(pd.isna(labels))
    if len(missing):
        raise ValueError(f"labels contains a missing value (NaN), first at row {missing[0, 0]}")
    unboxed = np.array(labels.tolist())
    return unboxed.astype(str) if unboxed.dtype == object else unboxed


def _most_classes(n_rows: int) -> float:
    few_classes = 32  # so many distinct whole numbers can be classes, however few the rows
    return max(few_classes, math.sqrt(n_rows))


def look_real(labels: np.ndarray) -> bool:
    """Whether labels are measurements, and not classes."""
    if labels.ndim > 1:
        return True
    if labels.dtype.kind not in "iuf":
        return False
    values = np.unique(labels)
    return len(values) > 2 and (len(values) > _most_classes(len(labels)) or any(values % 1))
