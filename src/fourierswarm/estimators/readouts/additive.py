"""Bases for the effects of single columns, which may be as sharp as a step or a single value."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from fourierswarm.estimators.parts import Shape

_RAMPS = 128  # for one column: enough to place a threshold to about a percentile
_MAX_RAMPS = 768  # bounds the cost of the additive kernel
_INDICATORS = 128  # for one column: rarer values have too few rows to learn from
_MAX_INDICATORS = 512  # bounds the cost likewise
_TIED_SHARE = 0.9  # of a column's rows must share their value with another for it to get any
_TOLERANCE = 1e-5  # encoded values that are this close differ only by rounding
_PROBE_ROWS = 1536  # enough to see the features' means and variance


class Ramps(NamedTuple):
    """Each feature rises from 0 to its `height` while its column goes from `start` to `stop`.

    With independent weights, their sum is a Brownian motion in the column's rank.
    """

    columns: Annotated[np.ndarray, Shape("ramps")]
    starts: Annotated[np.ndarray, Shape("ramps")]
    stops: Annotated[np.ndarray, Shape("ramps")]
    heights: Annotated[np.ndarray, Shape("ramps")]

    @classmethod
    def fit(cls, x: np.ndarray, variances: np.ndarray, n_ramps: int, most: int) -> Self:
        """Up to `n_ramps` for each column of `x`, and about `most` in all.

        `variances` has the prior variance of each column's rise; the largest are served first.
        """
        levels, found = np.linspace(0, 1, n_ramps // 2 + 1), [np.empty((0, 4))]
        for column in _largest_first(variances):
            if sum(map(len, found)) >= most:
                break
            # Quantiles of the distinct values also resolve the tail of a column of mostly ties.
            samples = x[:, column], np.unique(x[:, column])
            knots = np.unique([np.quantile(s, levels, method="nearest") for s in samples])
            height = np.sqrt(variances[column] / max(len(knots) - 1, 1))
            fields = np.broadcast_arrays(column, knots[:-1], knots[1:], height)
            found.append(np.column_stack(fields))
        columns, *others = np.concatenate(found).T
        return cls(columns.astype(int), *(each.astype(np.float32) for each in others))

    def features(self, x: np.ndarray) -> np.ndarray:
        """Shape (n, ramps), in the precision of `x`."""
        slopes = self.heights / np.maximum(self.stops - self.starts, 1e-12)
        return (x[:, self.columns].clip(self.starts, self.stops) - self.starts) * slopes


class Indicators(NamedTuple):
    """Each feature is its `height` where its column has its `value`, and 0 elsewhere.

    A number that often repeats, such as a fee or a dose, can have an effect unlike its neighbours'.
    """

    columns: Annotated[np.ndarray, Shape("indicators")]
    values: Annotated[np.ndarray, Shape("indicators")]
    heights: Annotated[np.ndarray, Shape("indicators")]

    @classmethod
    def fit(cls, x: np.ndarray, variances: np.ndarray) -> Self:
        """For the commonest values of the columns of `x` that are nearly all ties."""
        found = [np.empty((0, 3))]
        for column in _largest_first(variances):
            values, counts = np.unique(x[:, column], return_counts=True)
            if len(values) > 2 and counts[counts > 1].sum() > _TIED_SHARE * len(x):
                commonest = np.argsort(-counts, kind="stable")[: min(sum(counts > 1), _INDICATORS)]
                fields = np.broadcast_arrays(column, values[commonest], np.sqrt(variances[column]))
                found.append(np.column_stack(fields))
        columns, values, heights = np.concatenate(found)[:_MAX_INDICATORS].T
        return cls(columns.astype(int), values.astype(np.float32), heights.astype(np.float32))

    def features(self, x: np.ndarray) -> np.ndarray:
        return (np.abs(x[:, self.columns] - self.values) < _TOLERANCE) * self.heights


class Additive(NamedTuple):
    """Ramps, whose total variance is one, and indicators; both less their `means`."""

    ramps: Ramps
    indicators: Indicators
    means: Annotated[np.ndarray, Shape("terms")]

    @classmethod
    def fit(cls, x: np.ndarray, shares: np.ndarray) -> Self:
        """For rows `x` in random order, and each column's share of the prior variance."""
        ramps, probe = Ramps.fit(x, shares, _RAMPS, _MAX_RAMPS), x[:_PROBE_ROWS]
        spread = np.float32(np.sqrt(ramps.features(probe).var(axis=0).sum()) or 1)
        ramps = ramps._replace(heights=ramps.heights / spread)
        uncentred = cls(ramps, Indicators.fit(x, shares), np.zeros(1, np.float32))
        return uncentred._replace(means=uncentred.features(probe).mean(axis=0))

    def features(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([self.ramps.features(x), self.indicators.features(x)]) - self.means


def _largest_first(variances: np.ndarray) -> np.ndarray:
    """The columns that have any."""
    return np.argsort(-variances, kind="stable")[: np.count_nonzero(variances)]
