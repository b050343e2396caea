"""A grid of text cells, as a CSV file or a spreadsheet holds them before they are interpreted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pyarrow as pa
from pyarrow import compute


@dataclass(frozen=True)
class Sheet:
    """Columns of trimmed text, with each row's line in the file and its number of fields there."""

    columns: list[pa.Array]
    lines: np.ndarray
    widths: np.ndarray

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], first_line: int) -> "Sheet":
        cells = zip_longest(*rows, fillvalue="")
        columns = [pa.array(map(str.strip, column), pa.string()) for column in cells]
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
        columns = self.columns[:width] + [pa.repeat("", len(self))] * (width - len(self.columns))
        (kept,) = np.nonzero(is_kept)
        if len(kept) and kept[-1] - kept[0] + 1 == len(kept):  # a slice copies nothing
            columns = [column[kept[0] : kept[-1] + 1] for column in columns]
        else:
            columns = [column.take(kept) for column in columns]
        return Sheet(columns, self.lines[kept], self.widths[kept])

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


def joined(sheets: Sequence[Sheet]) -> Sheet:
    """Equally wide sheets, one below the other."""
    if len(sheets) == 1:
        return sheets[0]
    parts = zip(*(sheet.columns for sheet in sheets), strict=True)
    return Sheet(
        [pa.concat_arrays([part.cast(pa.large_string()) for part in column]) for column in parts],
        np.concatenate([sheet.lines for sheet in sheets]),
        np.concatenate([sheet.widths for sheet in sheets]),
    )
