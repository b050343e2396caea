"""Where a table is kept."""

import os
from collections.abc import Iterator
from pathlib import Path

import narwhals
import pandas as pd
import pyarrow as pa

from fourierswarm.core.cluster import is_dask

TABLE_SUFFIXES = {
    ".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".parquet", ".pq", ".feather", ".arrow",
    ".xlsx", ".xlsm", ".xls", ".ods", ".jsonl", ".ndjson", ".json",
}  # fmt: skip


def is_source(data: object) -> bool:
    """Whether `open_table` must open `data`, which is then no table or array in memory."""
    if isinstance(data, list | tuple):
        return bool(data) and (all(map(_is_path, data)) or all(map(_is_frame, data)))
    if isinstance(data, str | os.PathLike | Iterator) or is_dask(data):
        return True
    # The interfaces of a `ChunkedTable`, of an Arrow dataset, and of a query's result.
    is_stream = any(
        hasattr(type(data), name) for name in ("fold", "to_batches", "__arrow_c_stream__")
    )
    return is_stream and not (_is_frame(data) or narwhals.dependencies.is_into_series(data))


def _is_frame(data: object) -> bool:
    return isinstance(
        data, pd.DataFrame | pa.RecordBatch
    ) or narwhals.dependencies.is_into_dataframe(data)


def _is_path(item: object) -> bool:
    """A list of strings may also be a column of labels."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return not TABLE_SUFFIXES.isdisjoint(Path(item.lower()).suffixes[-2:])
