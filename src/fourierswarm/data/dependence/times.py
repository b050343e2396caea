"""Time: read from a column, or found as the order along which the rows are serially dependent."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from fourierswarm.columns.dates import date_formats, parse_periods
from fourierswarm.columns.dtypes import to_arrow, to_floats
from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.dependence.view import View, spread_over
from fourierswarm.stats.serial import autocorrelation_time, find_dependence

_STEP_NAME = re.compile(r"t|time|step|period|hour|day|date|week|month|quarter|year", re.IGNORECASE)
_BIRTH_NAME = re.compile(r"birth|born|(^|[\W_])dob($|[\W_])", re.IGNORECASE)


def read_times(cells: pd.Series) -> np.ndarray:
    """A column of numbers or dates as floats that are in its order; seconds, for dates."""
    if cells.hasnans:
        raise ValueError(f"time is missing in row {cells.isna().argmax() + 1}: drop such rows")
    spec, example = spec_of(cells), str(cells.iloc[0])[:40]
    if spec.kind not in ("category", "vector"):
        if np.isnan(times := spec.to_numbers(cells)).any():
            raise ValueError(
                f"time is missing in row {np.isnan(times).argmax() + 1}: drop such rows"
            )
        return times
    if spec.kind == "category" and (starts := parse_periods(to_arrow(as_labels(cells)))):
        return to_floats(starts)
    if spec.role != "timestamp" or not (formats := date_formats(example)):
        raise ValueError(
            f"time must hold numbers, or dates in one format, and {cells.name!r} does not"
        )
    # Dates that could be day first or month first must give one order, or be in the file's order.
    readings = [ColumnSpec("date", each).to_numbers(cells) for each in formats]
    if not np.array_equal(readings[0].argsort(kind="stable"), readings[-1].argsort(kind="stable")):
        readings = [times for times in readings if (np.diff(times) < 0).sum() <= 1]
        if len(readings) != 1:
            raise ValueError(
                f"the time {example!r} could be day first or month first: "
                "read it with dayfirst set, or write it as 2024-12-31"
            )
    return readings[0]


def find_time(view: View, names: list[Hashable]) -> tuple[Hashable | None, np.ndarray] | None:
    """The column along which the named ones are serially dependent, and each row's time.

    The column is None if it is the rows' own order, in a table that is not sorted by a value.
    """
    is_order_tested = False
    for name in view.names:
        if (times := _times_in(view, name)) is not None:
            others = spread_over([other for other in names if other != name])
            in_order = _is_ordered(times, view.side)
            if _are_dependent(view, others, times, in_order):
                return name, times
            is_order_tested |= in_order and len(np.unique(times)) > len(times) / 10
    places = _places(view.frames)
    if is_order_tested or not _are_dependent(view, spread_over(names), places, True):
        return None
    return None if _is_sorted_by_value(view) or _has_shuffled_side(view, names) else (None, places)


def _has_shuffled_side(view: View, names: list[Hashable]) -> bool:
    """Whether one of two tables has no trace of memory, though it is long enough to show one.

    The two then cannot be stretches of one series, and the other was more likely put together
    from parts.
    """
    sides = [np.flatnonzero(view.side == k) for k in range(len(view.frames))]
    long_enough = [rows for rows in sides if len(rows) >= max(*map(len, sides), 128) / 2]
    return len(sides) == 2 and any(
        all(
            autocorrelation_time([view.scores(spread_over(names), np.sort(rows[run]))]) == 1
            for run in _checked_runs(rows)
        )
        for rows in long_enough
    )


def _places(frames: list[pd.DataFrame]) -> np.ndarray:
    """How far through its table each row is. Parts of one frame still know their places in it."""
    indexes = [frame.index for frame in frames]
    are_rising = all(x.dtype.kind == "i" and x.is_monotonic_increasing for x in indexes)
    if len(frames) == 2 and are_rising and indexes[0].append(indexes[1]).is_unique:
        return np.concatenate(indexes).astype(float)
    return np.concatenate([(np.arange(len(index)) + 0.5) / len(index) for index in indexes])


def _times_in(view: View, name: Hashable) -> np.ndarray | None:
    """A column's times, if it says when the rows came. A row with none counts as the earliest."""
    spec = view.spec(name)
    is_step = spec.kind == "number" and _STEP_NAME.fullmatch(str(name))
    if not (spec.role == "timestamp" or is_step) or _BIRTH_NAME.search(str(name)):
        return None
    try:
        times = read_times(view.cells(name)) if view.is_label(name) else view.values(name)
    except ValueError:
        return None
    is_known = np.isfinite(times)
    if is_known.mean() < 0.9 or np.ptp(times[is_known]) == 0:
        return None
    times = np.where(is_known, times, times[is_known].min())
    never_falls = (np.diff(times)[np.diff(view.side) == 0] >= 0).all()  # unlike an hour of the day
    return times if spec.role == "timestamp" or never_falls else None


