"""Dates, times of day and durations written as text."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

import pandas as pd
import pyarrow as pa
from pyarrow import compute

ISO = "ISO8601"
_NAMED = "mixed"  # any pattern with the month in letters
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
        return [_NAMED]  # a month in letters cannot be mistaken
    if re.match(r"\d{4}-\d\d-\d\d(?!.*([AP]M|GMT))", example, re.IGNORECASE):
        return [ISO]
    if dayfirst is None and re.match(r"\d\d?\.", example):  # dots are never American
        dayfirst = True
    return _patterns(example, [True, False] if dayfirst is None else [dayfirst])


def exact_format(cells: pa.Array, format: str) -> str:
    """In place of a family of formats, the one ``strftime`` pattern of all `cells`, if any."""
    if format.startswith("%"):
        return format
    examples = cells.drop_null()[:20].to_pylist()  # "May" is a month's name, and its short form
    patterns = dict.fromkeys(each for cell in examples for each in _patterns(cell, [False]))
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
    text = words.to_pandas().astype(object).dropna()
    # Whatever the format, pandas reads "today" by the clock; and under ISO, a lone year.
    text = text[text.str.contains(r"\d{4}\D?\d\d" if format == ISO else r"\d")]
    groups = [(format, text.str.removesuffix(" UTC") if format == ISO else text)]
    if format == _NAMED:
        text = text.str.replace(r"(?i)\b(sep)t\b", r"\1", regex=True)
        groups = list(
            text.groupby(text.map(lambda word: next(iter(_patterns(word, [False])), None)))
        )
    read = [pd.to_datetime(own, format=each, errors="coerce", utc=True) for each, own in groups]
    dates = pd.concat(read or [pd.Series(dtype="M8[us, UTC]")]).reindex(range(len(words)))
    return pa.array(dates.dt.tz_localize(None)).take(compute.index_in(cells, words))


def parse_periods(cells: pa.Array) -> pa.Array | None:
    """The starts of months or quarters, such as "Jan 2020" or "2020Q1", if all cells are such."""
    for quarter, month in zip("1234", ("01", "04", "07", "10"), strict=True):
        form = rf"^(?:(\d{{4}})[- ]?Q{quarter}|Q{quarter}[- ](\d{{4}}))$"
        cells = compute.replace_substring_regex(cells, form, rf"\1\2M{month}")
    format = first_to_read(cells, ("%YM%m", "%b %Y", "%B %Y", "%b-%Y", "%Y %b", "%m/%Y"))
    return parse_dates(cells, format) if format else None


def parse_durations(cells: pa.Array) -> pa.Array:
    """Durations, and null where a cell is none."""
    text = cells.to_pandas()
    return pa.array(pd.to_timedelta(text.where(text.str.contains(":", na=False)), errors="coerce"))


def _patterns(example: str, orders: list[bool]) -> list[str]:
    """The example's ``strftime`` pattern with the day first or not, for each of the `orders`."""
    shape = re.sub(r"\d", "0", example)
    return list(dict.fromkeys(filter(None, (_pattern(shape, dayfirst) for dayfirst in orders))))


@lru_cache(maxsize=2**12)
def _pattern(shape: str, dayfirst: bool) -> str | None:
    """None unless every part is known: a zone such as CST could be in China or in Chicago."""
    parts = re.fullmatch(
        r"(?P<day>[^:%]*?)(?:(?P<gap>[T ,]+)00?:00(?P<seconds>:00(?P<fraction>[.,]0+)?)?"
        r"(?P<noon> ?[AP]M)?(?P<zone> ?(?:GMT|UTC)?(?:Z|[-+]00(?::?00)?)?(?: \([\w ]+\))?))?",
        shape,
        re.IGNORECASE,
    )
    if not (parts and DATE.fullmatch(shape)):
        return None
    day = re.sub("[A-Za-z]+", _name_directive, parts["day"])
    fields = (
        "dy" if "%b" in day.lower() else "md" if day[:4] == "0000" else "dmy" if dayfirst else "mdy"
    )
    day = day.replace("0000", "%Y")
    for field in fields:
        day = re.sub("00?", f"%{field}", day, count=1)
    if not parts["gap"]:
        return day
    clock = ("%I:%M" if parts["noon"] else "%H:%M") + (":%S" if parts["seconds"] else "")
    clock += f"{parts['fraction'][0]}%f" if parts["fraction"] else ""
    clock += f"{parts['noon'][:-2]}%p" if parts["noon"] else ""
    return day + parts["gap"] + clock + re.sub("(?<![( ])Z$|[-+][0:]+", "%z", parts["zone"])


def _name_directive(name: re.Match) -> str:
    directive = "%b" if re.match(_MONTH, name[0], re.IGNORECASE) else "%a"
    return directive.upper() if len(name[0]) > 3 else directive
