"""A shortcut for a clean CSV file: Arrow converts it in one pass, on all cores.

Its first and last lines are read as any file's are, and show its names and which columns are plain
numbers. At any sign of untidiness the shortcut gives up, so the table is the same without it.
"""

import io
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from fourierswarm._notes import collected, notify
from fourierswarm.columns.cells import MISSING_MARKERS, without_markers
from fourierswarm.columns.dtypes import to_frame
from fourierswarm.columns.labels import without_slips
from fourierswarm.columns.numbers import has_leading_zeros
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.streams import File
from fourierswarm.io.text.column_types import settle_types
from fourierswarm.io.text.table import TextChunk, text_chunks

Typed = tuple[pd.DataFrame, dict[str, ColumnSpec]]


def read_clean(data: bytes, options: ReadOptions) -> Typed | None:
    """The table and its specs; None if the file is short, or not clean."""
    if len(data) > 2**16 and not (options.encoding or options.na or b"\0" in data):
        with suppress(ValueError):  # if it is a fault, the usual way words it
            with collected() as notes:
                table = _read(data, options)
            notify(*notes)
            return table
    return None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the file is not clean")


def _read(data: bytes, options: ReadOptions) -> Typed:
    ends, separator = _ends(data, options)
    spelled = {cell for cells in ends.columns.values() for cell in cells.to_pylist()}
    markers = [marker for marker in MISSING_MARKERS if marker and marker in spelled]
    likely = {name: _likely_kind(cells, markers) for name, cells in ends.columns.items()}
    likely |= {name: "text" for name in options.text if name in likely}
    # Arrow would take 007 for 7, so integers come as text.
    types = {
        name: pa.float64() if likely[name] == "float" else pa.large_string() for name in likely
    }
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=list(types), skip_rows=1),
        csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=types, null_values=MISSING_MARKERS),
    )
    if b'"' in data:  # a stray quote, or a cell of several lines, takes more care
        _require(separator != "\t" and len(table) == data.count(b"\n", 0, -1))
    numbers, words = {name: table[name] for name in likely if likely[name] == "float"}, {}

    def evidence(name: str) -> pa.Array:
        """The cells that show the column's kind: the ends, the distinct words, or else all."""
        cells = table[name]
        if likely[name] == "integer" and not has_leading_zeros(cells):
            with suppress(pa.ArrowInvalid):
                numbers[name] = without_markers(cells, markers).cast(pa.int64())
        if name in numbers:
            return ends.columns[name]
        if likely[name] == "words" and not _has_numbers(distinct := cells.unique()):
            words[name] = distinct
        cells = words[name] if name in words else cells.combine_chunks()
        _require(compute.utf8_trim_whitespace(cells) == cells)
        _require(compute.index(cells, name).as_py() < 0)  # a repeated header
        return cells

    def values(name: str) -> pa.Array:
        if name in numbers:
            _require(settled.specs[name] == ColumnSpec("number", "."))
            return numbers[name]
        read = settled.values(name, shown[name]) if parsed[name] is None else parsed[name]
        if name not in words:
            return read
        return (
            table[name]
            if read == words[name]
            else read.take(compute.index_in(table[name], words[name]))
        )

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        shown = dict(zip(types, pool.map(evidence, types), strict=True))
        settled, parsed = settle_types([replace(ends, columns=shown)], list, options)
        typed = pa.table(list(pool.map(values, settled.specs)), list(settled.specs))
    frame = to_frame(typed)
    may_have_blank_rows = all(each.null_count for each in typed.columns)
    _require(not (may_have_blank_rows and frame.isna().all(axis=1).any()))
    return without_slips(frame, options.text, words), settled.specs


def _ends(data: bytes, options: ReadOptions) -> tuple[TextChunk, str]:
    """The first and the last rows, if none of those lines is skipped; and the separator."""
    head = b"".join(islice(io.BytesIO(data), 36))  # as many as the search for a header looks at
    text = head + data[data.rindex(b"\n", len(head), data.rindex(b"\n", 0, -2)) + 1 :]
    header = data[: data.index(b"\n")]
    separator = max(",\t;|", key=lambda each: header.count(each.encode()))
    _require(not header.lstrip(b"\xef\xbb\xbf").startswith((b"{", b"[")))
    ends, *more = text_chunks([File(text)], replace(options, encoding="utf-8"))
    _require(not more and np.array_equal(ends.lines, np.arange(len(text.splitlines()))[1:] + 1))
    _require(1 < len(ends.columns) == header.count(separator.encode()) + 1)
    _require(options.sep in (None, separator))
    _require(separator == "," or not (b",\n" in text or b",\r" in text))  # no stray commas
    return ends, separator


def _likely_kind(cells: pa.Array, markers: list[str]) -> str:
    present = [cell for cell in cells.to_pylist() if cell and cell not in markers]
    kinds = {"words": r"\D*", "integer": r"-?\d+", "float": r"-?\d+(\.\d+)?([eE][-+]?\d+)?"}
    fitting = (
        kind for kind, form in kinds.items() if all(map(re.compile(form).fullmatch, present))
    )
    return next(fitting, "text")


def _has_numbers(words: pa.Array) -> bool:
    """Among numbers, it matters how often each word comes."""
    return compute.match_substring_regex(words, r"(?i)\d|^.?inf(inity)?$").true_count > 0
