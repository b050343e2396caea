"""An exact kernel for rough targets, and functions in its span.

A few thousand Fourier features cannot represent a kernel with a cusp. This one is

    K(x, x') = exp(−‖(x − x') M‖) + variance · additive(x)·additive(x')
               + levels(x)·levels(x') + 1,

a Laplace kernel whose metric ``M Mᵀ`` is the second moment of the learned frequencies, plus
kernels on single columns and on the levels of large categories.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.linalg import blas
from sklearn.utils.extmath import randomized_svd

from fourierswarm.core import bases, shared
from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.threads import ordered_map
from fourierswarm.estimators.parts import Shape
from fourierswarm.estimators.readouts.additive import Additive
from fourierswarm.estimators.readouts.levels import Levels

_MAX_RANK = 128  # directions of the metric; the learned frequencies seldom fill more
_PROBE_ROWS = 256  # enough to see the median distance
_BLOCK_ROWS = 32  # whose kernel values stay in the cache


class ExactReadout(NamedTuple):
    """Predicts ``exp(−‖x M − centres‖) @ duals + [additive, levels](x) @ weights + intercept``."""

    metric: Annotated[np.ndarray, Shape("width rank")]
    centres: Annotated[np.ndarray, Shape("rows rank")]
    duals: Annotated[np.ndarray, Shape("rows functions")]
    weights: Annotated[np.ndarray, Shape("weights functions")]
    intercept: Annotated[np.ndarray, Shape("functions")]
    additive: Additive
    levels: Levels

    def predict(self, x: np.ndarray) -> np.ndarray:
        points, laplace = x @ self.metric, _Laplace(self.centres)
        blocks = chunk_slices(len(x), _BLOCK_ROWS)
        sums = list(ordered_map(lambda block: laplace(points[block]) @ self.duals, blocks))
        z = np.hstack([self.additive.features(x), self.levels.features(x)])
        return np.concatenate(sums) + z @ self.weights + self.intercept

    def scaled(self, factors: np.ndarray) -> Self:
        """The readout with each output multiplied by its factor."""
        return self._replace(
            duals=self.duals * factors,
            weights=self.weights * factors,
            intercept=self.intercept * factors,
        )


class RoughKernel(NamedTuple):
    """The kernel above."""

    metric: np.ndarray
    additive: Additive
    variance: float
    levels: Levels

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        frequencies: np.ndarray,
        shares: np.ndarray,
        variance: float,
        levels: Levels,
    ) -> Self:
        """For rows `x` in random order. The columns have these `shares` of the `variance`."""
        mixed = frequencies[~shared.on_axis(frequencies)[:, 0]]
        mixed = mixed if len(mixed) else frequencies
        rank = min(*mixed.shape, _MAX_RANK)
        _, lengths, directions = randomized_svd(mixed, rank, n_iter=2, random_state=0)
        metric = directions.T * lengths
        metric /= np.median(bases.nonzero_distances(x[:_PROBE_ROWS] @ metric))
        return cls(metric, Additive.fit(x, shares), variance, levels)

    def gram(self, x: np.ndarray) -> np.ndarray:
        """The lower half of the Gram matrix, in float32 and Fortran order."""
        centres, gram = self._centres(x), np.zeros((len(x), len(x)), np.float32, order="F")
        laplace = _Laplace(centres)

        def fill(block: slice) -> None:
            gram.T[block, block.start :] = laplace(centres[block], block.start) + 1

        list(ordered_map(fill, chunk_slices(len(x), _BLOCK_ROWS)))
        for variance, z in self._linear_terms(x):
            if z.size:
                blas.ssyrk(variance, z.T, 1.0, gram, trans=True, lower=True, overwrite_c=True)
        return gram

    def readout(self, x: np.ndarray, duals: np.ndarray, offset: float = 0.0) -> ExactReadout:
        """The function ``K(·, x) @ duals + offset``."""
        terms = self._linear_terms(x)
        weights = np.vstack([variance * (z.T @ duals.astype(np.float64)) for variance, z in terms])
        intercept = duals.sum(axis=0, dtype=np.float64) + offset
        return ExactReadout(
            self.metric, self._centres(x), duals, weights, intercept, self.additive, self.levels
        )

    def _linear_terms(self, x: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """The variance and the features of each part that is an inner product."""
        return [(self.variance, self.additive.features(x)), (1.0, self.levels.features(x))]

    def _centres(self, x: np.ndarray) -> np.ndarray:
        return (x @ self.metric).astype(np.float32)


class _Laplace:
    """``exp(−‖point − centre‖)``, in float64: the root would magnify float32's rounding near 0."""

    def __init__(self, centres: np.ndarray) -> None:
        centres = centres.astype(np.float64)
        squares = np.sum(centres**2, axis=1)
        self.terms = np.column_stack([-2 * centres, squares, np.ones(len(centres))])

    def __call__(self, points: np.ndarray, first_centre: int = 0) -> np.ndarray:
        points = points.astype(np.float64)
        terms = np.column_stack([points, np.ones(len(points)), np.sum(points**2, axis=1)])
        values = terms @ self.terms[first_centre:].T
        np.sqrt(np.abs(values, out=values), out=values)
        return np.exp(np.negative(values, out=values), out=values)
