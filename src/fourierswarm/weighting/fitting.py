"""The ratio behind the weights: uncapped, on the part of the target that can be matched."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from fourierswarm.core.density_ratio import DensityRatio, fit_density_ratio
from fourierswarm.core.entropy_balancing import Sides
from fourierswarm.weighting.support import find_support


class Fitted(NamedTuple):
    """The `ratio`, and the share of the target that is `unmatched`.

    For each column, `lost` has the share that it marks, and `importances` its part in the ratio.
    Where nothing can be matched there is no ratio.
    """

    ratio: DensityRatio | None
    unmatched: float
    lost: np.ndarray
    importances: np.ndarray


def fit_ratio(
    rows: Sides, owners: np.ndarray, held_out: np.ndarray, rng: np.random.Generator
) -> Fitted:
    """`owners` has the column of each term."""
    cap, in_target = rows.default_cap, rows.in_target
    support = find_support(rows, owners, cap, rng)
    sample, target = rows.x[~in_target], rows.x[in_target]
    base, wanted = rows.shares[~in_target], (rows.shares * support.matched)[in_target]
    if wanted.sum() < 0.01:
        return Fitted(None, 1.0, support.lost, support.lost)

    def fit(cap: float) -> DensityRatio:
        return fit_density_ratio(
            sample,
            target,
            rng,
            source_weights=base,
            target_weights=wanted,
            cap=cap,
            undersmooth=math.isinf(cap),
            held_out=held_out,
        )

    ratio, beyond_cap = fit(math.inf), 0.0
    # Boxes miss a slanted edge, which shows as weights over the cap. An excess that is within the
    # sampling error of a mean is worth matching, for the bias that it removes.
    if base @ np.maximum(ratio.weights(sample) - cap, 0) > 2 / cap:
        ratio = fit(cap)
        beyond_cap = float(wanted @ (1 - ratio.matched(target)))

    # Far from the fitted rows the ratio is a guess, so no other row gets more than they did.
    ratio = replace(ratio, cap=float(ratio.weights(sample[base > 0]).max()))
    importances = _importances(ratio, rows, owners, rng)
    unmatched = float(rows.shares[in_target] @ (1 - support.matched[in_target])) + beyond_cap
    lost = support.lost + beyond_cap * importances / importances.max()
    return Fitted(ratio if unmatched < 0.99 else None, unmatched, lost, importances)


def _importances(
    ratio: DensityRatio, rows: Sides, owners: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each column's share in how the weights vary, by a forest that predicts them.

    The ratio's own coefficients would mislead: those of related columns are large, and cancel.
    """
    x = rows.some(~rows.in_target, 2000, rng).x
    forest = ExtraTreesRegressor(10, max_leaf_nodes=64, min_samples_leaf=5, random_state=0)
    forest.fit(x, np.sqrt(ratio.weights(x)))
    shares = np.bincount(owners, forest.feature_importances_ + 1e-12)
    return shares / shares.sum()


def corrected(ratio: DensityRatio, rows: Sides, shortfall: np.ndarray) -> DensityRatio:
    """After one Newton step in the linear terms, which adds the `shortfall` to their means."""
    x = rows.x[~rows.in_target]
    weights = rows.shares[~rows.in_target] * ratio.weights(x)
    centred = (x - np.average(x, axis=0, weights=weights)) * np.sqrt(weights[:, None])
    # The ridge leaves alone what hardly varies in the sample, which no step could change.
    step = np.linalg.solve(centred.T @ centred + 1e-3 * np.eye(x.shape[1]), shortfall)
    change = np.zeros_like(ratio.coefficients)
    change[0], change[1 : 1 + len(step)] = -np.average(x @ step, weights=weights), step
    return replace(ratio, coefficients=ratio.coefficients + change)
