"""Reads a table from a file, as people save them."""

import io
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm._limits import check_shape
from fourierswarm._notes import notify
from fourierswarm.columns.frames import as_frame
from fourierswarm.data import decode, formats
from fourierswarm.data.cells import unguarded
from fourierswarm.data.clean import read_clean
from fourierswarm.data.delimited import split
from fourierswarm.data.layout import Body, find_body
from fourierswarm.data.together import one_spelling
from fourierswarm.data.typed import Typist
from fourierswarm.io import arrays
from fourierswarm.storage import PathLike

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
    keep_blank: bool = False,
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
    keep_blank : bool
        Whether a line of separators alone is a row of missing cells. By default it is skipped.
    """
    options = Options(sep, decimal, encoding, header, dayfirst, na, text, sheet)
    name = "standard input" if str(path) == "-" else str(path)
    notes: list[str] = []
    with explained(name):
        frame = _read(path, options, keep_blank, notes)
    frame.attrs["notes"] = [f"{name}: {note}" for note in notes]
    for note in frame.attrs["notes"]:
        notify(note)
    return frame


@dataclass
class Options:
    """`read_table`'s keywords, checked."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    dayfirst: bool | None = None
    na: Any = ()
    text: Any = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        self.sep = sep = _SEPARATOR_NAMES.get(self.sep or "", self.sep)
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\n\r'):
            raise ValueError(f"the separator must be one plain character, not {sep!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        self.na, self.text = _strings(self.na), _strings(self.text)


@contextmanager
def explained(name: str | None) -> Iterator[None]:
    """Give whatever goes wrong in reading a file its `name`, and plain words."""
    try:
        yield
    except Exception as error:
        if name is None:
            raise
        if isinstance(error, FileNotFoundError | PermissionError):
            raise type(error)(f"{name}: {(error.strerror or 'no such file').lower()}") from None
        if isinstance(error, (*decode.DAMAGE, pa.ArrowException)):
            raise ValueError(f"{name}: the file is damaged or cut short ({error})") from error
        if isinstance(error, ValueError):
            raise ValueError(f"{name}: {error}") from error
        raise


def _strings(values: Any) -> list[str]:
    return [
        str(value)
        for value in (values if np.iterable(values) and not isinstance(values, str) else [values])
    ]


def _read(path: PathLike, options: Options, keep_blank: bool, notes: list[str]) -> pd.DataFrame:
    if str(path) != "-" and Path(path).is_dir():
        return _named(formats.parquet(Path(path)), options, notes)
    if str(path) != "-":
        decode.check_size(Path(path).stat().st_size)
    data = decode.unpack(sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes())
    # The content decides, since a pipe has no name and a name can lie.
    if data.startswith(formats.PARQUET):
        return _named(formats.parquet(data), options, notes)
    if arrays.is_numpy(io.BytesIO(data)):
        array = arrays.read_array(io.BytesIO(data), ("x_train", "x", "X", "data"), range(2, 33))
        frame = pd.DataFrame(array) if array.dtype.names else as_frame(array, "the array")
        return _named(frame, options, notes)
    if data.startswith(formats.EXCEL):
        sheet, sep = formats.workbook(data, options.sheet, notes), ","
    else:
        data = decode.to_utf8(data, options.encoding, notes)
        if formats.is_json(data):
            return _named(_with_words_typed(formats.records(data), options, notes), options, notes)
        if (clean := _clean(data, options, notes)) is not None:
            return clean
        sheet, sep = split(data, options.sep, notes)
    return typed_body(find_body(sheet, options.header, keep_blank, notes), sep, options, notes)


def _named(frame: pd.DataFrame, options: Options, notes: list[str]) -> pd.DataFrame:
    """A table that came with its types."""
    check_shape(*frame.shape)
    named = frame.set_axis(_distinct(map(str, frame.columns), notes), axis=1)
    named.attrs["numbered"] = isinstance(frame.columns, pd.RangeIndex)
    return tidy(named, options.na, options.text, notes)


def _clean(data: bytes, options: Options, notes: list[str]) -> pd.DataFrame | None:
    """The table by the short cut, if the text is clean and no option bears on it."""
    columns = read_clean(data) if options == Options(encoding=options.encoding) else None
    if columns is None:
        return None
    words = {name: column for name, column in columns.items() if isinstance(column, pa.Array)}
    n_rows = len(next(iter(columns.values())))
    typist = _typist(words, np.arange(n_rows) + 2, ".", options, notes)
    if typist.file_decimal != ".":
        return None
    if words:
        typed = pd.DataFrame({name: typist.typed(name) for name in words}, copy=False)
        columns |= tidy(typed, [], [], notes).items()
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs |= {"numbered": False, "truths": typist.truths}
    return frame


def _with_words_typed(frame: pd.DataFrame, options: Options, notes: list[str]) -> pd.DataFrame:
    """JSON has no dates, and people quote its numbers: its strings are typed as a CSV's are."""
    words = {
        name: pa.array(["" if pd.isna(cell) else str(cell).strip() for cell in column])
        for name, column in frame.items()
        if {str} <= set(map(type, column.dropna())) <= {str, int, float}
    }
    typist = _typist(words, np.arange(len(frame)) + 1, ".", options, notes)
    return frame.assign(**{name: typist.typed(name) for name in words})


def _typist(
    columns: Any, lines: np.ndarray, decimal: str | None, options: Options, notes: list[str]
) -> Typist:
    given = options.decimal, options.dayfirst, options.na, options.text
    return Typist(columns, lines, decimal, *given, notes)


def typed_body(body: Body, sep: str | None, options: Options, notes: list[str]) -> pd.DataFrame:
    """Name and type the columns."""
    given = list(map(unguarded, body.names or map(str, range(len(body.columns)))))
    names = _distinct((name or f"Unnamed: {place}" for place, name in enumerate(given)), notes)
    columns = dict(zip(names, body.columns, strict=True))
    typist = _typist(columns, body.lines, None if sep == ";" else ".", options, notes)
    typed = {name: typist.typed(name) for name in names}
    void = [
        name for name, own in zip(names, given, strict=True) if not own and typed[name].isna().all()
    ]
    if void:
        notes.append(f"dropped {len(void)} column(s) with no name and no values")
    frame = pd.DataFrame({name: typed[name] for name in names if name not in void}, copy=False)
    frame.attrs |= {"numbered": body.names is None, "truths": typist.truths}
    return tidy(frame, options.na, options.text, notes)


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


def tidy(
    frame: pd.DataFrame, na: list[str], text: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """Blank the user's sentinels, however they are spelled, and give each label one spelling."""
    sentinels = na and [*na, *pd.to_numeric(pd.Series(na, dtype=object), errors="coerce").dropna()]
    for name, column in frame.items():
        if sentinels and column.dtype != bool and (gaps := column.isin(sentinels)).any():
            frame[name] = column = column.mask(gaps)
        if name not in text and pd.api.types.infer_dtype(column) == "string":
            (frame[name],) = one_spelling(name, [column], notes)
    return frame
