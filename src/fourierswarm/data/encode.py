"""Raw columns as standardised numbers.

The encoding sees the rows of both sides together and never which side a row is on, so it cannot
make a test cry wolf.
"""

from collections.abc import Iterable
from copy import copy

import numpy as np
import pandas as pd
from scipy.special import ndtri

MAX_CATEGORIES = 32
_MAX_KURTOSIS = 5.0
_NUMBER, _MISSING = -1, -2  # levels that are no category's code


class Encoded:
    """A table that gives float32 rows when indexed, like an array of shape (n, width).

    A number becomes a standardised value, and an indicator if cells are missing. A category
    becomes one indicator for each level. A constant column vanishes. Indicators are spelled out
    only for the rows asked for, so the table takes four bytes a cell.

    Attributes
    ----------
    cells : array of shape (n, columns)
        Standardised values, with NaN for missing ones; or the categories' codes.
    owners : array of shape (width,)
        The raw column behind each encoded one.
    spreads : array of shape (width,), or None
        The columns' relative standard deviations, if they plainly share a unit, as pixels do.
    """

    def __init__(self, columns: Iterable[pd.Series], shape: tuple[int, int]) -> None:
        self.cells = np.empty(shape, np.float32)
        owners, levels, extents = [], [], []
        for index, column in enumerate(columns):
            is_number = pd.api.types.is_numeric_dtype(column)
            self.cells[:, index], own = _scores(column.to_numpy()) if is_number else _codes(column)
            owners += [index] * len(own)
            levels += own
            if own == [_NUMBER]:
                extents.append(_extent(column))
        self.owners, self._levels = np.array(owners, int), np.array(levels, np.float32)
        self._is_plain = levels == [_NUMBER] * shape[1]
        self.shape = shape[0], len(owners)
        self.spreads = _shared_unit(np.array(extents)) if len(extents) == len(owners) else None

    def of_cells(self, cells: np.ndarray) -> "Encoded":
        """Other rows, under the same encoding."""
        other = copy(self)
        other.cells, other.shape = cells, (len(cells), self.shape[1])
        return other

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        if self._is_plain:
            return self.cells[rows]
        cells = self.cells[rows].take(self.owners, axis=1)
        missing = np.isnan(cells)
        indicators = np.where(self._levels == _MISSING, missing, cells == self._levels)
        # Rows of two categories then lie as far apart as two typical standardised numbers.
        return np.where(self._levels == _NUMBER, np.where(missing, 0, cells), indicators)


def _extent(column: pd.Series) -> tuple[float, float, float]:
    values = column.to_numpy(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        return values.min(), values.max(), values.std()


def _shared_unit(extents: np.ndarray) -> np.ndarray | None:
    """Many columns that start at one value and reach about as far are in one unit."""
    if len(extents) < 16 or not np.isfinite(extents).all():
        return None
    lows, highs, spreads = extents.T
    reach = highs - lows.min()
    if np.mean(lows == lows.min()) < 0.8 or np.median(reach) < reach.max() / 4 or not spreads.any():
        return None
    return (spreads / spreads.max()).astype(np.float32)


def _scores(numbers: np.ndarray) -> tuple[np.ndarray, list[int]]:
    present = ~np.isnan(numbers)
    values, scores = numbers[present], np.where(present, 0.0, np.nan)
    levels = [_MISSING] if 0 < len(values) < len(numbers) else []
    if len(values) == 0 or values.min() == values.max():
        return scores, levels
    if values.dtype.kind == "i":
        values = (values - values.min()).astype(np.uint64)  # exact, even where it wraps around
    scores[present] = _standardise(values.astype(np.float64))
    return scores, [_NUMBER, *levels]


def _standardise(values: np.ndarray) -> np.ndarray:
    """Z-scores; or normal scores of the ranks, where a few values would dwarf the rest."""
    if np.isfinite(values).all():
        scores = _z_scores(values / np.abs(values).max())
        if np.mean((scores**2) ** 2) <= _MAX_KURTOSIS:
            return scores
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores = ndtri((counts.cumsum() - counts / 2) / len(values))[which]
    return (scores - scores.mean()) / max(scores.std(), 0.5)  # a rare flag must not become huge


def _z_scores(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    return centred / centred.std()


def _codes(column: pd.Series) -> tuple[np.ndarray, list[int]]:
    """Missing is a category too. Where there are many, the rarer ones share codes."""
    codes, _ = pd.factorize(column, sort=True, use_na_sentinel=False)
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    own = MAX_CATEGORIES // 2
    slots = np.where(ranks < own, ranks, own + (ranks - own) % own)
    return slots[codes], list(range(slots.max() + 1)) if len(slots) > 1 else []
