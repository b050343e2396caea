"""Ridge regression on features, in one pass over the rows and in bounded memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, solve_triangular

from fourierswarm.estimators.rows import Batch

Features = Callable[[np.ndarray], np.ndarray]

_LEAST_PENALTY = 3e-7  # for each row: below it, float32's rounding would rival the penalty
_PENALTY_STEP = 3.5  # the error is flat near its least, so a coarse grid loses little


@dataclass(frozen=True)
class Ridge:
    """A fit, and how it does on the validation rows, each of them left out in its turn.

    Attributes
    ----------
    weights, intercept, centre : arrays of shapes (D, m), (m,) and (D,)
        `centre` is the features' mean.
    factor : array of shape (D, D)
        The upper Cholesky factor of the centred features' ``ZᵀWZ + penalty·I``.
    scores, leverages : arrays of shapes (validation, m) and (validation,)
        Each validation row's prediction without it, and its variance over the noise's.
    error : float
        The validation rows' weighted mean squared error.
    """

    weights: np.ndarray
    intercept: np.ndarray
    centre: np.ndarray
    penalty: float
    factor: np.ndarray
    scores: np.ndarray
    leverages: np.ndarray
    error: float

    def posterior_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """R, of shape (D, count), such that ``‖(z − centre) R‖²`` is about the leverage of z.

        These draws from the posterior stand in for the factor, at a fraction of its size.
        """
        draws = rng.standard_normal((len(self.factor), count), np.float32) / count**0.5
        return solve_triangular(self.factor, draws, check_finite=False)


def line_search(cost: Callable[[int], float], most: int = 12) -> int:
    """Walk from 0 along the whole numbers while the cost falls; give the last one reached."""
    cost, place = cache(cost), 0
    for direction in (1, -1):
        while abs(place) < most and cost(place + direction) < cost(place):
            place += direction
        if place:
            break
    return place


def fit(features: Features, chunks: Iterable[Batch], validation: Batch, penalty: float) -> Ridge:
    """Fit the `chunks`, which include the `validation` rows, and tune the guessed `penalty`."""
    z = features(validation.x)
    gram, cross, centre, mean, total = _moments(features, chunks, z.mean(axis=0))
    z = z - centre
    best: list[Ridge] = []  # only one factor is kept at a time

    def error(power: int) -> float:
        shift = max(penalty * _PENALTY_STEP**power, _LEAST_PENALTY * total)
        shifted = gram.copy(order="F")
        shifted[np.diag_indices_from(shifted)] += shift
        factor = cholesky(shifted, overwrite_a=True, check_finite=False)
        weights = cho_solve((factor, False), cross, check_finite=False)
        whitened = solve_triangular(factor, z.T, trans="T", check_finite=False)
        leverages = np.einsum("ij,ij->j", whitened, whitened) + 1 / total
        kept = np.maximum(1 - validation.weights * leverages, 1e-4)
        residuals = (validation.y - z @ weights - mean) / kept[:, None]
        loss = float(np.average(np.sum(residuals**2, axis=1), weights=validation.weights))
        if not best or loss < best[0].error:
            intercept, scores = mean - centre @ weights, validation.y - residuals
            best[:] = [
                Ridge(weights, intercept, centre, shift, factor, scores, leverages / kept, loss)
            ]
        return loss

    line_search(error)
    return best[0]


def _moments(
    features: Features, chunks: Iterable[Batch], origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """The centred ``ZᵀWZ`` (its upper half) and ``ZᵀWY``; the means of Z and Y; the total weight.

    Sums are taken from an `origin` near the mean, so that float32 loses nothing in the centring.
    """
    gram = np.zeros((len(origin), len(origin)), np.float32, order="F")
    cross: np.ndarray = np.zeros(1)
    sum_z = sum_y = cross
    total = 0.0
    for x, y, weights in chunks:
        roots = np.sqrt(weights)
        z = features(x) - origin
        z *= roots[:, None]
        blas.ssyrk(1.0, z.T, 1.0, gram, overwrite_c=True)
        cross = cross + z.T @ (roots[:, None] * y)
        sum_z, sum_y, total = sum_z + roots @ z, sum_y + weights @ y, total + float(weights.sum())
    blas.ssyr(-1 / total, sum_z, a=gram, overwrite_a=True)
    centred = cross - np.outer(sum_z, sum_y / total)
    centred, centre, mean = (
        part.astype(np.float32) for part in (centred, origin + sum_z / total, sum_y / total)
    )
    return gram, centred, centre, mean, total
