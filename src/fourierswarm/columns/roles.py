"""A column's role: a feature, or something that would tell any two files apart."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fourierswarm.columns import dates
from fourierswarm.columns.spec import Role

# An "index" or a "key" may also be a measurement, so only an "ID" makes numbers into categories.
_ID_NAME = re.compile(
    r"(?P<id>(^|[\W_])(?i:id|uuid|guid)|[a-z]I[dD])$"
    r"|(^|[\W_])(?i:key|index|idx|serial)$|^Unnamed: 0$"
)
_TIME_NAME = re.compile(r"(^|[\W_])(timestamp|datetime|date|time|epoch|ts)($|[\W_])|_at$", re.I)
_EMAIL = re.compile(r"\S+@\S+\.\w+")
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese characters
_WORD = rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+"  # two of those are about a word
_PROBE_ROWS = 200
_MIN_ROWS = 10  # fewer rows are all distinct by chance
SENTENCE_WORDS = 4  # from this many words on average, cells are sentences
# Dates from 1980 to 2100: as yyyymmdd, and as Unix time in seconds down to nanoseconds.
_DATE_RANGES = [(19800101, 21000101), *((3.2e8 * 1000**k, 4.1e9 * 1000**k) for k in range(4))]


def is_id_name(name: object) -> bool:
    """Whether a column's name says that it identifies something."""
    return _ID_NAME.search(str(name)) is not None


def are_group_ids(name: object, tables: Sequence[np.ndarray]) -> bool:
    """Whether numbers are IDs that repeat often, such as shops', and so are categories."""
    found = _ID_NAME.search(str(name))
    if not (found and found["id"] and _are_whole(tables)):
        return False
    repeats = 4  # rows for each value, from which an ID names a group and not a row
    return sum(map(len, tables)) >= repeats * sum(len(np.unique(own)) for own in tables)


def role_of_numbers(name: object, tables: Sequence[np.ndarray]) -> Role:
    """The role of each table's numbers, given without their gaps. Their order does not matter."""
    longest, found = max(tables, key=len), _ID_NAME.search(str(name))
    if len(longest) < _MIN_ROWS and not found:
        return "feature"
    if _TIME_NAME.search(str(name)) and _are_times(str(name), tables):
        return "timestamp"
    if not _are_whole(tables):
        return "feature"
    if found and found["id"]:
        return "identifier"
    if not all(pd.Index(own).is_unique for own in tables):
        return "feature"
    if found:
        return "identifier"
    n_possible = np.ptp(longest) + 1
    collisions = len(longest) ** 2 / (2 * n_possible)  # as in the birthday problem
    most_collisions = 12  # measurements expected to collide this often would not all be distinct
    return "counter" if n_possible == len(longest) or collisions > most_collisions else "feature"


def role_of_labels(tables: Sequence[pd.Series]) -> Role:
    """The role of each table's labels, given without their gaps."""
    probe = [label.strip() for own in tables for label in own.iloc[:_PROBE_ROWS]]
    if all(
        any(form.fullmatch(cell) for form in (dates.DATE, dates.TIME, dates.MONTH))
        for cell in probe
    ):
        return "timestamp"
    n_rows = sum(map(len, tables))
    if n_rows < 2 * _MIN_ROWS:
        return "feature"
    distinct = sum(own.nunique() for own in tables) / n_rows
    if (
        distinct > 0.5
        and sum(own.str.count(_WORD).sum() for own in tables) >= SENTENCE_WORDS * n_rows
    ):
        return "text"
    distinct_share = 0.95  # of identifiers; a few repeat in real files
    is_identifier = distinct > distinct_share or all(map(_EMAIL.fullmatch, probe))
    return "identifier" if is_identifier else "feature"


def _are_whole(tables: Sequence[np.ndarray]) -> bool:
    parts = [own[:_PROBE_ROWS] for own in tables] + list(tables)  # most columns fail at once
    return all(np.isfinite(part).all() and (part == np.trunc(part)).all() for part in parts)


def _are_times(name: str, tables: Sequence[np.ndarray]) -> bool:
    """Whether numbers are points in time and not, say, response times."""
    ranges = sorted((own.min(), own.max()) for own in tables)
    low, high = ranges[0][0], max(high for _, high in ranges)
    if not np.isfinite([low, high]).all():
        return False
    if any(first <= low and high <= last for first, last in _DATE_RANGES):
        return True
    if len(ranges) > 1 and ranges[0][1] <= ranges[1][0] and _TIME_NAME.fullmatch(name):
        return True  # one table follows the other
    steps = [np.diff(np.sort(own)) for own in tables if len(own) > 1]
    return all(own[0] > 0 and np.allclose(own, own[0], rtol=1e-3) for own in steps)
