"""Targets as the readout sees them: `at` maps row numbers to an array of shape (rows, m)."""

import math
from typing import NamedTuple

import numpy as np

from fourierswarm._notes import notify
from fourierswarm.core.targets import check_not_row_ids

MAX_CLASSES = 2000  # the one-hot targets and the readout grow with them
_FEWEST_VALUES = 20  # among fewer distinct values, none can be called an outlier
_TAIL = 0.01  # of the distinct values at each end lie outside the usual range
_WILD = 10  # an outlier lies this many usual ranges beyond that range


class OneHot(NamedTuple):
    """Each row's class, and each class's share of the weight."""

    codes: np.ndarray
    priors: np.ndarray

    @classmethod
    def of(cls, names: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> "OneHot":
        totals = np.bincount(codes, weights)
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                f"the target has only one class ({names[totals.argmax()]}): at least two are needed"
            )
        check_not_row_ids(codes)
        if len(names) > MAX_CLASSES:
            raise ValueError(
                f"the target has {len(names):,} classes, and the limit is {MAX_CLASSES:,}: "
                "merge the rare ones, or predict it as a number"
            )
        return cls(codes, totals / totals.sum())

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self.codes[rows, None] == np.arange(len(self.priors))


class Standardised(NamedTuple):
    """Numbers, with the centre and scale of each of their m columns."""

    values: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Standardised":
        values = np.column_stack(list(map(_without_outliers, values.T)))
        centre = np.average(values, axis=0, weights=weights)
        reach = np.abs(values - centre).max(axis=0)
        reach[reach == 0] = 1  # dividing by it first keeps the squares from overflowing
        spread = np.sqrt(np.average(((values - centre) / reach) ** 2, axis=0, weights=weights))
        return cls(values, centre, reach * np.where(spread > 0, spread, 1))

    def at(self, rows: np.ndarray) -> np.ndarray:
        return (self.values[rows] - self.centre) / self.scale


def _without_outliers(target: np.ndarray) -> np.ndarray:
    """Under a squared error, one typing error would outweigh all the other rows."""
    distinct = np.unique(target)
    if len(distinct) < _FEWEST_VALUES:
        return target
    tail = math.ceil(_TAIL * len(distinct))
    low, high = distinct[tail].item(), distinct[-1 - tail].item()
    is_wild = (target < low - _WILD * (high - low)) | (target > high + _WILD * (high - low))
    if not is_wild.any():
        return target
    notify(
        f"the target is wild in {is_wild.sum():,} row(s), such as {target[is_wild][0]:g} where "
        f"nearly all lie from {low:g} to {high:g}: those count as the nearest value that is not"
    )
    return target.clip(target[~is_wild].min(), target[~is_wild].max())


Outputs = OneHot | Standardised
