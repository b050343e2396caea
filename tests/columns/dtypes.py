"""A column of every dtype that users have, made from numbers between 0 and 1."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa


def _whole(u):
    return (u * 300).astype(int)


def _days(u, start="2016-01-01", unit="us"):
    return pd.Series((np.datetime64(start) + _whole(u).astype("m8[D]")).astype(f"M8[{unit}]"))


def _arrow(make, type_):
    return lambda u: pd.Series(pd.array(pa.array(make(u)).cast(type_), pd.ArrowDtype(type_)))


def _words(u):
    return np.array(["low", "mid", "high"])[(3 * u).astype(int)].tolist()


def _decimals(u):
    return [Decimal(n).scaleb(-2) for n in _whole(u).tolist()]


def _times(u):
    return [dt.time(n // 60, n % 60) for n in _whole(u).tolist()]


def _vectors(u):
    return [[each, 1 - each, each * each] for each in u]


def _durations(u):
    return pd.Series(pd.to_timedelta(_whole(u), unit="min"))


# For each dtype: the kind that it is, and how to make it.
DTYPES = {
    "float16": ("number", lambda u: pd.Series(u.astype(np.float16))),
    "float32": ("number", lambda u: pd.Series(u.astype(np.float32))),
    "int16": ("number", lambda u: pd.Series(_whole(u).astype(np.int16))),
    "uint64": ("number", lambda u: pd.Series(_whole(u).astype(np.uint64) + 2**63, dtype="UInt64")),
    "Int64": ("number", lambda u: pd.Series(2**60 + _whole(u), dtype="Int64")),
    "Float64": ("number", lambda u: pd.Series(u, dtype="Float64")),
    "past 64 bits": ("number", lambda u: pd.Series([n * 10**20 for n in _whole(u).tolist()])),
    "sparse": ("number", lambda u: pd.Series(pd.arrays.SparseArray(u.round(1), fill_value=0))),
    "decimal": ("number", lambda u: pd.Series(_decimals(u))),
    "arrow decimal": ("number", _arrow(_decimals, pa.decimal128(9, 2))),
    "arrow int": ("number", _arrow(_whole, pa.int32())),
    "arrow float": ("number", _arrow(np.copy, pa.float64())),
    "boolean": ("boolean", lambda u: pd.Series(u > 0.5, dtype="boolean")),
    "arrow bool": ("boolean", _arrow(lambda u: u > 0.5, pa.bool_())),
    "datetime": ("date", _days),
    "zoned": ("date", lambda u: _days(u).dt.tz_localize("America/New_York")),
    "year 9999": ("date", lambda u: _days(u, "9999-01-01", "s")),
    "year 1": ("date", lambda u: _days(u, "0001-06-01", "s").dt.date),
    "date": ("date", lambda u: _days(u).dt.date),
    "period": ("date", lambda u: _days(u).dt.to_period("M")),
    "arrow date": ("date", _arrow(_days, pa.date32())),
    "arrow zoned": ("date", _arrow(_days, pa.timestamp("ms", "Asia/Tokyo"))),
    "text date": ("date", lambda u: _days(u).dt.strftime("%d/%m/%Y")),
    "timedelta": ("duration", _durations),
    "arrow duration": ("duration", _arrow(_durations, pa.duration("s"))),
    "time": ("time", lambda u: pd.Series(_times(u))),
    "arrow time": ("time", _arrow(_times, pa.time32("s"))),
    "text time": ("time", lambda u: pd.Series([f"{each:%H:%M}" for each in _times(u)])),
    "vector": ("vector", lambda u: pd.Series(list(map(np.array, _vectors(u))))),
    "arrow vector": ("vector", _arrow(_vectors, pa.list_(pa.float32()))),
    "text vector": ("vector", lambda u: pd.Series([str(np.array(each)) for each in _vectors(u)])),
    "object": ("category", lambda u: pd.Series(_words(u), dtype=object)),
    "string": ("category", lambda u: pd.Series(_words(u), dtype="string")),
    "category": ("category", lambda u: pd.Series(_words(u), dtype="category")),
    "arrow string": ("category", _arrow(_words, pa.string())),
    "arrow dictionary": ("category", _arrow(_words, pa.dictionary(pa.int8(), pa.string()))),
    "bytes": ("category", lambda u: pd.Series([b"\xff" + word.encode() for word in _words(u)])),
    "interval": ("category", lambda u: pd.Series(pd.cut(u, [0, 0.3, 0.6, 1])).astype("interval")),
}


def column_of(dtype, u, gaps=False):
    """With `gaps`, every seventh cell is missing."""
    column = DTYPES[dtype][1](u).rename("v")
    return column.iloc[np.arange(len(u)) % 7 > 0].reindex(column.index) if gaps else column
