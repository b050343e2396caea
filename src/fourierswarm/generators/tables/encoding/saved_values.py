"""Dtypes, names and labels of any type, to and from what JSON can hold. No code is ever run."""

import base64
import io
import json
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm.columns.zones import zone_name


def plain(cells: Collection[object]) -> list[object]:
    """Strings, numbers and booleans as they are; bytes a character each; all else as its text."""
    return list(map(_plain, pd.Series(cells).astype(object).tolist()))


def pack(values: Collection[object]) -> str | None:
    """Values of one type, such as dates or intervals, as Parquet in base 64; if it holds them."""
    try:
        return base64.b64encode(pd.DataFrame({"labels": values}).to_parquet()).decode()
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None


def unpack(text: str) -> pd.Index:
    return pd.Index(pd.read_parquet(io.BytesIO(base64.b64decode(text)))["labels"].array)


def name_to_saved(name: Hashable) -> object:
    if isinstance(name, tuple):
        return list(map(name_to_saved, name))
    if name is None or isinstance(name, str | int | float | np.number):
        return name
    return {"parquet": packed} if (packed := pack([name])) else str(name)


def name_from_saved(saved: Hashable | list | dict) -> Hashable:
    if isinstance(saved, list):
        return tuple(map(name_from_saved, saved))
    return unpack(saved["parquet"])[0] if isinstance(saved, dict) else saved


def dtype_to_saved(dtype: object) -> str:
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


def dtype_from_saved(saved: str) -> np.dtype | pd.api.extensions.ExtensionDtype:
    family, _, parts = saved.partition(":")
    if family == "arrow":
        return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(parts))).types[0])
    if family == "sparse":
        subtype, fill = json.loads(parts)
        return pd.SparseDtype(subtype, np.nan if fill is None else fill)
    dtype = pd.api.types.pandas_dtype(saved)
    # Before pandas 3, "str" is NumPy's text, which would spell a gap as "None".
    return np.dtype(object) if isinstance(dtype, np.dtype) and dtype.kind == "U" else dtype


def _plain(cell: object) -> object:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, bytes):
        return cell.decode("latin-1")
    return cell if isinstance(cell, str | int | float) else str(cell)
