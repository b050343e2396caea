"""Checks of what an estimator is given, in the words that scikit-learn's users know."""

import os
from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd
from array_api_compat import is_torch_array
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array, validate_data

from fourierswarm.columns.frames import TableLike, as_frame, is_table
from fourierswarm.columns.names import find_column
from fourierswarm.core.arrays import to_numpy
from fourierswarm.core.cluster import is_dask
from fourierswarm.estimators.encoding.classes import ClassTotals
from fourierswarm.estimators.rows.source import RawRows, Source
from fourierswarm.io.chunks import ChunkedTable, open_table

ClassWeight = dict[Hashable, float] | str | None
PerRow = ArrayLike | None  # a value for each row, or a column's name

_ATTACHED = "fourierswarm:"  # starts the names of the columns that are added to a Dask frame


def is_chunked(x: TableLike) -> bool:
    """Whether `x` is a Dask collection or a file, and so may not fit in memory."""
    return is_dask(x) or isinstance(x, str | os.PathLike | ChunkedTable)


def source(estimator: BaseEstimator, x: TableLike, **per_row: PerRow) -> Source:
    """The arguments of `fit`: the table, and `y`, `sample_weight`, `time` and `groups`."""
    if isinstance(x, Source):
        return x
    if per_row["y"] is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    in_order = per_row["time"] is True
    per_row = {
        role: given for role, given in per_row.items() if given is not None and given is not True
    }
    if is_dask(x):
        x, per_row = _attached(x, per_row)
    if not is_chunked(x):
        return Source(split_table(table(estimator, x), **per_row), in_time_order=in_order)
    chunks = open_table(x)
    if chunks.frame is not None:
        return Source(split_table(chunks.frame, **per_row), in_time_order=in_order)
    for role, given in per_row.items():
        if not isinstance(given, str):
            raise ValueError(f"with a large file, {role} must be the name of one of its columns")
    return Source(chunks, partial(split_table, **per_row), in_order)


def split_table(frame: pd.DataFrame, **per_row: PerRow) -> RawRows:
    """Check the values for each row. A named target or weight is taken out of the `frame`."""
    names = {role: find_column(n, frame) for role, n in per_row.items() if isinstance(n, str)}
    values = per_row | {role: frame[name] for role, name in names.items()}
    taken = [
        name
        for role, name in names.items()
        if role in ("y", "sample_weight") or name == _ATTACHED + role
    ]
    n = len(frame)
    time, groups = (_series(values.get(role), role, n) for role in ("time", "groups"))
    frame = frame.drop(columns=taken) if taken else frame
    if names.get("groups") in frame:  # new rows will be of new groups, so it cannot help
        frame = frame.assign(**{str(names["groups"]): np.nan})
    return RawRows(
        frame, target(values["y"], n), weights(values.get("sample_weight"), n), time, groups
    )


def table(estimator: BaseEstimator, x: TableLike) -> pd.DataFrame:
    """A table or an array in memory, as a frame."""
    if not is_table(x):
        x = to_numpy(x) if is_torch_array(x) else x
        if isinstance(x, list | tuple) and np.asarray(x).dtype.kind == "U":
            x = np.array(x, object)  # or its numbers would turn into text
        if not np.ma.isMaskedArray(x):
            x = check_array(x, dtype=None, ensure_all_finite=False, estimator=estimator)
    frame = as_frame(x, "X")
    if 0 in frame.shape:
        raise ValueError(f"X is empty: it has no {'columns' if len(frame) else 'rows'}")
    return frame


def check_columns(estimator: BaseEstimator, frame: pd.DataFrame, reset: bool) -> None:
    """Note the columns on the estimator, or check them against it."""
    validate_data(estimator, frame, reset=reset, skip_check_array=True)


def target(given: PerRow, n_rows: int) -> np.ndarray:
    """The target as an array with a value for every row."""
    y = to_numpy(given)
    if y.ndim not in (1, 2) or len(y) != n_rows:
        raise ValueError(f"y must have one entry for each of the {n_rows:,} rows: {y.shape}")
    if (missing := pd.isna(y).any(axis=tuple(range(1, y.ndim)))).any():
        raise ValueError(
            f"the target is missing (NaN) in {missing.sum():,} of {n_rows:,} rows, "
            f"first in row {missing.argmax() + 1}: drop those rows"
        )
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("Input y contains infinity: drop those rows")
    return pd.DataFrame(y).infer_objects().to_numpy().reshape(y.shape) if y.dtype == object else y


def weights(sample_weight: PerRow, n_rows: int) -> np.ndarray:
    """A weight for every row."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if given.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight must have shape ({n_rows},), not {given.shape}")
    if not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    return np.broadcast_to(given, n_rows)


def class_weights(given: ClassWeight, classes: ClassTotals) -> np.ndarray:
    """A weight for every class; ``"balanced"`` evens out their totals."""
    names, totals = classes
    if isinstance(given, str) and given == "balanced":
        return np.divide(1, totals, np.zeros(len(names)), where=totals > 0)
    found = compute_class_weight(given, classes=names, y=names)
    if not (np.isfinite(found) & (found >= 0)).all():
        raise ValueError("class_weight must be finite and not negative")
    return found


def _series(given: PerRow, name: str, n_rows: int) -> pd.Series | None:
    if given is None:
        return None
    if np.shape(given) != (n_rows,):
        raise ValueError(
            f"{name} must be a column's name, or have one entry for each of the {n_rows:,} rows"
        )
    return pd.Series(given, name=name)


def _attached(x: TableLike, per_row: dict[str, PerRow]) -> tuple[TableLike, dict[str, PerRow]]:
    """A Dask frame with the `per_row` collections as columns, so that their partitions line up."""
    import dask.dataframe as dd

    frame = x if is_table(x) else dd.from_dask_array(x.rechunk({1: -1}))
    for role, given in per_row.items():
        if isinstance(given, str):
            continue
        column: TableLike = given
        if not is_dask(column) or column.ndim != 1 or column.npartitions != frame.npartitions:
            raise ValueError(
                f"with a Dask X, {role} must be a column's name, "
                "or a Dask series or vector with the same partitions"
            )
        frame = frame.assign(**{_ATTACHED + role: column})
        per_row = per_row | {role: _ATTACHED + role}
    return frame, per_row
