"""A grid of text cells, as a CSV file or a spreadsheet holds them before they are interpreted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pyarrow as pa
from pyarrow import compute


@dataclass(frozen=True)
class Sheet:
    """Columns of trimmed text, with each row's line in the file and its number of fields there.

    `stored` has, by their places, the kind of the columns in which the file had numbers or vectors
    and not text. The sheet `is_open` if the file ends with its last row, and with no line end.
    """

    columns: list[pa.Array]
    lines: np.ndarray
    widths: np.ndarray
    stored: dict[int, str] = field(default_factory=dict)
    is_open: bool = False

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], first_line: int) -> "Sheet":
        cells = zip_longest(*rows, fillvalue="")
        columns = [pa.array(map(str.strip, column), pa.large_string()) for column in cells]
        return cls(columns, first_line + np.arange(len(rows)), np.array(list(map(len, rows)), int))

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self.columns]

    def rows(self, indices: np.ndarray) -> list[list[str]]:
        cells = (column.take(indices).to_pylist() for column in self.columns)
        return list(map(list, zip(*cells, strict=True)))

    def select(self, is_kept: np.ndarray, width: int) -> "Sheet":
        """The rows that are kept, cut or padded to `width` columns."""
        empty = pa.scalar("", pa.large_string())
        columns = self.columns[:width] + [
            pa.repeat(empty, len(self)) for _ in range(len(self.columns), width)
        ]
        (kept,) = np.nonzero(is_kept)
        if len(kept) and kept[-1] - kept[0] + 1 == len(kept):  # a slice copies nothing
            columns = [column[kept[0] : kept[-1] + 1] for column in columns]
        else:
            columns = [column.take(kept) for column in columns]
        return replace(self, columns=columns, lines=self.lines[kept], widths=self.widths[kept])

    @cached_property
    def extents(self) -> np.ndarray:
        """Each row's number of cells up to its last that is not empty."""
        extents = np.zeros(len(self), int)
        for place, column in reversed(list(enumerate(self.columns, 1))):
            if extents.all():
                break
            extents[(extents == 0) & (np.asarray(compute.binary_length(column)) > 0)] = place
        return extents

    @cached_property
    def is_comment(self) -> np.ndarray:
        """Whether each row is a line that starts with # and has no separator."""
        return np.asarray(compute.starts_with(self.columns[0], "#")) & (self.widths == 1)
