"""The rows of both sides in one array, in an order that depends on their contents alone.

So neither the order of the rows nor that of the two tables changes a result.
"""

from dataclasses import dataclass, replace

import numpy as np

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.data.encoder import Encoded


@dataclass(frozen=True)
class Pooled:
    """The encoded rows, and what is known of each.

    Attributes
    ----------
    order : array of shape (n,)
        Each row's place among the rows of a followed by those of b.
    first : array of shape (n,)
        Whether it is on the side that was put first, which is a if `a_is_first`.
    fingerprints : array of shape (n,)
        Equal for equal rows.
    group : array of shape (n,)
        Numbers, from 0 up, the groups of rows that are independent of each other.
    weights : array of shape (n,), or None
    basis : array of shape (n, H)
        The functions of the covariates that are adjusted for, the first of them 1.
    """

    rows: Encoded
    order: np.ndarray
    first: np.ndarray
    a_is_first: bool
    fingerprints: np.ndarray
    group: np.ndarray
    weights: np.ndarray | None
    basis: np.ndarray

    def __len__(self) -> int:
        return len(self.order)

    @property
    def in_a(self) -> np.ndarray:
        return self.first == self.a_is_first

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: np.ndarray) -> "Pooled":
        """Only the rows with these numbers."""
        group = self.group[rows]
        return replace(
            self,
            rows=self.rows[rows],
            order=self.order[rows],
            first=self.first[rows],
            fingerprints=self.fingerprints[rows],
            group=np.cumsum(np.bincount(group) > 0)[group] - 1,
            weights=None if self.weights is None else self.weights[rows],
            basis=self.basis[rows],
        )

    def grouped_by_content(self) -> "Pooled":
        """With equal rows as one group. The weights make a group count by its rows."""
        return replace(self, group=_renumbered(self.fingerprints), weights=self.row_weights)

    def thinned(self, most: int, rng: np.random.Generator) -> "Pooled":
        """A random `most` rows of each side at most."""
        sides = [np.flatnonzero(side) for side in (self.first, ~self.first)]
        if max(map(len, sides)) <= most:
            return self
        kept = [rng.choice(rows, min(most, len(rows)), replace=False) for rows in sides]
        return self.take(np.sort(np.concatenate(kept)))

    def representative(self, side: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
        """At most `most` rows of a side in random order, resampled by weight if they have any."""
        rows = rng.permutation(np.flatnonzero(side))
        if self.weights is None:
            return rows[:most]
        cumulative, count = np.maximum(self.weights[rows], 0).cumsum(), min(most, len(rows))
        if count == 0 or cumulative[-1] == 0:
            return rows[:0]
        points = (np.arange(count) + rng.random()) / count * cumulative[-1]  # systematic
        return rng.permutation(rows[np.searchsorted(cumulative, points)])


def pool(
    rows: Encoded,
    n_a: int,
    group: np.ndarray | None,
    weights: np.ndarray | None,
    covariates: Encoded | None,
) -> Pooled:
    """Order the rows, which are those of a followed by those of b. One of weight 0 is dropped."""
    fingerprints = keys = _fingerprints(rows.cells)
    others = [each for each in (group, weights) if each is not None]
    others += [] if covariates is None else [covariates.cells]
    if others:
        keys = keys + _fingerprints(np.column_stack([keys, *others]))
    sides = np.split(np.arange(len(rows)), [n_a])
    sides = [own if weights is None else own[weights[own] != 0] for own in sides]
    sides = [own[np.argsort(keys[own])] for own in sides]
    first, second = sorted(sides, key=lambda own: (len(own), keys[own].sum()))
    order = np.append(first, second)
    return Pooled(
        rows=rows[order],
        order=order,
        first=np.arange(len(order)) < len(first),
        a_is_first=first is sides[0],
        fingerprints=fingerprints[order],
        group=np.arange(len(order)) if group is None else _renumbered(group[order]),
        weights=None if weights is None else weights[order],
        basis=np.ones((len(order), 1), np.float32),
    )


def _renumbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _fingerprints(cells: np.ndarray) -> np.ndarray:
    """A fixed random projection, with every row summed in the same order."""
    factors = 1 + np.random.default_rng(0).random(cells.shape[1])
    chunk_rows = 8192
    chunks = (cells[rows] for rows in chunk_slices(len(cells), chunk_rows))
    return np.concatenate([(np.where(np.isnan(c), np.e, c) * factors).sum(axis=1) for c in chunks])
