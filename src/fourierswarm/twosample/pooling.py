"""The rows of both sides in one array, in an order that does not depend on which came first."""

from dataclasses import dataclass

import numpy as np

from fourierswarm.twosample.alignment import Alignment
from fourierswarm.twosample.encoder import Encoded, Encoder

_CHUNK_ROWS = 8192


@dataclass(frozen=True)
class Pooled:
    """The encoded rows, those of the side that is put first at the start.

    Attributes
    ----------
    order : array of shape (n,)
        Each row's place among the rows of a followed by those of b.
    in_a : array of shape (n,)
    fingerprints : array of shape (n,)
        Equal for equal rows.
    """

    rows: Encoded
    order: np.ndarray
    in_a: np.ndarray
    fingerprints: np.ndarray

    @property
    def first(self) -> np.ndarray:
        return self.in_a if self.in_a[0] else ~self.in_a


def pool(alignment: Alignment) -> Pooled:
    """Fit an encoder to both sides, and encode them."""
    values = [alignment.read(column) for column in alignment.columns]
    rows = Encoder.fit(alignment.columns, values).encode(values)
    fingerprints, n_a = _fingerprints(rows.cells), len(alignment.frames[0])
    sides = np.split(np.arange(len(rows)), [n_a])
    order = np.concatenate(sorted(sides, key=lambda own: (len(own), fingerprints[own].sum())))
    return Pooled(rows[order], order, order < n_a, fingerprints[order])


def _fingerprints(cells: np.ndarray) -> np.ndarray:
    """A fixed random projection, with every row summed in the same order."""
    weights = 1 + np.random.default_rng(0).random(cells.shape[1])
    chunks = np.split(cells, range(_CHUNK_ROWS, len(cells), _CHUNK_ROWS))
    return np.concatenate([(np.nan_to_num(c, nan=np.e) * weights).sum(axis=1) for c in chunks])
