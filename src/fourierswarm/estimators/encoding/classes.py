"""Classes as the readout sees them: one indicator for each."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fourierswarm.core.targets import check_not_row_ids


class ClassTotals(NamedTuple):
    """The classes in order, and each one's total weight."""

    names: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        y = column_or_1d(y, warn=True)
        if y.dtype == object and pd.api.types.infer_dtype(y) != "string":
            raise ValueError("Unknown label type: the classes must be all text or all numbers")
        check_classification_targets(y)
        return cls.summed(y, weights)

    def merge(self, other: Self) -> Self:
        return self.summed(*map(np.concatenate, zip(self, other, strict=True)))

    @classmethod
    def summed(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        names, codes = np.unique(y, return_inverse=True)
        max_classes = 2000  # the one-hot targets and the readout grow with them
        if len(names) > max_classes:
            check_not_row_ids(codes)
            raise ValueError(
                f"the target has {len(names):,} classes, and the limit is {max_classes:,}: "
                "merge the rare ones, or predict it as a number"
            )
        return cls(names, np.bincount(codes, weights))


class OneHot(NamedTuple):
    """The classes, each one's share of the weight, and the factor on its rows' weights."""

    names: np.ndarray
    priors: np.ndarray
    factors: np.ndarray

    @classmethod
    def of(cls, classes: ClassTotals, y: np.ndarray, factors: np.ndarray | None = None) -> Self:
        """From all the rows' `classes`, and a sample `y` of them."""
        factors = np.ones(len(classes.names)) if factors is None else factors
        totals = classes.totals * factors
        if np.count_nonzero(totals) < 2:
            only = classes.names[totals.argmax()]
            raise ValueError(f"the target has only one class ({only}): at least two are needed")
        check_not_row_ids(np.unique(y.ravel(), return_inverse=True)[1])
        return cls(classes.names, totals / totals.sum(), factors)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return self._codes(y)[:, None] == np.arange(len(self.names))

    def weights(self, y: np.ndarray, given: np.ndarray) -> np.ndarray:
        return given * self.factors[self._codes(y)]

    def _codes(self, y: np.ndarray) -> np.ndarray:
        return self.names.searchsorted(y.ravel()).clip(max=len(self.names) - 1)
