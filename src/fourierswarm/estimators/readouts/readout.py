"""Ridge regression on features. It needs only sums over the rows, which add across chunks."""

import operator
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, solve_triangular

from fourierswarm.estimators.rows.split import Batch

Features = Callable[[np.ndarray], np.ndarray]

PENALTY_STEP = 3.5  # the error is flat near its least, so a coarse grid loses little


class Moments(NamedTuple):
    """Weighted sums of features Z, measured from an `origin`, and of outputs Y.

    An origin near the mean lets float32 lose nothing in the centring.
    """

    origin: np.ndarray
    ends: np.ndarray  # (2, d): the rows' least and greatest encoded values
    gram: np.ndarray  # the upper half of ZᵀWZ
    cross: np.ndarray  # ZᵀWY
    sum_z: np.ndarray
    sum_y: np.ndarray
    total: float

    @classmethod
    def of(cls, features: Features, chunks: Iterable[Batch], origin: np.ndarray) -> "Moments":
        gram = np.zeros((len(origin), len(origin)), np.float32, order="F")
        cross: np.ndarray = np.zeros(1)
        sum_z = sum_y = cross
        total, ends = 0.0, []
        for x, y, _, weights in chunks:
            roots = np.sqrt(weights)
            z = features(x) - origin
            z *= roots[:, None]
            blas.ssyrk(1.0, z.T, 1.0, gram, overwrite_c=True)
            cross = cross + z.T @ (roots[:, None] * y)
            sum_z, sum_y = sum_z + roots @ z, sum_y + weights @ y
            total += float(weights.sum())
            ends += [x.min(axis=0), x.max(axis=0)]
        return cls(origin, _ends(ends), gram, cross, sum_z, sum_y, total)

    def merge(self, other: "Moments") -> "Moments":
        sums = map(operator.add, self[2:], other[2:])
        return Moments(self.origin, _ends([*self.ends, *other.ends]), *sums)


class Ridge(NamedTuple):
    """A fit with a free intercept.

    Attributes
    ----------
    weights, intercept, centre : arrays of shapes (D, k), (k,) and (D,)
        `centre` is the features' mean.
    factor : array of shape (D, D)
        The upper Cholesky factor of the centred features' ``ZᵀWZ + penalty·I``.
    """

    weights: np.ndarray
    intercept: np.ndarray
    centre: np.ndarray
    penalty: float
    factor: np.ndarray
    total: float

    @classmethod
    def solve(cls, moments: Moments, penalty: float) -> "Ridge":
        origin, _, gram, cross, sum_z, sum_y, total = moments
        # Beyond these, float32's rounding would rival the penalty, or the fitted function.
        penalty = float(np.clip(penalty, 3e-7 * max(total, 1000), total))
        shifted = blas.ssyr(-1 / total, sum_z, a=gram)
        shifted[np.diag_indices_from(shifted)] += penalty
        factor = cholesky(shifted, overwrite_a=True, check_finite=False)
        cross = (cross - np.outer(sum_z, sum_y / total)).astype(np.float32)
        centre = (origin + sum_z / total).astype(np.float32)
        mean = (sum_y / total).astype(np.float32)
        weights = cho_solve((factor, False), cross, check_finite=False)
        return cls(weights, mean - centre @ weights, centre, penalty, factor, total)

    def leave_one_out(self, z: np.ndarray, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each fitted row's prediction without it, and its variance over the noise's."""
        whitened = solve_triangular(self.factor, (z - self.centre).T, trans="T", check_finite=False)
        leverages = np.einsum("ij,ij->j", whitened, whitened) + 1 / self.total
        kept = np.maximum(1 - rows.fit_weights * leverages, 1e-4)
        residuals = (rows.y - z @ self.weights - self.intercept) / kept[:, None]
        return rows.y - residuals, leverages / kept

    def posterior_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """R, of shape (D, count), such that ``‖(z − centre) R‖²`` is about the leverage of z.

        These draws from the posterior stand in for the factor, at a fraction of its size.
        """
        draws = rng.standard_normal((len(self.factor), count), np.float32) / count**0.5
        return solve_triangular(self.factor, draws, check_finite=False)


class Tuned(NamedTuple):
    """A ridge, with the validation rows' left-out `scores`, `leverages` and squared `error`."""

    ridge: Ridge
    scores: np.ndarray
    leverages: np.ndarray
    error: float

    def left_out(self, z: np.ndarray, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The scores and leverages of `rows` with features `z`, the validation rows first."""
        rest = slice(len(self.scores), None)
        scores, leverages = self.ridge.leave_one_out(z[rest], rows.take(rest))
        return np.r_[self.scores, scores], np.r_[self.leverages, leverages]


def line_search(cost: Callable[[int], float], most: int = 12) -> int:
    """Walk from 0 along the whole numbers while the cost falls; give the last one reached."""
    cost, place = cache(cost), 0
    cost(place)
    for direction in (1, -1):
        while abs(place) < most and cost(place + direction) < cost(place):
            place += direction
        if place:
            break
    return place


def tune(moments: Moments, z: np.ndarray, validation: Batch, penalty: float, search: bool) -> Tuned:
    """Solve at the guessed `penalty`, or with `search`, at the best for the `validation` rows.

    `z` has those rows' features.
    """
    best: list[Tuned] = []  # only one factor is kept at a time

    def error(power: int) -> float:
        ridge = Ridge.solve(moments, penalty * PENALTY_STEP**power)
        scores, leverages = ridge.leave_one_out(z, validation)
        found = Tuned(ridge, scores, leverages, validation.squared_error(scores))
        best[:] = [min([*best, found], key=lambda each: each.error)]
        return found.error

    line_search(error, most=12 if search else 0)
    return best[0]


def fit(
    features: Features, rows: Batch, validation: Batch, penalty: float, search: bool = True
) -> Tuned:
    """`tune` on `rows` in memory, which include the `validation` rows."""
    z = features(validation.x)
    return tune(Moments.of(features, rows.chunks(), z.mean(axis=0)), z, validation, penalty, search)


def _ends(rows: list[np.ndarray]) -> np.ndarray:
    return np.array([np.min(rows, axis=0), np.max(rows, axis=0)])
