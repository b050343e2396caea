"""A table that is written as text, in a CSV file or a sheet: its rows, and their types."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from fourierswarm.io import delimited, streams
from fourierswarm.io.body import data_rows
from fourierswarm.io.header import find_header
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.sheet import Sheet
from fourierswarm.io.writing import unguarded_cell


@dataclass(frozen=True)
class TextTable:
    """The columns' names; the rows of data, which can be read once; and the likely decimal mark."""

    names: list[str]
    sheets: Iterator[Sheet]
    likely_decimal: str | None = "."


def of_delimited(blocks: Iterator[bytes], options: ReadOptions) -> TextTable:
    """Some notes come only once all the sheets have been read."""
    dialect, sheets = delimited.split(blocks, options.sep, 1 + (options.skip_rows or 0))
    table = of_sheets(sheets, options)
    return TextTable(table.names, table.sheets, None if dialect.separator == ";" else ".")


def of_sheets(sheets: Iterator[Sheet], options: ReadOptions) -> TextTable:
    first = next(sheets, Sheet.of_rows([], 1))
    header = find_header(first, options)
    names = list(map(unguarded_cell, header.names or map(str, range(header.width))))
    return TextTable(names, data_rows(chain([first], sheets), header, options.keep_blank))


def decoded(source: Path | bytes, options: ReadOptions) -> Iterator[bytes]:
    """The file's text in blocks, below the lines that are to be skipped."""
    encoding = options.encoding or streams.detect_encoding(source)
    return streams.text_blocks(source, encoding, options.skip_rows or 0)
