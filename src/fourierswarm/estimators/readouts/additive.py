"""Bases for the effects of single columns, which may be as sharp as a step or a single value."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from fourierswarm.data.privacy import People, shared_knots
from fourierswarm.records import Shape, record

_TOLERANCE = 1e-5  # encoded values that are this close differ only by rounding


@record("ramps")
class Ramps(NamedTuple):
    """Each feature rises from 0 to its `height` while its column goes from `start` to `stop`.

    With independent weights, their sum is a Brownian motion in the column's rank.
    """

    columns: Annotated[np.ndarray, Shape("ramps")]
    starts: Annotated[np.ndarray, Shape("ramps")]
    stops: Annotated[np.ndarray, Shape("ramps")]
    heights: Annotated[np.ndarray, Shape("ramps")]

    @classmethod
    def fit(
        cls, x: np.ndarray, people: People, variances: np.ndarray, n_ramps: int, most: int
    ) -> Self:
        """Up to `n_ramps` for each column of `x`, and about `most` in all.

        `variances` has the prior variance of each column's rise; the largest are served first.
        """
        found = [np.empty((0, 4))]
        for column in _largest_first(variances):
            if sum(map(len, found)) >= most:
                break
            knots = shared_knots(x[:, column].astype(np.float32), people, n_ramps // 2 + 1)
            height = np.sqrt(variances[column] / max(len(knots) - 1, 1))
            fields = np.broadcast_arrays(column, knots[:-1], knots[1:], height)
            found.append(np.column_stack(fields))
        columns, *others = np.concatenate(found).T
        return cls(columns.astype(int), *(each.astype(np.float32) for each in others))

    def features(self, x: np.ndarray) -> np.ndarray:
        """Shape (n, ramps), in the precision of `x`."""
        slopes = self.heights / np.maximum(self.stops - self.starts, 1e-12)
        return (x[:, self.columns].clip(self.starts, self.stops) - self.starts) * slopes

    def weighted_sum(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """``features(x) @ weights``, as one interpolation for each column."""
        total = np.zeros((len(x), weights.shape[1]))
        for column in np.unique(self.columns):
            own = (self.columns == column) & (self.stops > self.starts)
            knots = np.append(self.starts[own], self.stops[self.columns == column][-1])
            rises = np.vstack([self.heights[own, None] * weights[own], np.zeros(total.shape[1])])
            shares, ramp = np.modf(np.interp(x[:, column], knots, np.arange(len(knots))))
            ramp = ramp.astype(int)
            total += rises.cumsum(axis=0)[ramp] - (1 - shares[:, None]) * rises[ramp]
        return total


@record("indicators")
class Indicators(NamedTuple):
    """Each feature is its `height` where its column has its `value`, and 0 elsewhere.

    A number that often repeats, such as a fee or a dose, can have an effect unlike its neighbours'.
    """

    columns: Annotated[np.ndarray, Shape("indicators")]
    values: Annotated[np.ndarray, Shape("indicators")]
    heights: Annotated[np.ndarray, Shape("indicators")]

    @classmethod
    def fit(cls, x: np.ndarray, people: People, variances: np.ndarray) -> Self:
        """For the commonest values of the columns of `x` that are nearly all ties."""
        found = [np.empty((0, 3))]
        for column in _largest_first(variances):
            values, firsts, counts = np.unique(x[:, column], return_index=True, return_counts=True)
            if len(values) > 2 and counts[counts > 1].sum() > 0.9 * len(x):
                is_shared = people.may_show(x[:, column])[firsts]
                commonest = values[is_shared][np.argsort(-counts[is_shared], kind="stable")]
                fields = np.broadcast_arrays(column, commonest[:128], np.sqrt(variances[column]))
                found.append(np.column_stack(fields))
        columns, values, heights = np.concatenate(found)[:512].T  # both limits bound the cost
        return cls(columns.astype(int), values.astype(np.float32), heights.astype(np.float32))

    def features(self, x: np.ndarray) -> np.ndarray:
        return (np.abs(x[:, self.columns] - self.values) < _TOLERANCE) * self.heights

    def weighted_sum(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """``features(x) @ weights``, as one search for each column."""
        total = np.zeros((len(x), weights.shape[1]))
        for column in np.unique(self.columns):
            (own,) = np.nonzero(self.columns == column)
            own = own[self.values[own].argsort()]
            sums = np.insert(self.heights[own, None] * weights[own], 0, 0, axis=0).cumsum(axis=0)
            first, last = self.values[own].searchsorted(
                x[:, column] + [[-_TOLERANCE], [_TOLERANCE]]
            )
            total += sums[last] - sums[first]
        return total


@record("additive effects")
class Additive(NamedTuple):
    """Ramps, whose total variance is one, and indicators; both less their `means`."""

    ramps: Ramps
    indicators: Indicators
    means: Annotated[np.ndarray, Shape("terms")]

    @classmethod
    def fit(cls, x: np.ndarray, people: People, shares: np.ndarray) -> Self:
        """For rows `x` in random order, and each column's share of the prior variance."""
        # 128 ramps place a threshold to about a percentile.
        ramps, probe = Ramps.fit(x, people, shares, n_ramps=128, most=768), x[:1536]
        spread = np.float32(np.sqrt(ramps.features(probe).var(axis=0).sum()) or 1)
        ramps = ramps._replace(heights=ramps.heights / spread)
        uncentred = cls(ramps, Indicators.fit(x, people, shares), np.zeros(1, np.float32))
        return uncentred._replace(means=uncentred.features(probe).mean(axis=0))

    def features(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([self.ramps.features(x), self.indicators.features(x)]) - self.means

    def weighted_sum(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """``features(x) @ weights``, without the features."""
        by_ramp, by_value = np.split(weights, [len(self.ramps.heights)])
        total = self.ramps.weighted_sum(x, by_ramp) + self.indicators.weighted_sum(x, by_value)
        return total - self.means @ weights


def _largest_first(variances: np.ndarray) -> np.ndarray:
    """The columns that have any."""
    return np.argsort(-variances, kind="stable")[: np.count_nonzero(variances)]
