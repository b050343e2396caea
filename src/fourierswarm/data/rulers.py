"""The estimators' date formats."""

import warnings

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

_CLOCKS = ("%H:%M", "%H:%M:%S", "%Y-%m")
_BOXED = {"date": "date", "datetime": "time", "decimal": "decimal", "floating": "float",
          "integer": "integer", "mixed-integer-float": "float"}  # fmt: skip


def date_format(column: pd.Series) -> str | None:
    """The format of a column's dates, or None if it holds none."""
    form, detail = _form(column.dropna()) if column.dtype.kind in "OM" else (None, None)
    return detail if form == "text" else "ISO8601" if form in ("date", "time") else None


def as_dates(column: pd.Series) -> pd.Series:
    """The column as timestamps if it holds dates as text or as objects; otherwise as it is."""
    pattern = date_format(column)
    return column if pattern is None else pd.to_datetime(column, format=pattern, utc=True)


def _form(present: pd.Series) -> tuple[str | None, str | None]:
    if types.is_complex_dtype(present):
        raise ValueError(f"column {present.name!r} holds complex numbers: split it in two")
    if present.empty or types.is_bool_dtype(present) or present.dtype == "category":
        return None, None
    if types.is_numeric_dtype(present):
        return "integer" if types.is_integer_dtype(present) else "float", None
    if present.dtype.kind in "mM":
        return "time" if present.dtype.kind == "M" else "duration", getattr(
            present.dtype, "unit", None
        ) or np.datetime_data(present.to_numpy().dtype)[0]
    held = types.infer_dtype(present)
    if held == "string" and (pattern := _text_format(present)):
        return "text", pattern
    return _BOXED.get(held), "us" if held == "datetime" else None


def _text_format(texts: pd.Series) -> str | None:
    """The one format that reads all of these as dates, if there is one."""
    example = texts.iloc[0]
    if not (any(map(str.isdigit, example)) and set(example) & set("-/:. ")):
        return None
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=first) for first in (False, True)]
        for pattern in [*(each for each in guesses if each and "%d" in each), *_CLOCKS]:
            if all(
                pd.to_datetime(part, format=pattern, errors="coerce", utc=True).notna().all()
                for part in (texts.iloc[:20], texts)
            ):
                return pattern
    return None
