"""What a column is. It is inferred once, saved with a model, and applied to all later rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import shortened
from fourierswarm.columns import dates
from fourierswarm.columns.cells import TRUTHS, is_missing
from fourierswarm.columns.dtypes import Kind, kind_of, to_arrow, to_floats
from fourierswarm.columns.numbers import parse_numbers
from fourierswarm.columns.vectors import parse_vectors
from fourierswarm.records import record

Role = Literal["feature", "identifier", "counter", "timestamp", "text"]

# What a column holds, in the words of a message.
ROLE_NAMES = {
    "identifier": "row identifiers",
    "counter": "row identifiers",
    "timestamp": "timestamps",
    "text": "free text",
}
KIND_NAMES = {
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates",
    "duration": "durations",
    "time": "times of day",
    "vector": "vectors",
    "category": "labels",
}


@record("column spec")
@dataclass(frozen=True)
class ColumnSpec:
    """A column's kind, format and role. ``dataclasses.asdict`` gives it as JSON.

    Attributes
    ----------
    kind : {"number", "boolean", "date", "duration", "time", "vector", "category"}
        A "date" may include a time of day; a "time" is a time of day alone.
    format : str or None
        How the values are written, if they come as text: the decimal mark of numbers, a format of
        ``pandas.to_datetime`` for dates and times, or the two words of booleans, as in "No/Yes".
    role : {"feature", "identifier", "counter", "timestamp", "text"}
        Every role but "feature" would tell any two files apart. A "counter" has whole numbers that
        number the rows but no telling name, so it could also be a measurement, such as a year.
    origin : int
        Subtracted from integers that a float cannot hold.
    width : int
        A vector's length.
    """

    kind: Kind
    format: str | None = None
    role: Role = "feature"
    origin: int = 0
    width: int = 1

    def to_numbers(self, column: pd.Series, first_row: int = 0) -> np.ndarray:
        """A column of any dtype or spelling as float64, with NaN for gaps.

        Dates, times and durations are in seconds, and vectors have the shape (n, width). A cell of
        another kind raises ``ValueError``, which counts rows from `first_row`.
        """
        is_number = self.kind in ("number", "boolean")
        if self.origin and pd.api.types.infer_dtype(column) == "integer":
            return (column.astype(object).where(column.notna()) - self.origin).to_numpy(np.float64)
        if is_number and isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
            numbers = column.to_numpy(np.float64)
            return numbers - float(self.origin) if self.origin else numbers
        values = to_arrow(column)
        if values.null_count == len(values):
            return np.full(
                (len(values), self.width) if self.kind == "vector" else len(values), np.nan
            )
        values = parse_vectors(values) if self.kind == "vector" else values
        held = kind_of(values)
        if held == "category" and self.kind != "vector":
            return self._from_text(values, column.name, first_row)
        if held == self.kind or (is_number and held in ("number", "boolean")):
            numbers = to_floats(values)
            if numbers.size == len(values) * self.width:
                return numbers - float(self.origin)
        raise self.mismatch(column, "this table")

    def parse(self, cells: pa.Array) -> pa.Array:
        """Trimmed text as values of this kind, with null where a cell is none."""
        if self.kind == "number":
            return parse_numbers(cells, self.format or ".")[0]
        if self.kind == "boolean":
            places = compute.index_in(compute.utf8_lower(cells), pa.array(TRUTHS, cells.type))
            return pa.array(TRUTHS.values()).take(places)
        if self.kind == "duration":
            return dates.parse_durations(cells)
        if self.kind == "category":
            return cells
        return dates.parse_dates(cells, self.format or dates.ISO)

    def mismatch(self, column: pd.Series, table: str) -> ValueError:
        """The error for a `column` of another kind in the table of this name."""
        wanted = f"vectors of {self.width}" if self.kind == "vector" else KIND_NAMES[self.kind]
        held = kind_of(parse_vectors(to_arrow(column)))
        is_day_number = (self.kind, held) == ("date", "number")  # it could count from any day
        cure = ", as a spreadsheet can save them: write them as dates" if is_day_number else ""
        return ValueError(
            f"column {column.name!r} should hold {wanted}, but {table} has {KIND_NAMES[held]}{cure}"
        )

    def _from_text(self, values: pa.Array, name: object, first_row: int) -> np.ndarray:
        cells = compute.utf8_trim_whitespace(values)
        numbers = np.full(len(cells), np.nan)
        for spelling in self._spellings():
            (unread,) = np.nonzero(np.isnan(numbers) & np.asarray(cells.is_valid()))
            parsed = spelling.parse(cells.take(unread))
            if self.origin and pa.types.is_integer(parsed.type):
                numbers[unread] = self.to_numbers(pd.Series(parsed.to_pylist(), dtype=object))
            else:
                numbers[unread] = to_floats(parsed) - float(self.origin)
        for row in unread[np.isnan(numbers[unread])]:
            if not is_missing(cell := cells[row].as_py()):
                wanted = f"column {name!r} should hold {KIND_NAMES[self.kind]}"
                if self.kind == "number" and len(cells) >= 5 and np.isnan(numbers).all():
                    raise ValueError(f"{wanted}, but has only text")  # which may be names
                cure = "write it as 2024-12-31" if self.kind == "date" else "mend it"
                raise ValueError(
                    f"{wanted}, but row {first_row + row + 1} has {shortened(cell)!r}: {cure}"
                )
        seconds_a_day = 86_400
        return numbers % seconds_a_day if self.kind == "time" else numbers

    def _spellings(self) -> list["ColumnSpec"]:
        """Its own format, and then those that cannot be misread."""
        if self.kind in ("number", "boolean"):
            return [self, ColumnSpec("boolean" if self.kind == "number" else "number")]
        others = {"date": [dates.ISO], "time": dates.TIME_FORMATS}.get(self.kind, [])
        return [self, *(ColumnSpec(self.kind, format) for format in others)]
