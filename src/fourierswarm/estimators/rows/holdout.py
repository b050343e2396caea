"""Holds out rows that depend on each other: the latest ones, or whole groups."""

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import as_labels
from fourierswarm.estimators.encoding.classes import OneHot
from fourierswarm.estimators.encoding.outputs import Outputs
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.stats.serial import find_dependence

_FEWEST_ROWS = 200  # on fewer, a warning would rest on little, and often on a made-up example
_MAX_ROWS = 20_000  # enough to see dependence in
_MAX_OUTPUTS = 16  # likewise, however many classes there are


def hold_out_together(rows: RawRows, count: int, rng: np.random.Generator) -> np.ndarray:
    """Mark about `count` rows: the latest by `time`, random `groups`, or the latest groups.

    Rows of one time, or of one group, stay together.
    """
    order = rng.random(len(rows.y)) if rows.time is None else _times(rows.time)
    if rows.groups is not None:
        codes, _ = pd.factorize(as_labels(rows.groups), use_na_sentinel=False)
        by_group = pd.Series(order).groupby(codes).agg("first" if rows.time is None else "median")
        order = by_group.rank(method="first").to_numpy()[codes]
    held = (order >= np.sort(order)[-max(count, 1)]) & (order > order.min())
    if not held.any():
        name = "time" if rows.groups is None else "groups"
        raise ValueError(f"{name} has only one value, so no rows can be held out by it")
    return held


def warn_of_dependence(y: np.ndarray, targets: Outputs) -> None:
    """Issue a note if the targets, in the rows' order, resemble their neighbours."""
    outputs = targets.encode(y[:_MAX_ROWS])[:, :_MAX_OUTPUTS].astype(np.float64)
    steps = np.diff(outputs, axis=0)
    is_sorted = isinstance(targets, OneHot) and (np.count_nonzero(steps, axis=0) <= 2).all()
    is_sorted = is_sorted or (steps >= 0).all() or (steps <= 0).all()
    if len(outputs) >= _FEWEST_ROWS and not is_sorted and find_dependence(outputs):
        notify(
            "neighbouring rows have similar targets: if they are in time order or in groups, give "
            "time or groups (--time, --groups), or scores and intervals will be too optimistic for "
            "later rows and new groups"
        )


def _times(column: pd.Series) -> np.ndarray:
    spec = spec_of(column)
    if spec.kind in ("category", "vector"):
        raise ValueError(f"time must hold numbers, or dates in one format, not {column.iloc[0]!r}")
    times = spec.to_numbers(column)
    if np.isnan(times).any():
        raise ValueError("time is missing in some rows: fill it in, or drop those rows")
    return times
