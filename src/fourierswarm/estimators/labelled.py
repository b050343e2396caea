"""A file that holds its own target, as the ``fit`` command takes it."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.names import find_column
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.estimators.inputs import split_table
from fourierswarm.estimators.source import RawRows, Source
from fourierswarm.io.chunks import ChunkedTable
from fourierswarm.io.writing import as_written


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

    @staticmethod
    def names_in(table: ChunkedTable) -> list[Hashable]:
        return next(replace(table, on_dask=False).map(list))

    @classmethod
    def of(
        cls,
        table: ChunkedTable,
        names: Collection[Hashable],
        target: str,
        ignored: Collection[str],
        categories: Collection[str],
        time: str | None,
        groups: str | None,
        drop_missing: bool,
    ) -> Self:
        """From names as the user typed them."""
        target = str(find_column(target, names))
        unused = [find_column(name, names) for name in ignored]
        labels: list[Hashable] = [name for name in categories if name in names and name != target]
        is_row_order = time in ("True", "true") and time not in names
        return cls(
            target,
            table.specs.get(target),
            [name for name in unused if name != target],
            labels,
            is_row_order or time,
            groups,
            drop_missing,
        )

    def open(self, table: ChunkedTable, rng: np.random.Generator) -> tuple[Source, int, RawRows]:
        """The rows to fit, their number, and as many of them as are held in memory."""
        if table.frame is None:
            source = Source(table, self.split, in_time_order=self.time is True)
            survey = source.survey(by_class=False)
            if self.drop_missing:
                notify(f"rows with no {self.target!r} are left out")
            n_rows, sample = survey.n_rows, source.sample(survey, rng)
        else:
            if table.frame[self.target].isna().all():
                raise ValueError(f"the target {self.target!r} has no values")
            sample = self.split(table.frame)
            n_rows = len(sample.y)
            if n_missing := len(table.frame) - n_rows:
                notify(f"{self._gaps(n_missing)}, which are left out")
            sample = sample.in_row_order() if self.time is True else sample
            source = Source(sample)
        if len(pd.unique(sample.y)) == 1:
            raise ValueError(
                f"the target {self.target!r} has only one class or value, {sample.y[0]}"
            )
        return source, n_rows, sample

    def split(self, frame: pd.DataFrame) -> RawRows:
        """Take one chunk apart."""
        is_missing = frame[self.target].isna().to_numpy()
        if is_missing.any() and not self.drop_missing:
            raise ValueError(
                f"{self._gaps(is_missing.sum())}, first in row {is_missing.argmax() + 1}: "
                "--drop-missing leaves them out"
            )
        frame = frame[~is_missing] if is_missing.any() else frame
        frame = as_written(frame, {self.target: self.target_spec} if self.target_spec else {})
        frame = frame.astype(dict.fromkeys(self.categories, "category"))
        frame[self.target] = frame[self.target].convert_dtypes()
        time = None if self.time is True else self.time
        rows = split_table(frame, y=self.target, time=time, groups=self.groups)
        return rows._replace(frame=rows.frame.drop(columns=self.ignored))

    def _gaps(self, count: int) -> str:
        return f"the target {self.target!r} is missing in {count:,} row(s)"
