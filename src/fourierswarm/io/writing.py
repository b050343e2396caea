"""Writes a table, whole or not at all, in the format that its file's name asks for."""

import datetime
import gzip
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from fourierswarm._files import PathLike, replacing
from fourierswarm.columns.dtypes import EXACT_INTEGERS
from fourierswarm.columns.spec import ColumnSpec

_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".jsonl")
# What a spreadsheet would run. A plain signed number, or a lone sign, is harmless.
_FORMULA = re.compile(r"\s*(?![-+][\d.]*(?:[eE][-+]?\d+)?\Z)[-+=@]|[\t\r]")


def format_of(path: PathLike) -> str:
    """The ending of a name that a table can be written under."""
    for ending in _FORMATS:
        if Path(path).name.lower().endswith(ending):
            return ending
    raise ValueError(f"cannot write a table to {path}: use {', '.join(_FORMATS)}")


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    write_chunks([frame], path)


def write_chunks(frames: Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write one table, given as one or more frames with the same columns."""
    ending = format_of(path)
    with replacing(path) as file:
        if ending == ".parquet":
            _write_parquet(frames, file)
            return
        is_packed = ending.endswith(".gz")
        with (
            gzip.GzipFile("", "wb", fileobj=file, mtime=0)
            if is_packed
            else nullcontext(file) as out
        ):
            for number, frame in enumerate(frames):
                if ending == ".jsonl":
                    out.write(_as_json_lines(frame).encode())
                else:
                    out.write(as_csv(frame, "\t" if "tsv" in ending else ",", number == 0).encode())


def as_written(frame: pd.DataFrame, specs: Mapping[Any, ColumnSpec]) -> pd.DataFrame:
    """The table with its booleans spelled as the file that they were read from spelled them."""
    frame = frame.copy(deep=False)
    for name, spec in specs.items():
        if spec.kind == "boolean" and spec.format and name in frame:
            words = dict(zip((False, True), spec.format.split("/"), strict=True))
            frame[name] = frame[name].astype(object).map(words)
    return frame


def as_csv(frame: pd.DataFrame, separator: str = ",", header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text."""
    safe = frame.copy(deep=False)
    for name in frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        safe[name] = frame[name].astype(object).map(_guarded)
    for name, numbers in frame.select_dtypes("floating").astype(float).items():
        if ((numbers.abs() < EXACT_INTEGERS) & (numbers % 1 == 0) | numbers.isna()).all():
            safe[name] = numbers.astype("Int64")  # a gap makes floats of a column of counts
    # A lone carriage return is quoted only if it is part of the line ending.
    has_return = safe.select_dtypes(["object", "string"]).map(lambda cell: "\r" in str(cell))
    ending = "\r\n" if has_return.any(axis=None) or "\r" in "".join(map(str, frame)) else "\n"
    safe = safe.rename(columns=_guarded)
    return safe.to_csv(sep=separator, index=False, header=header, lineterminator=ending)


def unguarded_cell(cell: str) -> str:
    """The cell without an apostrophe that only keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def unguarded(cells: pa.Array) -> pa.Array:
    if not compute.any(compute.starts_with(cells, "'")).as_py():
        return cells
    return pa.array([cell and unguarded_cell(cell) for cell in cells.to_pylist()], cells.type)


def _guarded(cell: object) -> object:
    if isinstance(cell, np.ndarray):  # NumPy would print a long vector with a gap in it
        return cell.tolist()
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_parquet(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    tables = (
        pa.Table.from_pandas(each.rename(columns=str), preserve_index=False) for each in frames
    )
    first = next(tables)
    schema = first.schema
    for place, field in enumerate(schema):
        if pa.types.is_decimal128(field.type):  # its precision was inferred from this chunk alone
            schema = schema.set(place, field.with_type(pa.decimal128(38, field.type.scale)))
    with parquet.ParquetWriter(file, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _as_json_lines(frame: pd.DataFrame) -> str:
    """Unlike pandas, which rounds them to 15 decimals, it writes every digit of a float."""
    names = list(map(str, frame))
    cells = frame.astype(object).where(frame.notna() & ~frame.isin([np.inf, -np.inf]), None)
    records = (dict(zip(names, row, strict=True)) for row in cells.itertuples(index=False))
    return "".join(
        json.dumps(each, default=_for_json, separators=(",", ":")) + "\n" for each in records
    )


def _for_json(cell: object) -> object:
    if isinstance(cell, np.ndarray | np.generic):
        return cell.tolist()
    if isinstance(cell, datetime.date | datetime.time | pd.Timedelta):
        return cell.isoformat()
    if isinstance(cell, Decimal) and Decimal(repr(float(cell))) == cell:
        return float(cell)
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
