"""The ratio behind the weights: uncapped, on the part of the target that can be matched."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from fourierswarm.core.density_ratio import DensityRatio, fit_density_ratio
from fourierswarm.core.entropy_balancing import Sides
from fourierswarm.weighting.support import find_support


class MatchedRatio(NamedTuple):
    """The `ratio`, and the share of the target that is `unmatched`.

    For each column, `lost` has the share that it marks, and `importances` its part in the ratio.
    Where nothing can be matched there is no ratio.
    """

    ratio: DensityRatio | None
    unmatched: float
    lost: np.ndarray
    importances: np.ndarray


def fit_ratio(
    rows: Sides, owners: np.ndarray, n_plain: int, held_out: np.ndarray, rng: np.random.Generator
) -> MatchedRatio:
    """`owners` has the column of each term. The last `n_plain` terms repeat earlier ones."""
    cap, in_target, n_distinct = rows.default_cap, rows.in_target, len(owners) - n_plain
    matched, unmatched, lost = find_support(
        rows._replace(x=rows.x[:, :n_distinct]), owners[:n_distinct], rng
    )
    sample, target = rows.x[~in_target], rows.x[in_target]
    base, wanted = rows.shares[~in_target], (rows.shares * matched)[in_target]
    if wanted.sum() < 0.01:
        return MatchedRatio(None, 1.0, lost, lost)
    fit = partial(
        fit_density_ratio,
        sample,
        target,
        rng,
        source_weights=base,
        n_linear=n_plain,
        held_out=held_out,
    )

    def lose(share: float, ratio: DensityRatio) -> tuple[float, np.ndarray]:
        importances = _importances(ratio, rows, owners, rng)
        return unmatched + share, lost + share * importances / importances.max()

    # Boxes miss a slanted edge. It shows as more of the target beyond the sample's last row, in the
    # order of a smooth ratio, than a thin tail would leave there.
    smooth = fit(target_weights=wanted, n_fixed=32, n_rounds=0)
    of_sample, of_target = smooth(sample[base > 0]), smooth(target)
    if smooth.gain > 0 and wanted @ (of_target > of_sample.max()) > 5 / cap:
        is_beyond = of_target > np.quantile(of_sample, 0.998)
        unmatched, lost = lose(wanted @ is_beyond, smooth)
        wanted = wanted * ~is_beyond
    if wanted.sum() < 0.01:
        return MatchedRatio(None, 1.0, lost, lost)

    # An excess over the cap that is within the sampling error of a mean is worth matching, for the
    # bias that it removes. A larger one would rest on a few huge weights.
    for undersmooth in (True, False):
        ratio = fit(target_weights=wanted, cap=math.inf, undersmooth=undersmooth)
        if base @ np.maximum(ratio.weights(sample) - cap, 0) <= 1 / cap:
            break
    else:
        ratio = fit(target_weights=wanted)
        unmatched, lost = lose(wanted @ (1 - ratio.matched(target)), ratio)
    # Far from the fitted rows the ratio is a guess, so no other row gets more than they did.
    ratio = replace(ratio, cap=float(ratio.weights(sample[base > 0]).max()))
    return MatchedRatio(ratio, float(unmatched), lost, _importances(ratio, rows, owners, rng))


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
