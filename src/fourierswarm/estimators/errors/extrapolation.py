"""Predictions outside the training range.

Far from the training rows, Fourier features oscillate. So each number is clipped to its training
range before the kernel sees it, and where the target has a plain trend in that number, the
distance beyond the range adds a straight line.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.linalg import solve

from fourierswarm.estimators.encoding.column_encoders import unclipped
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.parts import Shape

_MAX_RANGES = 10  # further out, a value is more likely an error, and the trend stops
_TOLERANCE = 1e-4  # of a range: less than this beyond it is rounding
_FEWEST_ROWS = 8  # for each slope
_MAX_COLUMNS = 512  # the linear model's cost is cubic in them
_MAX_ROWS = 8192  # enough for its slopes
_RIDGE = 1e-4  # for each row; columns that repeat each other then share a slope
_MIN_T = 4.0  # standard errors that a slope must have, among many columns
_MIN_SLOPE_RATIO = 0.5  # an end's slope to the middle's; with less, the target is levelling off
_MAX_SLOPE_RATIO = 4.0  # with more, the end is a step or a bend and no trend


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
    """

    columns: Annotated[np.ndarray, Shape("numbers")]
    gains: Annotated[np.ndarray, Shape("numbers", positive=True)]
    ends: Annotated[np.ndarray, Shape("2 numbers")]
    slopes: Annotated[np.ndarray, Shape("2 numbers trends")]

    @classmethod
    def fit(cls, x: np.ndarray, encoder: TableEncoder) -> Self:
        """The range of the encoded rows `x`, with no trend."""
        columns, gains = encoder.size_views
        ends = np.array([x.min(axis=0), x.max(axis=0)], np.float32)[:, columns]
        outwards = np.array([[-np.inf], [np.inf]], np.float32)  # undoes the rounding to float32
        return cls(columns, gains, np.nextafter(ends, outwards), np.zeros((2, len(columns), 1)))

    def with_trend(self, x: np.ndarray, y: np.ndarray) -> Self:
        """Fit three straight segments to each number, beside the other columns, for its trends."""
        x, y = x[:_MAX_ROWS].astype(np.float64), y[:_MAX_ROWS].astype(np.float64)
        width = x.shape[1] + 3 * len(self.columns)
        if width > _MAX_COLUMNS or len(x) < _FEWEST_ROWS * 3 * max(len(self.columns), 1):
            return self
        sizes = unclipped(x[:, self.columns], self.gains)
        knots = np.quantile(sizes, [0, 1 / 3, 2 / 3, 1], axis=0)
        lengths = np.maximum(np.diff(knots, axis=0), 1e-12)  # (3, c)
        segments = np.clip((sizes[:, None] - knots[:-1]) / lengths, 0, 1).reshape(len(x), -1)
        ranks = self.columns[self.gains < 1] + 1
        design = np.hstack([segments, np.delete(x, np.r_[self.columns, ranks], axis=1)])
        design, y = design - design.mean(axis=0), y - y.mean(axis=0)
        gram = design.T @ design + _RIDGE * len(x) * np.eye(design.shape[1])
        weights = solve(gram, design.T @ y, assume_a="pos")
        errors = np.outer(np.diag(gram) ** -0.5, np.std(y - design @ weights, axis=0))

        shape = (3, len(self.columns), y.shape[1])
        rises = weights[: segments.shape[1]].reshape(shape)
        errors = errors[: segments.shape[1]].reshape(shape)
        slopes = _plain_slopes(rises, errors, lengths[..., None])
        return self._replace(slopes=slopes * np.ptp(self._sizes_at_ends(), axis=0)[:, None])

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
        return np.where(np.abs(excess) > _TOLERANCE, excess.clip(-_MAX_RANGES, _MAX_RANGES), 0)

    def is_outside(self, x: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.excess(x), axis=1) > 0

    def shift(self, x: np.ndarray) -> np.ndarray:
        """What the trends add to each row's outputs."""
        excess = self.excess(x)
        return excess.clip(max=0) @ self.slopes[0] + excess.clip(min=0) @ self.slopes[1]

    def _sizes_at_ends(self) -> np.ndarray:
        return unclipped(self.ends, self.gains)


def _plain_slopes(rises: np.ndarray, errors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The slopes to continue below and above the range, from three segments along the first axis.

    That is one line's, if it fits all three; or else an end segment's, if it is like the middle's.
    """
    slopes, overall = rises / lengths, rises.sum(axis=0) / lengths.sum(axis=0)
    fits = (np.abs(rises - overall * lengths) < _MIN_T * errors).all(axis=0)
    is_straight = fits & (np.abs(rises.sum(axis=0)) > _MIN_T * np.linalg.norm(errors, axis=0))
    ratios = np.divide(slopes[::2], slopes[1], np.zeros_like(slopes[::2]), where=slopes[1] != 0)
    is_alike = (ratios > _MIN_SLOPE_RATIO) & (ratios < _MAX_SLOPE_RATIO)
    is_plain = is_alike & (np.abs(rises) > _MIN_T * errors)[::2]
    return np.where(is_straight, overall, np.where(is_plain, slopes[::2], 0))
