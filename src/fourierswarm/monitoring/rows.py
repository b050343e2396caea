"""The few rows that a monitor holds: encoded for its models, and readable for words and plots."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.data.encoder import Column, Encoder
from fourierswarm.explain.observed import Observed, readable

_MAX_TEXT = 1000  # characters that are kept of a label or a text


@dataclass(frozen=True)
class Rows:
    """Encoded `cells`; and for each column, its `values` as numbers, labels or texts."""

    cells: np.ndarray
    values: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, encoder: Encoder, frame: pd.DataFrame, read: list[np.ndarray]) -> "Rows":
        """From raw rows, and what the encoder's columns have `read` in them."""
        pairs = zip(encoder.columns, read, strict=True)
        values = tuple(_values(column, frame, numbers) for column, numbers in pairs)
        return cls(encoder.encode(read).cells, values)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(self.cells[rows].copy(), tuple(each[rows].copy() for each in self.values))

    def followed_by(self, other: "Rows") -> "Rows":
        values = map(np.concatenate, zip(self.values, other.values, strict=True))
        return Rows(np.vstack([self.cells, other.cells]), tuple(values))

    def observed(self, place: int, column: Column) -> Observed:
        """The column at this `place`, as `compare`'s descriptions take it."""
        return Observed(pd.Series(self.values[place], name=column.name), np.ones(len(self)))


def observed_cells(column: Column, cells: pd.Series) -> Observed:
    """Raw cells, as `compare`'s descriptions take them."""
    values = _values(column, cells.to_frame(), column.read(cells))
    return Observed(pd.Series(values, name=column.name), np.ones(len(cells)))


def _values(column: Column, frame: pd.DataFrame, numbers: np.ndarray) -> np.ndarray:
    """A vector is given by its length. Texts and new labels are kept as they are written."""
    if column.use == "words":
        return _texts(frame[column.name])
    lengths = np.linalg.norm(numbers, axis=1) if numbers.shape[1] > 1 else numbers[:, 0]
    values = readable(column, lengths)
    if column.is_category and (is_new := lengths < 0).any():
        values[is_new] = _texts(frame[column.name][is_new])
    return values


def _texts(cells: pd.Series) -> np.ndarray:
    labels = as_labels(cells)
    return np.array(
        [each[:_MAX_TEXT] if isinstance(each, str) else None for each in labels], object
    )
