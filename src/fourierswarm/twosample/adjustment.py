"""Comparing rows that are alike in some covariates, by overlap weights.

The covariates' density ratio gives each row its chance of being on the other side, and that is its
weight (Li, Morgan and Zaslavsky's overlap weights). The test also regresses each feature on a basis
of the covariates, so it errs only as far as the ratio and the basis both miss.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from fourierswarm._notes import listed, notify
from fourierswarm.core.backends import fused
from fourierswarm.core.density_ratio import DensityRatio, fit_density_ratio
from fourierswarm.core.scaling import two_valued
from fourierswarm.data.encoder import Encoded
from fourierswarm.detect.blocks import group_sizes
from fourierswarm.detect.pooling import Pooled
from fourierswarm.stats.weights import effective_rows

MAX_ROWS = 50_000  # on each side; with more, the basis's own error would be significant


def adjusted(pooled: Pooled, covariates: Encoded, rng: np.random.Generator) -> Pooled | None:
    """The rows with overlap weights and their basis. None if the sides do not overlap."""
    names = listed([repr(column.name) for column in covariates.encoder.columns])
    notify(f"adjusting for {names} makes the p-values approximate")
    pooled = pooled.thinned(MAX_ROWS, rng)
    first, weights = pooled.first, _starting_weights(pooled)
    z, n_groups = covariates[pooled.order].matrix, pooled.group.max() + 1
    ratio = fit_density_ratio(
        z[first],
        z[~first],
        rng,
        source_weights=weights[first],
        target_weights=weights[~first],
        cap=1.0,
        held_out=(rng.random(n_groups) < 0.3)[pooled.group],
    )
    # The overlapping coefficient: the mass that the covariates' two distributions share.
    overlap = np.average(ratio.weights(z[first]), weights=weights[first])
    log_odds = ratio(z) + np.log(weights[~first].sum() / weights[first].sum())
    weights = weights * expit(np.where(first, log_odds, -log_odds))
    if weights[first].sum() < 5:  # the equal of ten matched rows
        notify(f"a and b overlap too little in {names} to be compared")
        return None
    if overlap < 0.3:
        notify(f"a and b overlap little in {names}: the verdict rests on {overlap:.0%} of the rows")
    return replace(pooled, weights=weights, basis=_basis(z, first, n_groups, ratio))


def _starting_weights(pooled: Pooled) -> np.ndarray:
    """The user's weights, or those that count each group once; scaled to count effective rows."""
    sizes = group_sizes(pooled.first, pooled.group)[(~pooled.first).astype(int), pooled.group]
    weights = 1 / sizes if pooled.weights is None else pooled.weights.copy()
    if (weights < 0).any():
        raise ValueError("adjust does not go with negative weights")
    for side in (pooled.first, ~pooled.first):
        total = weights[side].sum()
        weights[side] *= effective_rows(total, np.sum(weights[side] ** 2)) / total
    return weights


def _basis(z: np.ndarray, first: np.ndarray, n_groups: int, ratio: DensityRatio) -> np.ndarray:
    """A constant, the covariates, splines, the ratio and its chief particles, and a tree's leaves.

    The tree finds sharp thresholds.
    """
    from sklearn.tree import DecisionTreeClassifier

    parts = [np.ones((len(z), 1), np.float32), z]
    each = (n_groups // 10 - z.shape[1]) // 3  # of each kind, for ten groups to a function
    if z.shape[1] == 0 or each < 2:
        return np.hstack(parts)
    numbers = z[:, ~two_valued(z)].T
    for x in numbers:
        count = min(each // len(numbers), 12)
        knots = np.unique(np.quantile(x, (np.arange(count) + 0.5) / max(count, 1)))
        parts.append(np.maximum(x[:, None] - knots.astype(np.float32), 0))
    parts.append(ratio(z)[:, None].astype(np.float32))
    if z.shape[1] > 1:
        chief = ratio.frequencies[np.argsort(-ratio.amplitudes)[: min(each // 2, 16)]]
        parts.append(fused.features(z, chief) * np.float32(len(chief) ** 0.5))
    tree = DecisionTreeClassifier(
        max_leaf_nodes=min(each, 12), min_samples_leaf=0.02, random_state=0
    )
    leaf = tree.fit(z, first).apply(z)
    return np.hstack([*parts, leaf[:, None] == np.unique(leaf)])
