"""Null distributions: from sums by block to t statistics, observed and resampled."""

import numpy as np
from scipy import sparse

from fourierswarm.twosample.blocks import Design

_SPARSE_SHARE = 0.05  # with fewer blocks on one side, a sparse product is the faster


class Permutations:
    """The blocks' true sides, then `count` random permutations of them within the strata."""

    def __init__(self, design: Design, count: int, rng: np.random.Generator) -> None:
        first, self.stratum = design.first, design.stratum
        shuffled = np.argsort(self.stratum + rng.random((count, len(design))), axis=1)
        sides = np.empty((count + 1, len(design)), bool)
        sides[0], sides[1:, np.argsort(self.stratum, kind="stable")] = first, first[shuffled]
        share = first.mean()
        self.sign = 1 if share <= 0.5 else -1  # sums over the smaller side say the same, for less
        sides = sides if self.sign > 0 else ~sides
        rare = min(share, 1 - share) < _SPARSE_SHARE
        self.sides = sparse.csr_array(sides, dtype=np.float32) if rare else sides.astype(np.float32)

        self.size = design.size / design.size.max()
        sizes, firsts = np.bincount(self.stratum), np.bincount(self.stratum, first)
        entries = 1 / sizes[self.stratum], (self.stratum, np.arange(len(design)))
        self.averaging = sparse.csr_array(entries, dtype=np.float32)
        variance_factors = firsts * (sizes - firsts) / np.maximum(sizes * (sizes - 1), 1)
        self.variance_factors = variance_factors[self.stratum].astype(np.float32)

    def statistics(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each feature's excess on the first side, in standard errors: shape (count + 1, M).

        The error has a floor, like a continuity correction, so that a feature of a few rows cannot
        drown the others.
        """
        means = (sums * (self.size / np.maximum(weights, 1))[:, None]).astype(np.float32)
        centred = means - (self.averaging @ means)[self.stratum]
        squares = centred**2
        error = np.sqrt(self.variance_factors @ squares + squares.max(axis=0) / 4)
        return self.sides @ (centred * (self.sign / np.maximum(error, 1e-5)))


def pvalue(values: np.ndarray) -> float:
    """The share of the values that are at least the first, which is the observed one."""
    return float(np.mean(values >= values[0] - _tolerance(values)))


def counts_at_least(values: np.ndarray) -> np.ndarray:
    """For each value, how many are at least as large."""
    return len(values) - np.searchsorted(np.sort(values), values - _tolerance(values))


def _tolerance(values: np.ndarray) -> float:
    """Values that differ only by rounding are ties."""
    return 1e-5 * float(np.abs(np.median(values)) + np.std(values)) + 1e-9
