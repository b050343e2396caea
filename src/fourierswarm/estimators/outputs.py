"""Targets as the readout sees them: `at` maps row numbers to an array of shape (rows, m)."""

from typing import NamedTuple

import numpy as np

from fourierswarm.core.targets import check_not_row_ids

MAX_CLASSES = 2000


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
        centre = np.average(values, axis=0, weights=weights)
        reach = np.abs(values - centre).max(axis=0)
        reach[reach == 0] = 1  # dividing by it first keeps the squares from overflowing
        spread = np.sqrt(np.average(((values - centre) / reach) ** 2, axis=0, weights=weights))
        return cls(values, centre, reach * np.where(spread > 0, spread, 1))

    def at(self, rows: np.ndarray) -> np.ndarray:
        return (self.values[rows] - self.centre) / self.scale


Outputs = OneHot | Standardised
