"""How much each feature shifts from period to period, and how long a shift lasts.

A reference has few periods and thousands of features, so some feature always looks steadier than
it is. Each estimate therefore has a floor, which comes from the features that are like it.
"""

from dataclasses import replace

import numpy as np

from fourierswarm.monitoring.evidence.baseline import Baseline, variance_of_mean
from fourierswarm.monitoring.evidence.pool import NO_COLUMN, Pool


def with_periods(baseline: Baseline, pool: Pool, sums: np.ndarray, rows: np.ndarray) -> Baseline:
    """Add the variation between P periods, given their `sums` of shape (P, M) and their `rows`."""
    count, is_seen = len(rows), sums.any(axis=0)
    n_independent = rows.sum() ** 2 / np.sum(rows**2)
    # Periods count by their rows, as in DerSimonian and Laird's estimate: a stub is mostly noise.
    shifts = (sums / rows[:, None] - baseline.mean) / baseline.spread * np.sqrt(rows)[:, None]
    correlation = _lag_one_correlation(shifts, pool.weights * is_seen)
    persistence = np.clip(correlation + _correlation_error(count), 0, 1)  # to be safe
    max_correlation = 0.9  # in the corrections for bias, which grow without bound towards 1
    rho = np.clip(correlation, 0, max_correlation)

    standard_error = (2 * (count - 1)) ** 0.5
    excess = np.maximum(np.sum(shifts**2, axis=0) - (count - 1), standard_error)
    max_shared = 0.5  # of the shifts' variance that their own mean can be said to take away
    shared = np.minimum(variance_of_mean(n_independent, rho), max_shared)
    between = _with_floors(is_seen * excess / (rows.sum() * (1 - shared)), pool)

    # A feature is no linear function of a shift, so its tails are known only from the stretches
    # that the reference has visited: as many as its periods are worth.
    freedom = (count - 1) * (1 - rho) / (1 + rho)
    min_freedom = 8  # with less, no fault at all could reach a threshold
    freedom = np.maximum(freedom, min(count - 1, min_freedom))
    bartlett = (count - 1) * (1 - rho**2) / (1 + rho**2)  # for a variance
    # A stable relation between columns is what shows a broken join, so residuals get no floor. They
    # get heavier tails in its place; this share kept the level on planted shifts in five tables.
    freedom = np.where(_is_residual(pool), 0.6 * bartlett, freedom)
    # What no period had owes its variance to a floor, which pools many features' estimates.
    freedom = np.where(is_seen, freedom, np.maximum(freedom, 25))
    return replace(
        baseline,
        between=between,
        persistence=persistence,
        error=baseline.error + between * variance_of_mean(n_independent, persistence),
        freedom=np.where(between > 0, np.maximum(freedom, 1), baseline.freedom),
    )


def effective_periods(baseline: Baseline, count: int) -> float:
    """How many independent periods `count` of them are worth, if their shifts plainly last."""
    pooled = baseline.persistence.min() - _correlation_error(count)
    is_plain = pooled > _correlation_error(count)
    return float(1 / variance_of_mean(count, pooled)) if is_plain else count


def _correlation_error(count: int) -> float:
    """The standard error of a lag-one correlation."""
    return count**-0.5


def _lag_one_correlation(shifts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each feature's shifts, and at least that of all the features together."""
    count = len(shifts)
    squares = np.sum(shifts**2, axis=0) + 1e-12
    own = np.sum(shifts[1:] * shifts[:-1], axis=0) / squares
    own += (1 + 3 * own) / count  # Kendall's correction for bias
    # Sampling noise scales a correlation by the share of the variance that the shifts have.
    signal = np.maximum(1 - (count - 1) / squares, 0)
    pooled = np.sum(weights * signal * own) / (np.sum(weights * signal**2) + 1e-12)
    return np.maximum(own, pooled)


def _with_floors(estimates: np.ndarray, pool: Pool) -> np.ndarray:
    """Raise each variance to the median of its column's, or of its family's if it reads several."""
    between, is_seen, is_novel = estimates.copy(), estimates > 0, _out_of_range(pool)

    def median(group: np.ndarray) -> float:
        return float(np.median(estimates[group & is_seen])) if (group & is_seen).any() else 0.0

    for place, column in enumerate(pool.encoder.columns):
        own = pool.owners == place
        np.maximum(between, median(own), out=between, where=own & (is_seen | is_novel))
        has_varied = np.ptp(pool.encoder.bounds[:, pool.encoder.owners == place]) > 0
        if column.spec.kind == "number" and has_varied:
            between[own & is_novel] = 1  # a new extreme is one event of a period, not of each row
    is_joint = (pool.owners == NO_COLUMN) & is_seen & ~_is_residual(pool)
    for _, span in pool.spans:
        own = np.zeros(len(pool), bool)
        own[span] = is_joint[span]
        np.maximum(between, median(own), out=between, where=own)
    return between


def _out_of_range(pool: Pool) -> np.ndarray:
    found = np.zeros(len(pool), bool)
    for (features, _, _), span in pool.spans:
        found[span][features.out_of_range] = True
    return found


def _is_residual(pool: Pool) -> np.ndarray:
    found = np.zeros(len(pool), bool)
    for (features, _, _), span in pool.spans:
        found[span] = features.is_conditional
    return found
