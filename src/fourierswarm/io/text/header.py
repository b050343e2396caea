"""Finds a sheet's header: below titles and notes, in one row or two, and above a row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from fourierswarm._notes import listed, notify
from fourierswarm.columns.cells import is_missing
from fourierswarm.columns.dates import DATE, DURATION
from fourierswarm.columns.numbers import plain_number
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.text.sheet import Sheet

_PROBE_ROWS = 20
_MAX_NOTE_ROWS = 12  # wide rows of notes that may stand above the header
_YEARS = range(1800, 2201)
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")

Row = list[str]


@dataclass(frozen=True)
class Header:
    """What stands above the data.

    Attributes
    ----------
    names : list of str or None
        None if the columns have no names.
    row : list of str
        The header's first row as it is written, which may come again further down.
    last_line : int
        The data is below this line of the file.
    probe : list of rows
        The first rows of the data.
    """

    names: Row | None
    row: Row
    width: int
    last_line: int
    probe: list[Row]


@lru_cache(maxsize=2**14)  # the search for a header asks about the same cells several times
def is_value(cell: str) -> bool:
    """Whether a cell spells a number, a date or a duration."""
    is_number = any(plain_number(cell, decimal) for decimal in ".,")
    return is_number or any(form.fullmatch(cell) for form in (DATE, DURATION))


def holds_values(cells: Sequence[str]) -> bool:
    """Whether most of the cells that are not missing are values."""
    present = [cell for cell in cells if not is_missing(cell)]
    return sum(map(is_value, present)) > len(present) / 2


def find_header(sheet: Sheet, options: ReadOptions, may_name_rows: bool) -> Header:
    """The header of a file's first sheet, with a note for each row that is skipped or joined."""
    (filled,) = np.nonzero(sheet.extents)
    if not len(filled):
        below = f" below line {options.skip_rows}" if options.skip_rows else ""
        raise ValueError(f"it is empty{below}")
    usual = np.median(sheet.extents[filled])
    wide_share = 0.6  # of the usual row's cells; a title has fewer
    is_wide = (sheet.extents >= max(wide_share * usual, min(usual, 2))) & ~sheet.is_comment
    start = filled[0] if options.skip_rows is not None or not is_wide.any() else is_wide.argmax()
    indices = filled[filled >= start][: _MAX_NOTE_ROWS + _PROBE_ROWS]
    rows, lines = sheet.rows(indices), sheet.lines[indices].tolist()
    is_given = options.header is False or options.skip_rows is not None
    top = 0 if is_given else _row_below_notes(rows, int(usual))

    has_names = _is_header(rows[top], rows[top + 1 :]) if options.header is None else options.header
    if has_names:
        top, end, names = _header_rows(rows, top, lines)
        width = max(sheet.widths[indices[top:end]])
        below = indices[end:]
        if may_name_rows and len(below) > 1 and (sheet.extents[below] == width + 1).all():
            notify("its header is one name short, so the first column has the rows' names, as in R")
            names, width = ["", *names], width + 1
    else:
        end, names, width = top, None, sheet.extents[indices[top] :].max()
    if options.header is None and not has_names:
        text = "its first row looks like data, so its columns are numbered; --header overrides"
        notify(text)
    if len(titles := filled[filled < indices[top]]):
        notify(skipped_note("title or comment", sheet.lines[titles]))
    last_line = lines[end - 1] if has_names else lines[top] - 1
    return Header(names and names[:width], rows[top], int(width), last_line, rows[end:])


def skipped_note(what: str, lines: np.ndarray) -> str:
    return f"skipped {what} line(s) {listed(lines)}"


def _value_columns(rows: list[Row]) -> list[int]:
    return [place for place, cells in enumerate(zip(*rows, strict=True)) if holds_values(cells)]


def _row_below_notes(rows: list[Row], width: int) -> int:
    """The first full row above the values, if notes lie scattered above it; otherwise 0."""
    columns = _value_columns(rows[len(rows) // 2 :])
    for top, row in enumerate(rows[:-1][:_MAX_NOTE_ROWS] if columns else []):
        is_comment = row[0].startswith("#") and not any(map(is_value, rows[top + 1]))
        is_full = all(row[1:width]) and not is_comment  # pandas leaves its index's name out
        if is_full and (top == 0 or _is_header(row, rows[top + 1 :])):
            return top
        if is_full or sum(is_value(row[place]) for place in columns) > len(columns) / 2:
            break
    return 0


def _is_header(first: Row, below: list[Row]) -> bool:
    """A header has words above values, or numbers in even steps, such as years."""
    below = [row for row in below[:_PROBE_ROWS] if row != first]
    above_values = [first[place] for place in _value_columns(below)]
    if not all(is_value(cell) or is_missing(cell) for cell in above_values):
        return True
    if not above_values:  # all words: a name does not come again in its column
        columns = list(zip(*below, strict=True)) or [()] * len(first)
        return not all(cell in cells for cell, cells in zip(first, columns, strict=True))
    counted = [int(cell) for cell in above_values if cell.isdecimal() and len(cell) <= 4]
    if (
        len(counted) != sum(map(bool, above_values))
        or len(set(np.diff(counted))) > 1
        or not counted
    ):
        return False
    are_positions = counted == list(range(len(first) - first.count("")))
    return are_positions or (len(set(counted)) > 1 and all(year in _YEARS for year in counted))


def _header_rows(rows: list[Row], top: int, lines: list[int]) -> tuple[int, int, Row]:
    """Where the header at `top` really starts and ends, and the names that it gives."""
    names, below = rows[top], rows[top + 1 : top + 1 + _PROBE_ROWS]
    columns = _value_columns(below[1:]) if len(below) >= 3 else []
    if _has_duplicates(names) and top > 0 and sum(map(bool, rows[top - 1])) > 1:
        top -= 1
    elif not (columns and not any(map(is_value, below[0])) and _completes(below[0], names)):
        if columns and _are_units(below[0], columns):
            notify(skipped_note("units", np.array([lines[top + 1]])))
            return top, top + 2, names
        return top, top + 1, names
    upper, lower = rows[top : top + 2]
    text = f"lines {lines[top]} and {lines[top + 1]} are read as one header; --skip-rows overrides"
    notify(text)
    if not any(lower[place] for place in columns):  # it names only the columns of labels
        return top, top + 2, [name or other for name, other in zip(lower, upper, strict=True)]
    groups = accumulate(upper, _filled_from_left)
    pairs = zip(groups, upper, lower, strict=True)
    return top, top + 2, [f"{group} {name}".strip() if name else own for group, own, name in pairs]


def _filled_from_left(previous: str, name: str) -> str:
    return name or previous  # merged cells have their text in the first


def _has_duplicates(row: Row) -> bool:
    return len(set(filter(None, row))) < sum(map(bool, row))


def _completes(lower: Row, upper: Row) -> bool:
    """Whether the `lower` row names a column that the `upper` leaves blank or ambiguous."""
    is_ambiguous = [not name or upper.count(name) > 1 for name in upper]
    return any(
        open_ and not is_missing(name) for open_, name in zip(is_ambiguous, lower, strict=True)
    )


def _are_units(row: Row, value_columns: list[int]) -> bool:
    """Whether a row has words above columns of values, and is no row of data with a fault."""
    if any(map(is_value, row)):
        return False
    if set("".join(row)) == {"-"}:  # no column has a unit
        return True
    units = [row[place] for place in value_columns if not is_missing(row[place])]
    words = [cell for cell in row if not (is_missing(cell) or _BRACKETED.fullmatch(cell))]
    return len(units) > 1 or (len(units) == 1 < len(row) and set(words) <= set(units))
