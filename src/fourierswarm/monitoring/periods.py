"""The reference's own batches: which period each of its rows belongs to."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import as_labels
from fourierswarm.data.sampling import Sample
from fourierswarm.detect.blocks import LEFT_OUT

MIN_PERIODS = 4  # fewer say next to nothing about their variance
_MAX_PERIODS = 1000  # their sums are held in memory
_MIN_PERIOD_ROWS = 2  # on average


@dataclass(frozen=True)
class Periods:
    """Numbers the rows by period: by the `labels` in a `column`, or by runs of `length` rows."""

    count: int
    column: Hashable | None = None
    labels: pd.Index | None = None
    length: int = 1
    first: int = 0

    @classmethod
    def whole(cls, n_rows: int) -> "Periods":
        """All the rows as one period."""
        return cls(1, length=n_rows)

    @classmethod
    def of_length(cls, length: int, n_rows: int) -> "Periods":
        """A last run of under half the length is left out."""
        found = round(n_rows / length)
        count = _kept(found, n_rows, f"period={length}")
        return cls(count, length=length, first=found - count)

    @classmethod
    def of_column(cls, name: Hashable, sample: Sample) -> "Periods":
        """Numbers and dates are put in order, and labels are taken as they come."""
        cells = sample.rows[name]
        if cells.hasnans:
            raise ValueError(f"the period column {name!r} has gaps: give every row a period")
        distinct = cells.drop_duplicates()
        if (spec := spec_of(distinct)).kind != "category":
            distinct = distinct.iloc[np.argsort(spec.to_numbers(distinct), kind="stable")]
        labels = pd.Index(as_labels(distinct)).unique()
        count = _kept(len(labels), len(cells), f"the period column {name!r}")
        return cls(count, name, labels[-count:])

    def __call__(self, frame: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
        """The period of each row, given its position in the reference; or `LEFT_OUT`."""
        if self.labels is None:
            numbers = positions // self.length - self.first
        else:
            numbers = self.labels.get_indexer(as_labels(frame[self.column]))
        return np.where((numbers >= 0) & (numbers < self.count), numbers, LEFT_OUT)


def _kept(count: int, n_rows: int, source: str) -> int:
    """How many of the latest periods are used."""
    if count < MIN_PERIODS:
        raise ValueError(
            f"{source} cuts the reference into {count}, and it takes at least {MIN_PERIODS} "
            "periods to see how they vary: give a longer reference, or no period"
        )
    if n_rows < _MIN_PERIOD_ROWS * count:
        raise ValueError(
            f"{source} gives about one row to a period: name the batch that each row came in, "
            "such as its day or its week"
        )
    if count > _MAX_PERIODS:
        notify(f"the last {_MAX_PERIODS:,} of {count:,} periods are used")
    return min(count, _MAX_PERIODS)
