"""The table that a generator trains on: opened, checked for size, and hashed."""

import hashlib
import os

import pandas as pd

from fourierswarm._files import PathLike
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.generators.tables.encoding.preparation import MAX_COLUMNS
from fourierswarm.io.tables import Table, load_table


def open_table(source: TableLike | PathLike) -> Table:
    """A frame or a file, as a table of a size that can be learned."""
    if isinstance(source, str | os.PathLike):
        source = load_table(source)
    table = source if isinstance(source, Table) else Table(as_frame(source, "the table"), {})
    n_rows, n_columns = table.frame.shape
    fewest_rows = 20  # two of them are kept for validation
    if n_rows < fewest_rows:
        raise ValueError(
            f"training needs at least {fewest_rows} rows, and the table has {n_rows}: "
            "a generator could only repeat so few"
        )
    if not 0 < n_columns <= MAX_COLUMNS:
        raise ValueError(
            f"a generator takes from 1 to {MAX_COLUMNS:,} columns, and the table has {n_columns:,}"
        )
    return table


def truth_words(table: Table) -> dict[str, list[str]]:
    """How the table's file spelled false and true, by column."""
    booleans = {name: spec for name, spec in table.specs.items() if spec.kind == "boolean"}
    return {name: spec.format.split("/") for name, spec in booleans.items() if spec.format}


def digest(frame: pd.DataFrame) -> str:
    """A hash of the rows, by which a resumed run knows that it has the same ones."""
    sha256 = hashlib.sha256(repr(list(frame)).encode())
    for _, column in frame.items():
        is_nested = isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type is list
        if is_nested or pd.api.types.infer_dtype(column) == "bytes":
            column = column.astype(object).map(str)
        cells = column.astype(str) if column.dtype == object else column
        sha256.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().data)
    return sha256.hexdigest()
