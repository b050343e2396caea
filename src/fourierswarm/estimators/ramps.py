"""A piecewise-linear basis for additive effects, which may be as sharp as a step."""

from typing import NamedTuple, Self

import numpy as np


class Ramps(NamedTuple):
    """Each feature rises from 0 to its `height` while its column goes from `start` to `stop`.

    With independent weights, their sum is a Brownian motion in the column's rank.
    """

    columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    heights: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, variances: np.ndarray, n_ramps: int, most: int) -> Self:
        """Up to `n_ramps` for each column of `x`, and about `most` in all.

        `variances` has the prior variance of each column's rise; the largest are served first.
        """
        levels, found = np.linspace(0, 1, n_ramps // 2 + 1), [np.empty((0, 4))]
        for column in np.argsort(-variances, kind="stable")[: np.count_nonzero(variances)]:
            if sum(map(len, found)) >= most:
                break
            # Quantiles of the distinct values also resolve the tail of a column of mostly ties.
            samples = x[:, column], np.unique(x[:, column])
            knots = np.unique([np.quantile(s, levels, method="nearest") for s in samples])
            height = np.sqrt(variances[column] / max(len(knots) - 1, 1))
            found.append(
                np.column_stack(np.broadcast_arrays(column, knots[:-1], knots[1:], height))
            )
        columns, *others = np.concatenate(found).T
        return cls(columns.astype(int), *(each.astype(np.float32) for each in others))

    def features(self, x: np.ndarray) -> np.ndarray:
        """Shape (n, ramps), in the precision of `x`."""
        slopes = self.heights / np.maximum(self.stops - self.starts, 1e-12)
        return (x[:, self.columns].clip(self.starts, self.stops) - self.starts) * slopes
