"""A kernel for rough targets, its features, and functions in their span.

A few thousand Fourier features cannot represent a kernel with a cusp. This one is

    K(x, x') = exp(−‖(x − x') M‖) + variance · additive(x)·additive(x') + levels(x)·levels(x'),

a Laplace kernel whose metric ``M Mᵀ`` is the second moment of the learned frequencies, plus
kernels on single columns and on the levels of large categories. The Laplace part has Nyström
features. Their centres are saved, so each is a mean of several people and never a row.
"""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular
from sklearn.utils.extmath import randomized_svd

from fourierswarm._compiled import compiled
from fourierswarm.core import bases, shared
from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.threads import ordered_map
from fourierswarm.data.privacy import People
from fourierswarm.estimators.readouts.additive import Additive
from fourierswarm.estimators.readouts.centres import pooled_centres, with_satellites
from fourierswarm.estimators.readouts.levels import Levels
from fourierswarm.records import Shape, record


@record("rough readout")
class RoughReadout(NamedTuple):
    """Predicts ``exp(−‖x M − centres‖) @ duals + [additive, levels](x) @ weights + intercept``."""

    metric: Annotated[np.ndarray, Shape("width rank")]
    centres: Annotated[np.ndarray, Shape("centres rank")]
    duals: Annotated[np.ndarray, Shape("centres functions")]
    weights: Annotated[np.ndarray, Shape("weights functions")]
    intercept: Annotated[np.ndarray, Shape("functions")]
    additive: Additive
    levels: Levels

    def predict(self, x: np.ndarray) -> np.ndarray:
        by_term, by_level = np.split(self.weights, [len(self.additive.means)])
        linear = self.additive.weighted_sum(x, by_term) + self.levels.features(x) @ by_level
        return _laplace(x @ self.metric, self.centres, self.duals) + linear + self.intercept

    def scaled(self, factors: np.ndarray) -> Self:
        """The readout with each output multiplied by its factor."""
        return self._replace(
            duals=self.duals * factors,
            weights=self.weights * factors,
            intercept=self.intercept * factors,
        )


class RoughFeatures(NamedTuple):
    """Their inner products are the kernel above. `factor` is that of the centres' Gram matrix."""

    metric: np.ndarray
    centres: np.ndarray
    factor: np.ndarray
    additive: Additive
    variance: float
    levels: Levels

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        people: People,
        labels: np.ndarray,
        frequencies: np.ndarray,
        shares: np.ndarray,
        variance: float,
        levels: Levels,
    ) -> Self:
        """For rows `x` in random order. The columns have these `shares` of the `variance`."""
        mixed = frequencies[~shared.on_axis(frequencies)[:, 0]]
        mixed = mixed if len(mixed) else frequencies
        rank = min(*mixed.shape, 128)  # the learned frequencies seldom fill more directions
        _, lengths, directions = randomized_svd(mixed, rank, n_iter=2, random_state=0)
        metric = directions.T * lengths
        metric /= np.median(bases.nonzero_distances(x[:256] @ metric))
        # More centres cost time, and repay it where there are many borders between classes.
        most = 4200 if labels.max() > 1 else 1600
        centres = with_satellites(pooled_centres(x @ metric, people, labels), most)
        # The shift keeps centres that nearly coincide from magnifying float32's rounding.
        gram = _laplace(centres, centres).astype(np.float64) + 1e-4 * np.eye(len(centres))
        factor = cholesky(gram, overwrite_a=True).astype(np.float32)
        return cls(metric, centres, factor, Additive.fit(x, people, shares), variance, levels)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """In float32."""
        values = _laplace(x @ self.metric, self.centres)
        if values.size:
            values = blas.strsm(1.0, self.factor, values.T, trans_a=True, overwrite_b=True).T
        linear = self.variance**0.5 * self.additive.features(x), self.levels.features(x)
        return np.hstack([values, *linear], dtype=np.float32)

    def readout(self, weights: np.ndarray, intercept: np.ndarray) -> RoughReadout:
        """The function ``features @ weights + intercept``."""
        own, linear = np.split(weights.astype(np.float64), [len(self.centres)])
        linear[: len(self.additive.means)] *= self.variance**0.5
        duals = solve_triangular(self.factor.astype(np.float64), own)
        return RoughReadout(
            self.metric, self.centres, duals, linear, intercept, self.additive, self.levels
        )


def _laplace(
    points: np.ndarray, centres: np.ndarray, duals: np.ndarray | None = None
) -> np.ndarray:
    """``exp(−‖point − centre‖)`` in float32, or else its product with the `duals`.

    The work is in float64, since the root would magnify float32's rounding near 0.
    """
    points, centres = points.astype(np.float64), centres.astype(np.float64)
    by_centre = np.vstack([-2 * centres.T, np.sum(centres**2, axis=1), np.ones(len(centres))])
    by_point = np.column_stack([points, np.ones(len(points)), np.sum(points**2, axis=1)])

    def block(rows: slice) -> np.ndarray:
        values = by_point[rows] @ by_centre
        _decay(values.ravel())
        return values.astype(np.float32) if duals is None else values @ duals

    return np.concatenate(list(ordered_map(block, chunk_slices(len(points), 32))))  # in the cache


@compiled()
def _decay(squares: np.ndarray) -> None:
    """Replace each value by ``exp(−√value)``, right to 1e-11.

    It takes the 64th power of a short series, which vectorises where a call of exp would not.
    """
    for k in range(len(squares)):
        t = min(math.sqrt(abs(squares[k])), 32.0) * (-1 / 64)
        value = 1 + t * (
            1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720)))))
        )
        for _ in range(6):
            value *= value
        squares[k] = value
