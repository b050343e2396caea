"""The formats that are not delimited text: Parquet, Excel and JSON."""

import io
import json
from pathlib import Path

import pandas as pd
from pyarrow import dataset
from pyarrow import parquet as arrow_parquet

from fourierswarm._limits import check_shape
from fourierswarm._notes import listed
from fourierswarm.data.delimited import Sheet

PARQUET, EXCEL = b"PAR1", (b"PK", b"\xd0\xcf\x11\xe0")


def is_json(data: bytes) -> bool:
    return data[:100].lstrip(b"\xef\xbb\xbf[ \t\r\n").startswith(b"{")


def parquet(source: Path | bytes) -> pd.DataFrame:
    """A folder or a file's bytes. Its size is checked first, since a small file can hold a lot."""
    if isinstance(source, bytes):
        claimed = arrow_parquet.read_metadata(io.BytesIO(source))
        check_shape(claimed.num_rows, claimed.num_columns)
        return pd.read_parquet(io.BytesIO(source))
    found = dataset.dataset(source, format="parquet")
    if not found.files:
        raise ValueError("this folder holds no Parquet files")
    check_shape(found.count_rows(), len(found.schema))
    return pd.read_parquet(source)


def workbook(data: bytes, name: str | None, notes: list[str]) -> Sheet:
    """The cells of one sheet, as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if name is not None and name not in book.sheet_names:
            raise ValueError(f"it has no sheet {name!r}, only {listed(book.sheet_names)}")
        used = (each for each in book.sheet_names if book.get_sheet_by_name(each).height)
        chosen = name or next(used, book.sheet_names[0])
        sheet = book.get_sheet_by_name(chosen)
    except BaseException as error:  # on some damage its Rust panics, which is no Exception
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(f"this is not a whole Excel workbook ({error})") from error
    if name is None and len(book.sheet_names) > 1:
        notes.append(
            f"read the sheet {chosen!r}, of {listed(book.sheet_names)}; --sheet picks another"
        )
    check_shape(sheet.height, sheet.width)
    rows = [list(map(_spelled, row)) for row in sheet.to_python()]
    first = sheet.start[0] + 1 if sheet.start else 1
    return Sheet.of(rows, range(first, first + len(rows)))


def _spelled(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return f"{cell:.0f}" if whole else str(cell)


def records(data: bytes) -> pd.DataFrame:
    """JSON Lines, or one JSON list of objects. Nested objects become dotted names."""
    texts = [data] if data.lstrip().startswith(b"[") else data.split(b"\n")
    records = []
    for line, text in enumerate(texts, 1):
        try:
            parsed = json.loads(text) if text.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {line + error.lineno - 1} is not valid JSON: {error.msg}"
            ) from None
        batch = parsed if isinstance(parsed, list) else [parsed]
        if not all(isinstance(record, dict) for record in batch):
            raise ValueError(f"line {line} holds something other than JSON objects")
        records += batch
    return pd.json_normalize(records)
