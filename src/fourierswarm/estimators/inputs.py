"""Checks of what an estimator is given, in the words that scikit-learn's users know."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from array_api_compat import is_torch_array
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from fourierswarm.columns.frames import TableLike, as_frame, is_table
from fourierswarm.core.arrays import to_numpy

ClassWeight = dict[Hashable, float] | str | None


def table(estimator: BaseEstimator, x: TableLike, reset: bool) -> pd.DataFrame:
    """`x` as a frame. Its columns are noted on the estimator, or checked against it."""
    if not is_table(x):
        x = to_numpy(x) if is_torch_array(x) else x
        if isinstance(x, list | tuple) and np.asarray(x).dtype.kind == "U":
            x = np.array(x, object)  # or its numbers would turn into text
        if not np.ma.isMaskedArray(x):
            x = check_array(x, dtype=None, ensure_all_finite=False, estimator=estimator)
    frame = as_frame(x, "X")
    if 0 in frame.shape:
        raise ValueError(f"X is empty: it has no {'columns' if len(frame) else 'rows'}")
    validate_data(estimator, frame, reset=reset, skip_check_array=True)
    return frame


def target(estimator: BaseEstimator, given: ArrayLike | None, n_rows: int) -> np.ndarray:
    """The target as an array with a value for every row."""
    if given is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    y = to_numpy(given)
    if y.ndim not in (1, 2) or len(y) != n_rows:
        raise ValueError(f"y must have one entry for each of the {n_rows:,} rows: {y.shape}")
    if (missing := pd.isna(y).reshape(n_rows, -1).any(axis=1)).any():
        raise ValueError(
            f"the target is missing (NaN) in {missing.sum():,} of {n_rows:,} rows, "
            f"first in row {missing.argmax() + 1}: drop those rows"
        )
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("Input y contains infinity: drop those rows")
    return pd.DataFrame(y).infer_objects().to_numpy().reshape(y.shape) if y.dtype == object else y


def classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's place among them."""
    y = column_or_1d(y, warn=True)
    if y.dtype == object and pd.api.types.infer_dtype(y) != "string":
        raise ValueError("Unknown label type: the classes must be all text or all numbers")
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def numbers(y: np.ndarray) -> np.ndarray:
    """Finite targets of shape (n, m)."""
    try:
        values = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    except (TypeError, ValueError) as error:
        raise ValueError(f"the target must hold finite numbers: {error}") from error
    return values.reshape(len(values), -1)


def weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """A weight for every row."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if given.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight must have shape ({n_rows},), not {given.shape}")
    if not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not given.any():
        raise ValueError("every sample weight is zero: at least one must be above zero")
    return np.broadcast_to(given, n_rows)


def class_weights(
    given: ClassWeight, names: np.ndarray, codes: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """A weight for every class; ``"balanced"`` evens out the totals of the `rows`' weights."""
    if isinstance(given, str) and given == "balanced":
        totals = np.bincount(codes, rows)
        return np.divide(1, totals, np.zeros(len(names)), where=totals > 0)
    found = compute_class_weight(given, classes=names, y=names)
    if not (np.isfinite(found) & (found >= 0)).all():
        raise ValueError("class_weight must be finite and not negative")
    return found
