"""Zoned dates as local clock time, in which a midnight or a weekday keeps its meaning."""

import datetime
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm.columns.dtypes import to_arrow

OFFSET = r"(?<=\d)(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))$"  # at the end of a date that is text


def zone_of(dates: pd.Series) -> str | None:
    """The time zone of a column's dates, if they have one. For text, the first one's offset."""
    first = dates.dropna().iloc[:1]
    if not first.empty and isinstance(text := first.iloc[0], str):
        if ":" not in text or not re.search(OFFSET, text):
            return None
        offset = re.search(r"([-+]\d\d):?(\d\d)$", text)
        return ":".join(offset.groups()) if offset else "UTC"
    if isinstance(first.dtype, pd.DatetimeTZDtype):
        return zone_name(first.dtype.tz)
    return getattr(to_arrow(first).type, "tz", None)


def zone_name(zone: datetime.tzinfo) -> str:
    """A name that pandas can read: the zone's own, or its offset if that is fixed."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset)).replace("UTC+", "+").replace("UTC-", "-")
    return pa.scalar(datetime.datetime(2000, 1, 1, tzinfo=zone)).type.tz


def to_local(seconds: np.ndarray, zone: str | None) -> np.ndarray:
    """Seconds in UTC as seconds on the zone's clock."""
    if zone is None:
        return seconds
    whole = pd.DatetimeIndex(np.nan_to_num(seconds).astype("M8[s]"))
    return seconds + (whole.tz_localize("UTC").tz_convert(zone).tz_localize(None).asi8 - whole.asi8)


def from_local(dates: pd.Series, zone: str) -> pd.Series:
    """Clock times as zoned dates. A repeated hour is the first; a skipped one, the next."""
    return dates.dt.tz_localize(zone, np.ones(len(dates), bool), nonexistent="shift_forward")
