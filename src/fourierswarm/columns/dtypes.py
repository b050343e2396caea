"""Columns of any dtype as Arrow arrays, whose few types say what the cells are, and back."""

from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, types

from fourierswarm.columns.labels import as_labels

Kind = Literal["number", "boolean", "date", "duration", "time", "vector", "category"]

EXACT_INTEGERS = 2**53  # a float64 holds every integer below this
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def to_arrow(column: pd.Series) -> pa.Array:
    """The column's values; text where they are labels, or objects of several types."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    held = pd.api.types.infer_dtype(column)
    if held == "complex":
        raise ValueError(f"column {column.name!r} holds complex numbers: split it in two")
    if held == "period":
        column = column.infer_objects().dt.to_timestamp()
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        values = pa.array(column, from_pandas=True)
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        values = values.dictionary_decode() if types.is_dictionary(values.type) else values
        is_misread = held == "mixed-integer" and types.is_temporal(
            values.type
        )  # as ticks from 1970
        if types.is_large_string(values.type) or not (is_misread or kind_of(values) == "category"):
            return values
    if held in ("integer", "floating", "mixed-integer-float", "decimal"):  # too wide for Arrow
        return pa.array(column.where(column.notna()).to_numpy(np.float64), from_pandas=True)
    return pa.array(as_labels(column), pa.large_string(), from_pandas=True)


def kind_of(values: pa.Array) -> Kind:
    """The kind of an array by its type alone: all text is a category here."""
    type_ = values.type
    if _is_number(type_):
        return "number"
    if types.is_boolean(type_):
        return "boolean"
    if types.is_timestamp(type_) or types.is_date(type_):
        return "date"
    if types.is_duration(type_):
        return "duration"
    if types.is_time(type_):
        return "time"
    return "vector" if vector_width(values) else "category"


def vector_width(values: pa.Array) -> int:
    """The length of lists of numbers that are all equally long; otherwise 0."""
    is_list = isinstance(values.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not (is_list and _is_number(values.type.value_type)):
        return 0
    lengths = compute.list_value_length(values).drop_null().unique()
    return lengths[0].as_py() if len(lengths) == 1 else 0


def to_floats(values: pa.Array) -> np.ndarray:
    """Any kind but a category as float64, with NaN for gaps, and seconds for anything timed."""
    if width := vector_width(values):
        rows = np.full((len(values), width), np.nan)
        rows[np.asarray(values.is_valid())] = to_floats(values.flatten()).reshape(-1, width)
        return rows
    if types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    if types.is_temporal(values.type):
        ticks = values.view(pa.int64() if values.type.bit_width == 64 else pa.int32())
        return to_floats(ticks) / _PER_SECOND[values.type.unit]
    if types.is_decimal(values.type):  # the direct cast is not correctly rounded
        values = values.cast(pa.string())
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """An Arrow table as a frame, in NumPy's dtypes wherever they lose nothing."""
    while any(map(types.is_struct, table.schema.types)):
        table = table.flatten()  # a struct's fields are columns, with dotted names
    frame = table.to_pandas(use_threads=False)
    for name, values in zip(table.column_names, table.columns, strict=True):
        if name not in frame or not values.null_count:
            continue
        if types.is_boolean(values.type):
            frame[name] = frame[name].astype("boolean")
        elif types.is_integer(values.type) and frame[name].abs().ge(EXACT_INTEGERS).any():
            dtype = "Int64" if types.is_signed_integer(values.type) else "UInt64"
            frame[name] = pd.array(values.to_pylist(), dtype)
    return frame


def _is_number(type_: pa.DataType) -> bool:
    return types.is_integer(type_) or types.is_floating(type_) or types.is_decimal(type_)
