"""What is normal for each feature, and so how surprising its mean over a window is.

A window's mean differs from the reference's by the sampling errors of both. With periods, each
period also has a random shift of its own, and neighbouring shifts correlate as in an AR(1)
process. The tails come from a two-sample Poisson deviance, which is exact for a rare event and
Gaussian in the limit, so one formula serves batches of any size.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.data.encoder import Encoded
from fourierswarm.monitoring.evidence.pool import Pool
from fourierswarm.monitoring.evidence.windows import Windows
from fourierswarm.records import record

_NOTABLE = 2.0  # a smaller z-score adds nothing to an alarm, and its tail is not worked out


@record("baseline")
@dataclass(frozen=True)
class Baseline:
    """The null distribution of M features.

    Attributes
    ----------
    mean, spread : arrays of shape (M,)
        Of a row's features. All that follows is in units of the spread.
    skews : array of shape (2, M)
        For the lower and the upper tail, the skewness of a Poisson variable with such a tail.
    between, persistence : arrays of shape (M,)
        The variance of a period's own shift, and its correlation with the next period's.
    error : array of shape (M,)
        The variance of `mean`.
    freedom : array of shape (M,)
        The degrees of freedom behind the variances.
    """

    mean: np.ndarray
    spread: np.ndarray
    skews: np.ndarray
    between: np.ndarray
    persistence: np.ndarray
    error: np.ndarray
    freedom: np.ndarray

    @classmethod
    def fit(
        cls, mean: np.ndarray, n_rows: float, sample: Iterable[np.ndarray], reach: np.ndarray
    ) -> "Baseline":
        """For independent rows: from the `mean` of `n_rows`, and chunks of some of their features.

        A pseudo-row at the distance `reach` stands for the values that are too rare to be seen.
        """
        count, squares, fourths = 1, reach**2, np.stack([reach**4, reach**4])
        for features in sample:
            deviations = features - mean.astype(np.float32)
            squared = np.square(deviations)
            upper = squared * (deviations > 0)
            tails = (squared - upper, upper)
            count, squares = count + len(features), squares + squared.sum(axis=0)
            fourths = fourths + [np.einsum("ij,ij->j", tail, tail) for tail in tails]
        variance = squares / count
        half_kurtosis = 1.5  # one tail's share of a Gaussian's fourth moment
        excess = fourths / count / variance**2 - half_kurtosis
        min_skew = 0.1  # keeps the deviance away from 0/0
        skews = np.sqrt(np.maximum(excess, min_skew**2))
        zeros, ones = np.zeros_like(mean), np.ones_like(mean)
        return cls(mean, np.sqrt(variance), skews, zeros, zeros, ones / n_rows, ones * count)

    def take(self, features: np.ndarray) -> "Baseline":
        """Of only these features."""
        return Baseline(**{name: values[..., features] for name, values in vars(self).items()})

    def z_scores(self, windows: Windows) -> np.ndarray:
        """Of shape (K, M): each mean's deviation, as a standard normal value with the same tail."""
        deviations = (windows.sums / windows.rows[:, None] - self.mean) / self.spread
        variances = 1 / windows.rows[:, None]
        if self.between.any():
            n_periods = (windows.rows**2 / windows.pairs)[:, None]
            shifts = self.between * variance_of_mean(n_periods, self.persistence)
            variances = np.minimum(variances + shifts, 1)
        z = deviations / np.sqrt(variances + self.error)

        notable = window, feature = np.nonzero(np.abs(z) > _NOTABLE)
        deviance = _poisson_deviance(
            np.abs(deviations[notable]),
            self.skews[(z[notable] > 0).astype(int), feature],
            1 / np.broadcast_to(variances, z.shape)[window, feature],
            1 / self.error[feature],
        )
        freedom = self.freedom[feature]  # Wallace's approximation to Student's t follows
        z[notable] = np.sign(z[notable]) * np.sqrt(freedom * np.log1p(deviance / freedom))
        return z


def baseline_of(pool: Pool, rows: Encoded, mean: np.ndarray, n_independent: float) -> Baseline:
    """For the pool's features, whose `mean` is known from `n_independent` rows."""
    chunks = (pool.features(rows[own]) for own in chunk_slices(len(rows), 128))  # fits the cache
    return Baseline.fit(mean, n_independent, chunks, pool.reach)


def log_inverse_pvalues(z: np.ndarray) -> np.ndarray:
    """``log(1 / p)`` for two-sided p-values, or 0 where `z` is not notable."""
    found, notable = np.zeros_like(z), np.abs(z) > _NOTABLE
    found[notable] = -log_ndtr(-np.abs(z[notable])) - np.log(2)
    return found


def variance_of_mean(count: np.ndarray | float, persistence: np.ndarray) -> np.ndarray:
    """Of `count` consecutive values of an AR(1) process with unit variance."""
    max_persistence = 0.98
    rho, whole = np.clip(persistence, 1e-6, max_persistence), np.maximum(count, 1)
    neighbours = 2 * rho / (1 - rho) * (1 - (1 - rho**whole) / (whole * (1 - rho)))
    return (1 + neighbours) / count


def _poisson_deviance(
    distance: np.ndarray, skew: np.ndarray, n: np.ndarray, n_reference: np.ndarray
) -> np.ndarray:
    """For means `distance` standard deviations apart, if a row is a count with this `skew`."""
    rise = skew * distance  # of the rate, as a share of the reference's
    pooled = np.log1p(rise * n / (n + n_reference))
    log_ratio = n * (1 + rise) * (np.log1p(rise) - pooled) - n_reference * pooled
    return 2 * np.maximum(log_ratio, 0) / skew**2
