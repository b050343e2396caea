"""Which of some proposed steps and bends a series needs, if it may also wander or curve.

The series is a regression on those terms, with a Gaussian process for its errors. Every set of
terms takes the process that suits it best, so a change must beat all of those rivals.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import cholesky, solve_triangular, toeplitz


class Kept(NamedTuple):
    """A change that the series needs: its first term that is left, and that term's coefficient."""

    pvalue: float
    term: int
    coefficient: float


def select(
    y: np.ndarray,
    terms: np.ndarray,
    changes: Sequence[int],
    floor: float,
    level: float,
    *,
    is_serial: bool,
) -> list[Kept]:
    """Backward elimination of the columns of `terms`, each of which belongs to one of `changes`.

    The series counts as if white noise of variance `floor` were added to it. Unless it `is_serial`,
    its errors are white noise too.
    """
    degree = 5  # of the polynomial trends that rival the changes
    n, first = len(y), degree + 1
    x = np.c_[legvander(np.linspace(-1, 1, n), degree), terms]
    regression = _Regression(y, x, floor, islice(_processes(n), None if is_serial else 1))
    no_change = -1
    owners = np.r_[[no_change] * first, changes]
    # Bonferroni's bound over the places for a change, one in four of which is a test of its own.
    per_change, per_term = 2 * np.log(n / 4 / level), np.log(n)

    def cost(chosen: list[int]) -> float:
        count = len(set(owners[chosen])) - 1
        small_sample = n / max(n - len(chosen) - count, 1)  # as in the corrected AIC
        penalty = count * per_change - 2 * math.lgamma(count + 1) + len(chosen) * per_term
        return regression.fit(chosen).deviance + small_sample * penalty

    chosen = [0, 1, *range(first, len(owners))]
    path = [chosen]
    while len(chosen) > 1:
        own = owners[chosen]
        is_last = (own != no_change) & (np.bincount(own + 1)[own + 1] == 1)
        weakest = 1 + np.argmin((regression.fit(chosen).wald - is_last * per_change)[1:])
        path.append(chosen := chosen[:weakest] + chosen[weakest + 1 :])
    best = min(path, key=cost)
    # Curvature costs double, since enough of it can imitate any bend.
    steady = min(cost(list(range(k + 1))) + max(k - 1, 0) * per_term for k in range(first))
    own_cost, coefficients = cost(best), regression.fit(best).coefficients
    kept = []
    for change, place in zip(*np.unique(owners[best], return_index=True), strict=True):
        if change != no_change:
            without = min(cost([k for k in best if owners[k] != change]), steady)
            pvalue = level * np.exp(min(own_cost - without, 1) / 2)
            kept.append(Kept(float(pvalue), best[place] - first, coefficients[place]))
    return [each for each in kept if each.pvalue <= level]


class _Fit(NamedTuple):
    deviance: float
    coefficients: np.ndarray
    wald: np.ndarray


class _Regression:
    """Generalised least squares of `y` on some columns of `x`, under each process at once."""

    def __init__(
        self, y: np.ndarray, x: np.ndarray, floor: float, processes: Iterator[np.ndarray]
    ) -> None:
        whitened, penalties, gains = [], [], []
        for covariances in processes:
            factor = cholesky(toeplitz(covariances), lower=True, check_finite=False)
            whitened.append(solve_triangular(factor, np.c_[x, y], lower=True, check_finite=False))
            last_filter = solve_triangular(factor.T, np.arange(len(y)) == len(y) - 1)
            gains.append(last_filter @ last_filter)  # by which it amplifies white noise
            is_white = not covariances[1]
            penalties.append(2 * np.log(factor.diagonal()).sum() + (not is_white) * np.log(len(y)))
        self.x, self.y = np.split(np.array(whitened), [-1], axis=2)
        self.gram = self.x.mT @ self.x * (1 + 1e-10 * np.eye(x.shape[1]))
        self.penalties, self.floors = np.array(penalties), floor * np.c_[gains]

    def fit(self, chosen: list[int]) -> _Fit:
        """Under the process that fits best."""
        x, gram = self.x[:, :, chosen], self.gram[:, chosen][:, :, chosen]
        coefficients = np.linalg.solve(gram, x.mT @ self.y)
        squares = (self.y - x @ coefficients)[:, :, 0] ** 2 + self.floors
        deviances = _deviances(squares) + self.penalties
        best = deviances.argmin()
        own = coefficients[best, :, 0]
        variances = np.linalg.inv(gram[best]).diagonal() * squares[best].mean()
        return _Fit(deviances[best], own, own**2 / variances)


def _processes(n: int) -> Iterator[np.ndarray]:
    """Autocovariances: white noise, with a rough process, a smooth one (Matérn 5/2) or both."""
    lags = np.arange(n)
    yield (white := 1.0 * (lags == 0))
    for length, size in product((1, 3, 10, 500), (0.03, 0.3, 1.5, 100)):
        yield white + size * length * np.exp(-np.minimum(lags / length, 50))
    for length in (1, 2, 5):  # a walk whose moves are themselves autoregressive
        short = np.exp(-np.minimum(lags / length, 50))
        yield white + 100 * (500 * np.exp(-lags / 500) - length * short)
    for length, size in product((2, 6, 18, 54), (1, 20, 400, 1e4, 1e6)):
        r = np.minimum(lags / length, 50)  # subnormal numbers are slow
        yield white + (smooth := size * (1 + r + r**2 / 3) * np.exp(-r))
        if length > 6 and size < 1e6:
            yield white + 3 * (smooth + np.exp(-np.minimum(lags / 2, 50)))


def _deviances(squares: np.ndarray) -> np.ndarray:
    """Of each row of squared innovations: as normal or, if they fit it better, as Laplace's.

    Tails heavier still would explain even a large step away, as one odd move.
    """
    normal = np.log(2 * np.pi * squares.mean(axis=1)) + 1
    laplace = 2 * np.log(2 * np.sqrt(squares).mean(axis=1)) + 2
    return squares.shape[1] * np.minimum(normal, laplace)
