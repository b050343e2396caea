"""The reference's own batches: which period each of its rows belongs to, and how long one is."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from fourierswarm._notes import notify
from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.detect.blocks import LEFT_OUT
from fourierswarm.records import record

MIN_PERIODS = 4  # fewer say next to nothing about their variance
_MAX_PERIODS = 1000  # their sums are held in memory


@record("period_column")
class PeriodColumn(NamedTuple):
    """The column that says which period a row is in: by its value, or by the day of its time."""

    name: Hashable
    spec: ColumnSpec
    by_day: bool = False

    def labels(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's period, as text. Dates are spelled in one way, whatever their type."""
        if self.spec.kind != "date":
            return as_labels(frame[self.name])
        seconds = self.spec.to_numbers(frame[self.name])
        day = 86_400  # seconds
        codes, moments = pd.factorize(seconds // day * day if self.by_day else seconds)
        texts = [str(each).removesuffix("T00:00:00") for each in moments.astype("M8[s]")]
        return pd.Series(np.array([*texts, None], object)[codes], frame.index, object)

    def in_order(self, labels: pd.Series) -> pd.Index:
        """The distinct labels. Numbers and dates are sorted, and others taken as they come."""
        distinct = pd.Index(labels.dropna().unique(), object)
        if self.spec.kind == "number":
            return distinct[pd.to_numeric(distinct, errors="coerce").argsort(kind="stable")]
        return distinct.sort_values() if self.spec.kind == "date" else distinct


@dataclass(frozen=True)
class Periods:
    """Numbers the rows by period: by a `column`'s `labels`, or by the `edges` between periods.

    The edges are times in the `column`, or else positions of rows.
    """

    edges: np.ndarray | None = None
    column: PeriodColumn | None = None
    labels: pd.Index | None = None

    @classmethod
    def whole(cls) -> Self:
        """All the rows as one period."""
        return cls(np.array([0, np.inf]))

    @classmethod
    def of_length(cls, length: int, n_rows: int) -> Self:
        """A last run of under half the length is left out."""
        found = round(n_rows / length)
        count = _kept(found, n_rows, f"period={length}")
        return cls(length * np.arange(found - count, found + 1))

    @classmethod
    def of_column(cls, column: PeriodColumn, frame: pd.DataFrame) -> Self:
        if frame[column.name].hasnans:
            raise ValueError(f"the period column {column.name!r} has gaps: give every row a period")
        labels = column.in_order(column.labels(frame))
        count = _kept(len(labels), len(frame), f"the period column {column.name!r}")
        return cls(None, column, labels[-count:])

    @classmethod
    def of_time(cls, name: Hashable | None, frame: pd.DataFrame, n_rows: int) -> Self:
        """For rows that were found to run in time: by its values, its days, or equal stretches."""
        count = int(np.clip(len(frame) // 50, 2 * MIN_PERIODS, 100))
        if name is None or (spec := spec_of(frame[name])).kind == "category":
            return cls.of_length(max(n_rows // count, 2), n_rows)
        for column in (PeriodColumn(name, spec), PeriodColumn(name, spec, by_day=True)):
            labels = column.in_order(column.labels(frame))
            if MIN_PERIODS <= len(labels) <= len(frame) / 10:
                return cls(None, column, labels[-_MAX_PERIODS:])
        times = spec.to_numbers(frame[name])
        edges = np.unique(np.nanquantile(times, np.arange(1, count) / count))
        _kept(len(edges) + 1, len(frame), f"the time {name!r} (period=False leaves it out)")
        return cls(np.r_[-np.inf, edges, np.inf], PeriodColumn(name, spec))

    def __len__(self) -> int:
        return len(self.labels) if self.edges is None else len(self.edges) - 1  # type: ignore[arg-type]

    def __call__(self, frame: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
        """The period of each row, given its position in the reference; or `LEFT_OUT`."""
        if self.column and self.labels is not None:
            return self.labels.get_indexer(self.column.labels(frame))
        assert self.edges is not None
        times = self.column.spec.to_numbers(frame[self.column.name]) if self.column else positions
        numbers = self.edges.searchsorted(times, "right") - 1
        return np.where(numbers < len(self), numbers, LEFT_OUT)


@record("volume")
class Volume(NamedTuple):
    """The logarithms of the periods' lengths: their mean, standard deviation and number."""

    mean: float
    spread: float
    n_periods: int

    @classmethod
    def of(cls, lengths: np.ndarray) -> Self:
        logs = np.log(lengths[1:-1])  # the first and the last are often cut short
        return cls(float(logs.mean()), float(logs.std(ddof=1)), len(logs))

    def fault(self, n_rows: int, level: float) -> str | None:
        """Words, if a period of `n_rows` is outside the prediction interval at this `level`."""
        reach = stats.t.isf(level / 2, self.n_periods - 1) * (1 + 1 / self.n_periods) ** 0.5
        # Periods of exactly one length were cut to it, and say little of real ones.
        least = np.log(1.8 if self.spread > 1e-9 else 4)
        if abs(np.log(n_rows) - self.mean) <= max(reach * self.spread, least):
            return None
        return f"it has {n_rows:,} rows, where about {np.exp(self.mean):,.0f} are usual"


def _kept(count: int, n_rows: int, source: str) -> int:
    """How many of the latest periods are used."""
    if count < MIN_PERIODS:
        raise ValueError(
            f"{source} cuts the reference into {count}, and it takes at least {MIN_PERIODS} "
            "periods to see how they vary: give a longer reference, or no period"
        )
    if n_rows < 2 * count:
        raise ValueError(
            f"{source} gives about one row to a period: name the batch that each row came in, "
            "such as its day or its week"
        )
    if count > _MAX_PERIODS:
        notify(f"the last {_MAX_PERIODS:,} of {count:,} periods are used")
    return min(count, _MAX_PERIODS)
