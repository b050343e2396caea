"""Raw columns as standardised numbers: an encoder that is fitted, then applied to any rows.

It is fitted to the rows of both sides together and never learns which side a row is on, so it
cannot cause a false alarm.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fourierswarm.columns.labels import level_codes
from fourierswarm.columns.spec import ColumnSpec

_OWN_INDICATORS = 16  # the commonest levels have one each, and the others share as many again
_MAX_KURTOSIS = 5.0  # past this, a few values would dwarf the rest of a column
_GRID_SIZE = 256  # normal scores at which a heavy-tailed column has knots
_MIN_SHARED_UNIT_COLUMNS = 16  # fewer could have the same range by chance
_LARGEST = np.finfo(np.float64).max
_NUMBER = -2  # in place of a level: the cell's own value
_GAP = -3  # in place of a level: whether the cell is missing


@dataclass(frozen=True)
class Column:
    """How a column is read. A category's `levels` come commonest first, with None for a gap."""

    name: Hashable
    spec: ColumnSpec
    levels: tuple[str | None, ...] = ()

    @property
    def is_category(self) -> bool:
        return self.spec.kind == "category"

    def read(self, cells: pd.Series, first_row: int = 0) -> np.ndarray:
        """Floats of shape (n, width): the numbers, or places in `levels`, −1 for a new label."""
        if not self.is_category:
            return self.spec.to_numbers(cells, first_row).reshape(len(cells), -1)
        codes = level_codes(cells, list(self.levels))
        return np.where((codes < 0) & cells.isna(), np.nan, codes)[:, None]


@dataclass(frozen=True)
class Scale:
    """An increasing map from numbers to scores: linear between `knots`, logarithmic beyond them.

    The knots are quarters of the numbers, so that no difference between two can overflow.
    """

    knots: np.ndarray
    scores: np.ndarray

    @classmethod
    def fit(cls, numbers: np.ndarray) -> "Scale":
        """Z-scores, or normal scores of the ranks if the tails are heavy."""
        values = np.sort(_quartered(numbers[~np.isnan(numbers)]))
        if len(values) == 0 or values[0] == values[-1]:
            return cls(values[:1], np.zeros(len(values[:1])))
        z = (values - values[0]) / (values[-1] - values[0])
        z = (z - z.mean()) / z.std()
        if np.mean((z**2) ** 2) <= _MAX_KURTOSIS and not np.isinf(numbers).any():
            return cls(values[[0, -1]], z[[0, -1]])
        distinct, counts = np.unique(values, return_counts=True)
        scores = ndtri((counts.cumsum() - counts / 2) / len(values))
        scores -= np.average(scores, weights=counts)
        # The floor keeps a rare flag from becoming huge.
        scores /= max(np.average(scores**2, weights=counts) ** 0.5, 0.5)
        above = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _GRID_SIZE))
        kept = np.union1d(above, np.maximum(above - 1, 0))
        return cls(distinct[kept], scores[kept])

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        values = _quartered(numbers)
        if len(self.knots) == 0:  # every fitted cell was missing, so any number is out of range
            return np.where(np.isnan(values), np.nan, 1.0)
        excess = values - np.clip(values, self.knots[0], self.knots[-1])
        scores = np.interp(values, self.knots, self.scores) + 0 * excess  # NaN stays NaN
        (beyond,) = np.nonzero(np.abs(excess) > 0)
        log_span = np.log(np.ptp(self.knots) or 1.0)
        distance = np.logaddexp(0, np.log(np.abs(excess[beyond])) - log_span)
        scores[beyond] += np.sign(excess[beyond]) * distance
        return scores


