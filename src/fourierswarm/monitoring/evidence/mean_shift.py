"""A shift of the mean in any direction: Hotelling's statistic, in each window of whitened rows.

It is the sum of a linear witness that learns after every row, for each row is scored along the sum
of those before it. So it finds a shift that is spread over many columns, even within one batch.
"""

from dataclasses import dataclass

import numpy as np

from fourierswarm.monitoring.evidence.particles import WhitenedRows
from fourierswarm.monitoring.evidence.windows import Windows


@dataclass(frozen=True)
class MeanShift:
    """The reference's `centre`, and the `traces` of the first three powers of its covariance."""

    centre: np.ndarray
    traces: tuple[float, float, float]
    n_rows: float  # that the reference's are worth

    @classmethod
    def fit(cls, reference: WhitenedRows, rows_per_unit: float = 1.0) -> "MeanShift":
        covariance = reference.covariance + 1e-9 * np.eye(len(reference.mean))
        squared = covariance @ covariance
        traces = np.trace(covariance), np.trace(squared), np.sum(squared * covariance)
        return cls(reference.mean, traces, len(reference.rows) / rows_per_unit)

    def sums(self, x: np.ndarray) -> np.ndarray:
        """Of the centred rows, and then of their squared lengths."""
        centred = (x - self.centre).astype(np.float64)
        return np.append(centred.sum(axis=0), np.sum(centred**2))

    def z_scores(self, windows: Windows) -> np.ndarray:
        """Of shape (K,): standard normal if the mean has not moved, and large if it has."""
        n, (first, second, third) = np.maximum(windows.rows, 2), self.traces
        # A row's product with itself is left out, or one long row would pass for a shift.
        products = np.sum(windows.sums[:, :-1] ** 2, axis=1) - windows.sums[:, -1]
        squared_shift = products / (n * (n - 1)) - first / self.n_rows
        # Its null distribution is taken as the chi-squared one with the same first three moments.
        freedom, scale = second**3 / third**2, (1 / n + 1 / self.n_rows) * third / second
        variance = 2 / (9 * freedom)  # Wilson and Hilferty's approximation follows
        z = (np.cbrt(1 + squared_shift / (scale * freedom)) - 1 + variance) / variance**0.5
        min_rows = 100  # of a window; the mean of fewer is too far from Gaussian in its tails
        return np.where(windows.rows >= min_rows, z, 0)
