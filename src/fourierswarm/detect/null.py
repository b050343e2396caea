"""Null distributions: from sums by block to t statistics, observed and resampled."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import sparse

from fourierswarm.core.bases import sample_rows
from fourierswarm.data.encoder import Encoded
from fourierswarm.detect.blocks import BlockLayout
from fourierswarm.detect.pooling import Pooled

Features = Callable[[Encoded], np.ndarray]

_MIN_ERROR = 1e-5  # a feature that varies less is constant, but for rounding


class Null(Protocol):
    """A null distribution. No p-value under `min_pvalue` can be trusted to it."""

    min_pvalue: float

    def statistics(self, sums: np.ndarray, features: Features) -> np.ndarray:
        """From the blocks' `sums` of these `features`, each one's excess on the first side.

        It is in standard errors, and has the shape (1 + resamples, M), the observed row first.
        """


def null_distribution(
    pooled: Pooled,
    blocks: np.ndarray,
    layout: BlockLayout,
    weights: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Null:
    """The one that suits the rows, whose `blocks` have these total `weights`."""
    if pooled.weights is None:
        return Permutations(layout, weights, count, rng)
    return SignFlips(pooled, blocks, layout, weights, count, rng)


class Permutations:
    """The blocks' true sides, then `count` random permutations of them within the strata."""

    def __init__(
        self, layout: BlockLayout, weights: np.ndarray, count: int, rng: np.random.Generator
    ) -> None:
        mirrored = 2 if 2 * layout.first.sum() == len(layout) else 1  # swapped sides give the same
        self.min_pvalue = max(mirrored / layout.n_arrangements(), 1 / (count + 1))
        first, self.stratum = layout.first, layout.stratum
        shuffled = np.argsort(self.stratum + rng.random((count, len(layout))), axis=1)
        sides = np.empty((count + 1, len(layout)), bool)
        sides[0], sides[1:, np.argsort(self.stratum, kind="stable")] = first, first[shuffled]
        share = first.mean()
        self.sign = 1 if share <= 0.5 else -1  # sums over the smaller side say the same, for less
        sides = sides if self.sign > 0 else ~sides
        sparse_share = 0.05  # with fewer blocks on one side, a sparse product is the faster
        rare = min(share, 1 - share) < sparse_share
        self.sides = sparse.csr_array(sides, dtype=np.float32) if rare else sides.astype(np.float32)

        self.to_means = layout.size / layout.size.max() / np.maximum(weights, 1)
        sizes, firsts = np.bincount(self.stratum), np.bincount(self.stratum, first)
        entries = 1 / sizes[self.stratum], (self.stratum, np.arange(len(layout)))
        self.averaging = sparse.csr_array(entries, dtype=np.float32)
        variance_factors = firsts * (sizes - firsts) / np.maximum(sizes * (sizes - 1), 1)
        self.variance_factors = variance_factors[self.stratum].astype(np.float32)

    def statistics(self, sums: np.ndarray, features: Features | None = None) -> np.ndarray:
        means = (sums * self.to_means[:, None]).astype(np.float32)
        centred = means - (self.averaging @ means)[self.stratum]
        squares = centred**2
        # The last term, like a continuity correction, keeps a feature of a few rows in bounds.
        error = np.sqrt(self.variance_factors @ squares + squares.max(axis=0) / 4)
        varies = squares.max(axis=0) > _MIN_ERROR**2
        return self.sides @ (
            centred * (self.sign * varies / np.maximum(error, _MIN_ERROR)).astype(np.float32)
        )


