"""Reads a table from a file, as people save them."""

import io
import json
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm._limits import check_shape
from fourierswarm.data import arrays, decode, listed, notify
from fourierswarm.data.delimited import Sheet, split
from fourierswarm.data.frames import as_frame
from fourierswarm.data.layout import find_body
from fourierswarm.data.together import one_spelling
from fourierswarm.data.typed import Typist
from fourierswarm.storage import PathLike

_EXCEL = (b"PK", b"\xd0\xcf\x11\xe0")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t"}


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    dayfirst: bool | None = None,
    na: Any = (),
    text: Any = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read CSV or TSV (packed or not), Parquet, Excel, JSON Lines, ``.npy`` or ``.npz``.

    What the options leave open is worked out from the file. Each guess is a warning, and is listed
    in the result's ``attrs["notes"]``. What cannot be worked out raises ``ValueError``.

    Parameters
    ----------
    path : path
        ``"-"`` is standard input, and a folder is Parquet.
    sep, decimal, encoding : str, optional
    header : bool, optional
        Whether the first row holds names. Without them, columns are called "0", "1" and so on.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February.
    na : values, optional
        More ways to say "missing", such as -200.
    text : column names, optional
        Columns to leave as they are written.
    sheet : str, optional
        Of a workbook; by default its first with any cells.
    """
    sep = _SEPARATOR_NAMES.get(sep or "", sep)
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\n\r'):
        raise ValueError(f"the separator must be one plain character, not {sep!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    na, text = _strings(na), _strings(text)
    name = "standard input" if str(path) == "-" else str(path)
    notes: list[str] = []
    try:
        found = _open(path, sep, encoding, sheet, notes)
        if isinstance(found, pd.DataFrame):
            check_shape(*found.shape)
            frame = found.set_axis(_distinct(map(str, found.columns), notes), axis=1)
            frame.attrs["numbered"] = isinstance(found.columns, pd.RangeIndex)
        else:
            options = {"decimal": decimal, "dayfirst": dayfirst, "na": na, "text": text}
            frame = _typed(found[0], found[1], header, options, notes)
    except (FileNotFoundError, PermissionError) as error:
        raise type(error)(f"{name}: {(error.strerror or 'no such file').lower()}") from None
    except (*decode.DAMAGE, pa.ArrowException) as error:
        raise ValueError(f"{name}: the file is damaged or cut short ({error})") from error
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    frame = _tidy(frame, na, text, notes)
    frame.attrs["notes"] = [f"{name}: {note}" for note in notes]
    for note in frame.attrs["notes"]:
        notify(note)
    return frame


def _strings(values: Any) -> list[str]:
    return [
        str(value)
        for value in (values if np.iterable(values) and not isinstance(values, str) else [values])
    ]


def _open(
    path: PathLike, sep: str | None, encoding: str | None, sheet: str | None, notes: list[str]
) -> pd.DataFrame | tuple[Sheet, str | None]:
    """A table that has its types, or a sheet of text with its likely decimal mark."""
    if str(path) == "-":
        data = sys.stdin.buffer.read()
    elif Path(path).is_dir():
        if (frame := pd.read_parquet(path)).shape[1] == 0:
            raise ValueError("this folder holds no Parquet files")
        return frame
    else:
        decode.check_size(Path(path).stat().st_size)
        data = Path(path).read_bytes()
    data = decode.unpack(data)
    # The content decides, since a pipe has no name and a name can lie.
    if data.startswith(b"PAR1"):
        return pd.read_parquet(io.BytesIO(data))
    if data.startswith(arrays.MAGIC[0]) or (data.startswith(b"PK\3\4") and b".npy" in data[:300]):
        array = arrays.read_array(io.BytesIO(data), ("x_train", "x", "X", "data"), range(2, 33))
        return pd.DataFrame(array) if array.dtype.names else as_frame(array, "the array")
    if data.startswith(_EXCEL):
        return _workbook(data, sheet, notes), "."
    data = decode.to_utf8(data, encoding, notes)
    if data[:100].lstrip(b"[ \t\n").startswith(b"{"):
        return _records(data)
    cells, sep = split(data, sep, notes)
    return cells, None if sep == ";" else "."


def _workbook(data: bytes, name: str | None, notes: list[str]) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if name is not None and name not in book.sheet_names:
            raise ValueError(f"it has no sheet {name!r}, only {listed(book.sheet_names)}")
        used = (each for each in book.sheet_names if book.get_sheet_by_name(each).height)
        chosen = name or next(used, book.sheet_names[0])
        sheet = book.get_sheet_by_name(chosen)
    except CalamineError as error:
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


def _records(data: bytes) -> pd.DataFrame:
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


def _typed(
    sheet: Sheet,
    likely_decimal: str | None,
    header: bool | None,
    options: dict[str, Any],
    notes: list[str],
) -> pd.DataFrame:
    body = find_body(sheet, header, notes)
    given = body.names or list(map(str, range(len(body.columns))))
    names = _distinct((name or f"Unnamed: {place}" for place, name in enumerate(given)), notes)
    typist = Typist(
        dict(zip(names, body.columns, strict=True)),
        body.lines,
        likely_decimal,
        **options,
        notes=notes,
    )
    frame = pd.DataFrame({name: typist.typed(name) for name in names}, copy=False)
    void = [
        name for name, own in zip(names, given, strict=True) if not own and frame[name].isna().all()
    ]
    if void:
        notes.append(f"dropped {len(void)} column(s) with no name and no values")
    frame = frame.drop(columns=void)
    frame.attrs["numbered"] = body.names is None
    return frame


def _distinct(names: Iterable[str], notes: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in map(str.strip, names):
        new = next(
            each
            for n in range(len(taken) + 1)
            if (each := f"{name}.{n}" if n else name) not in taken
        )
        if new != name:
            notes.append(f"a second column called {name!r} is renamed {new!r}")
        taken[new] = None
    return list(taken)


def _tidy(
    frame: pd.DataFrame, na: list[str], text: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """Blank the user's sentinels, however they are spelled, and give each label one spelling."""
    sentinels = [*na, *pd.to_numeric(pd.Series(na, dtype=object), errors="coerce").dropna()]
    for name, column in frame.items():
        if sentinels and column.dtype != bool and (gaps := column.isin(sentinels)).any():
            frame[name] = column = column.mask(gaps)
        if name not in text and pd.api.types.infer_dtype(column) == "string":
            (frame[name],) = one_spelling(name, [column], notes)
    return frame
