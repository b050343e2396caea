"""The rows of data below a header, without comments, blank rows, repeated headers and footers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
from pyarrow import compute

from fourierswarm._notes import listed, notify
from fourierswarm.columns.cells import is_missing
from fourierswarm.columns.roles import SENTENCE_WORDS
from fourierswarm.io.text.header import Header, holds_values, is_value, skipped_note
from fourierswarm.io.text.sheet import Sheet

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt)\W*", re.IGNORECASE)


def data_rows(sheets: Iterator[Sheet], header: Header, keep_blank: bool) -> Iterator[Sheet]:
    """Each sheet's rows of data. After the last, a note lists the lines that were not."""
    skipped: dict[str, list[int]] = defaultdict(list)
    short: list[int] = []
    for sheet, following in pairwise(chain(sheets, [None])):
        assert sheet is not None
        is_kept = sheet.lines > header.last_line
        is_empty = sheet.extents == 0
        is_row = (sheet.widths >= header.width) & keep_blank | (header.width == 1)
        if following is None:
            is_trailing = np.logical_and.accumulate(is_empty[::-1])[::-1]
            is_kept &= ~is_trailing | (is_row & (sheet.widths > 0))
        (filled,) = np.nonzero(is_kept & ~is_empty)
        repeats = _repeated_headers(sheet, filled, header)
        dropped = {
            "title or comment": _remarks(sheet, filled, repeats) if header.width > 1 else [],
            "repeated header": repeats,
            "blank": np.flatnonzero(is_kept & is_empty & ~is_row).tolist(),
            "footer": _footers(sheet, filled, header) if following is None else [],
        }
        for what, indices in dropped.items():
            is_kept[indices] = False
            skipped[what] += sheet.lines[sorted(indices)].tolist()
        _check_widths(sheet, is_kept, header.width)
        used = sheet.extents[is_kept].max(initial=0)
        short += sheet.lines[is_kept & (sheet.widths < used)].tolist() if used > 1 else []
        if sheet.is_open and short == sheet.lines[-1:].tolist():
            raise ValueError(
                f"line {short[0]} ends early, and has no line end: the file was cut short there"
            )
        yield sheet.select(is_kept, header.width)
    notify(*[skipped_note(what, np.array(lines)) for what, lines in skipped.items() if lines])
    if short:
        text = f"line(s) {listed(short)} end early; their last cells count as missing"
        notify(text)


def _repeated_headers(sheet: Sheet, filled: np.ndarray, header: Header) -> list[int]:
    names = header.row[: header.width]
    if header.names is None or all(is_value(name) for name in names if name):
        return []  # such a row could as well be data
    last = max(place for place, name in enumerate(names) if name)
    is_alike = np.asarray(compute.equal(sheet.columns[last], names[last]))
    return [
        index
        for index in filled[is_alike[filled]].tolist()
        if [cell.removeprefix("\ufeff") for cell in sheet.row(index)[: header.width]] == names
    ]


def _remarks(sheet: Sheet, filled: np.ndarray, repeats: list[int]) -> list[int]:
    """Comments, and the title above each repeated header."""
    titles = [index - 1 for index in repeats if index and sheet.extents[index - 1] == 1]
    titles = [index for index in titles if not is_value(sheet.row(index)[0])]
    return list({*filled[sheet.is_comment[filled]].tolist(), *titles})


def _footers(sheet: Sheet, filled: np.ndarray, header: Header) -> list[int]:
    """Last rows that are a total, or a lone remark that could not be a row with gaps."""
    firsts = [row[0] for row in header.probe]
    footers = []
    for index in filled[:0:-1]:
        cell = sheet.columns[0][index].as_py()
        is_total = _TOTAL.fullmatch(cell) and not any(map(_TOTAL.fullmatch, firsts[:-1]))
        is_lone = sheet.extents[index] == 1 < header.width and not (
            is_value(cell) or is_missing(cell)
        )
        is_apart = sheet.widths[index] == 1 or sheet.extents[index - 1] == 0
        is_prose = ":" in cell or len(cell.split()) >= SENTENCE_WORDS
        if not (is_total or (is_lone and (is_apart or is_prose or holds_values(firsts)))):
            break
        footers.append(int(index))
    return footers


def _check_widths(sheet: Sheet, is_kept: np.ndarray, width: int) -> None:
    if (is_long := is_kept & (sheet.extents > width)).any():
        raise ValueError(
            f"line {sheet.lines[is_long][0]} has {sheet.extents[is_long][0]} cells, and the header "
            f"{width}: quote any cell that holds the separator, or set --sep"
        )
