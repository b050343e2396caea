"""What a column holds: numbers, categories, or something that always differs between two files."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from pandas.api import types

from fourierswarm.data.cells import DATE, TRUTHS, is_missing

_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid|key|index|idx|serial)$|[a-z]I[dD]$|^Unnamed: 0$")
_TIME_NAME = re.compile(r"(^|[\W_])(timestamp|datetime|date|time|epoch|ts)($|[\W_])|_at$", re.I)
_CLOCK_OR_MONTH = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[APap][Mm])?|(19|20)\d\d-(0\d|1[0-2])")
_PROBE_ROWS = 200
_MIN_ROWS = 10  # fewer rows are all distinct by chance


def as_numbers(column: pd.Series) -> pd.Series | None:
    """The column as numbers with NaN for missing cells, or None if it holds something else."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if types.is_datetime64_any_dtype(column):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if types.is_timedelta64_dtype(column):
        return column.dt.total_seconds()
    if types.is_complex_dtype(column):
        raise ValueError(f"column {column.name!r} holds complex numbers: split it in two")
    if types.is_numeric_dtype(
        column
    ):  # whole numbers stay whole: past 2⁵³, floats would merge them
        whole = types.is_integer_dtype(column) and not column.hasnans and column.dtype != np.uint64
        return column.astype(np.int64 if whole else np.float64)
    if column.isna().all():
        return pd.Series(np.nan, column.index, name=column.name)
    boxed = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")
    if column.dtype == object and types.infer_dtype(column) in boxed:
        return column.where(column.notna(), np.nan).astype(np.float64)
    return None


def to_dates(seconds: pd.Series) -> pd.Series:
    """Dates that `as_numbers` made numbers of, to the second."""
    return pd.to_datetime(seconds.round(), unit="s")


def check_no_day_numbers(column: pd.Series, where: str) -> None:
    """Refuse numbers in a column that holds dates elsewhere: they could count from any day."""
    if column.dtype.kind in "iuf" and column.count():
        raise ValueError(
            f"column {column.name!r} should hold dates, but {where} has numbers such as "
            f"{column.dropna().iloc[0]:.10g}, as a spreadsheet can save them: write them as dates"
        )


def numbers_in(column: pd.Series, first_row: int = 0, dates: str | None = None) -> np.ndarray:
    """The floats of a column that is known to hold numbers, or `dates` in this format."""
    if dates is not None:
        check_no_day_numbers(column, "this table")
    numbers = column if column.dtype == np.float64 else as_numbers(column)
    if numbers is not None:
        return numbers.to_numpy(np.float64)
    text = as_text(column).astype(object).str.strip()
    text = text.mask(text.map(is_missing, na_action="ignore").eq(True))
    if dates is None:
        truths = text.map(lambda cell: TRUTHS.get(str(cell).lower(), np.nan)).astype(float)
        values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
        values = np.where(np.isnan(values), truths, values)
    else:
        parse = partial(pd.to_datetime, text, errors="coerce", utc=True)
        own, standard = (numbers_in(parse(format=each)) for each in (dates, "ISO8601"))
        values = np.where(np.isnan(own), standard, own)
    if (stray := np.isnan(values) & text.notna().to_numpy()).any():
        held, cure = ("dates", "write it as 2024-12-31") if dates else ("numbers", "mend it")
        raise ValueError(
            f"column {column.name!r} should hold {held}, but row "
            f"{first_row + stray.argmax() + 1} has {text.iloc[stray.argmax()]!r}: {cure}"
        )
    return values


def has_strays(numbers: pd.Series, words: pd.Series) -> bool:
    """Whether a column is numbers with some stray words, given how often each distinct one comes.

    Otherwise it holds labels, some of which are numbers, as in 1, 2, "3 or more".
    """
    share = words.sum() / (words.sum() + numbers.sum())
    return bool(share < (0.3 if len(numbers) > 20 else 0.03) or words.sum() == 1 < numbers.sum())


def spells_numbers(text: pd.Series) -> bool:
    """Whether text is mostly measurements. Codes with leading zeros are not."""
    probe = pd.Series(text.dropna().iloc[:_PROBE_ROWS].unique())
    if len(probe) <= 20 or probe.str.match(r"0\d").any():
        return False
    return bool(pd.to_numeric(probe, errors="coerce").notna().mean() > 0.8)


def as_text(column: pd.Series) -> pd.Series:
    """Each cell as a string, with missing cells left missing."""
    return column.astype(str).where(column.notna())


def named_as_id(name: object) -> bool:
    """Whether a column's name says that it identifies rows."""
    return _ID_NAME.search(str(name)) is not None


def always_differs(name: object, sides: Sequence[pd.Series]) -> str | None:
    """Why a column would tell any two files apart, if it would: identifiers, timestamps, text."""
    sides = [present for side in sides if len(present := side.dropna())]
    if not sides:
        return None
    if all(map(_holds_times, sides)):
        return "timestamps"
    numbers = [as_numbers(side) for side in sides]
    if all(side is not None for side in numbers):
        return _counts_rows(str(name), numbers)
    if sum(map(len, sides)) < 2 * _MIN_ROWS:
        return None
    texts = [side.astype(str) for side in sides]
    if not named_as_id(name) and any(map(spells_numbers, texts)):
        return None
    distinct = sum(side.nunique() for side in texts) / sum(map(len, texts))
    words = np.mean([len(text.split()) for side in texts for text in side.iloc[:_PROBE_ROWS]])
    if words >= 4 and distinct > 0.5:
        return "free text"
    return "row identifiers" if distinct > 0.95 else None


def _holds_times(side: pd.Series) -> bool:
    if types.is_numeric_dtype(side):
        return False
    probe = side.iloc[:_PROBE_ROWS]
    if types.infer_dtype(probe) in ("date", "datetime", "datetime64", "period", "time"):
        return True
    return all(
        DATE.fullmatch(text) or _CLOCK_OR_MONTH.fullmatch(text)
        for text in probe.astype(str).str.strip()
    )


def _counts_rows(name: str, sides: Sequence[pd.Series]) -> str | None:
    values = [side.to_numpy(np.float64) for side in sides]
    longest = max(values, key=len)
    if len(longest) < _MIN_ROWS and not named_as_id(name):
        return None
    if not all(np.isfinite(side).all() for side in values):
        return None
    rising = all(side[-1] > side[0] and (np.diff(side) >= 0).all() for side in values)
    if rising and _TIME_NAME.search(name):
        return "timestamps"
    if any((side % 1).any() for side in values) or not all(side.is_unique for side in sides):
        return None
    # Measurements so dense in their range would collide many times, as birthdays do.
    collisions = len(longest) ** 2 / (2 * (np.ptp(longest) + 1))
    counted = len(longest) >= _MIN_ROWS and np.ptp(longest) + 1 == len(longest)
    return "row identifiers" if counted or collisions > 12 or named_as_id(name) else None
