"""Dates, times of day and durations written as text."""

import re
import warnings
from collections.abc import Collection
from contextlib import suppress

import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format
from pyarrow import compute

ISO = "ISO8601"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](?:\d\d){{1,2}}|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
MONTH = re.compile(r"(19|20)\d\d-(0\d|1[0-2])")
TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[APap][Mm])?")
DURATION = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?")  # as pandas and Python write it
TIME_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")


def date_formats(example: str, dayfirst: bool | None = None) -> list[str]:
    """The formats, for ``pandas.to_datetime``, that dates like `example` could be in."""
    if re.search(_MONTH, example, re.IGNORECASE):
        return ["mixed"]  # a month in letters cannot be mistaken
    if re.match(r"\d{4}", example):
        return [ISO] if re.match(r"\d{4}-\d\d-\d\d", example) else _patterns(example, [False])
    if dayfirst is None and re.match(r"\d\d?\.", example):  # dots are never American
        dayfirst = True
    return _patterns(example, [True, False] if dayfirst is None else [dayfirst])


def exact_format(cells: pa.Array, format: str) -> str:
    """In place of a family of formats, the one ``strftime`` pattern of all `cells`, if any."""
    if format.startswith("%"):
        return format
    patterns = _patterns(cells.drop_null()[0].as_py(), [False, True])
    return first_to_read(cells, patterns) or format


def first_to_read(cells: pa.Array, formats: Collection[str]) -> str | None:
    """The first of `formats` that reads every cell."""
    fitting = (each for each in formats if parse_dates(cells, each).null_count == cells.null_count)
    return next(fitting, None)


def parse_dates(cells: pa.Array, format: str) -> pa.Array:
    """Timestamps in UTC, without a zone, and null where a cell is not in the `format`."""
    if format == ISO:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                cells[:1].cast(pa.timestamp("us", zone))  # a cast that fails is slow
                return cells.cast(pa.timestamp("us", zone)).cast(pa.timestamp("us"))
    words = cells.unique()
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(words.to_pandas(), format=format, errors="coerce", utc=True)
    return pa.array(dates.dt.tz_localize(None)).take(compute.index_in(cells, words))


def parse_durations(cells: pa.Array) -> pa.Array:
    """Durations, and null where a cell is none."""
    text = cells.to_pandas()
    return pa.array(pd.to_timedelta(text.where(text.str.contains(":", na=False)), errors="coerce"))


def _patterns(example: str, orders: list[bool]) -> list[str]:
    """The example's pattern with the day first or not, for each of the `orders` that fits."""
    short_year = re.match(r"\d\d?([-/.])\d\d?\1\d\d(?!\d)", example)
    if short_year:
        example = f"{short_year[0][:-2]}20{example[short_year.end() - 2 :]}"
    example = re.sub(r"\d\d?(:[\d:.]+ ?)[AP]M", r"09\1AM", example, flags=re.I)  # pandas needs AM
    patterns = []
    for dayfirst in orders:
        with warnings.catch_warnings(action="ignore"):
            pattern = guess_datetime_format(example, dayfirst=dayfirst) or "%Y"
        if "%d" in pattern and not pattern.startswith("%m" if dayfirst else "%d"):
            patterns.append(pattern.replace("%Y", "%y") if short_year else pattern)
    return patterns