@dataclass(frozen=True)
class Encoder:
    """Turns raw rows into `cells`, and cells into the matrix that features are computed from.

    A row has one float32 cell for each column, or for each element of a vector: a score, or a
    category's code. In the matrix a number is its score and, if it had gaps, an indicator; a
    category is an indicator for each level; and a constant column is absent.

    Attributes
    ----------
    scales : for each cell
        None for a category.
    owners : array of shape (cells,)
        The column that each cell belongs to.
    bounds : array of shape (2, cells)
        The least and the greatest fitted cell.
    sources, levels : arrays of shape (width,)
        For each column of the matrix: its cell, and the level that it indicates.
    spreads : array of shape (width,), or None
        The columns' relative standard deviations, if they plainly share a unit, as pixels do.
    """

    columns: tuple[Column, ...]
    scales: tuple[Scale | None, ...]
    owners: np.ndarray
    bounds: np.ndarray
    sources: np.ndarray
    levels: np.ndarray
    spreads: np.ndarray | None

    @classmethod
    def fit(cls, columns: Sequence[Column], values: Sequence[np.ndarray]) -> "Encoder":
        """Fit to `values`, which hold what each of the `columns` read."""
        scales: list[Scale | None] = []
        owners, bounds, outputs, extents = [], [], [], []
        for owner, (column, matrix) in enumerate(zip(columns, values, strict=True)):
            for numbers in matrix.T:
                scale = None if column.is_category else Scale.fit(numbers)
                if scale is None:
                    count = min(len(column.levels), 2 * _OWN_INDICATORS)
                    levels = list(range(count)) if count > 1 else []
                    bounds.append((0, count - 1))
                else:
                    levels = [_NUMBER] if len(scale.knots) > 1 else []
                    levels += [_GAP] if len(scale.knots) and np.isnan(numbers).any() else []
                    bounds.append((scale.scores.min(initial=0), scale.scores.max(initial=0)))
                if levels == [_NUMBER]:
                    extents.append(_extent(numbers))
                outputs += [(len(scales), level) for level in levels]
                scales.append(scale)
                owners.append(owner)
        sources, indicated = np.array(outputs, int).reshape(-1, 2).T
        spreads = _shared_unit(np.array(extents)) if len(extents) == len(outputs) else None
        arrays = np.array(owners), np.array(bounds, np.float32).T, sources, indicated.astype("f4")
        return cls(tuple(columns), tuple(scales), *arrays, spreads)

    def transform(self, frame: pd.DataFrame, first_row: int = 0) -> "Encoded":
        """Encode raw rows. An error counts rows from `first_row`."""
        return self.encode([column.read(frame[column.name], first_row) for column in self.columns])

    def encode(self, values: Sequence[np.ndarray]) -> "Encoded":
        """Encode what the columns read."""
        cells = np.empty((len(self.scales), len(values[0])), np.float32)
        each = (numbers for matrix in values for numbers in matrix.T)
        for out, scale, numbers in zip(cells, self.scales, each, strict=True):
            out[:] = _shared_codes(numbers) if scale is None else scale(numbers)
        return Encoded(self, np.ascontiguousarray(cells.T))

    def expand(self, cells: np.ndarray) -> np.ndarray:
        """The matrix of shape (n, width). A gap that the fitted rows never had counts as a mean."""
        missing = np.isnan(cells)
        if len(self.sources) == cells.shape[1] and (self.levels == _NUMBER).all():
            return np.where(missing, 0, cells)
        cells, missing = cells.take(self.sources, axis=1), missing.take(self.sources, axis=1)
        indicators = np.where(self.levels == _GAP, missing, cells == self.levels)
        return np.where(self.levels == _NUMBER, np.where(missing, 0, cells), indicators)


@dataclass(frozen=True)
class Encoded:
    """Encoded rows. The matrix is built only on request, so they take four bytes a cell."""

    encoder: Encoder
    cells: np.ndarray

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice | np.ndarray) -> "Encoded":
        return Encoded(self.encoder, self.cells[rows])

    @property
    def width(self) -> int:
        return len(self.encoder.sources)

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.encoder.expand(self.cells)


def _quartered(numbers: np.ndarray) -> np.ndarray:
    return np.clip(numbers, -_LARGEST, _LARGEST) / 4


def _shared_codes(codes: np.ndarray) -> np.ndarray:
    return np.where(codes >= _OWN_INDICATORS, _OWN_INDICATORS + codes % _OWN_INDICATORS, codes)


def _extent(numbers: np.ndarray) -> tuple[float, float, float]:
    with np.errstate(over="ignore", invalid="ignore"):
        return numbers.min(), numbers.max(), numbers.std()


def _shared_unit(extents: np.ndarray) -> np.ndarray | None:
    """Many columns that start at one value and reach about as far are in one unit."""
    if len(extents) < _MIN_SHARED_UNIT_COLUMNS or not np.isfinite(extents).all():
        return None
    lows, highs, spreads = extents.T
    reach = highs - lows.min()
    if np.mean(lows == lows.min()) < 0.8 or np.median(reach) < reach.max() / 4 or not spreads.any():
        return None
    return (spreads / spreads.max()).astype(np.float32)
