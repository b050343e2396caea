"""A file that holds its own target, as the ``fit`` command takes it."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.estimators.rows.inputs import split_table
from fourierswarm.estimators.rows.source import RawRows, Source
from fourierswarm.io.chunks import ChunkedTable
from fourierswarm.io.writing import as_written

_CURE = "--drop-missing leaves them out"


@dataclass(frozen=True)
class LabelledTable:
    """The part that each column plays. `time` is True for the rows' own order."""

    target: str
    target_spec: ColumnSpec | None  # if it was read from text
    ignored: list[Hashable]
    categories: list[Hashable]
    time: str | bool | None
    groups: str | None
    drop_missing: bool

    def open(self, table: ChunkedTable, rng: np.random.Generator) -> tuple[Source, int, RawRows]:
        """The rows to fit, their number, and as many of them as are held in memory."""
        if table.frame is None:
            source = Source(table, self.split, in_time_order=self.time is True)
            survey = source.survey(by_class=False)
            if self.drop_missing:
                notify(f"rows with no {self.target!r} are left out")
            n_rows, sample = survey.n_rows, source.sample(survey, rng)
        else:
            self._report_gaps(table.frame[self.target].isna().to_numpy())
            sample = self.split(table.frame)
            sample = sample.in_row_order() if self.time is True else sample
            source, n_rows = Source(sample), len(sample.y)
        if len(pd.unique(sample.y)) == 1:
            raise ValueError(
                f"the target {self.target!r} has only one class or value, {sample.y[0]}"
            )
        return source, n_rows, sample

    def split(self, frame: pd.DataFrame) -> RawRows:
        """Take one chunk apart."""
        if (is_missing := frame[self.target].isna()).any():
            if not self.drop_missing:
                raise ValueError(f"the target {self.target!r} is missing in some rows: {_CURE}")
            frame = frame[~is_missing]
        frame = as_written(frame, {self.target: self.target_spec} if self.target_spec else {})
        frame = frame.astype(dict.fromkeys(self.categories, "category"))
        frame[self.target] = frame[self.target].convert_dtypes()
        time = None if self.time is True else self.time
        rows = split_table(frame, y=self.target, time=time, groups=self.groups)
        return rows._replace(frame=rows.frame.drop(columns=self.ignored))

    def _report_gaps(self, is_missing: np.ndarray) -> None:
        """Count the whole table's rows that have no target, in a note or an error."""
        if is_missing.all():
            raise ValueError(f"the target {self.target!r} has no values")
        gaps = f"the target {self.target!r} is missing in {is_missing.sum():,} row(s)"
        if is_missing.any() and not self.drop_missing:
            raise ValueError(f"{gaps}, first in row {is_missing.argmax() + 1}: {_CURE}")
        if is_missing.any():
            notify(f"{gaps}, which are left out")