class SignFlips:
    """A wild bootstrap, for weighted blocks, which are independent but not exchangeable.

    The difference of the weighted means is a sum of one residual for each cluster of blocks. Under
    the null hypothesis each has mean zero, and its sign is drawn at random. Heavy rows are rare,
    so a sample can lack them just where a feature is large: one pseudo-row stands for them in the
    resamples, and not in the observed sum.
    """

    def __init__(
        self,
        pooled: Pooled,
        blocks: np.ndarray,
        layout: BlockLayout,
        weights: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        assert pooled.weights is not None
        totals = np.where(layout.first, weights[layout.first].sum(), weights[~layout.first].sum())
        shares, clusters = weights / totals, layout.clusters()
        entries = np.where(layout.first, 1, -1) / totals, (clusters, np.arange(len(layout)))
        self.contrast, self.weights = sparse.csr_array(entries), weights
        # The common mean counts each side by its effective number of blocks.
        squares = np.bincount(layout.first, shares**2)
        self.to_mean = squares[::-1][layout.first.astype(int)] / squares.sum() / totals
        pseudo_row = 0.5  # its weight, as a share of the heaviest row's; by trial on skewed weights
        self.pseudo_share = pseudo_row * np.abs(pooled.weights / totals[blocks]).max()

        reference_rows = 4096  # enough to regress the features on the covariates
        rows = sample_rows(len(pooled.rows), reference_rows, rng)
        self.reference, self.basis = pooled.rows[rows], pooled.basis[rows]
        root = np.sqrt(np.abs(pooled.weights[rows]))
        self.to_coefficients = np.linalg.pinv(self.basis * root[:, None], 1e-4) * root
        summing = sparse.csr_array((pooled.weights, (blocks, np.arange(len(blocks)))))
        self.basis_sums = np.zeros((len(layout), self.basis.shape[1]))
        self.basis_sums[: summing.shape[0]] = summing @ pooled.basis
        self.basis_sums[:, 0] = weights  # streamed blocks have the constant alone

        n_clusters = clusters.max() + 1
        # A side that is worth only a few blocks can show no more than so many coins can.
        self.min_pvalue = max(0.5 ** min(n_clusters - 1, 1 / squares.max()), 1 / (count + 1))
        self.signs = rng.choice(np.array([-1, 1], np.float32), (count + 1, n_clusters + 1))
        # Residuals are smaller than errors, by the degrees of freedom that the regression took.
        n_fitted = np.linalg.matrix_rank(self.basis, rtol=1e-4) - 1
        self.signs /= np.float32(max(1 - n_fitted / (pooled.group.max() + 1), 0.25) ** 0.5)
        self.signs[0] = np.append(np.ones(n_clusters), 0)

    def statistics(self, sums: np.ndarray, features: Features) -> np.ndarray:
        values = features(self.reference).astype(np.float32)
        coefficients = self.to_coefficients.astype(np.float32) @ values
        extremes = np.abs(values - self.basis @ coefficients).max(axis=0)
        min_residual = 0.05  # of a feature's range; well above the error of the fused loop's sines
        # A feature that follows from the covariates leaves only numerical errors, which are not
        # random, and would look significant beside so small a standard error.
        extremes = np.maximum(extremes, min_residual * np.ptp(values, axis=0))
        sums = sums - self.basis_sums @ coefficients
        residuals = self.contrast @ (sums - np.outer(self.weights, self.to_mean @ sums))
        residuals = np.vstack([residuals, self.pseudo_share * extremes])
        error = np.maximum(np.linalg.norm(residuals, axis=0), _MIN_ERROR * self.pseudo_share)
        return self.signs @ (residuals / error).astype(np.float32)


def pvalue(values: np.ndarray) -> float:
    """The share of the values that are at least the first, which is the observed one."""
    return float(np.mean(values >= values[0] - _tolerance(values)))


def pvalues(observed: np.ndarray, resampled: np.ndarray) -> np.ndarray:
    """The p-value of each observed value, against the same resampled ones."""
    if len(resampled) == 0 or not np.isfinite(resampled).all():
        return np.ones(len(observed))
    smaller = np.searchsorted(np.sort(resampled), observed - _tolerance(resampled))
    return (len(resampled) + 1 - smaller) / (len(resampled) + 1)


def counts_at_least(values: np.ndarray) -> np.ndarray:
    """For each value, how many are at least as large."""
    return len(values) - np.searchsorted(np.sort(values), values - _tolerance(values))


def _tolerance(values: np.ndarray) -> float:
    """Values that differ only by rounding are ties."""
    return 1e-5 * float(np.abs(np.median(values)) + np.std(values)) + 1e-9
