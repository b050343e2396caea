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
from fourierswarm.columns.names import folded, is_numbered
from fourierswarm.columns.spec import ROLE_NAMES
from fourierswarm.data.design import Design
from fourierswarm.data.privacy import People
from fourierswarm.data.schemas import Match, Schema
from fourierswarm.estimators.encoding.column_encoders import (
    CategoryEncoder,
    ColumnEncoder,
    NumberEncoder,
    VectorEncoder,
)
from fourierswarm.io.chunks import ChunkedTable, open_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.records import record


@record("table encoder")
@dataclass(frozen=True)
class TableEncoder:
    """Encodes the `columns` of a table, by position.

    Attributes
    ----------
    names : list, optional
        The columns' names in training, if they had any.
    na : sequence of str
        What the training file wrote for a gap, besides the usual markers.
    others : sequence of str
        That file's other columns, such as the target.
    """

    columns: list[ColumnEncoder]
    names: list[str] | None = None
    na: Sequence[str] = ()
    others: Sequence[str] = ()

    @classmethod
    def fit(cls, frame: pd.DataFrame, design: Design, people: People) -> Self:
        """Learn each column's spec and scale. Identifiers and free text are left out."""
        ranked = frame.shape[1] <= 256  # in wider tables, a second view costs more than it gives
        columns = [_fit_column(column, design, people, ranked) for _, column in frame.items()]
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
    def is_time(self) -> np.ndarray:
        """For each raw column, whether it says when a row came."""
        specs = [getattr(column, "spec", None) for column in self.columns]
        return np.array([bool(s and s.role != "feature" and s.kind != "time") for s in specs])

    @property
    def blank_row(self) -> np.ndarray:
        """The encoding of a row of gaps and unknown labels."""
        row, ends = np.zeros(self.width, np.float32), np.cumsum([c.width for c in self.columns])
        row[ends[[getattr(column, "gaps", False) for column in self.columns]] - 1] = 1
        return row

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

    def encode(self, frame: pd.DataFrame, first_row: int = 0, blank: float = 0.0) -> np.ndarray:
        """Float64 rows of shape (n, width). Errors count rows from `first_row`.

        A gap or an unknown label gives `blank`.
        """
        parts = [
            column.encode(cells, first_row)
            for column, (_, cells) in zip(self.columns, frame.items(), strict=True)
            if column.width
        ]
        x = np.hstack(parts, dtype=np.float64) if parts else np.zeros((len(frame), 1))
        return np.where(np.isnan(x), blank, x)

    def unknown(self, table: pd.DataFrame) -> list[Hashable]:
        """The columns that were not there in training. Raises as `aligned` does."""
        others = set(map(folded, self.others))
        return [name for name in self._match(table).new if folded(name) not in others]

    def aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns of training, in their order: by name if there are names, else by position."""
        return self._match(table).frame.reindex(columns=self.names or range(len(self.columns)))

    def _match(self, table: pd.DataFrame) -> Match:
        names = tuple(self.names or range(len(self.columns)))
        if self.names and is_numbered(table) and set(table) > set(names):
            table = table[list(names)]  # a file with no header, which still holds the target
        with collected():
            schema = Schema(names, is_named=self.names is not None)
            match = schema.match(table, labels=("the model", "it"))
        used = {name for name, column in zip(names, self.columns, strict=True) if column.width}
        if missing := [repr(name) for name in match.missing if name in used]:
            raise ValueError(f"it lacks the column(s) {listed(missing)}, which the model uses")
        return match


def _fit_column(column: pd.Series, design: Design, people: People, ranked: bool) -> ColumnEncoder:
    name, unused = column.name, CategoryEncoder([])
    if name == design.groups_column:  # new rows will be of new groups, so it cannot help
        return unused
    if name in people.columns:
        notify(f"column {name!r} is not used: it names units, such as people")
        return unused
    spec = infer_spec({"X": column})
    # A counter or a timestamp tells files apart, but as a number it can still predict.
    if spec.role == "identifier" or (spec.role != "feature" and spec.kind == "category"):
        notify(f"column {name!r} is not used: it holds {ROLE_NAMES[spec.role]}")
        return unused
    if spec.kind == "category":
        return CategoryEncoder.fit(column, people)
    values = spec.to_numbers(column)
    if spec.kind == "vector":
        is_known = ~np.isnan(values).all(axis=1)
        is_shared = people.may_show(is_known)[is_known].any()
        return VectorEncoder.fit(spec, values) if is_shared else unused
    spec = replace(spec, role="timestamp") if name == design.time_column else spec
    return NumberEncoder.fit(spec, values, people, ranked)
