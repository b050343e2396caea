"""JSON Lines, a JSON list of objects, or a table as pandas writes it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify
from fourierswarm.io.text.sheet import Sheet


@dataclass(frozen=True)
class _Fraction:
    """A JSON number with a point, as text, so that no digit is lost."""

    text: str

    def __repr__(self) -> str:
        return self.text

    def __float__(self) -> float:
        return float(self.text)


def is_json(data: bytes) -> bool:
    return (
        re.match(rb'\s*(\[?\s*\{\s*["}]|\[\s*\[)', data.removeprefix(b"\xef\xbb\xbf")) is not None
    )


def read_records(data: bytes, decimal: str | None) -> tuple[list[str], Sheet]:
    """The columns' names, which are dotted for nested objects, and their cells as text.

    JSON has no dates, and people quote its numbers, so its cells are typed as a CSV's are.
    """
    try:
        values = _values(data)
        records = _records_of(values[0]) if len(values) == 1 else values
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("it holds something other than JSON objects")
        table = pd.json_normalize(records)
    except RecursionError:
        raise ValueError("its JSON is nested too deeply to be a table") from None
    stored = {}
    for place, (_, cells) in enumerate(table.items()):
        if held := set(map(type, cells)) & {list, _Fraction}:
            stored[place] = "vector" if list in held else "number"
    rows = [[_spelled(cell, decimal or ".") for cell in row] for row in table.to_numpy()]
    return list(table), replace(Sheet.of_rows(rows, 1), stored=stored)


def _spelled(cell: object, decimal: str) -> str:
    if isinstance(cell, _Fraction):
        return cell.text.replace(".", decimal)
    if not isinstance(cell, list):
        return "" if pd.isna(cell) else str(cell)
    with suppress(TypeError, ValueError):
        return str(np.array(cell, float).tolist())
    return str(cell)


def _values(data: bytes) -> list[object]:
    """The JSON values in the text, one after another."""
    decoder = json.JSONDecoder(parse_float=_Fraction, parse_int=str, parse_constant=str)
    text, values, end = data.decode(), [], 0
    starts = re.compile(r"\S")
    while start := starts.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            line = text.count("\n", 0, min(error.pos, len(text.rstrip()))) + 1
            raise ValueError(f"line {line} is not valid JSON: {error.msg}") from None
        values.append(value)
    return values


def _records_of(value: object) -> list:
    """The rows in a file's only value."""
    if isinstance(value, list) and all(isinstance(row, list) for row in value):  # orient="values"
        return [{str(place): cell for place, cell in enumerate(row)} for row in value]
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if {"columns", "data"} <= value.keys() <= {"columns", "data", "index"}:  # orient="split"
        return [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]
    if value.keys() == {"schema", "data"}:  # orient="table"
        return value["data"]
    parts = list(value.values())
    if parts and all(isinstance(part, dict) for part in parts):
        if _are_rows(list(value), list(parts[0])):  # orient="index"
            return parts
        if all(part.keys() == parts[0].keys() for part in parts):  # the default: column by column
            return [{name: part[row] for name, part in value.items()} for row in parts[0]]
    if len(parts) > 1 and all(
        isinstance(part, list) and len(part) == len(parts[0]) for part in parts
    ):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    lists = [key for key, part in value.items() if isinstance(part, list) and part]
    tables = [key for key in lists if all(isinstance(row, dict) for row in value[key])]
    if len(tables) > 1:
        raise ValueError(f"it has records under {listed(tables)}: save one of them by itself")
    if tables and len(value) > 1:
        notify(f"read the records under {tables[0]!r}")
    if tables:
        return value[tables[0]]
    return [{lists[0]: cell} for cell in parts[0]] if lists and len(parts) == 1 else [value]


def _are_rows(outer: list[str], inner: list[str]) -> bool:
    """Whether the `outer` keys of an object of objects number its rows."""
    if not all(map(str.isdecimal, outer)):
        return False
    are_years = all(re.fullmatch(r"(19|20)\d\d", key) for key in outer)
    if not (are_years or all(map(str.isdecimal, inner))):
        return True
    counts_rows, counts_columns = (
        keys == list(map(str, range(len(keys)))) for keys in (outer, inner)
    )
    if counts_rows == counts_columns:
        raise ValueError('its keys could be rows or columns: write it with orient="records"')
    return counts_rows
