"""JSON Lines, a JSON list of objects, or a table as pandas writes it."""

import json
import re

import pandas as pd


def is_json(data: bytes) -> bool:
    return (
        re.match(rb'\s*(\[?\s*\{\s*["}]|\[\s*\[)', data.removeprefix(b"\xef\xbb\xbf")) is not None
    )


def read_records(data: bytes) -> pd.DataFrame:
    """Nested objects become dotted names. Numbers stay text, so that no digit is lost."""
    try:
        values = _values(data)
        records = _records_of(values[0]) if len(values) == 1 else values
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("it holds something other than JSON objects")
        return pd.json_normalize(records)
    except RecursionError:
        raise ValueError("its JSON is nested too deeply to be a table") from None


def _values(data: bytes) -> list[object]:
    """The JSON values in the text, one after another."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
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
        if all(map(str.isdecimal, value)):  # orient="index"
            return parts
        if all(part.keys() == parts[0].keys() for part in parts):  # the default: column by column
            return [{name: part[row] for name, part in value.items()} for row in parts[0]]
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        if len(parts) == 1 and all(isinstance(row, dict) for row in parts[0]):
            return parts[0]  # records under one key
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    return [value]
