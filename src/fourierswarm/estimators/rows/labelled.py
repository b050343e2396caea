"""A file that holds its own target, as the ``fit`` command takes it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.io.chunks import ChunkedTable, Frames, open_table
from fourierswarm.io.writing import as_written

_CURE = "--drop-missing leaves them out"


@dataclass(frozen=True)
class LabelledTable:
    """How to prepare a file's target, and the columns that are to be `categories`."""

    target: str
    target_spec: ColumnSpec | None  # if it was read from text
    categories: list[Hashable]
    drop_missing: bool

    def prepared(self, table: ChunkedTable) -> ChunkedTable:
        """The rows that have a target, which is spelled as in the file."""
        if table.frame is not None:
            self._report_gaps(table.frame[self.target].isna().to_numpy())
            return open_table(self._chunk(table.frame))
        if self.drop_missing:
            notify(f"rows with no {self.target!r} are left out")
        return replace(table, read=partial(self._read, table.read))

    def _read(self, read: Callable[[Any], Frames], part: object) -> Frames:
        return map(self._chunk, read(part))

    def _chunk(self, frame: pd.DataFrame) -> pd.DataFrame:
        if (is_missing := frame[self.target].isna()).any():
            if not self.drop_missing:
                raise ValueError(f"the target {self.target!r} is missing in some rows: {_CURE}")
            frame = frame[~is_missing]
        frame = as_written(frame, {self.target: self.target_spec} if self.target_spec else {})
        frame = frame.astype(dict.fromkeys(self.categories, "category"))
        frame[self.target] = frame[self.target].convert_dtypes()
        return frame

    def _report_gaps(self, is_missing: np.ndarray) -> None:
        """Count the whole table's rows that have no target, in a note or an error."""
        if is_missing.all():
            raise ValueError(f"the target {self.target!r} has no values")
        gaps = f"the target {self.target!r} is missing in {is_missing.sum():,} row(s)"
        if is_missing.any() and not self.drop_missing:
            raise ValueError(f"{gaps}, first in row {is_missing.argmax() + 1}: {_CURE}")
        if is_missing.any():
            notify(f"{gaps}, which are left out")
