"""Checks of what an estimator is given, in the words that scikit-learn's users know."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from array_api_compat import is_torch_array
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fourierswarm.columns.frames import TableLike, as_frame, is_table
from fourierswarm.columns.names import find_column
from fourierswarm.core.arrays import to_numpy
from fourierswarm.core.cluster import is_dask
from fourierswarm.estimators.encoding.classes import ClassTotals
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.io.chunks import ChunkedTable, open_table
from fourierswarm.io.sources import is_source

ClassWeight = dict[Hashable, float] | str | None
PerRow = ArrayLike | None  # a value for each row, or a column's name

ATTACHED = "fourierswarm:"  # starts the names of the columns that are added to the user's


def is_chunked(x: TableLike) -> bool:
    """Whether `x` is a Dask collection, a file or a stream, and so may not fit in memory."""
    return is_source(x)


def opened(
    estimator: BaseEstimator, x: TableLike, per_row: dict[str, PerRow]
) -> tuple[ChunkedTable, dict[str, Any]]:
    """The arguments of `fit`. For a table that is not in memory, each of `per_row` is a name."""
    if per_row["y"] is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    values = {r: given for r, given in per_row.items() if not isinstance(given, str | bool | None)}
    if is_dask(x):
        names = {role: ATTACHED + role for role in values}
        return open_table(_attached(x, values)), per_row | names
    chunks = open_table(x if is_chunked(x) else table(estimator, x))
    if chunks.frame is None and values:
        raise ValueError(
            f"with a large file, {next(iter(values))} must be the name of one of its columns"
        )
    return chunks, per_row


def split_table(
    frame: pd.DataFrame, y: PerRow, sample_weight: PerRow, ignored: Sequence[Hashable] = ()
) -> RawRows:
    """Check the values for each row. A named target or weight is taken out of the `frame`."""
    taken = [*ignored, *(name for name in frame if ATTACHED in str(name))]
    if isinstance(y, str):
        taken.append(find_column(y, frame))
        y = frame[taken[-1]]
    if isinstance(sample_weight, str):
        taken.append(find_column(sample_weight, frame))
        sample_weight = frame[taken[-1]]
    x = frame.drop(columns=taken) if taken else frame
    return RawRows(x, target(y, len(x)), weights(sample_weight, len(x)))


def with_targets(
    estimator: BaseEstimator, x: TableLike, y: PerRow, sample_weight: PerRow
) -> tuple[TableLike, np.ndarray, np.ndarray]:
    """The arguments of `score` in memory, from any that `fit` takes."""
    check_is_fitted(estimator)
    if not is_chunked(x) and not isinstance(y, str) and not isinstance(sample_weight, str):
        n_rows = len(np.asarray(y))
        return x, target(y, n_rows), weights(sample_weight, n_rows)
    encoder = estimator.kernel_.encoder
    x = encoder.open(x) if is_source(x) and not is_dask(x) else x
    chunks, per_row = opened(estimator, x, {"y": y, "sample_weight": sample_weight})
    rows = split_table(chunks.whole(), **per_row)
    return encoder.aligned(rows.frame), rows.y, rows.weights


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


def _attached(x: TableLike, per_row: dict[str, Any]) -> TableLike:
    """A Dask frame with the `per_row` collections as columns, so that their partitions line up."""
    import dask.dataframe as dd

    frame = x if is_table(x) else dd.from_dask_array(x.rechunk({1: -1}))
    for role, column in per_row.items():
        if not is_dask(column) or column.ndim != 1 or column.npartitions != frame.npartitions:
            raise ValueError(
                f"with a Dask X, {role} must be a column's name, "
                "or a Dask series or vector with the same partitions"
            )
        frame = frame.assign(**{ATTACHED + role: column})
    return frame
