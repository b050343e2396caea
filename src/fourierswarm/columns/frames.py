"""Whatever the user holds, as a DataFrame with distinct names."""

from typing import Any, TypeAlias

import narwhals
import numpy as np
import pandas as pd

from fourierswarm._limits import check_shape
from fourierswarm.columns.dtypes import to_frame
from fourierswarm.core.arrays import to_numpy

# A data frame of any library, a dict of columns, or an array. They share no base class.
TableLike: TypeAlias = Any
SOURCES = "a path, a glob, a URL, a list of those, an Arrow stream or dataset, or frames in turn"


def is_table(data: object) -> bool:
    """Whether `data` has named columns, as against an array's numbered ones."""
    return hasattr(data, "columns") or (isinstance(data, dict) and not hasattr(data, "nnz"))


def as_frame(data: TableLike, name: str) -> pd.DataFrame:
    """A table as it is; an array with its columns numbered, and a picture's pixels in one row."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        data = _from_other_library(data)
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if not isinstance(data, pd.DataFrame | dict):
        array = to_numpy(data) if not isinstance(data, list | tuple) else np.array(data, object)
        if array.ndim == 0:
            raise ValueError(f"{name} must be a table or an array; read_table opens {SOURCES}")
        if np.ma.isMaskedArray(data):
            array = np.where(data.mask, np.nan, array)
        data = array.reshape(len(array), int(np.prod(array.shape[1:])))
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data, copy=False)
    check_shape(*frame.shape)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"{name} has two columns called {repeated!r}: rename one")
    for column, dtype in frame.dtypes.items():
        if isinstance(dtype, np.dtype) and not dtype.isnative:  # big-endian, as in FITS and NetCDF
            frame = frame.astype({column: dtype.newbyteorder("=")})
        elif dtype.kind in "OV" and _holds_structs(frame[column]):
            records = [cell if isinstance(cell, dict) else {} for cell in frame[column]]
            fields = pd.json_normalize(records).add_prefix(f"{column}.").set_axis(frame.index)
            frame = as_frame(pd.concat([frame.drop(columns=column), fields], axis=1), name)
    return frame


def _holds_structs(cells: pd.Series) -> bool:
    """Whether the cells are dicts with the same keys, as pandas holds an Arrow struct."""
    if cells.dtype != object and cells.dtype.type is not dict:
        return False
    present = cells.dropna()
    first: Any = next(iter(present), None)
    are_alike = (isinstance(cell, dict) and cell.keys() == first.keys() for cell in present)
    return isinstance(first, dict) and bool(first) and all(are_alike)


def _from_other_library(data: TableLike) -> TableLike:
    """A frame or series of polars, Arrow or the like as a pandas frame; anything else as it is."""
    wrapped = narwhals.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, narwhals.Series):
        wrapped = wrapped.to_frame()
    if isinstance(wrapped, narwhals.DataFrame | narwhals.LazyFrame):
        return to_frame(wrapped.lazy().collect().to_arrow())
    return data.to_pandas() if hasattr(data, "to_pandas") else data
