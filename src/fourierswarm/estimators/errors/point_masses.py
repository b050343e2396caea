"""The chance that a target lies exactly at its floor or its cap, as a claim of 0 does."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from fourierswarm.estimators.encoding.outputs import Standardised
from fourierswarm.estimators.rows.split import Batch
from fourierswarm.records import Shape, record


@record("point masses")
class PointMasses(NamedTuple):
    """In bins of each target's prediction: their `centres`, and the `chances` of the two bounds."""

    centres: Annotated[np.ndarray, Shape("bins targets")]
    chances: Annotated[np.ndarray, Shape("2 bins targets")]

    @classmethod
    def fit(cls, scores: np.ndarray, rows: Batch, targets: Standardised) -> Self | None:
        """From `rows` and their left-out `scores`. None if no target is ever at a bound."""
        is_at_bound = targets.is_at_bounds(rows.y)
        if not is_at_bound.any():
            return None
        scores = scores[:, : targets.n_targets]
        order, own = scores.argsort(axis=0), np.arange(targets.n_targets)
        bins = np.array_split(order, np.clip(len(order) // 100, 1, 16))  # to tell 5% from none
        chances = [
            np.sum(is_at_bound[:, members, own] * rows.weights[members], axis=1)
            / rows.weights[members].sum(axis=0)
            for members in bins
        ]
        centres = [scores[members, own].mean(axis=0) for members in bins]
        return cls(np.array(centres), np.stack(chances, axis=1))

    def applied(
        self, quantiles: np.ndarray, levels: np.ndarray, scores: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray:
        """`quantiles` of shape (levels, n, targets), with a bound wherever its mass holds them."""
        quantiles, levels = quantiles.copy(), levels[:, None]
        for target, (low, high) in enumerate(bounds.T):
            own, at = quantiles[..., target], (scores[:, target], self.centres[:, target])
            at_low, at_high = (np.interp(*at, chances) for chances in self.chances[..., target])
            np.minimum(own, low, out=own, where=levels < at_low)
            np.maximum(own, high, out=own, where=1 - levels < at_high)
        return quantiles
