"""Turns a table into the numbers that the kernel sees, the same way in training and later."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, listed, notify
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.inference import infer_spec
from fourierswarm.columns.labels import level_counts
from fourierswarm.columns.names import is_numbered, match_names
from fourierswarm.columns.spec import ROLE_NAMES
from fourierswarm.estimators.encoding.column_encoders import (
    CategoryEncoder,
    ColumnEncoder,
    NumberEncoder,
    VectorEncoder,
)
from fourierswarm.io.chunks import ChunkedTable, open_table
from fourierswarm.io.options import ReadOptions

_MAX_RANKED = 256  # columns; in wider tables, a second view of each costs more than it gives


@dataclass
class TableEncoder:
    """Encodes the `columns` of a table, by position.

    Attributes
    ----------
    names : list, optional
        The columns' names in training, if they had any.
    na : sequence of str
        What the training file wrote for a gap, besides the usual markers.
    """

    columns: list[ColumnEncoder]
    names: list[str] | None = None
    na: Sequence[str] = ()

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        """Learn each column's spec and scale. Identifiers and free text are left out."""
        ranked = frame.shape[1] <= _MAX_RANKED
        columns = [_fit_column(name, column, ranked) for name, column in frame.items()]
        return cls(columns, list(frame) if all(isinstance(n, str) for n in frame) else None)

    @cached_property
    def owners(self) -> np.ndarray:
        """The raw column behind each encoded one."""
        return np.repeat(range(len(self.columns)), [column.width for column in self.columns])

    @property
    def width(self) -> int:
        return max(len(self.owners), 1)

    @property
    def size_views(self) -> tuple[np.ndarray, np.ndarray]:
        """The encoded columns that hold a number's size, and the factor on each."""
        found = [
            (self.owners.searchsorted(place), column.gain)
            for place, column in enumerate(self.columns)
            if isinstance(column, NumberEncoder) and column.scale is not None
        ]
        return np.array([at for at, _ in found], int), np.array([gain for _, gain in found])

    @property
    def rank_views(self) -> np.ndarray:
        """The encoded columns that hold a number's rank. Each follows its size."""
        sizes, gains = self.size_views
        return sizes[gains < 1] + 1

    @property
    def large_categories(self) -> list[np.ndarray]:
        """For each category that has hashed codes, a mask of its encoded columns."""
        return [
            self.owners == place
            for place, column in enumerate(self.columns)
            if isinstance(column, CategoryEncoder) and column.is_hashed
        ]

    def open(
        self, path: TableLike, options: ReadOptions | None = None, on_dask: bool = False
    ) -> ChunkedTable:
        """A file of new rows, read as in training: labels stay text, and blank lines are rows."""
        options = options or ReadOptions()
        text, na = [*options.text, *self.categories], [*self.na, *options.na]
        return open_table(path, replace(options, text=text, na=na, keep_blank=True), on_dask)

    @property
    def categories(self) -> list[str]:
        """The names of the columns that hold labels."""
        named = zip(self.names or (), self.columns, strict=False)
        return [name for name, column in named if isinstance(column, CategoryEncoder)]

    def encode(self, frame: pd.DataFrame, first_row: int = 0) -> np.ndarray:
        """Float64 rows of shape (n, width). Errors count rows from `first_row`."""
        parts = [
            column.encode(cells, first_row)
            for column, (_, cells) in zip(self.columns, frame.items(), strict=True)
            if column.width
        ]
        return np.hstack(parts, dtype=np.float64) if parts else np.zeros((len(frame), 1))

    def unused(self, table: pd.DataFrame) -> list[Hashable]:
        """The columns that were not there in training. Raises as `aligned` does."""
        self.aligned(table)
        if self.names is None or is_numbered(table):
            return []
        return [name for name in match_names(table, self.names) if name not in self.names]

    def aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns of training, in their order: by name if there are names, else by position."""
        width, names = len(self.columns), self.names
        if names is None or (is_numbered(table) and table.shape[1] == width):
            if table.shape[1] != width:
                raise ValueError(f"it has {table.shape[1]} columns, and the model takes {width}")
            return table.set_axis(names or range(width), axis=1)
        with collected():
            table = match_names(table, names)
        used = [name for name, column in zip(names, self.columns, strict=True) if column.width]
        if missing := [repr(name) for name in used if name not in table]:
            raise ValueError(f"it lacks the column(s) {listed(missing)}, which the model uses")
        return table.reindex(columns=names)


def _fit_column(name: Hashable, column: pd.Series, ranked: bool) -> ColumnEncoder:
    spec = infer_spec({"X": column})
    # A counter or a timestamp tells files apart, but as a number it can still predict.
    if spec.role == "identifier" or (spec.role != "feature" and spec.kind == "category"):
        text = f"column {name!r} is not used: it holds {ROLE_NAMES[spec.role]}"
        notify(text)
        return CategoryEncoder([])
    if spec.kind == "category":
        return CategoryEncoder.fit(level_counts([column]))
    if spec.kind == "vector":
        return VectorEncoder.fit(spec, spec.to_numbers(column))
    return NumberEncoder.fit(spec, spec.to_numbers(column), ranked)
