"""Reads a whole table, from wherever it is kept."""

from dataclasses import dataclass

import pandas as pd

from fourierswarm._notes import reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.io.chunks import open_table
from fourierswarm.io.options import ReadOptions, as_strings


@dataclass(frozen=True)
class Table:
    """A file's rows, and the spec under which each column of text was read."""

    frame: pd.DataFrame
    specs: dict[str, ColumnSpec]


def read_table(
    path: TableLike,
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
    """Read CSV or TSV (packed or not), Parquet, Feather, Delta, Excel, JSON, ``.npy`` or ``.npz``.

    What the options leave open is worked out from the file. Each guess is a warning, and is listed
    in the result's ``attrs["notes"]``. What cannot be worked out raises ``ValueError``.

    Parameters
    ----------
    path : path, list, iterator or Arrow stream
        A file, a folder, a glob, a URL such as ``s3://bucket/day.csv``, or a list of those. ``"-"``
        is standard input, and ``shop.db#orders`` is a table of SQLite or DuckDB. Also a list or an
        iterator of frames, an Arrow dataset, or anything with the Arrow stream interface.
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
        frame = load_table(path, ReadOptions(*given, keep_blank, skip_rows)).frame.copy(deep=False)
    frame.attrs["notes"] = notes
    return frame


def load_table(source: TableLike, options: ReadOptions | None = None) -> Table:
    """As `read_table`, with the columns' specs."""
    table = open_table(source, options, whole=True)
    return Table(table.whole(), dict(table.specs))
