"""Dates that are stored as integers, such as 20230623."""

import re

import numpy as np
import pandas as pd

PATTERNS = (
    "YYYYMMDD",
    "YYYYMM",
    "YYYYMMDDhh",
    "YYYYMMDDhhmm",
    "YYYYMMDDhhmmss",
    "DDMMYYYY",
    "MMDDYYYY",
)
_FIELDS = {"Y": "year", "M": "month", "D": "day", "h": "hour", "m": "minute", "s": "second"}


def find_pattern(numbers: np.ndarray) -> str | None:
    """The one of `PATTERNS` in which nearly all these numbers are dates, far beyond chance."""
    numbers = numbers[np.isfinite(numbers)]
    years = (1800, 2200)  # of a column's median; single dates such as 99991231 may lie outside
    min_valid = 0.98  # of the cells; the others are errors of entry
    min_evidence = 12.0  # −log of the chance that so many numbers in the column's range are dates
    probes = 1001  # numbers across that range, from which the chance is estimated
    for pattern in PATTERNS if len(numbers) else ():
        if not years[0] <= np.median(_split(numbers[:probes], pattern)["year"]) <= years[1]:
            continue
        valid = numbers[~np.isnan(to_seconds(numbers, pattern))]
        if len(valid) < min_valid * len(numbers):
            continue
        between = np.linspace(valid.min(), valid.max(), probes).round()
        chance = np.mean(~np.isnan(to_seconds(between, pattern)))
        if -len(np.unique(valid)) * np.log(chance) > min_evidence:
            return pattern
    return None


def to_seconds(numbers: np.ndarray, pattern: str) -> np.ndarray:
    """Seconds since 1970, with NaN where a number is no date."""
    fields = {"day": 1, "hour": 0, "minute": 0, "second": 0} | _split(numbers, pattern)
    months = np.asarray(12 * (fields["year"] - 1970) + fields["month"] - 1).astype("M8[M]")
    days = months.astype("M8[D]").astype(float) + fields["day"] - 1
    seconds = 60 * (60 * (24 * days + fields["hour"]) + fields["minute"]) + fields["second"]
    return np.where(from_seconds(seconds, pattern) == numbers, seconds, np.nan)


def from_seconds(seconds: np.ndarray, pattern: str) -> np.ndarray:
    dates = pd.DatetimeIndex(np.floor(np.nan_to_num(seconds)).astype("M8[s]"))
    numbers = sum(float(unit) * getattr(dates, field) for field, unit, _ in _layout(pattern))
    return np.where(np.isnan(seconds), np.nan, numbers)


def _split(numbers: np.ndarray, pattern: str) -> dict[str, np.ndarray]:
    digits = np.nan_to_num(numbers).clip(0, 10 ** len(pattern)).astype(np.int64)
    return {field: digits // unit % modulus for field, unit, modulus in _layout(pattern)}


def _layout(pattern: str) -> list[tuple[str, int, int]]:
    """Each field's name, the place value of its last digit, and its modulus."""
    return [
        (_FIELDS[run[1]], 10 ** (len(pattern) - run.end()), 10 ** len(run[0]))
        for run in re.finditer(r"(.)\1+", pattern)
    ]
