"""The training rows, in memory, in a large file or on Dask's workers, behind one `fold`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from fourierswarm.estimators.encoding.classes import ClassTotals
from fourierswarm.io.chunks import ChunkedTable

Total = TypeVar("Total")


class RawRows(NamedTuple):
    """Rows as the user gave them."""

    frame: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.frame.iloc[rows], self.y[rows], self.weights[rows])


class Survey(NamedTuple):
    """The number of rows in each part, and optionally each class's total weight."""

    part_lengths: tuple[int, ...]
    n_columns: int
    classes: ClassTotals | None

    @property
    def n_rows(self) -> int:
        return sum(self.part_lengths)

    def merge(self, other: "Survey") -> "Survey":
        both = self.classes and other.classes and self.classes.merge(other.classes)
        lengths, width = (
            self.part_lengths + other.part_lengths,
            max(self.n_columns, other.n_columns),
        )
        return Survey(lengths, width, both or self.classes or other.classes)


@dataclass(frozen=True)
class Source:
    """Rows in memory, or a table whose chunks `split` takes apart."""

    data: RawRows | ChunkedTable
    split: Callable[[pd.DataFrame], RawRows] | None = None

    def fold(
        self, work: Callable[[Iterable[RawRows]], Total], merge: Callable[[Total, Total], Total]
    ) -> Total:
        """Merge ``work(chunks)`` over the parts, in order."""
        if isinstance(self.data, RawRows):
            return work([self.data])
        assert self.split is not None
        return self.data.fold(partial(_on_split_chunks, work, self.split), merge)

    def survey(self, by_class: bool) -> Survey:
        """Count the rows, and if `by_class`, each class's weight."""
        return self.fold(partial(_survey, by_class), Survey.merge)


def _on_split_chunks(
    work: Callable[[Iterable[RawRows]], Total],
    split: Callable[[pd.DataFrame], RawRows],
    part: int,
    frames: Iterable[pd.DataFrame],
) -> Total:
    return work(split(frame) for frame in frames if len(frame))


def _survey(by_class: bool, chunks: Iterable[RawRows]) -> Survey:
    survey = Survey((), 0, None)
    for rows in chunks:
        classes = ClassTotals.of(rows.y, rows.weights) if by_class else None
        survey = survey.merge(Survey((len(rows.y),), rows.frame.shape[1], classes))
    return survey._replace(part_lengths=(survey.n_rows,))
