"""Penalised logistic regression for two classes, by Newton's method with conjugate gradients.

The coefficients are an intercept and then the features' weights, in float32.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, cholesky
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from fourierswarm.estimators.readouts.readout import PENALTY_STEP, line_search
from fourierswarm.estimators.rows.split import Batch

_FIRST_PENALTY = 0.2  # the best one lay within a step of this on the tuning tables


class Problem(NamedTuple):
    """`rows` of features, and the logit that the coefficients add to.

    `factor` is the Cholesky factor of a typical Hessian. It preconditions every Newton step.
    """

    rows: Batch
    offset: float
    factor: np.ndarray

    @classmethod
    def of(cls, rows: Batch, offset: float) -> Self:
        curvature = expit(offset) * expit(-offset) / 3  # a fit leaves less than the prior has
        z = np.insert(rows.x, 0, 1, axis=1)
        z *= np.sqrt(rows.weights)[:, None]
        hessian = blas.ssyrk(curvature, z.T)
        rounding = 1e-6 * hessian.diagonal().max()
        hessian[np.diag_indices_from(hessian)] += _FIRST_PENALTY + 100 * rounding
        return cls(rows, offset, cholesky(hessian, overwrite_a=True, check_finite=False))

    def linear(self, coefficients: np.ndarray) -> np.ndarray:
        return self.rows.x @ coefficients[1:] + coefficients[0]

    def transposed(self, by_row: np.ndarray) -> np.ndarray:
        return np.append(by_row.sum(), by_row @ self.rows.x)

    def log_loss(self, linear: np.ndarray) -> float:
        signs = 1 - 2 * self.rows.y[:, 1]
        return float(self.rows.weights @ np.logaddexp(0, signs * (linear + self.offset)))


class LogisticFit(NamedTuple):
    """The best penalty, its solution without the held-out rows, and their logits under it."""

    penalty: float
    coefficients: np.ndarray
    held_logits: np.ndarray


def tune(problem: Problem, n_held: int) -> LogisticFit:
    """Choose the penalty by the log loss of the first `n_held` rows, which are not fitted."""
    held = problem._replace(rows=problem.rows.take(slice(n_held)))
    learning = problem._replace(rows=problem.rows.take(slice(n_held, None)))
    found, zeros = dict[int, LogisticFit](), np.zeros(len(problem.factor), np.float32)

    def held_loss(power: int) -> float:
        penalty = _FIRST_PENALTY / PENALTY_STEP**power
        start = found[power - np.sign(power)].coefficients if power else zeros
        coefficients = newton(learning, penalty, start)
        linear = held.linear(coefficients)
        found[power] = LogisticFit(penalty, coefficients, linear + problem.offset)
        # A few held-out rows that happen to be separable must not set it.
        return held.log_loss(linear) + 1.5 * power**2

    return found[line_search(held_loss, most=4)]


def newton(problem: Problem, penalty: float, coefficients: np.ndarray) -> np.ndarray:
    """Minimise the log loss plus ``penalty/2 · ‖coefficients‖²``, from a first guess."""

    def objective(coefficients: np.ndarray, linear: np.ndarray) -> float:
        return problem.log_loss(linear) + penalty / 2 * float(coefficients @ coefficients)

    y, weights, linear = problem.rows.y[:, 1], problem.rows.weights, problem.linear(coefficients)
    loss = objective(coefficients, linear)
    for _ in range(12):  # about five steps are usual
        p = expit(linear + problem.offset)
        gradient = problem.transposed(weights * (y - p)) - penalty * coefficients
        step = _newton_step(problem, gradient, weights * p * (1 - p), penalty)
        change = problem.linear(step)
        trials = [(coefficients + t * step, linear + t * change) for t in (0, 0.06, 0.25, 0.5, 1)]
        coefficients, linear = min(trials, key=lambda trial: objective(*trial))
        before, loss = loss, objective(coefficients, linear)
        if before - loss < 3e-3 * loss:  # a smaller gain no longer shows on held-out rows
            break
    return coefficients


def _newton_step(
    problem: Problem, gradient: np.ndarray, curvature: np.ndarray, penalty: float
) -> np.ndarray:
    """A rough solution of ``(penalty·I + Zᵀ diag(curvature) Z) step = gradient``."""

    def product(v: np.ndarray) -> np.ndarray:
        return penalty * v + problem.transposed(curvature * problem.linear(v))

    def preconditioned(v: np.ndarray) -> np.ndarray:
        return blas.strsv(problem.factor, blas.strsv(problem.factor, v, trans=True))

    system, inverse = (
        LinearOperator(problem.factor.shape, each, dtype=np.float32)
        for each in (product, preconditioned)
    )
    return cg(system, gradient, rtol=0.1, maxiter=6, M=inverse)[0]
