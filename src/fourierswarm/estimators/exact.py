"""A second readout, under an exact rough kernel, on a bounded sample of the rows.

A few thousand Fourier features cannot represent a kernel with a cusp, which rough targets need.
So the sample is also fitted under

    K(x, x') = exp(−‖(x − x') M‖) + additive(x, x') + 1,

a Laplace kernel whose metric ``M Mᵀ`` is the second moment of the learned frequencies, plus a
Brownian kernel on each column. Held-out rows then decide how the two readouts are blended.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky
from scipy.special import logit
from sklearn.utils.extmath import randomized_svd

from fourierswarm.core import bases, shared
from fourierswarm.core.arrays import chunk_slices, triangular_inverse
from fourierswarm.core.threads import ordered_map
from fourierswarm.estimators import logistic, readout
from fourierswarm.estimators.ramps import Ramps
from fourierswarm.estimators.rows import Batch
from fourierswarm.estimators.training import Trained

MAX_ROWS = 6144  # the Gram matrix takes 150 MB, and its factorisation about a second
_MAX_RANK = 128  # directions of the metric; the learned frequencies seldom fill more
_PILOT_ROWS = 1536  # on which the penalty is chosen, at a 64th of the cost
_PILOT_HELD = 512  # of those are held-out rows
_MAX_ERROR_RATIO = 4.0  # if the pilot is this much worse than the ridge, the target is smooth
_FIRST_PENALTY = 0.1
_LEAST_PENALTY = 1e-3  # keeps a float32 Gram matrix of equal rows positive definite
_RIDGE_VARIANCES = (
    0.05,
    0.5,
)  # of the additive part, beside the Laplace kernel's 1: both are tried
_LOGISTIC_VARIANCE = 2.0  # likewise; logits were more nearly additive on the tuning tables
_LEAST_IMPORTANCE = 0.005  # leaves room for an additive effect that the ridge has missed
_PROBE_ROWS = 256  # enough to see the median distance
_RAMPS = 128  # for one column: enough to place a threshold to about a percentile
_MAX_RAMPS = 768  # bounds the cost of the additive kernel
_BLOCK_ROWS = 32  # whose kernel values stay in the cache


class ExactReadout(NamedTuple):
    """Predicts ``exp(−‖x M − centres‖) @ duals + ramps(x) @ weights + intercept``."""

    metric: np.ndarray
    centres: np.ndarray
    duals: np.ndarray
    ramps: Ramps
    weights: np.ndarray
    intercept: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        points, laplace = x @ self.metric, _Laplace(self.centres)
        blocks = chunk_slices(len(x), _BLOCK_ROWS)
        rough = np.concatenate(list(ordered_map(lambda b: laplace(points[b]) @ self.duals, blocks)))
        return rough + self.ramps.features(x) @ self.weights + self.intercept

    def scaled(self, factors: np.ndarray) -> "ExactReadout":
        """The readout with each output multiplied by its factor."""
        duals, weights, intercept = (part * factors for part in (self.duals, *self[4:]))
        return ExactReadout(self.metric, self.centres, duals, self.ramps, weights, intercept)


class Fitted(NamedTuple):
    """A readout, and what it predicts for the sample's first rows when they are left out."""

    readout: ExactReadout
    scores: np.ndarray


class RoughKernel(NamedTuple):
    """The kernel above. The `ramps`, less their `means`, have a total variance of one."""

    metric: np.ndarray
    ramps: Ramps
    means: np.ndarray
    additive_variance: float = _LOGISTIC_VARIANCE

    @classmethod
    def of(cls, trained: Trained) -> "RoughKernel":
        x, frequencies = trained.split.sample.x[:MAX_ROWS], trained.cloud.frequencies
        mixed = frequencies[~shared.on_axis(frequencies)[:, 0]]
        mixed = mixed if len(mixed) else frequencies
        rank = min(*mixed.shape, _MAX_RANK)
        _, lengths, directions = randomized_svd(mixed, rank, n_iter=2, random_state=0)
        metric = directions.T * lengths
        metric /= np.median(bases.nonzero_distances(x[:_PROBE_ROWS] @ metric))

        ramps = Ramps.fit(x, trained.column_shares(_LEAST_IMPORTANCE), _RAMPS, _MAX_RAMPS)
        features = ramps.features(x[:_PILOT_ROWS])
        spread = np.float32(np.sqrt(features.var(axis=0).sum()) or 1)
        return cls(
            metric, ramps._replace(heights=ramps.heights / spread), features.mean(axis=0) / spread
        )

    def gram(self, x: np.ndarray) -> np.ndarray:
        """The lower half of the Gram matrix, in float32 and Fortran order."""
        centres, gram = self._centres(x), np.zeros((len(x), len(x)), np.float32, order="F")
        laplace = _Laplace(centres)

        def fill(block: slice) -> None:
            gram.T[block, block.start :] = laplace(centres[block], block.start) + 1

        list(ordered_map(fill, chunk_slices(len(x), _BLOCK_ROWS)))
        if len(self.means):
            additive = self.ramps.features(x) - self.means
            blas.ssyrk(
                self.additive_variance,
                additive.T,
                1.0,
                gram,
                trans=True,
                lower=True,
                overwrite_c=True,
            )
        return gram

    def readout(self, x: np.ndarray, duals: np.ndarray, offset: float = 0.0) -> ExactReadout:
        """The function ``K(·, x) @ duals + offset``."""
        weights = (self.ramps.features(x) - self.means).T @ duals.astype(np.float64)
        weights *= self.additive_variance
        intercept = duals.sum(axis=0, dtype=np.float64) - self.means @ weights + offset
        return ExactReadout(self.metric, self._centres(x), duals, self.ramps, weights, intercept)

    def _centres(self, x: np.ndarray) -> np.ndarray:
        return (x @ self.metric).astype(np.float32)


