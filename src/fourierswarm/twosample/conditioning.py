"""Changed columns that need no blame, because they differ only through others.

If b has fewer young people, its incomes differ too, but not among rows of one age. That is tested
by the generalised covariance measure (Shah and Peters): regress both the side and a column's
features on the culprits so far, and see whether the two residuals still covary.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from fourierswarm.detect.pooling import Pooled
from fourierswarm.stats.bins import bins


class Explanation(NamedTuple):
    """The culprits that account for a column; and, if there is one, whether the reverse holds."""

    culprits: list[int]
    is_mutual: bool


def explanations(
    pooled: Pooled, ranked: Sequence[int], exempt: Collection[int], rng: np.random.Generator
) -> dict[int, Explanation]:
    """Those of the `ranked` columns, but for the `exempt`, that earlier ones account for."""
    owners = pooled.rows.encoder.owners
    ranked = [k for k in ranked if np.count_nonzero(owners == k) == 1]  # no texts or vectors
    if len(ranked) < 2:
        return {}
    max_rows = 10_000  # on each side; a change that takes more rows to see stays a culprit
    pooled = pooled.thinned(max_rows, rng)
    features = {k: _features(pooled, k) for k in ranked}
    baseline = _Conditioning(pooled, [])

    def given(*columns: int) -> _Conditioning:
        return _Conditioning(pooled, [features[k] for k in columns])

    conditions: list[int] = []
    found: dict[int, Explanation] = {}
    max_conditions = 5  # the regression's cost grows with the square of this
    for place, culprit in enumerate(ranked[:-1]):
        if culprit in found or len(conditions) == max_conditions:
            continue
        alone = given(culprit)
        together = given(*conditions, culprit) if conditions else alone
        if not together.overlaps(baseline):
            continue
        conditions.append(culprit)
        for k in ranked[place + 1 :]:
            if k in found or k in exempt or not together.explains(features[k], baseline):
                continue
            if alone.explains(features[k], baseline):
                found[k] = Explanation([culprit], given(k).explains(features[culprit], baseline))
            else:
                found[k] = Explanation(conditions.copy(), is_mutual=False)
    return found


class _Conditioning:
    """Weighted least squares on the study's covariates and on some columns' features."""

    def __init__(self, pooled: Pooled, conditions: list[np.ndarray]) -> None:
        first, weights = pooled.first, pooled.row_weights
        weights = weights / np.where(first, weights[first].sum(), weights[~first].sum())
        self.basis = np.hstack([pooled.basis, *conditions], dtype=np.float64)
        weighted = self.basis.T * weights
        self.to_coefficients = (
            np.linalg.pinv(weighted @ self.basis, 1e-8, hermitian=True) @ weighted
        )
        side = self._residuals(first * 1.0)
        self.side_variance = weights @ side**2
        self.summing = sparse.csr_array((weights * side, (pooled.group, np.arange(len(pooled)))))

    def overlaps(self, baseline: "_Conditioning") -> bool:
        """Whether rows that are alike in the conditions still occur on both sides."""
        min_overlap = 0.2  # of the side's variance; with less left, nothing could be significant
        return self.side_variance > min_overlap * baseline.side_variance > 0

    def explains(self, features: np.ndarray, baseline: "_Conditioning") -> bool:
        """Whether the features differ under the `baseline`, and no longer do here."""
        if not self.overlaps(baseline):
            return False
        (before, t_before), (after, t_after) = (r.differences(features) for r in (baseline, self))
        clearest = t_before.argmax()
        significance = 0.01
        is_significant = t_after > -ndtri(significance / 2 / len(t_after))
        # Of its largest difference: the regression's own error can leave this much.
        negligible = 0.15
        remains = is_significant & (after > negligible * before.max())
        min_t = 3  # a difference must be clear before it can be seen to shrink
        max_left = 0.5  # of a column's clearest difference, once it is explained
        has_shrunk = t_before[clearest] > min_t and after[clearest] < max_left * before[clearest]
        return bool(has_shrunk and not remains.any())

    def differences(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far apart the sides' means are, and that in standard errors."""
        products = self.summing @ self._residuals(features)
        covariances = np.abs(products.sum(axis=0))
        errors = np.linalg.norm(products, axis=0) + 1e-12
        return covariances / self.side_variance, covariances / errors

    def _residuals(self, values: np.ndarray) -> np.ndarray:
        return values - self.basis @ (self.to_coefficients @ values)


def _features(pooled: Pooled, column: int) -> np.ndarray:
    """Standardised indicators of bins; for a number, also two moments and how often it repeats."""
    encoder = pooled.rows.encoder
    values = pooled.rows.cells[:, np.argmax(encoder.owners == column)]
    common_share = 0.01  # a value that has this share of the rows gets an indicator
    n_bins = 8
    bin_ = bins(values, n_bins, max(common_share * len(values), 5))
    features = (bin_[:, None] == np.unique(bin_)).astype(np.float64)
    if not encoder.columns[column].is_category:
        _, rank, counts = np.unique(values, return_inverse=True, return_counts=True)
        scores = np.nan_to_num(values)
        features = np.column_stack([features, scores, scores**2, np.log(counts[rank])])
    return (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
