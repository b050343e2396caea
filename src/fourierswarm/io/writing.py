"""Writes a table, whole or not at all, in the format that its file's name asks for."""

import gzip
import re
from pathlib import Path

import pandas as pd

from fourierswarm.data.cells import FORMULA
from fourierswarm.storage import PathLike, replacing

_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".jsonl")


def format_of(path: PathLike) -> str:
    """The ending of a name that a table can be written under."""
    for ending in _FORMATS:
        if Path(path).name.lower().endswith(ending):
            return ending
    raise ValueError(f"cannot write a table to {path}: use {', '.join(_FORMATS)}")


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    ending = format_of(path)
    with replacing(path) as file:
        if ending == ".parquet":
            frame.rename(columns=str).to_parquet(file, index=False)
        elif ending == ".jsonl":
            frame.to_json(
                file, orient="records", lines=True, date_format="iso", double_precision=15
            )
        else:
            data = as_csv(frame, "\t" if ending.startswith(".tsv") else ",").encode()
            file.write(gzip.compress(data, mtime=0) if ending.endswith(".gz") else data)


def as_csv(frame: pd.DataFrame, separator: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text."""
    safe = frame.copy(deep=False)
    for name in frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        safe[name] = frame[name].astype(object).map(_inert)
    for name, numbers in frame.select_dtypes("floating").astype(float).items():
        if ((numbers.abs() < 2**53) & (numbers % 1 == 0) | numbers.isna()).all():
            safe[name] = numbers.astype("Int64")  # a gap makes floats of a column of counts
    # A lone carriage return is quoted only if it is part of the line ending.
    has_return = safe.select_dtypes(["object", "string"]).map(lambda cell: "\r" in str(cell))
    ending = "\r\n" if has_return.any(axis=None) or "\r" in "".join(map(str, frame)) else "\n"
    return safe.rename(columns=_inert).to_csv(sep=separator, index=False, lineterminator=ending)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell
