"""The training rows, in memory, in a large file or on Dask's workers, behind one `fold`."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from fourierswarm.estimators.encoding.classes import ClassTotals
from fourierswarm.io.chunks import ChunkedTable

Total = TypeVar("Total")

_SAMPLE_ROWS = 100_000  # enough to learn the columns' scales and all but the rarest levels
_SAMPLE_CELLS = 2**25  # 256 MB of numbers


class RawRows(NamedTuple):
    """Rows as the user gave them. `time` and `groups` say which of them belong together."""

    frame: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray
    time: pd.Series | None = None
    groups: pd.Series | None = None

    def take(self, rows: slice | np.ndarray) -> Self:
        time, groups = (None if each is None else each.iloc[rows] for each in self[3:])
        return type(self)(self.frame.iloc[rows], self.y[rows], self.weights[rows], time, groups)

    def in_row_order(self) -> Self:
        """The same rows, with their order as their time."""
        return self._replace(time=pd.Series(range(len(self.y))))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        frames, ys, weights, *keys = zip(*parts, strict=True)
        time, groups = (None if each[0] is None else pd.concat(each) for each in keys)
        categorical = frames[0].select_dtypes("category")  # joining forgets it if the levels differ
        frame = pd.concat(frames).astype(dict.fromkeys(categorical, "category"))
        return cls(frame, np.concatenate(ys), np.concatenate(weights), time, groups)


@dataclass(frozen=True)
class Source:
    """Rows in memory, or a table whose chunks `split` takes apart."""

    data: RawRows | ChunkedTable
    split: Callable[[pd.DataFrame], RawRows] | None = None
    in_time_order: bool = False

    def fold(
        self,
        work: Callable[[int, Iterable[RawRows]], Total],
        merge: Callable[[Total, Total], Total],
    ) -> Total:
        """Merge ``work(part_number, chunks)`` over the parts, in order."""
        if isinstance(self.data, RawRows):
            return work(0, [self.data])
        assert self.split is not None
        return self.data.fold(partial(_on_split_chunks, work, self.split), merge)

    def survey(self, by_class: bool) -> "Survey":
        """Count the rows, and if `by_class`, each class's weight."""
        survey = self.fold(partial(_survey, by_class), Survey.merge)
        if survey.n_rows == 0 or survey.n_columns == 0:
            raise ValueError(f"X is empty: it has no {'columns' if survey.n_rows else 'rows'}")
        return survey

    def sample(self, survey: "Survey", rng: np.random.Generator) -> RawRows:
        """A uniform sample of bounded size, in the rows' order. It does not depend on the parts."""
        size = min(survey.n_rows, _SAMPLE_ROWS, _SAMPLE_CELLS // survey.n_columns)
        if size == survey.n_rows and isinstance(self.data, RawRows):
            rows = self.data
        else:
            chosen = np.arange(size)
            if size < survey.n_rows:
                chosen = np.sort(rng.choice(survey.n_rows, size, replace=False))
            starts = dict(zip(survey.sizes, np.cumsum([0, *survey.sizes.values()]), strict=False))
            rows = RawRows.joined(self.fold(partial(_chosen_rows, chosen, starts), operator.add))
        return rows.in_row_order() if self.in_time_order else rows


class Survey(NamedTuple):
    """The number of rows in each part, and optionally each class's total weight."""

    sizes: dict[int, int]
    n_columns: int
    classes: ClassTotals | None

    @property
    def n_rows(self) -> int:
        return sum(self.sizes.values())

    def merge(self, other: "Survey") -> "Survey":
        sizes = self.sizes | {part: self.sizes.get(part, 0) + n for part, n in other.sizes.items()}
        both = self.classes and other.classes and self.classes.merge(other.classes)
        n_columns = max(self.n_columns, other.n_columns)
        return Survey(sizes, n_columns, both or self.classes or other.classes)


def _on_split_chunks(
    work: Callable[[int, Iterable[RawRows]], Total],
    split: Callable[[pd.DataFrame], RawRows],
    part: int,
    frames: Iterable[pd.DataFrame],
) -> Total:
    chunks = (split(frame) for frame in frames if len(frame))
    return work(part, (rows for rows in chunks if len(rows.y)))


def _survey(by_class: bool, part: int, chunks: Iterable[RawRows]) -> Survey:
    survey = Survey({part: 0}, 0, None)
    for rows in chunks:
        classes = ClassTotals.of(rows.y, rows.weights) if by_class else None
        survey = survey.merge(Survey({part: len(rows.y)}, rows.frame.shape[1], classes))
    return survey


def _chosen_rows(
    chosen: np.ndarray, starts: Mapping[int, int], part: int, chunks: Iterable[RawRows]
) -> list[RawRows]:
    found, start = [], starts[part]
    for rows in chunks:
        first, last = chosen.searchsorted([start, start + len(rows.y)])
        found.append(rows.take(chosen[first:last] - start))
        start += len(rows.y)
    return found
