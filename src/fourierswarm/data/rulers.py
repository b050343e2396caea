"""Numbers, dates and durations as marks on a ruler, and back in their own type and precision."""

import math
import warnings
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

_MAX_DECIMALS = 12
_CLOCKS = ("%H:%M", "%H:%M:%S", "%Y-%m")
_BOXED = {"date": "date", "datetime": "time", "decimal": "decimal", "floating": "float",
          "integer": "integer", "mixed-integer-float": "float"}  # fmt: skip


@dataclass(frozen=True)
class Ruler:
    """A value is ``(origin + step · mark) / 10^decimals``; with no `step`, it is the mark itself.

    Attributes
    ----------
    form : {"float", "decimal", "integer", "time", "date", "text", "duration"}
    detail : str or None
        The unit of times and durations, or the format of dates that are text.
    """

    form: str
    detail: str | None
    decimals: int = 0
    origin: int = 0
    step: int | None = None

    @classmethod
    def of(cls, present: pd.Series) -> "Ruler | None":
        """The ruler for cells of which none is missing, or None if they are labels."""
        form, detail = _form(present)
        if form is None:
            return None
        values, decimals = cls(form, detail)._numbers(present), 0
        if values.dtype.kind == "f":
            values = values[np.isfinite(values)]
            found = _decimals(values)
            if found is None:
                return cls(form, detail)
            decimals, values = found, np.rint(values.astype(float) * 10.0**found).astype(np.int64)
        offsets = (values - values.min()).astype(np.uint64)  # exact, even where it wraps around
        return cls(form, detail, decimals, int(values.min()), int(np.gcd.reduce(offsets)) or 1)

    def marks(self, present: pd.Series) -> np.ndarray:
        values = self._numbers(present)
        if self.step is None:
            return values.astype(np.float64)
        if values.dtype.kind == "f":
            return (np.rint(values.astype(float) * 10.0**self.decimals) - self.origin) / self.step
        return (values - values.dtype.type(self.origin)).astype(np.uint64) / self.step

    def values(self, marks: np.ndarray) -> Any:
        """The nearest values that the column could hold."""
        if self.form in ("float", "decimal"):
            if self.step is not None:
                marks = (self.origin + self.step * np.rint(marks)) / 10.0**self.decimals
            spelled = (
                Decimal(f"{mark:.{self.decimals}f}" if self.step else str(mark)) for mark in marks
            )
            return marks if self.form == "float" else list(spelled)
        whole = [self.origin + (self.step or 1) * round(mark) for mark in marks.tolist()]
        if self.form == "integer":
            return whole
        unit = self.detail if self.form in ("time", "duration") else "us"
        stamps = pd.Series(np.array(whole, f"{'m' if self.form == 'duration' else 'M'}8[{unit}]"))
        if self.form == "text":
            return stamps.dt.strftime(self.detail)
        return stamps.dt.date if self.form == "date" else stamps

    def _numbers(self, present: pd.Series) -> np.ndarray:
        if self.form in ("float", "decimal"):
            return present.to_numpy(
                np.float32 if str(present.dtype).lower() == "float32" else float
            )
        if self.form == "integer":
            return present.to_numpy(np.uint64 if present.max() >= 2**63 else np.int64)
        if self.form == "duration":
            return present.to_numpy(f"m8[{self.detail}]").astype(np.int64)
        pattern, unit = (None, self.detail) if self.form == "time" else (self.detail, "us")
        stamps = pd.to_datetime(present, format=pattern, utc=True).dt.tz_localize(None)
        return stamps.to_numpy(f"M8[{unit}]").astype(np.int64)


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


def _decimals(values: np.ndarray) -> int | None:
    """The fewest decimal places that write every value, if floats hold that many exactly."""
    exact = values.astype(np.float64)
    largest = np.abs(exact).max() if len(values) else math.inf
    for decimals in range(_MAX_DECIMALS + 1):
        if largest >= 2**49 / 10**decimals:
            break
        if (exact.round(decimals).astype(values.dtype) == values).all():
            return decimals
    return None
