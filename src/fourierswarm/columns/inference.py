"""Infers one `ColumnSpec` from a column as one or more tables have it."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import collected, notify, shortened
from fourierswarm.columns import dates, roles
from fourierswarm.columns.dtypes import EXACT_INTEGERS, Kind, kind_of, to_arrow, vector_width
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.columns.text import FEW_NUMBERS, LABELS, TextColumn, UnreadableCell
from fourierswarm.columns.vectors import parse_vectors


def infer_spec(tables: Mapping[str, pd.Series]) -> ColumnSpec:
    """The spec of a column, given its cells in each table under that table's name.

    A categorical dtype is always a category. Text is read as dates if it all spells them in one
    format, and as numbers if it has many, or if another table has numbers there.

    Raises
    ------
    ValueError
        If the tables hold kinds that cannot be reconciled, or numbers have stray words among them.
    """
    name = next(iter(tables.values())).name
    present = {
        table: column.dropna() if column.hasnans else column for table, column in tables.items()
    }
    present = {table: column for table, column in present.items() if len(column)}
    if not present:  # labels take whatever comes later
        is_numeric = all(column.dtype.kind in "fiub" for column in tables.values())
        return ColumnSpec("number") if is_numeric else LABELS
    is_categorical = all(column.dtype == "category" for column in present.values())
    spec = LABELS if is_categorical else _kind_and_format(name, present)
    if spec.kind == "number":
        spec = replace(spec, origin=_origin(list(present.values())))
        numbers = [spec.to_numbers(column) for column in present.values()]
        numbers = [own[~np.isnan(own)] for own in numbers if not np.isnan(own).all()]
        if roles.are_group_ids(name, numbers):
            return LABELS
        return replace(spec, role=roles.role_of_numbers(name, numbers)) if numbers else spec
    if spec.kind == "category":
        return replace(spec, role=roles.role_of_labels(list(map(as_labels, present.values()))))
    return replace(spec, role="timestamp") if spec.kind in ("date", "time") else spec


def spec_of(column: pd.Series) -> ColumnSpec:
    """The spec of one table's column, with no notes."""
    with collected():
        return infer_spec({"the table": column})


def _kind_and_format(name: Hashable, present: dict[str, pd.Series]) -> ColumnSpec:
    if all(isinstance(c.dtype, np.dtype) and c.dtype.kind in "fiu" for c in present.values()):
        return ColumnSpec("number")
    arrays = _with_vectors({table: to_arrow(column) for table, column in present.items()})
    kinds = {table: kind_of(values) for table, values in arrays.items()}
    typed = {table: kind for table, kind in kinds.items() if kind != "category"}
    texts = {
        table: compute.utf8_trim_whitespace(arrays[table]) for table in kinds if table not in typed
    }
    if not typed:
        return _spec_of_text(name, texts, False)

    widest: Kind = max(
        typed.values(), key=["boolean", "number", "duration", "time", "date", "vector"].index
    )
    width = max(vector_width(values) for values in arrays.values())
    spec = ColumnSpec(widest, width=width or 1)
    for table, kind in kinds.items():
        fits = kind in (widest, "category") or (kind, widest) == ("boolean", "number")
        if not fits or vector_width(arrays[table]) != width:
            raise spec.mismatch(present[table], table)
    if not texts:
        return spec
    written = _spec_of_text(name, texts, widest in ("number", "boolean"))
    if written.kind == widest or (written.kind, widest) == ("number", "boolean"):
        return written
    if widest == "number" and any(present[table].nunique() > FEW_NUMBERS for table in typed):
        for table, cells in texts.items():
            if (unread := spec.parse(cells).is_null()).true_count:
                row = compute.index(unread, True).as_py()
                raise _stray_error(name, table, row, cells[row].as_py())
    return LABELS


def _with_vectors(arrays: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Text that spells vectors is read as such, unless it has so few that they may be labels."""
    parsed = {table: parse_vectors(values) for table, values in arrays.items()}
    if not all(map(vector_width, parsed.values())):
        return arrays
    if any(map(vector_width, arrays.values())):
        return parsed
    n_distinct = len(pa.chunked_array(list(arrays.values())).unique())
    return parsed if n_distinct > FEW_NUMBERS else arrays


def _spec_of_text(name: Hashable, texts: dict[str, pa.Array], beside_numbers: bool) -> ColumnSpec:
    cells = pa.concat_arrays(list(texts.values()))
    example = cells[0].as_py()
    if dates.TIME.fullmatch(example) and (format := dates.first_to_read(cells, dates.TIME_FORMATS)):
        return ColumnSpec("time", format)
    if dates.MONTH.fullmatch(example) and (format := dates.first_to_read(cells, ["%Y-%m"])):
        return ColumnSpec("date", format)

    column = TextColumn(name)
    column.add(cells)
    may_be_numbers = beside_numbers or len(column.values) > FEW_NUMBERS
    if column.candidates and column.candidates[0].spec.kind == "number" and not may_be_numbers:
        return LABELS
    try:
        with collected() as notes:
            spec = column.spec()
    except UnreadableCell as error:
        for table, own in texts.items():
            if (row := compute.index(own, error.text).as_py()) >= 0:
                raise _stray_error(name, table, row, error.text) from None
        raise
    if spec.kind == "number":  # labels in a frame were meant as labels, and need no note
        notify(*notes)
    if spec.kind == "date":
        return replace(spec, format=dates.exact_format(cells, spec.format or dates.ISO))
    return LABELS if spec.kind == "boolean" else spec


def _stray_error(name: Hashable, table: str, row: int, cell: str) -> ValueError:
    return ValueError(
        f"column {name!r} holds numbers, but row {row + 1} of {table} has {shortened(cell)!r}: "
        "empty such cells, or ignore the column"
    )


def _origin(columns: list[pd.Series]) -> int:
    """The least of integers that a float cannot hold, and otherwise 0."""
    whole = [column for column in columns if pd.api.types.infer_dtype(column) == "integer"]
    ends = [int(end) for column in whole for end in (column.min(), column.max())]
    return min(ends) if ends and max(map(abs, ends)) >= EXACT_INTEGERS else 0
