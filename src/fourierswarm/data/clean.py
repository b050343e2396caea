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
_FEW_WORDS, _CHUNK_BYTES = 500, 2**18


def read_clean(data: bytes) -> dict[str, np.ndarray | pd.Series | pa.Array] | None:
    """Columns of numbers or plain labels, or else of text that is still to be typed; or None."""
    header = data[: data.find(b"\n")].decode()
    separator = "\t" if "\t" in header else ","
    found = list(map(_NAME.fullmatch, header.split(separator)))
    names = [match["name"] for match in found if match]
    if not 1 < len(found) == len(set(names)) <= MAX_COLUMNS or any(map(_is_special, names)):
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
    if table.num_rows < 3 or table.num_rows + 1 != _plain_lines(data, separator):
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
    """Words in the first row mark labels, which spares Arrow from trying every other type."""
    first = start.strip(b"\n").partition(b"\n")[0].split(separator.encode())
    worded = [
        name for name, cell in zip(names, first, strict=False) if cell.strip(b'"+-.0123456789eE')
    ]
    return arrow_csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(worded if len(first) == len(names) else [], _LABELS),
        null_values=[""],
        true_values=[],
        false_values=[],
    )


def _plain_lines(data: bytes, separator: str) -> int | None:
    """The number of lines; or None if a cell starts with a space, or as a code such as 007 does."""
    text, count = np.frombuffer(data, np.uint8), int(not data.endswith(b"\n"))
    for start in range(0, len(text), _CHUNK_BYTES):
        part = text[start : start + _CHUNK_BYTES + 2]
        ends = part == ord("\n")
        count += int(np.count_nonzero(ends[:_CHUNK_BYTES]))
        opens = (ends | (part == ord(separator)) | (part == ord('"')))[:-2]
        first, second = part[1:-1], part[2:]
        is_code = (first == ord("0")) & ((second - ord("0") < 10) | (second | 32 == ord("x")))
        if (opens & (is_code | (first == ord(" ")))).any():
            return None
    return None if data.count(b'"') % 2 else count


def _column(column: pa.ChunkedArray) -> np.ndarray | pd.Series | pa.Array | None:
    if column.type in (pa.int64(), pa.float64()):
        values = np.require(column.to_numpy(), requirements="W")
        exact = column.type == pa.int64() and not column.null_count
        return values if exact or not (np.abs(values) >= 2**53).any() else None
    if column.type not in (_LABELS, pa.string()):
        return None
    coded = column.dictionary_encode().combine_chunks()
    words = coded.dictionary.to_pylist() if len(coded.dictionary) <= _FEW_WORDS else None
    if words is None or not _are_plain([word for word in words if word]):
        return compute.utf8_trim_whitespace(coded.dictionary).take(coded.indices)
    return (
        pa.array([word or None for word in words], pa.large_string())
        .take(coded.indices)
        .to_pandas()
    )


def _are_plain(words: list[str]) -> bool:
    distinct = len(set(map(folded, words))) == len(words) > 0
    return distinct and not (any(map(_is_special, words)) or cells.truth(words))


def _is_special(word: str) -> bool:
    """Whether a word could mean more than itself."""
    spaced = word != word.strip() or word.startswith("'")
    return spaced or cells.is_missing(word) or cells.is_value(word)
