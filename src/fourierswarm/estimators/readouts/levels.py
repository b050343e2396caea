"""A random effect for each level of a category that has too many for an indicator each.

The particles see such levels through a short hashed code, and a batch has too few rows of any one
to learn its effect from. A random effect shrinks each level's mean as target encoding does, but it
is fitted with the rest of the model, so no row's target leaks into its own input.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np

from fourierswarm.records import Shape, record


@record("level effects")
class Levels(NamedTuple):
    """Each feature is its `height` in the encoded rows that hold its code, and 0 elsewhere."""

    codes: Annotated[np.ndarray, Shape("levels width")]
    heights: Annotated[np.ndarray, Shape("levels")]

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, categories: list[np.ndarray]) -> Self:
        """For rows `x` with outputs `y`. Each of the `categories` marks its encoded columns."""
        codes: list[np.ndarray] = [x[:0]]
        variances: list[np.ndarray] = [np.empty(0)]
        counts: list[np.ndarray] = [np.empty(0)]
        for is_own in categories:
            is_known = x[:, is_own].any(axis=1)
            if not is_known.any():
                continue
            own, labels = np.unique(x[is_known] * is_own, axis=0, return_inverse=True)
            codes.append(own)
            variances.append(np.full(len(own), intraclass_correlation(y[is_known], labels)))
            counts.append(np.bincount(labels))
        variance = 2 * np.concatenate(variances)  # beside the Laplace kernel's 1
        gains = variance * np.concatenate(counts)
        kept = np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains), 2048)]  # for cost
        return cls(np.concatenate(codes)[kept], np.sqrt(variance[kept]).astype(np.float32))

    def features(self, x: np.ndarray) -> np.ndarray:
        # Codes have length one, and two different ones' product is at most 30/32.
        return (x @ self.codes.T > 0.97) * self.heights


def intraclass_correlation(y: np.ndarray, labels: np.ndarray) -> float:
    """The correlation of the outputs of two rows that have one label; 0 if it is negative."""
    y = y - y.mean(axis=0, dtype=np.float64)
    sums = np.array([np.bincount(labels, output) for output in y.T])
    n_pairs, squares = np.sum(np.bincount(labels) ** 2) - len(y), np.sum(y**2)
    if n_pairs == 0 or squares == 0:
        return 0.0
    covariance = (np.sum(sums**2) - squares) / n_pairs
    return float(np.clip(covariance / (squares / len(y)), 0, 1))
