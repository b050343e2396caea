"""Short cuts for columns of text that any program would read alike: no cell is visited in Python.

Each gives None where it is not sure, and otherwise what `typed` would find word by word.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fourierswarm.data import cells

PROBE_CELLS = 300


def numbers(column: pa.Array, with_points: bool) -> pd.Series | None:
    """Whole numbers; or any numbers, if a point is known to set off decimals."""
    column = _gaps_as_nulls(column)
    cast = _cast(column, [pa.int64(), pa.float64()] if with_points else [pa.int64()])
    if cast is None:
        return None
    values = cast.to_pandas()
    some = values.to_numpy()[:: len(values) // PROBE_CELLS + 1]
    if (np.abs(some) > np.abs(np.trunc(some))).any():
        return values
    # Whole numbers may be codes, with leading zeros or too many digits for a float.
    long = compute.greater(compute.binary_length(column), 1)
    zeros = column.filter(compute.and_(long, compute.starts_with(column, "0")))
    is_code = _any(compute.match_substring_regex(zeros, "^0[0-9xX]"))
    return None if is_code or (values.dtype.kind == "f" and values.abs().max() >= 2**53) else values


def dates(column: pa.Array) -> pd.Series | None:
    """Dates and times in ISO 8601."""
    probe = list(filter(None, column[:PROBE_CELLS].to_pylist()))
    if not (probe and all(map(cells.DATE.fullmatch, probe))):
        return None
    cast = _cast(_gaps_as_nulls(column), [pa.timestamp("us"), pa.timestamp("us", "UTC")])
    return None if cast is None else cast.cast(pa.timestamp("us")).to_pandas()


def names(column: pa.Array, na: Collection[str]) -> pd.Series | None:
    """Text that starts with many distinct words, such as identifiers, and spells no gaps."""
    probe = dict.fromkeys(filter(None, column[: 4 * PROBE_CELLS].to_pylist()))
    if len(probe) < PROBE_CELLS or any(map(cells.is_special, list(probe)[:PROBE_CELLS])):
        return None
    gaps = pa.array(filter(None, [*cells.ALWAYS_MISSING, *na]), column.type)
    if _any(compute.is_in(column, gaps)) or _any(compute.starts_with(column, "'")):
        return None
    return _gaps_as_nulls(column).to_pandas()


def _any(marks: pa.Array) -> bool:
    return bool(compute.any(marks).as_py())


def _gaps_as_nulls(column: pa.Array) -> pa.Array:
    empty = compute.equal(compute.binary_length(column), 0)
    return compute.if_else(empty, None, column) if _any(empty) else column


def _cast(column: pa.Array, kinds: list[pa.DataType]) -> pa.Array | None:
    """The column as the first of the `kinds` that holds it."""
    for kind in kinds:
        try:
            column[:PROBE_CELLS].cast(kind)  # a cast that fails is slow, so try a few cells first
            return column.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None
