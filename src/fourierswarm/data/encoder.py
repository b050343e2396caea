"""Raw columns as standardised numbers: an encoder that is fitted, then applied to any rows.

It is fitted to the rows of both sides together and never learns which side a row is on, so it
cannot cause a false alarm.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fourierswarm.columns.labels import level_codes
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.arrays import chunk_slices
from fourierswarm.data.text import text_numbers
from fourierswarm.records import record

_OWN_INDICATORS = 16  # more would let one category outweigh the other columns
_LARGEST = np.finfo(np.float64).max
_NUMBER = -2  # in place of a level: the cell's own value
_GAP = -3  # in place of a level: whether the cell is missing


@record("column")
@dataclass(frozen=True)
class Column:
    """How a column is read.

    Attributes
    ----------
    levels : tuple
        A category's labels, commonest first, with None for a gap.
    use : {"values", "words", "gaps"}
        Whether it is compared as it is, as free text, or only by how often it is missing.
    precision : str or None
        A float type that its numbers are rounded to.
    """

    name: Hashable
    spec: ColumnSpec
    levels: tuple[str | None, ...] = ()
    use: Literal["values", "words", "gaps"] = "values"
    precision: str | None = None

    @property
    def is_category(self) -> bool:
        return self.use == "values" and self.spec.kind == "category"

    def read(self, cells: pd.Series, first_row: int = 0) -> np.ndarray:
        """Floats of shape (n, width): the numbers, or places in `levels`, −1 for a new label."""
        if self.use == "gaps":
            return np.where(cells.isna(), np.nan, 0.0)[:, None]
        if self.use == "words":
            return text_numbers(cells)
        if self.is_category:
            codes = level_codes(cells, self.levels)
            return np.where((codes < 0) & cells.isna(), np.nan, codes)[:, None]
        numbers = self.spec.to_numbers(cells, first_row).reshape(len(cells), self.spec.width)
        if self.precision is None:
            return numbers
        with np.errstate(over="ignore"):
            rounded = numbers.astype(self.precision)
        return np.where(np.isinf(rounded) | (rounded == 0), numbers, rounded)


@record("scale")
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
        centred = (values - values[0]) / (values[-1] - values[0])
        centred -= centred.mean()
        squares = centred**2
        max_kurtosis = 5.0  # past this, a few values would dwarf the rest of a column
        is_light = squares @ squares / len(values) <= max_kurtosis * squares.mean() ** 2
        if is_light and not np.isinf(numbers).any():
            return cls(values[[0, -1]], centred[[0, -1]] / squares.mean() ** 0.5)
        distinct, counts = np.unique(values, return_counts=True)
        scores = ndtri((counts.cumsum() - counts / 2) / len(values))
        scores -= np.average(scores, weights=counts)
        # The floor keeps a rare flag from becoming huge.
        scores /= max(np.average(scores**2, weights=counts) ** 0.5, 0.5)
        grid_size = 256  # normal scores at which a heavy-tailed column has knots
        above = np.searchsorted(scores, np.linspace(scores[0], scores[-1], grid_size))
        kept = np.union1d(above, np.maximum(above - 1, 0))
        return cls(distinct[kept], scores[kept])

    def after(self, factor: float, offset: float) -> "Scale":
        """The same scale, for numbers that have been multiplied and shifted so."""
        return Scale(factor * self.knots + offset / 4, self.scores)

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


@record("encoder")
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
    n_own : int
        The commonest levels have this many indicators, and the others share as many again.
    """

    columns: tuple[Column, ...]
    scales: tuple[Scale | None, ...]
    owners: np.ndarray
    bounds: np.ndarray
    sources: np.ndarray
    levels: np.ndarray
    spreads: np.ndarray | None
    n_own: int

    @classmethod
    def fit(
        cls, columns: Sequence[Column], values: Sequence[np.ndarray], n_own: int = _OWN_INDICATORS
    ) -> "Encoder":
        """Fit to `values`, which hold what each of the `columns` read."""
        scales: list[Scale | None] = []
        owners, bounds, outputs, extents = [], [], [], []
        for owner, (column, matrix) in enumerate(zip(columns, values, strict=True)):
            for place, numbers in enumerate(matrix.T):
                scale = None if column.is_category else Scale.fit(numbers)
                if scale is None:
                    count = min(len(column.levels), 2 * n_own)
                    levels = list(range(count)) if count > 1 else []
                    bounds.append((0, count - 1))
                else:
                    levels = [_NUMBER] if len(scale.knots) > 1 else []
                    # The elements of a vector are missing together, and share one indicator.
                    has_gaps = place == 0 and len(scale.knots) and np.isnan(numbers).any()
                    levels += [_GAP] if has_gaps else []
                    bounds.append((scale.scores.min(initial=0), scale.scores.max(initial=0)))
                if levels == [_NUMBER]:
                    extents.append(_extent(numbers))
                outputs += [(len(scales), level) for level in levels]
                scales.append(scale)
                owners.append(owner)
        sources, all_levels = np.array(outputs, int).reshape(-1, 2).T
        return cls(
            columns=tuple(columns),
            scales=tuple(scales),
            owners=np.array(owners),
            bounds=np.array(bounds, np.float32).T,
            sources=sources,
            levels=all_levels.astype(np.float32),
            spreads=_shared_unit(np.array(extents)) if len(extents) == len(outputs) else None,
            n_own=n_own,
        )

    def transform(self, frame: pd.DataFrame, first_row: int = 0) -> "Encoded":
        """Encode raw rows. An error counts rows from `first_row`."""
        return self.encode([column.read(frame[column.name], first_row) for column in self.columns])

    def encode(self, values: Sequence[np.ndarray]) -> "Encoded":
        """Encode what the columns read."""
        cells = np.empty((len(values[0]), len(self.scales)), np.float32)
        chunk_rows = 16_384  # the temporary arrays of so many stay in the cache
        for rows in chunk_slices(len(cells), chunk_rows):
            each = (x for matrix in values for x in matrix[rows].T)
            encoded = [self.encode_cell(cell, x) for cell, x in enumerate(each)]
            cells[rows] = np.array(encoded, np.float32).T
        return Encoded(self, cells)

    def encode_cell(self, cell: int, values: np.ndarray) -> np.ndarray:
        """The scores of numbers; or labels' codes, of which the rarer ones share a few."""
        if (scale := self.scales[cell]) is not None:
            return scale(values)
        return np.where(values >= self.n_own, self.n_own + values % self.n_own, values)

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
        if isinstance(rows, np.ndarray) and rows.dtype != bool:
            return Encoded(self.encoder, self.cells.take(rows, axis=0))  # twice as fast as indexing
        return Encoded(self.encoder, self.cells[rows])

    @property
    def width(self) -> int:
        return len(self.encoder.sources)

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.encoder.expand(self.cells)


def _quartered(numbers: np.ndarray) -> np.ndarray:
    return np.clip(numbers, -_LARGEST, _LARGEST) / 4


def _extent(numbers: np.ndarray) -> tuple[float, float, float]:
    with np.errstate(over="ignore", invalid="ignore"):
        return numbers.min(), numbers.max(), numbers.std()


def _shared_unit(extents: np.ndarray) -> np.ndarray | None:
    """Many columns that start at one value and reach about as far are in one unit."""
    min_shared_unit_columns = 16  # fewer could have the same range by chance
    if len(extents) < min_shared_unit_columns or not np.isfinite(extents).all():
        return None
    lows, highs, spreads = extents.T
    reach = highs - lows.min()
    if np.mean(lows == lows.min()) < 0.8 or np.median(reach) < reach.max() / 4 or not spreads.any():
        return None
    return (spreads / spreads.max()).astype(np.float32)
