"""Serial dependence: whether rows resemble their neighbours, and over how many rows.

Both are read from the lag-one correlation of batch means, at batch lengths that double (the
blocking method). Long batches average out noise, cycles and interleaved series, each of which can
hide a slow drift from the correlation of single rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

_MIN_CORRELATION = 0.15  # less does little harm to a test


class Dependence(NamedTuple):
    """In this column, the means of neighbouring batches of `length` rows correlate."""

    column: int
    correlation: float
    length: int


def find_dependence(series: np.ndarray) -> Dependence | None:
    """Clear dependence in `series`, of shape (n, d), at the shortest length that shows any."""
    warning_significance = 1e-3  # a warning on independent rows should be rare
    found = _dependences([series], warning_significance)
    return next((each for each in found if each.correlation > _MIN_CORRELATION), None)


def autocorrelation_time(stretches: Sequence[np.ndarray]) -> float:
    """The rows that are worth one independent row, in the slowest column or its magnitude.

    The `stretches`, each of shape (n, d), come from one process. Batches of L rows that correlate
    by ρ, as in an AR(1) process, remember for about 2Lρ / (1 − ρ) rows. The largest such figure
    counts, so it errs on the long side.
    """
    both = [np.hstack([x, np.abs(x - x.mean(axis=0))]) for x in stretches]
    memory_significance = 0.1  # missing a long memory is worse than imagining one
    found = _dependences(both, memory_significance)
    return 1 + max((2 * length * rho / (1 - rho) for _, rho, length in found), default=0)


def _dependences(stretches: Sequence[np.ndarray], significance: float) -> Iterator[Dependence]:
    """At each batch length, the column with the largest significant correlation."""
    stretches = [x - x.mean(axis=0, dtype=np.float64).astype(x.dtype) for x in stretches]
    min_batches = 16  # fewer say nothing about their correlation
    n_tests = stretches[0].shape[1] * np.log2(sum(map(len, stretches)) / min_batches + 2)
    critical = -ndtri(significance / n_tests)
    period_rows = 4096  # searched for a cycle
    for length in sorted({1, _period(stretches[0][:period_rows])}):
        means = [_batch_means(x, length) for x in stretches]
        while (count := sum(map(len, means))) >= min_batches:
            products = np.vstack([x[1:] * x[:-1] for x in means])
            squares = sum(np.sum(x**2, axis=0) for x in means) + 1e-9
            correlations = np.minimum(products.sum(axis=0) / squares, 1 - 1 / count)
            # One adjacent pair of rare values is no evidence, so it takes more than a few products.
            spread = np.sqrt(np.sum(products**2, axis=0)) + 1e-9
            is_common = np.abs(products).max(axis=0) < 0.7 * spread
            z = (correlations + len(means) / count) * np.sqrt(count)  # centring biases it down
            clear = (z > critical) & (is_common & (products.sum(axis=0) > 2 * spread))
            if clear.any():
                column = int(np.argmax(correlations * clear))
                yield Dependence(column, float(correlations[column]), length)
            length, means = 2 * length, [_batch_means(x, 2) for x in means]


def _batch_means(x: np.ndarray, length: int) -> np.ndarray:
    count = len(x) // length
    return x[: count * length].reshape(count, length, x.shape[1]).mean(axis=1)


def _period(x: np.ndarray) -> int:
    """The lag, past the first fall to zero, at which some column best repeats itself; or 1."""
    power = np.abs(fft.rfft(x, 2 * len(x), axis=0)) ** 2
    covariances = fft.irfft(power, axis=0)[: len(x) // 4 + 1]
    correlations = covariances / (covariances[0] + 1e-9)
    peaks = (correlations * np.logical_or.accumulate(correlations < 0, axis=0)).max(axis=1)
    return int(peaks.argmax()) if peaks.max() > max(_MIN_CORRELATION, 5 / len(x) ** 0.5) else 1
