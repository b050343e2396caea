"""A second readout, under the exact rough kernel, on a bounded sample of the rows.

Held-out rows then decide how it is blended with the Fourier readout.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.special import logit

from fourierswarm.core.arrays import triangular_inverse
from fourierswarm.estimators.readouts import logistic, readout
from fourierswarm.estimators.readouts.levels import Levels
from fourierswarm.estimators.readouts.rough_kernel import ExactReadout, RoughKernel
from fourierswarm.estimators.rows.split import Batch
from fourierswarm.estimators.training import Trained

_MAX_ROWS = 6144  # the Gram matrix takes 150 MB, and its factorisation about a second
_PILOT_ROWS = 1536  # on which the penalty is chosen, at a 64th of the cost
_PILOT_HELD = 512  # of those are held-out rows
_MAX_ERROR_RATIO = 4.0  # if the pilot is this much worse than the ridge, the target is smooth
_FIRST_PENALTY = 0.1  # where the search starts
_LEAST_PENALTY = 1e-3  # keeps a float32 Gram matrix of equal rows positive definite
_RIDGE_VARIANCES = (0.05, 0.5)  # of the additive part, beside the Laplace kernel's 1
_LOGISTIC_VARIANCE = 4.0  # likewise; logits were more nearly additive on the tuning tables
_LEAST_IMPORTANCE = 0.005  # leaves room for an additive effect that the ridge has missed


class Fitted(NamedTuple):
    """A readout, and what it predicts for the sample's first rows when they are left out."""

    readout: ExactReadout
    scores: np.ndarray


def fit_ridge(trained: Trained, n_scored: int) -> Fitted | None:
    """Kernel ridge regression; None if it could add little to the Fourier readout."""
    split = trained.split
    if not split.holds_enough:
        return None
    kernel, penalty, scores = _pilot(trained)
    held, rival = split.held.take(slice(len(scores))), trained.tuned.scores[: len(scores)]
    if held.squared_error(scores) > _MAX_ERROR_RATIO * held.squared_error(rival):
        return None
    rows = split.tuning.take(slice(_MAX_ROWS))
    duals, scores = _solve(kernel.gram(rows.x[::-1]), rows, penalty, n_scored)
    if not split.is_independent:
        rows = split.sample.take(slice(_MAX_ROWS))
        duals, _ = _solve(kernel.gram(rows.x[::-1]), rows, penalty, 1)
    return Fitted(kernel.readout(rows.x, duals), scores)


def fit_logistic(trained: Trained, prior: float) -> Fitted | None:
    """Kernel logistic regression for two classes, the second of which has this `prior`."""
    split = trained.split
    if not split.holds_enough:
        return None
    rows, offset = split.tuning.take(slice(_MAX_ROWS)), float(logit(prior))
    kernel = _kernel(trained, _LOGISTIC_VARIANCE)
    gram = kernel.gram(rows.x)
    found = logistic.tune(gram, rows.y[:, 1], rows.weights, split.n_held, offset)
    if not split.is_independent:
        rows = split.sample.take(slice(_MAX_ROWS))
        gram = kernel.gram(rows.x)
    duals, _ = logistic.newton(gram, rows.y[:, 1], rows.weights, found.penalty, offset, found.duals)
    return Fitted(kernel.readout(rows.x, duals[:, None], offset), found.held_logits[:, None])


def _kernel(trained: Trained, variance: float) -> RoughKernel:
    x, shares = trained.split.sample.x[:_MAX_ROWS], trained.column_shares(_LEAST_IMPORTANCE)
    learning = trained.split.learning.take(slice(_MAX_ROWS))
    levels = Levels.fit(learning.x, learning.y, trained.encoder.large_categories)
    return RoughKernel.fit(x, trained.cloud.frequencies, shares, variance, levels)


def _pilot(trained: Trained) -> tuple[RoughKernel, float, np.ndarray]:
    """The kernel and penalty that suit a few rows best, and its scores for the held-out ones."""
    split, kernel = trained.split, _kernel(trained, _RIDGE_VARIANCES[0])
    n_held = min(split.n_held, _PILOT_HELD)
    learning = np.arange(split.n_held, len(split.tuning.x))[: _PILOT_ROWS - n_held]
    rows, found = split.tuning.take(np.r_[:n_held, learning]), []
    judges = rows.take(slice(None if split.is_independent else n_held))

    def error(kernel: RoughKernel, gram: np.ndarray, power: int) -> float:
        penalty = _FIRST_PENALTY * readout.PENALTY_STEP**power
        _, scores = _solve(gram.copy("F"), rows, penalty, len(judges.y))
        found.append((judges.squared_error(scores), kernel, penalty, scores[:n_held]))
        return found[-1][0]

    kernels = [kernel._replace(variance=variance) for variance in _RIDGE_VARIANCES]
    grams = [each.gram(rows.x[::-1]) for each in kernels]
    power = readout.line_search(partial(error, kernels[0], grams[0]), most=4)
    error(kernels[1], grams[1], power)
    _, kernel, penalty, scores = min(found, key=lambda each: each[0])
    # More rows resolve more of the detail that a few take for noise.
    return kernel, penalty * len(rows.y) / min(len(split.tuning.y), _MAX_ROWS), scores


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
