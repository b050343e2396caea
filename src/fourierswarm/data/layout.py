"""Finds the table in a sheet: its header, and which rows are not data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import listed
from fourierswarm.data.cells import is_missing, is_value
from fourierswarm.data.delimited import Sheet

_PROBE_ROWS = 20
TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt)\W*", re.IGNORECASE)


class Body(NamedTuple):
    """The data as trimmed text, by column; the names if there is a header; and each row's line."""

    names: list[str] | None
    columns: list[pa.Array]
    lines: np.ndarray


def find_body(sheet: Sheet, header: bool | None, keep_blank: bool, notes: list[str]) -> Body:
    """Drop titles, footers, blank rows and repeated headers, with a note for each."""
    rows = _Rows(sheet)
    (filled,) = np.nonzero(rows.extents)
    if not len(filled):
        raise ValueError("it is empty")
    typical = np.median(rows.extents[filled])
    wide = (rows.extents >= max(0.6 * typical, min(typical, 2))) & ~rows.comments
    top = int(np.argmax(wide)) if wide.any() else int(filled[0])
    below = filled[filled > top]
    probe = [rows[index] for index in below[:_PROBE_ROWS]]
    if header is None:
        header = _is_header(rows[top], probe)
        if not header:
            notes.append(
                "its first row looks like data, so its columns are numbered; --header overrides"
            )
    width = max(rows.extents[top], sheet.widths[top]) if header else rows.extents[top:].max()

    repeats = _repeats(rows, top, below) if header else below[:0]
    titles = [*filled[filled < top], *(below[rows.comments[below]] if width > 1 else [])]
    titles += [
        i - 1 for i in repeats if rows.extents[i - 1] == 1 < width and not is_value(rows[i - 1][0])
    ]
    blank = top + np.flatnonzero(rows.extents[top : filled[-1]] == 0) if width > 1 else below[:0]
    footers = _footers(rows, below, probe)
    kept = np.arange(len(sheet.lines)) >= top + header
    is_row = (sheet.widths >= width) & (keep_blank or width == 1)  # even if its cells are empty
    kept[filled[-1] + 1 :] &= is_row[filled[-1] + 1 :]
    dropped = {
        "title or comment": titles,
        "repeated header": repeats,
        "units": below[:1] if header and _is_units(probe) else [],
        "blank": blank[~is_row[blank]],
        "footer": footers,
    }
    for what, indices in dropped.items():
        if len(indices):
            kept[indices] = False
            notes.append(f"skipped {what} line(s) {listed(sheet.lines[np.sort(indices)])}")
    _check_widths(rows, kept, width, notes)

    cut = slice(top + header, None)
    columns = [
        column[cut] if kept[cut].all() else column.filter(kept) for column in rows.columns[:width]
    ]
    return Body(rows[top][:width] if header else None, columns, sheet.lines[kept])


class _Rows:
    """A sheet's rows. A row's extent reaches to its last cell that is not empty."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.columns = sheet.columns
        self.extents = np.zeros(len(sheet.lines), int)
        for place, column in reversed(list(enumerate(self.columns, 1))):
            if self.extents.all():
                break
            self.extents[(self.extents == 0) & (np.asarray(compute.binary_length(column)) > 0)] = (
                place
            )
        hashed = self.first_cell_starts("#") if self.columns else False
        self.comments = hashed & (self.extents == 1) & (sheet.widths < max(len(self.columns), 2))

    def __getitem__(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self.columns]

    def first_cell_starts(self, text: str) -> np.ndarray:
        return np.asarray(compute.starts_with(self.columns[0], text))


def _is_header(first: list[str], probe: list[list[str]]) -> bool:
    """A header has words above numbers or dates, or numbers in even steps, such as years."""
    probe = [row for row in probe if row != first]
    columns = list(zip(*probe, strict=True)) or [()] * len(first)
    for cell, cells in zip(first, columns, strict=True):
        if not (is_value(cell) or is_missing(cell)) and _holds_values(cells):
            return True
    above_values = [
        cell for cell, cells in zip(first, columns, strict=True) if _holds_values(cells)
    ]
    if not above_values:  # all words: a name does not come again in its column
        return not all(cell in cells for cell, cells in zip(first, columns, strict=True))
    counted = [int(cell) for cell in above_values if cell.isdecimal() and len(cell) <= 4]
    steps = set(np.diff(counted))
    if len(counted) != len(list(filter(None, above_values))) or len(steps) > 1 or not counted:
        return False
    positions = counted == list(range(len(counted))) and len(counted) + first.count("") == len(
        first
    )
    years = len(counted) > 1 and 1800 <= min(counted) < max(counted) <= 2200
    return positions or years


def _is_units(probe: list[list[str]]) -> bool:
    """Whether the first row has words above several columns of values, and no value itself."""
    if len(probe) < 3 or any(map(is_value, probe[0])):
        return False
    above = [cells[0] for cells in zip(*probe, strict=True) if _holds_values(cells[1:])]
    return sum(not is_missing(cell) for cell in above) >= 2


def _holds_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return sum(map(is_value, present)) > len(present) / 2


def _repeats(rows: _Rows, top: int, below: np.ndarray) -> np.ndarray:
    names, last = rows[top], rows.extents[top] - 1
    if all(is_value(name) for name in names if name):  # such a row could as well be data
        return below[:0]
    alike = np.asarray(compute.equal(rows.columns[last], names[last]))
    unmarked = (
        [row[0].removeprefix("\ufeff"), *row[1:]]
        for row in map(rows.__getitem__, below[alike[below]])
    )
    return below[alike[below]][np.array([row == names for row in unmarked], bool)]


def _footers(rows: _Rows, below: np.ndarray, probe: list[list[str]]) -> list[int]:
    """Last rows that are a total, or a lone remark that could not be a row with gaps."""
    starts_with_values = _holds_values([row[0] for row in probe])
    footers = []
    for index in below[:0:-1]:
        cell = rows[index][0]
        lone = rows.extents[index] == 1 < len(rows.columns) and not (
            is_value(cell) or is_missing(cell)
        )
        apart = rows.sheet.widths[index] == 1 or rows.extents[index - 1] == 0 or ":" in cell
        total = TOTAL.fullmatch(cell) and not any(TOTAL.fullmatch(row[0]) for row in probe[:-1])
        if not (total or (lone and (starts_with_values or apart or len(cell.split()) >= 4))):
            break
        footers.append(int(index))
    return footers


def _check_widths(rows: _Rows, kept: np.ndarray, width: int, notes: list[str]) -> None:
    lines, extents = rows.sheet.lines, rows.extents
    if (long := kept & (extents > width)).any():
        raise ValueError(
            f"line {lines[long][0]} has {extents[long][0]} cells, and the header {width}: "
            "quote any cell that holds the separator, or set --sep"
        )
    used = extents[kept].max(initial=0)
    if used > 1 and (short := kept & (rows.sheet.widths < used)).any():
        notes.append(f"line(s) {listed(lines[short])} end early; their last cells count as missing")
