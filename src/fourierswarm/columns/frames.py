"""Whatever the user holds, as a DataFrame with distinct names."""

from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._limits import check_shape
from fourierswarm.core.arrays import to_numpy


def is_table(data: Any) -> bool:
    """Whether `data` has named columns, as against an array's numbered ones."""
    return hasattr(data, "columns") or (isinstance(data, dict) and not hasattr(data, "nnz"))


def as_frame(data: Any, name: str) -> pd.DataFrame:
    """A table as it is; an array with its columns numbered, and a picture's pixels in one row."""
    if hasattr(data, "to_pandas"):  # polars and Arrow
        data = data.to_pandas()
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if not isinstance(data, pd.DataFrame | dict):
        array = to_numpy(data) if not isinstance(data, list | tuple) else np.array(data, object)
        if array.ndim == 0:
            raise ValueError(f"{name} must be a table or an array; read_table opens a file")
        if np.ma.isMaskedArray(data):
            array = np.where(data.mask, np.nan, array)
        data = array.reshape(len(array), int(np.prod(array.shape[1:])))
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data, copy=False)
    check_shape(*frame.shape)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"{name} has two columns called {repeated!r}: rename one")
    return frame
