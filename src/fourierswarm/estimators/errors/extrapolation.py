"""Predictions outside the training range.

Far from the training rows, Fourier features oscillate. So each number is clipped to its training
range before the kernel sees it, and where the target has a plain trend in that number, the
distance beyond the range adds a straight line. In time, a trend must also stand out from a random
walk, and the walk itself goes on.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.linalg import solve

from fourierswarm.data.privacy import People, pooled_quantiles
from fourierswarm.estimators.encoding.column_encoders import soft_clipped, unclipped
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.errors.local_level import fit_local_level
from fourierswarm.records import Shape, record


@record("extrapolation")
class Extrapolation(NamedTuple):
    """The training range of each number column, and the trends beyond it.

    Attributes
    ----------
    columns, gains
        The encoded columns that hold a number's size, and the factor on each.
    ends
        Their least and greatest encoded values.
    slopes
        Each output's change for one range beyond the lower and the upper end.
    is_time, walks
        Which are times, and the variance that each output's level gains in one range of those.
    """

    columns: Annotated[np.ndarray, Shape("numbers")]
    gains: Annotated[np.ndarray, Shape("numbers", positive=True)]
    ends: Annotated[np.ndarray, Shape("2 numbers")]
    slopes: Annotated[np.ndarray, Shape("2 numbers trends")]
    is_time: Annotated[np.ndarray, Shape("numbers")]
    walks: Annotated[np.ndarray, Shape("numbers trends")]

    @classmethod
    def fit(cls, x: np.ndarray, encoder: TableEncoder) -> Self:
        """The range of the encoded rows `x`, with no trend."""
        columns, gains = encoder.size_views
        ends = np.array([x.min(axis=0), x.max(axis=0)], np.float32)[:, columns]
        outwards = np.array([[-np.inf], [np.inf]], np.float32)  # undoes the rounding to float32
        flat, is_time = np.zeros((2, len(columns), 1)), np.zeros(len(columns), bool)
        return cls(columns, gains, np.nextafter(ends, outwards), flat, is_time, flat[0])

    def blurred(self, x: np.ndarray, people: People) -> Self:
        """With no end that is one person's number, among the encoded rows `x`.

        Each is rounded outwards, in steps of about the distance to the next few people's.
        """
        pooled = [pooled_quantiles(x[:, column], 2, people)[[0, -1]] for column in self.columns]
        sizes = self._sizes_at_ends()
        distances = np.abs(sizes - unclipped(np.reshape(pooled, (-1, 2)).T, self.gains))
        steps = 2 ** np.ceil(np.log2(distances + 1e-12)) * [[-1], [1]]
        ends = self.gains * soft_clipped(np.ceil(sizes / steps) * steps)
        return self._replace(ends=ends)

    def with_trend(self, x: np.ndarray, y: np.ndarray, encoder: TableEncoder) -> Self:
        """With the trends and walks of the encoded rows `x` and their outputs `y`."""
        x, y = x[:8192].astype(np.float64), y[:8192].astype(np.float64)  # enough for slopes
        sizes = unclipped(x[:, self.columns], self.gains)
        slopes, rises, segments, residuals = self._piecewise_linear(x, sizes, y)
        is_time, walks = self.is_time.copy(), np.zeros(slopes.shape[1:])
        for number in np.flatnonzero(encoder.is_time[encoder.owners[self.columns]]):
            own_effect = segments[..., number] @ rises[:, number]
            if level := fit_local_level(sizes[:, number], residuals + own_effect):
                is_time[number], walks[number] = True, level.variance
                slopes[:, number] *= level.has_trend
        slopes *= np.ptp(self._sizes_at_ends(), axis=0)[:, None]
        return self._replace(slopes=slopes, is_time=is_time, walks=walks)

    def drift_weights(self, encoder: TableEncoder, importances: np.ndarray) -> np.ndarray:
        """For each number, the share of the signal that could go astray beyond its range.

        One with no effect inside its range may have one far outside. A time's cycles stay known
        and its level is a walk, so only its trend counts.
        """
        of_trends = np.max(self.slopes**2, axis=(0, 2)) / 12
        shares = np.maximum(importances[encoder.owners[self.columns]], 0.01)
        return np.where(self.is_time, np.minimum(of_trends, 1), shares)

    def clip(self, x: np.ndarray) -> np.ndarray:
        """Encoded rows, with each number moved to the nearest value in its range."""
        x = x.copy()
        x[:, self.columns] = x[:, self.columns].clip(*self.ends)
        return x

    def excess(self, x: np.ndarray) -> np.ndarray:
        """How far each number lies below (−) or above (+) its range, in ranges."""
        low, high = self._sizes_at_ends()
        sizes = unclipped(x[:, self.columns], self.gains)
        excess = (sizes - sizes.clip(low, high)) / np.maximum(high - low, 1e-12)
        # A little beyond is rounding. Ten ranges out, a value is more likely an error.
        return np.where(np.abs(excess) > 1e-4, excess.clip(-10, 10), 0)

    def is_outside(self, x: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.excess(x), axis=1) > 0

    def shift(self, x: np.ndarray) -> np.ndarray:
        """What the trends add to each row's outputs."""
        excess = self.excess(x)
        return excess.clip(max=0) @ self.slopes[0] + excess.clip(min=0) @ self.slopes[1]

    def level_variance(self, x: np.ndarray) -> np.ndarray:
        """What the walks add to the variance of each row's outputs."""
        return np.abs(self.excess(x)) @ self.walks

    def _sizes_at_ends(self) -> np.ndarray:
        return unclipped(self.ends, self.gains)

    def _piecewise_linear(
        self, x: np.ndarray, sizes: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Fit three straight segments to each number, beside the other columns.

        It gives the slopes to continue, each segment's rise, the segments, and the residuals.
        """
        knots = np.quantile(sizes, [0, 1 / 3, 2 / 3, 1], axis=0)
        lengths = np.maximum(np.diff(knots, axis=0), 1e-12)  # (3, c)
        segments = np.clip((sizes[:, None] - knots[:-1]) / lengths, 0, 1)
        shape = (3, len(self.columns), y.shape[1])
        # The cost is cubic in the columns, and each slope needs eight rows.
        if x.shape[1] + lengths.size > 512 or len(x) < 8 * max(lengths.size, 3):
            return np.zeros(shape)[:2], np.zeros(shape), segments, y
        ranks = self.columns[self.gains < 1] + 1
        others = np.delete(x, np.r_[self.columns, ranks], axis=1)
        design = np.hstack([segments.reshape(len(x), -1), others])
        design, y = design - design.mean(axis=0), y - y.mean(axis=0)
        # Under the penalty, columns that repeat each other share a slope.
        gram = design.T @ design + 1e-4 * len(x) * np.eye(design.shape[1])
        weights = solve(gram, design.T @ y, assume_a="pos")
        residuals = y - design @ weights
        spreads = np.outer(np.diag(gram) ** -0.5, residuals.std(axis=0))
        rises, errors = (each[: lengths.size].reshape(shape) for each in (weights, spreads))
        return _plain_slopes(rises, errors, lengths[..., None]), rises, segments, residuals


def _plain_slopes(rises: np.ndarray, errors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The slopes to continue below and above the range, from three segments along the first axis.

    That is one line's, if it fits all three; or else an end segment's, if it is like the middle's.
    """
    slopes, overall = rises / lengths, rises.sum(axis=0) / lengths.sum(axis=0)
    margins = 4 * errors  # there are many columns to find a slope in by chance
    fits = (np.abs(rises - overall * lengths) < margins).all(axis=0)
    is_straight = fits & (np.abs(rises.sum(axis=0)) > np.linalg.norm(margins, axis=0))
    ratios = np.divide(slopes[::2], slopes[1], np.zeros_like(slopes[::2]), where=slopes[1] != 0)
    is_alike = (ratios > 0.5) & (ratios < 4)  # or else it levels off, or is a step or a bend
    is_plain = is_alike & (np.abs(rises) > margins)[::2]
    return np.where(is_straight, overall, np.where(is_plain, slopes[::2], 0))
