"""Serial dependence: whether rows resemble their neighbours, and over how many rows."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

_CHECKED_ROWS = 5000  # enough to see any correlation that matters
_SIGNIFICANCE = 1e-4  # a warning on independent rows should be rare
_MIN_CORRELATION = 0.15  # less does little harm to a test


class Dependence(NamedTuple):
    """A column, and the correlation between its neighbouring rows."""

    column: int
    correlation: float


def find_dependence(series: np.ndarray) -> Dependence | None:
    """The column of `series`, of shape (n, d), whose neighbours most clearly correlate, if any."""
    series = series[:_CHECKED_ROWS] - series[:_CHECKED_ROWS].mean(axis=0)
    products = series[1:] * series[:-1]
    correlations = products.sum(axis=0) / (np.sum(series**2, axis=0) + 1e-6)
    # Self-normalised, so that one adjacent pair of rare values is no evidence.
    z = products.sum(axis=0) / np.sqrt(np.sum(products**2, axis=0) + 1e-6)
    clear = (z > -ndtri(_SIGNIFICANCE / len(z))) & (correlations > _MIN_CORRELATION)
    column = int(np.argmax(correlations * clear))
    return Dependence(column, float(correlations[column])) if clear.any() else None


def autocorrelation_time(series: np.ndarray) -> float:
    """The longest integrated autocorrelation time of any column or its magnitude, in rows."""
    series = np.hstack([series, np.abs(series - series.mean(axis=0))]).astype(np.float64)
    spectrum = np.abs(fft.rfft(series - series.mean(axis=0), 2 * len(series), axis=0)) ** 2
    covariances = fft.irfft(spectrum, axis=0)[: len(series)]
    correlations = covariances[1:] / (covariances[0] + 1e-9)
    until_negative = np.logical_and.accumulate(correlations > 0, axis=0)
    return float(1 + 2 * np.sum(correlations * until_negative, axis=0).max())
