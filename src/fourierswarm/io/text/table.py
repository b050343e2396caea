"""Tables that are written as text, in CSV, JSON or a workbook, as chunks of named columns."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from fourierswarm._notes import collected, listed, notify
from fourierswarm.columns.names import check_parts, distinct_names, folded
from fourierswarm.io import streams
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.streams import File
from fourierswarm.io.text import delimited, excel, json_records
from fourierswarm.io.text.body import data_rows
from fourierswarm.io.text.header import find_header
from fourierswarm.io.text.sheet import Sheet
from fourierswarm.io.writing import unguarded_cell


@dataclass(frozen=True)
class TextChunk:
    """Rows of data, with their lines in the `file`, and the decimal mark that its format suggests.

    `stored` has the kind of each column in which the file had numbers or vectors, and not text.
    """

    columns: dict[str, pa.Array]
    lines: np.ndarray
    stored: dict[str, str]
    likely_decimal: str | None = "."
    file: str | None = None

    def cells(self, name: str) -> pa.Array:
        """A column, which is empty if this file lacks it."""
        return self.columns[name] if name in self.columns else _repeated("", len(self.lines))


def text_chunks(
    files: list[File], options: ReadOptions, quiet: bool = False
) -> Iterator[TextChunk]:
    """Each file's chunks. After the last, each note comes once, with the files that it is about."""
    notes, columns = defaultdict[str, list[str]](list), {}
    spellings: dict[str, str] = {}
    for file in files:
        chunks = _of_file(file, options)
        while True:
            with streams.naming(file.name), collected() as own:  # not around the `yield`
                chunk = next(chunks, None)
            for note in own:
                notes[note] += [file.name] if file.name else []
            if chunk is None:
                break
            chunk = _respelled(chunk, spellings)
            columns[file.name] = list(chunk.columns)
            for key, value in file.partition.items():
                chunk.columns.setdefault(key, _repeated(value or "", len(chunk.lines)))
            yield replace(chunk, file=file.name)
    if not quiet:
        check_parts(list(columns.values()))
        notify(*(f"{listed(names, 2)}: {note}" if names else note for note, names in notes.items()))


def joined(chunks: list[TextChunk]) -> TextChunk:
    """The chunks, one below the other."""
    if len(chunks) == 1:
        return chunks[0]
    names = dict.fromkeys(name for chunk in chunks for name in chunk.columns)
    columns = {name: pa.concat_arrays([chunk.cells(name) for chunk in chunks]) for name in names}
    stored = {name: kind for chunk in chunks for name, kind in chunk.stored.items()}
    lines = np.concatenate([chunk.lines for chunk in chunks])
    return replace(chunks[0], columns=columns, lines=lines, stored=stored)


def _repeated(cell: str, n_rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(cell, pa.large_string()), n_rows)


def _respelled(chunk: TextChunk, spellings: dict[str, str]) -> TextChunk:
    """With each name in the case that it first had, unless two of its names differ only so."""
    new = {name: spellings.setdefault(folded(name), name) for name in chunk.columns}
    if len(set(new.values())) < len(new):
        return chunk
    columns = {new[name]: cells for name, cells in chunk.columns.items()}
    return replace(
        chunk, columns=columns, stored={new[name]: kind for name, kind in chunk.stored.items()}
    )


def _of_file(file: File, options: ReadOptions) -> Iterator[TextChunk]:
    if b"\0" in file.start():
        chosen = replace(options, sheet=file.member or options.sheet)
        if (sheet := excel.read_sheet(streams.read_bytes(file), chosen)) is not None:
            yield from _of_sheets(iter([sheet]), options)
            return
    blocks = streams.text_blocks(file, options.encoding, options.skip_rows or 0)
    first = next(blocks, b"\n")
    if json_records.is_json(first):
        names, sheet = json_records.read_records(b"".join([first, *blocks]), options.decimal)
        yield _named(distinct_names(names), sheet, ".")
    else:
        first_line = 1 + (options.skip_rows or 0)
        dialect, sheets = delimited.split(chain([first], blocks), options.sep, first_line)
        likely_decimal = None if dialect.separator == ";" else "."
        yield from _of_sheets(sheets, options, likely_decimal, dialect.may_name_rows)


def _of_sheets(
    sheets: Iterator[Sheet],
    options: ReadOptions,
    likely_decimal: str | None = ".",
    may_name_rows: bool = False,
) -> Iterator[TextChunk]:
    first = next(sheets, Sheet.of_rows([], 1))
    header = find_header(first, options, may_name_rows)
    given = header.names or map(str, range(header.width))
    names = distinct_names(
        unguarded_cell(name) or f"Unnamed: {at}" for at, name in enumerate(given)
    )
    for sheet in data_rows(chain([first], sheets), header, options.keep_blank):
        yield _named(names, sheet, likely_decimal)


def _named(names: list[str], sheet: Sheet, likely_decimal: str | None) -> TextChunk:
    stored = {names[place]: kind for place, kind in sheet.stored.items() if place < len(names)}
    columns = dict(zip(names, sheet.columns, strict=True))
    return TextChunk(columns, sheet.lines, stored, likely_decimal)
