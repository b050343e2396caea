"""Delimited text, split into sheets of cells by Arrow's CSV reader."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from fourierswarm._limits import check_shape
from fourierswarm._notes import notify
from fourierswarm.io.text.sheet import Sheet

_SEPARATORS = "\t;|,"  # the comma comes last, since it also turns up in numbers
_DECLARATION = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?=\n)', re.IGNORECASE)  # Excel's hint
_COMMENT = re.compile(rb"#(?![\w,;|\t]).*\n")
_DECIMAL_COMMA = re.compile(rb"[-+]?[\d.]+(,\d+)?\s*")
_SPACED_NUMBERS = re.compile(rb"\s*[-+\d.eE]+( +[-+\d.eE]+)+\s*")


@dataclass(frozen=True)
class Dialect:
    """A file's separator, its usual number of fields, and whether a re-save added commas.

    It `may_name_rows` if a cell too many in each row could not come from a decimal comma.
    """

    separator: str
    width: int
    has_stray_commas: bool
    may_name_rows: bool


def split(
    blocks: Iterator[bytes], separator: str | None, first_line: int
) -> tuple[Dialect, Iterator[Sheet]]:
    """The dialect, as the first lines show it, and a sheet for each block of whole lines."""
    first = next(blocks, b"\n")
    if declared := _DECLARATION.match(first):
        separator, first = separator or declared[1].decode(), first[declared.end() :]
    # Of the comments at the top, only the last could be the header.
    comments = list(takewhile(_COMMENT.match, io.BytesIO(first)))
    head_lines = 200
    below = islice(io.BytesIO(first), len(comments), len(comments) + head_lines)
    head = [line.rstrip(b"\n") for line in below if line.strip()]
    if separator is None:
        separator = _guess_separator(head)
        if separator not in ",\t":
            text = f"its separator was taken to be {separator!r}; --sep sets another"
            notify(text)
    unquoted = re.sub(rb'"[^"]*"?', b'""', b"\n".join(head)).split(b"\n")
    commas = [line.endswith(b",") for line in unquoted]
    has_stray_commas = separator != "," and (commas[0] or sum(commas) > len(commas) / 4)
    if has_stray_commas:
        notify("stray commas at the ends of lines were dropped")
    width = int(np.bincount(_widths(head, separator), minlength=1).argmax()) or 1
    if comments:
        last = comments[-1]
        if separator == " ":  # NumPy writes "# x y" above the numbers
            has_numbers = head and _SPACED_NUMBERS.fullmatch(head[0])
            is_header = has_numbers and len(last.split()) == width + 1
            last = last[1:] if is_header else b"#\n"
        first = b"#\n" * (len(comments) - 1) + last + first[sum(map(len, comments)) :]
    may_name_rows = separator != "," or all(line.startswith(b'"') for line in head)
    dialect = Dialect(separator, width, has_stray_commas, may_name_rows)
    return dialect, _sheets(chain([first], blocks), dialect, first_line)


def _guess_separator(lines: list[bytes]) -> str:
    """The separator that cuts the most lines into equally many fields."""
    has_one_name = lines and set(_SEPARATORS.encode()).isdisjoint(lines[0])
    if has_one_name and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        return ";" if b"," in b"".join(lines) else ","  # one column of numbers

    def evenness(separator: str) -> int:
        n_lines = np.bincount(_widths(lines, separator), minlength=3)
        return n_lines[2:].max() + n_lines[2:].sum() if n_lines[1] <= len(lines) / 2 else 0

    present = [each for each in _SEPARATORS if each.encode() in b"".join(lines)]
    scores = {separator: evenness(separator) for separator in present}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if sum(bool(_SPACED_NUMBERS.fullmatch(x)) for x in lines) > len(lines) / 2 else ","


def _widths(lines: list[bytes], separator: str) -> np.ndarray:
    """For each line, the number of fields in its row, which may take several lines."""
    data = _without_padding(b"\n".join([*lines, b""]), separator)
    table, others = _read(data, separator, width=1)
    widths = [[row.actual_columns] * (row.text.count("\n") + 1) for row in others]
    return np.array([1] * len(table) + [*chain.from_iterable(widths)], int)


def _sheets(blocks: Iterable[bytes], dialect: Dialect, line: int) -> Iterator[Sheet]:
    unfinished = b""  # a row whose quotes the last block left open
    max_row_bytes = 2**26  # past it, a quote is taken never to close
    for block in blocks:
        is_open = not block.endswith(b"\n")
        data = unfinished + _without_padding(block + b"\n" * is_open, dialect.separator)
        data = _with_literal_quotes(data, dialect)
        sheet, n_lines, is_finished = _parse(data, dialect)
        if n_lines > len(sheet):
            _check_quotes(data, dialect.separator, line)
        unfinished = b"" if is_finished else data.split(b"\n", n_lines)[-1]
        if len(sheet):
            yield replace(sheet, lines=sheet.lines + line, is_open=is_open)
        line += n_lines
        if len(unfinished) > max_row_bytes:
            break
    if unfinished:
        raise ValueError(f"line {line} opens a quote that is never closed")


def _without_padding(data: bytes, separator: str) -> bytes:
    """Arrow would count each of several spaces as a separator, and miss a quote after a space."""
    if separator == " ":
        return re.sub(rb"(?m)^ +| +$| (?= )", b"", data)
    if b'"' not in data:
        return data
    mark = re.escape(separator.encode())
    return re.sub(rb'(%b) +(?="(?!"[^%b\n]))' % (mark, mark), rb"\1", data)


def _with_literal_quotes(data: bytes, dialect: Dialect) -> bytes:
    """Where each line is a row of tabs, a quote that does not enclose its cell is part of it."""
    if dialect.separator != "\t" or b'"' not in data or dialect.width == 1:
        return data
    if data.count(b"\t") != (dialect.width - 1) * data.count(b"\n"):
        return data
    cell = rb'"(?<![^\t\n]")(?!(?:[^"\t\n]|"")*+(?:" *[\t\n]|\n\Z))[^\t\n]*'
    return re.sub(cell, lambda found: b'"%b"' % found[0].replace(b'"', b'""'), data)


def _check_quotes(data: bytes, separator: str, first_line: int) -> None:
    """Two stray quotes would make one cell of all the lines between them."""
    mark = re.escape(separator.encode())
    cell = rb'"(?<![^%b\n]")[^"]*+(?:""[^"]*+)*+"( *[^ ,%b\n])?' % (mark, mark)
    for found in re.finditer(cell, data) if separator != " " else ():
        if found[1] and b"\n" in found[0]:
            first, last = (first_line + data.count(b"\n", 0, end) for end in found.span())
            raise ValueError(f"line {first} opens a quote that line {last} closes inside a cell")


def _parse(data: bytes, dialect: Dialect) -> tuple[Sheet, int, bool]:
    """The whole rows, with lines counted from 0; how many lines they take; and if that is all."""
    separator = dialect.separator
    sentinel = separator * (dialect.width - 1) + "\0"  # a row of its own, unless a quote is open
    table, others = _read(data + sentinel.encode(), separator, dialect.width)
    n_rows = len(table) + len(others) - 1
    last = others.pop() if others and others[-1].number > n_rows else None
    is_finished = last is None and table.columns[-1][-1].as_py() == "\0"
    table = table.slice(0, n_rows - len(others))

    widths = np.full(n_rows, dialect.width)
    if others:  # padded to the widest, they are read as a table too, and put back in their places
        places = [row.number - 1 for row in others]
        widths[places] = [row.actual_columns for row in others]
        widest = max(dialect.width, widths.max())
        padded = [row.text + separator * (widest - row.actual_columns) + "\n" for row in others]
        ragged, _ = _read("".join(padded).encode(), separator, widest)
        order = np.argsort(np.r_[np.delete(np.arange(n_rows), places), places])
        table = pa.concat_tables([table, ragged], promote_options="default").take(order)
    columns = [column.combine_chunks() for column in table.columns]
    columns = [column.fill_null("") for column in columns] if others else columns

    heights = np.ones(n_rows, int)
    if b'"' in data and data.count(b"\n") != n_rows:
        heights += sum(np.asarray(compute.count_substring(column, "\n")) for column in columns)
    if dialect.has_stray_commas:
        columns = _without_stray_commas(columns, widths)
    if not data.isascii() or b" " in data or (separator != "\t" and b"\t" in data):
        columns = list(map(compute.utf8_trim_whitespace, columns))
    sheet = Sheet(columns, heights.cumsum() - heights, widths)
    if not sheet.extents.all():  # Arrow gives a blank line as many fields as any other
        is_blank = np.array([not line for line in data.split(b"\n")])
        widths[is_blank[sheet.lines]] = 0
    return sheet, int(heights.sum()), is_finished


def _without_stray_commas(columns: list[pa.Array], widths: np.ndarray) -> list[pa.Array]:
    return [
        compute.if_else(widths == place, compute.ascii_rtrim(column, ","), column)
        for place, column in enumerate(columns, 1)
    ]


def _read(data: bytes, separator: str, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows that have `width` fields, as text, and the other rows."""
    check_shape(0, width)
    names, others = list(map(str, range(width))), []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    def read(use_threads: bool, block_size: int, handler: object) -> pa.Table:
        return csv.read_csv(
            pa.BufferReader(data or b"\n"),
            csv.ReadOptions(column_names=names, use_threads=use_threads, block_size=block_size),
            csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )

    with suppress(pa.ArrowInvalid):  # some row has another width
        return read(len(data) > 2**18, 2**18, None), []
    return read(False, len(data) + 2, set_aside), others  # only so are the rows numbered
