"""Reads a whole table from a file, as people save them."""

import io
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm._files import PathLike
from fourierswarm._limits import check_shape
from fourierswarm._notes import collected, listed, notify, reported
from fourierswarm.columns.frames import as_frame
from fourierswarm.columns.labels import without_slips
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.io import arrays, excel, json_records, parquet, streams, text_table
from fourierswarm.io.options import ReadOptions, as_strings
from fourierswarm.io.sheet import Sheet, joined
from fourierswarm.io.text_types import distinct_names, settle_types, without_sentinels

_ARRAY_NAMES = ("x_train", "x", "X", "data")


@dataclass(frozen=True)
class Table:
    """A file's rows, and the spec under which each column of text was read."""

    frame: pd.DataFrame
    specs: dict[str, ColumnSpec]


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    dayfirst: bool | None = None,
    na: object = (),
    text: object = (),
    sheet: str | None = None,
    keep_blank: bool = False,
    skip_rows: int | None = None,
) -> pd.DataFrame:
    """Read CSV or TSV (packed or not), Parquet, Excel, JSON, ``.npy`` or ``.npz``.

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
        Of a workbook; by default its first visible one with a table.
    keep_blank : bool
        Whether a line of separators alone is a row of missing cells. By default it is skipped.
    skip_rows : int, optional
        The number of lines, or of a sheet's rows, above the header. By default it is worked out.

    Examples
    --------
    >>> from pathlib import Path
    >>> import fourierswarm as fs
    >>> _ = Path("prices.csv").write_text("Prices\\nitem;price\\ntea;1,50\\ncake;n/a\\n")
    >>> table = fs.read_table("prices.csv")
    >>> table.price.tolist()
    [1.5, nan]
    >>> table.attrs["notes"][1]
    'prices.csv: skipped title or comment line(s) 1'
    """
    given = sep, decimal, encoding, header, dayfirst, as_strings(na), as_strings(text), sheet
    with reported() as notes:
        frame = load_table(path, ReadOptions(*given, keep_blank, skip_rows)).frame
    frame.attrs["notes"] = notes
    return frame


def load_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    """As `read_table`, with the columns' specs."""
    options = options or ReadOptions()
    name = "standard input" if str(path) == "-" else str(path)
    with streams.naming(name), notes_about(name):
        if str(path) == "-":
            table = _of_bytes(sys.stdin.buffer.read(), options)
        elif Path(path).is_dir():
            table = _of_frame(parquet.open_folder(Path(path)).whole(), options)
        else:
            streams.check_size(Path(path).stat().st_size)
            table = _of_bytes(Path(path).read_bytes(), options)
        for column, cells in table.frame.select_dtypes(["object", "string"]).items():
            if column not in options.text and pd.api.types.infer_dtype(cells) == "string":
                table.frame[column] = without_slips(cells)
    return table


@contextmanager
def notes_about(name: str) -> Iterator[None]:
    """Put a file's `name` before the notes of a block."""
    with collected() as notes:
        yield
    notify(*(f"{name}: {note}" for note in notes))


def tidied(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """A table that came with its types, with distinct names and without the user's sentinels."""
    check_shape(*frame.shape)
    return without_sentinels(frame.set_axis(distinct_names(frame), axis=1), options.na)


def _of_bytes(packed: bytes, options: ReadOptions) -> Table:
    """The content decides the format, since a pipe has no name and a name can be wrong."""
    data = streams.read_bytes(packed)
    if found := parquet.open_file(data):
        return _of_frame(found.whole(), options)
    if arrays.is_numpy(io.BytesIO(data)):
        array = arrays.read_array(io.BytesIO(data), _ARRAY_NAMES, ranks=range(2, 33))
        frame = pd.DataFrame(array) if array.dtype.names else as_frame(array, "the array")
        return _of_frame(frame, options)
    if b"\0" in data[:1024] and (sheet := excel.read_sheet(data, options)) is not None:
        return _of_text(text_table.of_sheets(iter([sheet]), options), options)
    if zipfile.is_zipfile(io.BytesIO(data)):
        return _of_bytes(_only_member(data), options)
    blocks = text_table.decoded(data, options)
    first = next(blocks, b"\n")
    if json_records.is_json(first):
        return _of_records(json_records.read_records(b"".join([first, *blocks])), options)
    return _of_text(text_table.of_delimited(chain([first], blocks), options), options)


def _only_member(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = [each for each in archive.infolist() if not each.is_dir()]
        files = [each for each in files if not Path(each.filename).name.startswith(".")]
        if len(files) != 1:
            names = listed([each.filename for each in files]) or "no file"
            raise ValueError(f"this is no whole workbook, and as a zip it holds {names}: unpack it")
        if files[0].flag_bits & 1 or files[0].filename.lower().endswith(".zip"):
            raise ValueError("this zip has a password, or holds another zip: unpack it")
        streams.check_size(files[0].file_size)
        return archive.read(files[0])


def _of_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    return Table(tidied(frame, options), {})


def _of_text(table: text_table.TextTable, options: ReadOptions) -> Table:
    sheet = joined(list(table.sheets))
    types, parsed = settle_types(table.names, [sheet], table.likely_decimal, options)
    return Table(types.apply(sheet, parsed), types.specs)


def _of_records(records: pd.DataFrame, options: ReadOptions) -> Table:
    """JSON has no dates, and people quote its numbers, so its cells are typed as a CSV's are."""
    records = records.set_axis(distinct_names(records), axis=1)
    lists = [name for name, cells in records.items() if list in set(map(type, cells))]
    names = [name for name in records if name not in lists]
    cells = [
        ["" if pd.isna(cell) else str(cell).strip() for cell in records[name]] for name in names
    ]
    rows = np.arange(len(records)) + 1
    sheet = Sheet([pa.array(column, pa.string()) for column in cells], rows, rows)
    typed = _of_text(text_table.TextTable(names, iter([sheet])), options)
    columns = dict(typed.frame.items()) | {name: _as_vectors(records[name]) for name in lists}
    return replace(
        typed, frame=pd.DataFrame({name: columns[name] for name in records if name in columns})
    )


def _as_vectors(lists: pd.Series) -> pd.Series:
    with suppress(TypeError, ValueError):
        return lists.map(lambda cell: np.array(cell, float).tolist(), na_action="ignore")
    return lists
