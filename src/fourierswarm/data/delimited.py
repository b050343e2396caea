"""Delimited text, split into a sheet of cells. Nothing is interpreted yet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from fourierswarm._limits import MAX_COLUMNS, check_shape

_SEPARATORS = "\t;|,"  # the comma comes last, since it also turns up in numbers
_PROBE_LINES = 200
_MAX_CELL = 2**30


class Sheet(NamedTuple):
    """Columns of trimmed text, with each row's line in the file and its number of fields there."""

    columns: list[pa.Array]
    lines: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> "Sheet":
        """From rows of any lengths."""
        widths = np.array([len(row) for row in rows], int)
        check_shape(len(rows), widths.max(initial=0))
        columns = [
            pa.array(map(str.strip, cells), pa.string())
            for cells in zip_longest(*rows, fillvalue="")
        ]
        return cls(columns, np.array(lines, int), widths)


def split(
    data: bytes, separator: str | None, notes: list[str], skipped: int = 0
) -> tuple[Sheet, str]:
    """Split UTF-8, which comes after `skipped` lines, into cells; also give the separator."""
    if declared := re.match(rb'"?sep=([ -~\t])"?[,;\t]*\n', data, re.IGNORECASE):  # Excel's hint
        separator = separator or declared[1].decode()
        data = data[declared.end() - 1 :]
    head = [line.decode() for line in islice(io.BytesIO(data), _PROBE_LINES)]
    if separator is None:
        separator = _guess_separator(head)
        if separator not in ",\t":
            notes.append(f"its separator was taken to be {separator!r}; --sep sets another")
    unquoted = re.sub(r'"[^"]*"?', '""', "".join(head)).splitlines()
    commas = [line.endswith(",") for line in unquoted]
    if separator != "," and (any(commas[:1]) or sum(commas) > len(commas) / 4):
        data = re.sub(rb'("[^"]*")|,+$', rb"\1", data, flags=re.MULTILINE)
        notes.append("stray commas at the ends of lines were dropped")
    if data.endswith(b"\n\n") or not data.endswith(b"\n"):
        data = data.rstrip(b"\n") + b"\n"
    sheet = _split_tidy(data, separator, head) or _split_any(data, separator, skipped)
    return sheet._replace(lines=sheet.lines + skipped), separator


def _guess_separator(head: list[str]) -> str:
    """The separator that cuts the most lines into equally many fields."""
    lines = [line for line in head if line.strip()]
    if "," not in "".join(lines[:1]) and all(
        re.fullmatch(r"[-+]?[\d.]+(,\d+)?\s*", line) for line in lines[1:]
    ):
        return (
            "," if not any("," in line for line in lines) else ";"
        )  # one column of decimal commas

    def evenness(separator: str) -> int:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths: Counter[int] = Counter()
        try:
            for row in reader:  # a row counts for all its lines, or quoted ones would lose the vote
                widths[len(row)] += reader.line_num - widths.total()
        except csv.Error:
            return 0
        common = max((count for width, count in widths.items() if width > 1), default=0)
        return common + widths.total() - widths[1] if widths[1] <= widths.total() / 2 else 0

    best = max(_SEPARATORS, key=evenness)
    if evenness(best):
        return best
    spaced_numbers = [re.fullmatch(r"\s*[-+\d.eE]+( +[-+\d.eE]+)+\s*", line) for line in lines]
    return " " if sum(map(bool, spaced_numbers)) > len(lines) / 2 else ","


def _split_tidy(data: bytes, separator: str, head: list[str]) -> Sheet | None:
    """Arrow's fast reader, for files with one whole row on every line; otherwise None."""
    padded_quotes = any(f'{separator} "' in line for line in head)
    width = len(next(csv.reader(["".join(head[:1])[:100_000]], delimiter=separator), []))
    if separator == " " or padded_quotes or not 0 < width <= MAX_COLUMNS:
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, block_size=2**21),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    unclosed_quote = table.num_rows and "\n" in table.column(width - 1)[-1].as_py()
    if table.num_rows != data.count(b"\n") or unclosed_quote:
        return None
    padded = not data.isascii() or b" " in data or (separator != "\t" and b"\t" in data)
    columns = list(map(compute.utf8_trim_whitespace, table.columns)) if padded else table.columns
    return Sheet(columns, np.arange(table.num_rows) + 1, np.full(table.num_rows, width))


def _split_any(data: bytes, separator: str, skipped: int) -> Sheet:
    """The standard library's reader, which takes ragged rows and counts lines."""
    # A sentinel row stays its own row unless a quote was left open.
    text = io.StringIO(data.decode() + "end\n")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    rows, lines, limit = [], [1], csv.field_size_limit(_MAX_CELL)
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + 1)
    finally:
        csv.field_size_limit(limit)
    if rows.pop() != ["end"]:
        raise ValueError(f"line {lines[-2] + skipped} opens a quote that is never closed")
    return Sheet.of(rows, lines[:-2])
