"""Kernel logistic regression for two classes, by Newton's method with conjugate gradients.

The logits are ``K @ duals + offset``. Each `gram` is the lower half of K, in float32.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from fourierswarm.estimators.readouts.readout import PENALTY_STEP, line_search

_FIRST_PENALTY = 0.2  # the best one lay within a step of this on the tuning tables
_STEP_COST = 1.5  # in nats: a few held-out rows that happen to be separable must not set it
_MAX_NEWTON_STEPS = 12  # about five are usual
_STEP_SIZES = (0, 1 / 16, 1 / 4, 1 / 2, 1)  # tried along each one
_MAX_PRODUCTS = 25  # with the Gram matrix, in one Newton step
_STEP_TOLERANCE = 0.1  # a Newton step needs only a rough solution
_LOSS_TOLERANCE = 3e-3  # a smaller relative gain no longer shows on held-out rows
_LEAST_CURVATURE = 1e-5  # keeps the Newton system finite where a row is predicted with certainty


class Tuned(NamedTuple):
    """The best penalty, its solution without the held-out rows, and their logits under it."""

    penalty: float
    duals: np.ndarray
    held_logits: np.ndarray


def tune(gram: np.ndarray, y: np.ndarray, weights: np.ndarray, n_held: int, offset: float) -> Tuned:
    """Choose the penalty by the log loss of the first `n_held` rows, which are not fitted."""
    fit_weights, found = np.where(np.arange(len(y)) < n_held, 0, weights), dict[int, Tuned]()

    def held_loss(power: int) -> float:
        penalty = _FIRST_PENALTY / PENALTY_STEP**power
        start = found[power - np.sign(power)].duals if power else np.zeros_like(y)
        duals, logits = newton(gram, y, fit_weights, penalty, offset, start)
        found[power] = Tuned(penalty, duals, logits[:n_held])
        return _log_loss(logits[:n_held], y[:n_held], weights[:n_held]) + _STEP_COST * power**2

    return found[line_search(held_loss, most=4)]


def newton(
    gram: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    penalty: float,
    offset: float,
    duals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the log loss plus ``penalty/2 · dualsᵀ K duals``; give the duals and the logits."""

    def objective(duals: np.ndarray, values: np.ndarray) -> float:
        return _log_loss(values + offset, y, weights) + penalty / 2 * float(duals @ values)

    values = _product(gram, duals)
    loss = objective(duals, values)
    for _ in range(_MAX_NEWTON_STEPS):
        p = expit(values + offset)
        curvature = weights * np.maximum(p * (1 - p), _LEAST_CURVATURE)
        step = _newton_step(gram, weights * (y - p) - penalty * duals, curvature, penalty)
        change = _product(gram, step)
        trials = [(duals + size * step, values + size * change) for size in _STEP_SIZES]
        duals, values = min(trials, key=lambda trial: objective(*trial))
        before, loss = loss, objective(duals, values)
        if before - loss < _LOSS_TOLERANCE * loss:
            break
    return duals, values + offset


def _newton_step(
    gram: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, penalty: float
) -> np.ndarray:
    """Solve ``(penalty·I + diag(curvature) K) step = gradient``, made symmetric by a scaling."""
    roots = np.sqrt(curvature)

    def product(v: np.ndarray) -> np.ndarray:
        return penalty * v + roots * _product(gram, roots * v)

    scaled = np.divide(gradient, roots, np.zeros_like(gradient), where=roots > 0)
    system = LinearOperator(gram.shape, product, dtype=np.float32)
    return roots * cg(system, scaled, rtol=_STEP_TOLERANCE, maxiter=_MAX_PRODUCTS)[0]


def _product(gram: np.ndarray, v: np.ndarray) -> np.ndarray:
    return blas.ssymv(1.0, gram, v, lower=True)


def _log_loss(logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ np.logaddexp(0, (1 - 2 * y) * logits))
