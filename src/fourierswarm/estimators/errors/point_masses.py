"""The chance that a target lies exactly at its floor or its cap, as a claim of 0 does."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from sklearn.isotonic import IsotonicRegression

from fourierswarm.estimators.encoding.outputs import Standardised
from fourierswarm.estimators.rows.split import Batch
from fourierswarm.records import Shape, record


@record("point masses")
class PointMasses(NamedTuple):
    """The `chances` of the two bounds, on a `grid` of each target's prediction."""

    grid: Annotated[np.ndarray, Shape("points targets")]
    chances: Annotated[np.ndarray, Shape("2 points targets")]

    @classmethod
    def fit(cls, scores: np.ndarray, rows: Batch, targets: Standardised) -> Self | None:
        """From `rows` and their left-out `scores`. None if no target is ever at a bound."""
        is_at_bound = targets.is_at_bounds(rows.y)
        if not is_at_bound.any():
            return None
        scores = scores[:, : targets.n_targets].astype(np.float64)
        even = np.linspace(scores.min(axis=0), scores.max(axis=0), 64)
        grid = np.sort([*even, *np.quantile(scores, np.linspace(0, 1, 64), axis=0)], axis=0)
        chances = np.zeros((2, *grid.shape))
        for bound, target in np.argwhere(is_at_bound.any(axis=1)):
            curve = IsotonicRegression(increasing=bool(bound), out_of_bounds="clip")
            curve.fit(scores[:, target], is_at_bound[bound, :, target], rows.weights)
            chances[bound, :, target] = curve.predict(grid[:, target])
        return cls(grid, chances)

    def applied(
        self, quantiles: np.ndarray, levels: np.ndarray, scores: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray:
        """`quantiles` of shape (levels, n, targets), with a bound wherever its mass holds them."""
        quantiles, levels = quantiles.copy(), levels[:, None]
        for target, (low, high) in enumerate(bounds.T):
            own, at = quantiles[..., target], (scores[:, target], self.grid[:, target])
            at_low, at_high = (np.interp(*at, chances) for chances in self.chances[..., target])
            np.minimum(own, low, out=own, where=levels < at_low)
            np.maximum(own, high, out=own, where=1 - levels < at_high)
        return quantiles
