"""Dtypes and labels of any type, as plain text and numbers. No code is ever run."""

import base64
import json
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm.columns.zones import zone_name


def plain(cells: Collection[object]) -> list[object]:
    """Strings, numbers and booleans as they are; bytes a character each; all else as its text."""
    return list(map(_plain, pd.Series(cells).astype(object).tolist()))


def dtype_name(dtype: object) -> str:
    """A dtype's name, or its parts where pandas cannot read the name back."""
    if isinstance(dtype, pd.ArrowDtype):
        schema = pa.schema([("cells", dtype.pyarrow_dtype)]).serialize()
        return f"arrow:{base64.b64encode(schema).decode()}"
    if isinstance(dtype, pd.DatetimeTZDtype):  # dateutil's zones have names that pandas cannot read
        return f"datetime64[{dtype.unit}, {zone_name(dtype.tz)}]"
    if isinstance(dtype, pd.SparseDtype):
        fill = None if pd.isna(dtype.fill_value) else _plain(dtype.fill_value)
        return f"sparse:{json.dumps([str(dtype.subtype), fill])}"
    return (
        f"string[{dtype.storage}]" if hasattr(dtype, "storage") and dtype != "str" else str(dtype)
    )


def dtype_named(name: str) -> np.dtype | pd.api.extensions.ExtensionDtype:
    family, _, parts = name.partition(":")
    if family == "arrow":
        return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(parts))).types[0])
    if family == "sparse":
        subtype, fill = json.loads(parts)
        return pd.SparseDtype(subtype, np.nan if fill is None else fill)
    dtype = pd.api.types.pandas_dtype(name)
    # Before pandas 3, "str" is NumPy's text, which would spell a gap as "None".
    return np.dtype(object) if isinstance(dtype, np.dtype) and dtype.kind == "U" else dtype


def _plain(cell: object) -> object:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, bytes):
        return cell.decode("latin-1")
    return cell if isinstance(cell, str | int | float) else str(cell)
