"""Comparing rows that are alike in some covariates, by overlap weights.

A logistic regression on a flexible basis of the covariates gives each row its chance of being on
the other side, and that is its weight. The weighted sides then have equal means of every basis
function (Li, Morgan and Zaslavsky's overlap weights). The test also regresses each feature on the
basis, so it errs only as far as the basis misses both the selection and the features.
"""

import warnings
from dataclasses import replace

import numpy as np

from fourierswarm._notes import listed, notify
from fourierswarm.core.backends import fused
from fourierswarm.core.scaling import two_valued
from fourierswarm.data.encoder import Encoded
from fourierswarm.detect.blocks import group_sizes
from fourierswarm.detect.pooling import Pooled
from fourierswarm.stats.weights import effective_rows

MAX_ROWS = 50_000  # on each side; with more, the basis's own error would be significant
_GROUPS_PER_FUNCTION = 10  # the usual rule for a regression
_MAX_KNOTS = 12
_MAX_PARTICLES = 16  # for the covariates' interactions
_MAX_LEAVES = 12  # of the tree that finds sharp thresholds
_INVERSE_PENALTY = 100  # weak, so that the balance is nearly exact
_LOW_OVERLAP = 0.3  # below this share, the verdict is about a minority of the rows
_MIN_MATCHED_ROWS = 10  # with fewer there is no test


def adjusted(pooled: Pooled, covariates: Encoded, rng: np.random.Generator) -> Pooled | None:
    """The rows with overlap weights and their basis. None if the sides do not overlap."""
    from sklearn.linear_model import LogisticRegression

    names = listed([repr(column.name) for column in covariates.encoder.columns])
    notify(f"adjusting for {names} makes the p-values approximate")
    pooled = pooled.thinned(MAX_ROWS, rng)
    first, weights = pooled.first, _starting_weights(pooled)
    basis = _basis(covariates[pooled.order].matrix, first, pooled.group.max() + 1, rng)
    model = LogisticRegression(C=_INVERSE_PENALTY, solver="newton-cholesky")
    with warnings.catch_warnings(action="ignore"):  # sides with no overlap never converge
        chance = model.fit(basis, first, weights).predict_proba(basis.astype(np.float64))[:, 1]

    # The overlapping coefficient: the mass that the covariates' two distributions share.
    ratio = (chance + 1e-12) / (1 - chance + 1e-12) * weights[~first].sum() / weights[first].sum()
    overlap = np.average(np.minimum(1 / ratio[first], 1), weights=weights[first])
    weights = weights * np.where(first, 1 - chance, chance)
    if weights[first].sum() < _MIN_MATCHED_ROWS / 2:
        text = f"a and b overlap too little in {names} to be compared"
        notify(text)
        return None
    if overlap < _LOW_OVERLAP:
        text = f"a and b overlap little in {names}: the verdict rests on {overlap:.0%} of the rows"
        notify(text)
    return replace(pooled, weights=weights, basis=basis)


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


def _basis(z: np.ndarray, first: np.ndarray, n_groups: int, rng: np.random.Generator) -> np.ndarray:
    """A constant, the covariates, linear splines, interactions, and a small tree's leaves."""
    from sklearn.tree import DecisionTreeClassifier

    parts = [np.ones((len(z), 1), np.float32), z]
    each = (n_groups // _GROUPS_PER_FUNCTION - z.shape[1]) // 3  # functions of each further kind
    if z.shape[1] == 0 or each < 2:
        return np.hstack(parts)
    numbers = z[:, ~two_valued(z)].T
    for x in numbers:
        count = min(each // len(numbers), _MAX_KNOTS)
        knots = np.unique(np.quantile(x, (np.arange(count) + 0.5) / max(count, 1)))
        parts.append(np.maximum(x[:, None] - knots.astype(np.float32), 0))
    if z.shape[1] > 1:
        count = min(each // 2, _MAX_PARTICLES)
        frequencies = rng.standard_normal((count, z.shape[1])) / z.var(axis=0).sum() ** 0.5
        parts.append(fused.features(z, frequencies) * np.float32(count**0.5))
    leaves = min(each, _MAX_LEAVES)
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, min_samples_leaf=0.02, random_state=0)
    leaf = tree.fit(z, first).apply(z)
    return np.hstack([*parts, leaf[:, None] == np.unique(leaf)])