def _is_ordered(values: np.ndarray, side: np.ndarray) -> bool:
    """Whether nearly every step from one row to the next goes the same way."""
    steps = np.diff(values)[np.diff(side) == 0]
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    return bool(min(rises, falls) < max(rises, falls) / 10)


def _is_sorted_by_value(view: View) -> bool:
    """Whether some column never falls, or never rises, or has each label in one run."""

    def is_sorted(values: np.ndarray) -> bool:
        steps = np.diff(values)
        return bool((steps > 0).any() != (steps < 0).any())

    features = (name for name in view.names if view.spec(name).role == "feature")
    for name in features:
        for side in range(len(view.frames)):
            values = view.values(name)[view.side == side]
            if is_sorted(pd.factorize(values)[0] if view.is_label(name) else values):
                return True
    return False


def _checked_runs(times: np.ndarray) -> list[np.ndarray]:
    """A stride through all the rows shows a slow drift, and the first in time a short memory."""
    most = 12_000  # rows in a run, which bounds the cost of the search
    runs = [np.arange(0, len(times), len(times) // most + 1)]
    if len(times) > most:
        runs.append(np.argpartition(times, most)[:most])
    return runs


def _are_dependent(view: View, names: list[Hashable], times: np.ndarray, in_order: bool) -> bool:
    if not names:
        return False
    for run in _checked_runs(times):
        rows = np.random.default_rng(0).permutation(run)  # so that ties are in no order
        rows = rows[np.argsort(times[rows], kind="stable")]
        x = view.scores(names, rows)
        if not in_order:  # a date such as that of hiring gives a smooth trend, and no more
            x = _detrended(x[:, (np.diff(x, axis=0) > 0).any(0) & (np.diff(x, axis=0) < 0).any(0)])
        if x.shape[1] and any(map(find_dependence, _series(x, view.side[rows]))):
            return True
    return False


def _series(x: np.ndarray, side: np.ndarray) -> list[np.ndarray]:
    """Each table's rows; or, if the two share their times, the differences between them.

    What both have at one time cancels in a comparison, as when one table was split at random.
    """
    counts = np.bincount(side, minlength=2)
    if counts.min() >= 64:
        stretch = np.arange(len(x)) * (counts.min() // 4) // len(x)
        cells = 2 * stretch + side
        sizes = np.bincount(cells, minlength=2 * stretch[-1] + 2).reshape(-1, 2)
        if (has_both := sizes.all(axis=1)).mean() > 0.8:
            signed = x * ((1 - 2 * side) / sizes.ravel()[cells]).astype(np.float32)[:, None]
            differences = np.add.reduceat(signed, stretch.searchsorted(range(len(sizes))))[has_both]
            # A short memory of each table's own hardly links the stretches, but adds variance.
            variances = np.array([x[side == k].var(axis=0) for k in (0, 1)])
            if_independent = np.mean(1 / sizes[has_both], axis=0) @ variances
            if (differences.var(axis=0) <= 1.3 * if_independent + 1e-9).all():
                return [differences]
            return [differences, x[side == 0], x[side == 1]]
    return [x[side == k] for k in (0, 1) if counts[k] > 1]


def _detrended(x: np.ndarray) -> np.ndarray:
    basis, _ = np.linalg.qr(legendre.legvander(np.linspace(-1, 1, len(x)), 5))
    return x - basis @ (basis.T @ x)