def fit_ridge(trained: Trained, n_scored: int) -> Fitted | None:
    """Kernel ridge regression; None if it could add little to the Fourier readout."""
    split = trained.split
    if not split.holds_enough:
        return None
    kernel, penalty, scores = _pilot(trained)
    held, rival = split.held.take(slice(len(scores))), trained.tuned.scores[: len(scores)]
    if held.squared_error(scores) > _MAX_ERROR_RATIO * held.squared_error(rival):
        return None
    rows = split.tuning.take(slice(MAX_ROWS))
    duals, scores = _solve(kernel.gram(rows.x[::-1]), rows, penalty, n_scored)
    if not split.is_independent:
        rows = split.sample.take(slice(MAX_ROWS))
        duals, _ = _solve(kernel.gram(rows.x[::-1]), rows, penalty, 1)
    return Fitted(kernel.readout(rows.x, duals), scores)


def fit_logistic(trained: Trained, prior: float) -> Fitted | None:
    """Kernel logistic regression for two classes, the second of which has this `prior`."""
    split = trained.split
    if not split.holds_enough:
        return None
    rows, offset = split.tuning.take(slice(MAX_ROWS)), float(logit(prior))
    kernel = RoughKernel.of(trained)
    gram = kernel.gram(rows.x)
    found = logistic.tune(gram, rows.y[:, 1], rows.weights, split.n_held, offset)
    if not split.is_independent:
        rows = split.sample.take(slice(MAX_ROWS))
        gram = kernel.gram(rows.x)
    duals, _ = logistic.newton(gram, rows.y[:, 1], rows.weights, found.penalty, offset, found.duals)
    return Fitted(kernel.readout(rows.x, duals[:, None], offset), found.held_logits[:, None])


def _pilot(trained: Trained) -> tuple[RoughKernel, float, np.ndarray]:
    """The kernel and penalty that suit a few rows best, and its scores for the held-out ones."""
    split, kernel = trained.split, RoughKernel.of(trained)
    n_held = min(split.n_held, _PILOT_HELD)
    learning = np.arange(split.n_held, len(split.tuning.x))[: _PILOT_ROWS - n_held]
    rows, found = split.tuning.take(np.r_[:n_held, learning]), []
    judges = rows.take(slice(None if split.is_independent else n_held))

    def error(kernel: RoughKernel, gram: np.ndarray, power: int) -> float:
        penalty = _FIRST_PENALTY * readout.PENALTY_STEP**power
        _, scores = _solve(gram.copy("F"), rows, penalty, len(judges.y))
        found.append((judges.squared_error(scores), kernel, penalty, scores[:n_held]))
        return found[-1][0]

    kernels = [kernel._replace(additive_variance=variance) for variance in _RIDGE_VARIANCES]
    grams = [each.gram(rows.x[::-1]) for each in kernels]
    power = readout.line_search(partial(error, kernels[0], grams[0]), most=4)
    error(kernels[1], grams[1], power)
    _, kernel, penalty, scores = min(found, key=lambda each: each[0])
    # More rows resolve more of the detail that a few take for noise.
    return kernel, penalty * len(rows.y) / min(len(split.tuning.y), MAX_ROWS), scores


def _solve(
    gram: np.ndarray, rows: Batch, penalty: float, n_scored: int
) -> tuple[np.ndarray, np.ndarray]:
    """The duals, and the first rows' leave-one-out scores. It overwrites `gram`.

    `gram` has the rows in reverse. The last rows' entries of ``diag(K⁻¹)`` need only the last
    block of the Cholesky factor, so a few scores cost little.
    """
    gram[np.diag_indices_from(gram)] += np.maximum(penalty / rows.fit_weights[::-1], _LEAST_PENALTY)
    factor = cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    duals = cho_solve((factor, True), rows.y[::-1], check_finite=False)[::-1]
    inverse = triangular_inverse(factor[-n_scored:, -n_scored:])
    precisions = np.einsum("ij,ij->j", inverse, inverse)[::-1, None]
    return duals.copy(), rows.y[:n_scored] - duals[:n_scored] / precisions


class _Laplace:
    """``exp(−‖point − centre‖)``, in float64: the root would magnify float32's rounding near 0."""

    def __init__(self, centres: np.ndarray) -> None:
        centres = centres.astype(np.float64)
        self.terms = np.column_stack(
            [-2 * centres, np.sum(centres**2, axis=1), np.ones(len(centres))]
        )

    def __call__(self, points: np.ndarray, first_centre: int = 0) -> np.ndarray:
        points = points.astype(np.float64)
        terms = np.column_stack([points, np.ones(len(points)), np.sum(points**2, axis=1)])
        values = terms @ self.terms[first_centre:].T
        np.sqrt(np.abs(values, out=values), out=values)
        return np.exp(np.negative(values, out=values), out=values)
