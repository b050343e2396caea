"""Features for what a broken pipeline writes, and the reference never had."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm.data.encoder import Encoded, Encoder
from fourierswarm.detect.families.base import FEW, Family, FeatureGroup, Features
from fourierswarm.records import record


@record("bad_numbers")
@dataclass(frozen=True)
class BadNumbers(Features):
    """Whether each of the `cells` is a zero, and then whether it is far out of its range."""

    cells: np.ndarray
    zeros: np.ndarray

    def __call__(self, rows: Encoded) -> np.ndarray:
        cells, (low, high) = rows.cells[:, self.cells], rows.encoder.bounds[:, self.cells]
        far = 0.4  # in an encoder's scores: half as far again as the fitted range is wide
        return np.hstack([cells == self.zeros, (cells < low - far) | (cells > high + far)])


def bad_numbers(encoder: Encoder) -> Family:
    is_number = [c.use == "values" and c.spec.kind == "number" for c in encoder.columns]
    cells = np.flatnonzero(np.array(is_number)[encoder.owners])
    pairs = zip(encoder.columns, is_number, strict=True)
    zeros = encoder.encode([c.read(pd.Series([0.0 if own else np.nan])) for c, own in pairs]).cells
    return Family(
        BadNumbers(cells, zeros[0, cells]), [FeatureGroup(FEW, 1.0)], np.tile(cells, 2)[:, None]
    )


@record("unseen_pairs")
@dataclass(frozen=True)
class UnseenPairs(Features):
    """Whether a row has both `values` in a pair of `cells`. Each has the shape (M, 2)."""

    cells: np.ndarray
    values: np.ndarray

    def __call__(self, rows: Encoded) -> np.ndarray:
        (first, second), values = self.cells.T, self.values.T
        return (rows.cells[:, first] == values[0]) & (rows.cells[:, second] == values[1])


def unseen_pairs(rows: Encoded) -> Family:
    """Two common values that hardly ever go together, such as "female" and "husband".

    A swapped code makes a few such rows, which are lost in any feature that many rows have.
    """
    found = []
    for cell, cells in enumerate(rows.cells.T):
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        is_common = (counts >= 0.02 * len(rows)) & (counts < len(rows))
        found += [(n, cell, x) for n, x in zip(counts[is_common], values[is_common], strict=True)]
    counts, cells, values = np.array(sorted(found, reverse=True)[:256]).reshape(-1, 3).T
    cells, values = cells.astype(int), values.astype(np.float32)
    indicators = (rows.cells[:, cells] == values).astype(np.float32)
    expected, owners = np.outer(counts, counts) / len(rows), rows.encoder.owners[cells]
    is_unseen = (expected >= 10) & (indicators.T @ indicators <= expected / 100)
    pairs = np.argwhere(is_unseen & (owners[:, None] < owners))
    pairs = pairs[np.argsort(-expected[tuple(pairs.T)], kind="stable")[:128]]
    return Family(UnseenPairs(cells[pairs], values[pairs]), [FeatureGroup(FEW, 1.0)], cells[pairs])
