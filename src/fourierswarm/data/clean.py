"""A short cut for clean comma- or tab-separated text: Arrow splits and types it in one pass.

It gives up at any sign that there is something to guess or to report. Whatever it does return is
what the long way would.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from fourierswarm._limits import MAX_COLUMNS
from fourierswarm.data import cells
from fourierswarm.data.layout import TOTAL
from fourierswarm.data.together import folded

_NAME = re.compile(r'(?P<quote>"?)(?P<name>[^\W\d][^,;|\t"]*(?<! ))(?P=quote)')
_LABELS = pa.dictionary(pa.int32(), pa.string())
_NUMBER = re.compile(rb'"?([-+]?(\d*\.?\d*(e[-+]?\d+)?|inf|infinity|nan))"?', re.IGNORECASE)
_FEW_WORDS, _CHUNK_BYTES = 500, 2**17


def read_clean(data: bytes) -> dict[str, np.ndarray | pd.Series | pa.Array] | None:
    """Columns of numbers or plain labels, or else of text that is still to be typed; or None."""
    header = data[: data.find(b"\n")].decode()
    separator = "\t" if "\t" in header else ","
    found = list(map(_NAME.fullmatch, header.split(separator)))
    names = [match["name"] for match in found if match]
    if not 1 < len(found) == len(set(names)) <= MAX_COLUMNS or any(map(cells.is_special, names)):
        return None
    if (n_lines := _plain_lines(data, separator)) is None:
        return None
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, skip_rows=1),
            arrow_csv.ParseOptions(delimiter=separator),
            _conversions(names, data[len(header) : len(header) + 2**16], separator),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows < 3 or table.num_rows + 1 != n_lines:
        return None
    columns = dict(zip(names, map(_column, table.columns), strict=True))
    numbers = [column for column in columns.values() if isinstance(column, np.ndarray)]
    if not numbers or any(column is None for column in columns.values()):
        return None
    # A row with no number could be blank, a remark or a row of units.
    gaps = np.logical_and.reduce([column != column for column in numbers])
    last = str(table.column(0)[-1].as_py()).strip()
    return None if gaps.any() or TOTAL.fullmatch(last) else columns


def _conversions(names: list[str], start: bytes, separator: str) -> arrow_csv.ConvertOptions:
    """Words in the first rows mark text, which spares Arrow from trying every other type."""
    rows = (line.split(separator.encode()) for line in start.split(b"\n", 50)[1:-1])
    columns = zip(*(row for row in rows if len(row) == len(names)), strict=True)
    kinds = {
        name: _LABELS if len(set(own)) < 0.8 * len(own) else pa.string()
        for name, own in zip(names, columns, strict=False)
        if not _NUMBER.fullmatch(own[0])
    }
    return arrow_csv.ConvertOptions(
        check_utf8=False,
        column_types=kinds,
        null_values=[""],
        true_values=[],
        false_values=[],
    )


def _plain_lines(data: bytes, separator: str) -> int | None:
    """The number of lines; or None if a cell starts with a space, or as a code such as 007 does."""
    text, count = np.frombuffer(data, np.uint8), int(not data.endswith(b"\n"))
    has_quotes = b'"' in data
    for start in range(0, len(text), _CHUNK_BYTES):
        part = text[start : start + _CHUNK_BYTES + 2]
        ends = part == ord("\n")
        count += int(np.count_nonzero(ends[:_CHUNK_BYTES]))
        opens = ends | (part == ord(separator))
        opens = opens | (part == ord('"')) if has_quotes else opens
        is_code = (part[1:-1] == ord("0")) & (part[2:] >= ord("0"))
        if (opens[:-2] & (is_code | (part[1:-1] == ord(" ")))).any():
            return None
    return None if has_quotes and data.count(b'"') % 2 else count


def _column(column: pa.ChunkedArray) -> np.ndarray | pd.Series | pa.Array | None:
    if column.type in (pa.int64(), pa.float64()):
        values = np.require(column.to_numpy(), requirements="W")
        exact = column.type == pa.int64() and not column.null_count
        return values if exact or not (np.abs(values) >= 2**53).any() else None
    if column.type == pa.string():
        return compute.utf8_trim_whitespace(column).combine_chunks()
    if column.type != _LABELS:
        return None
    coded = column.combine_chunks()
    words = coded.dictionary.to_pylist() if len(coded.dictionary) <= _FEW_WORDS else None
    if words is None or any(word != word.strip() for word in words):
        return compute.utf8_trim_whitespace(coded.dictionary).take(coded.indices)
    if not _are_plain([word for word in words if word]):
        return coded
    labels = pa.array([word or None for word in words], pa.large_string())
    return compute.take(labels, coded.indices, boundscheck=False).to_pandas()


def _are_plain(words: list[str]) -> bool:
    distinct = len(set(map(folded, words))) == len(words) > 0
    return distinct and not (any(map(cells.is_special, words)) or cells.truth(words))
