"""How well a kernel fits its targets.

Each objective takes the features `z`, of shape (b, 2N), and returns its value with its gradient
in `z`. Means are over pairs i ≠ j, and ``K_ij = z_i·z_j``. A row of `z` can be a mean of
several feature vectors, so K_ii need not be 1.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from fourierswarm.core.arrays import Array, check_choice, check_positive, like, shifted_inverse
from fourierswarm.core.targets import Targets, class_coupling


def alignment(z: Array, targets: Targets) -> tuple[float, Array]:
    """``A = 4 mean[y_i·y_j K_ij]``. For two classes it is the unbiased MMD²."""
    xp = array_namespace(z)
    coupled = targets.factors @ targets.coupling
    sums = targets.factors.T @ z
    own = xp.sum(8 * coupled * targets.factors, axis=1, keepdims=True) * z  # the pairs i = j
    gradient = (8 * coupled) @ sums
    gradient -= own
    return _inner(gradient, z) / 2, gradient  # A is quadratic in z


def risk(z: Array, targets: Targets, alpha: float) -> tuple[float, Array]:
    """``F = (4/α) mean[(α y_i·y_j − K_ij)²]``: the alignment, and a repulsion."""
    aligned, towards = alignment(z, targets)
    squares, away = _sum_of_squares(z, targets.weights)
    own = targets.weights**2 * array_namespace(z).sum(z * z, axis=1, keepdims=True) * z
    repulsion = 4 / (alpha * (1 - _inner(targets.weights, targets.weights)))
    value = 4 * alpha * targets.energy - 2 * aligned + repulsion * (squares - _inner(own, z))
    return value, repulsion * (away - 4 * own) - 2 * towards


def centered_alignment(z: Array, targets: Targets) -> tuple[float, Array]:
    """``mean[y_i·y_j K_ij] / √(mean[(y_i·y_j)²] mean[K_ij²])``, with the features centred.

    The mean of K² keeps its diagonal, so that a kernel gains nothing by fading to the identity.
    """
    xp = array_namespace(z)
    centred = z - targets.weights.T @ z
    aligned, towards = alignment(centred, targets)
    squares, away = _sum_of_squares(centred, targets.weights)
    tiny = 1e-6  # keeps the centred alignment finite where the features are constant
    squares += tiny**2
    norm = 4 * math.sqrt(squares * max(targets.energy, tiny))
    gradient = (towards - aligned / (2 * squares) * away) / norm
    return aligned / norm, gradient - targets.weights * xp.sum(gradient, axis=0)


def ridge(z: Array, targets: Targets, alpha: float) -> tuple[float, Array]:
    """The mean squared leave-one-out error of ridge regression with a free intercept.

    With ``B = (K + αI)⁻¹``, less its part along the constant, row i's error is ``(By)_i / B_ii``.
    """
    xp = array_namespace(z)
    inverse = shifted_inverse(z @ z.T, alpha)
    along = xp.sum(inverse, axis=1, keepdims=True)
    inverse -= along / xp.sum(along) * along.T
    duals, diagonal = inverse @ targets.factors, xp.linalg.diagonal(inverse)[:, None]
    errors = duals / diagonal
    losses = targets.weights * xp.sum(errors**2, axis=1, keepdims=True)
    # dB = −B dK B, once through the numerator and once through the denominator.
    pulls = inverse @ (targets.weights * errors / diagonal)
    spread = inverse * xp.sqrt(losses / diagonal).T
    gradient = (spread @ spread.T) @ z
    gradient -= xp.concat([pulls, duals], axis=1) @ (xp.concat([duals, pulls], axis=1).T @ z / 2)
    gradient *= 4
    return xp.sum(losses).item(), gradient


def mmd2(
    embedding_x: Array, n_x: int, embedding_y: Array, n_y: int, own: tuple[Array, Array] = (1, 1)
) -> Array:
    """The alignment of two samples, from their mean embeddings of shape (..., 2N) alone.

    `own` is each sample's mean K_ii.
    """
    xp = array_namespace(embedding_x)
    coupling = class_coupling([n_x, n_y])
    sums = xp.stack([n_x * embedding_x, n_y * embedding_y], axis=-2)
    diagonal = float(coupling[0, 0] * n_x) * own[0] + float(coupling[1, 1] * n_y) * own[1]
    return 4 * (xp.sum(sums * (like(coupling, sums) @ sums), axis=(-2, -1)) - diagonal)


def pair_objective(agreements: np.ndarray, similarities: np.ndarray, alpha: float) -> float:
    """The risk of single pairs, from their ``y·y'`` and K; the alignment if `alpha` is infinite."""
    if math.isinf(alpha):
        return float(4 * np.mean(agreements * similarities))
    return float(4 / alpha * np.mean((alpha * agreements - similarities) ** 2))


def _sum_of_squares(z: Array, weights: Array) -> tuple[float, Array]:
    """``Σ_ij w_i w_j K_ij²`` and its gradient, through the smaller of ZZᵀ and ZᵀZ."""
    roots = array_namespace(z).sqrt(weights)
    v = roots * z
    cubed = (v @ v.T) @ v if v.shape[0] <= v.shape[1] else v @ (v.T @ v)
    return _inner(cubed, v), (4 * roots) * cubed


def _inner(a: Array, b: Array) -> float:
    return (a.reshape(-1) @ b.reshape(-1)).item()


class Objective(NamedTuple):
    """What the particles follow."""

    evaluate: Callable[[Array, Targets], tuple[float, Array]]
    sign: int  # +1 to climb it, −1 to descend it
    alpha: float = math.inf  # for single pairs, the alignment is the risk with no repulsion
    has_penalty: bool = False  # so the features' overall scale matters


def objective_named(name: str, alpha: float = 1.0, method: str = "minibatch") -> Objective:
    """The objective called `name`, if `method` can follow it. The risk and ridge use `alpha`."""
    check_positive(alpha, "alpha")
    objectives = {
        "centered": Objective(centered_alignment, +1),
        "alignment": Objective(alignment, +1),
        "risk": Objective(partial(risk, alpha=float(alpha)), -1, float(alpha)),
        "ridge": Objective(partial(ridge, alpha=float(alpha)), -1, has_penalty=True),
    }
    check_choice(name, "objective", objectives)
    check_choice(method, "method", ("minibatch", "pair"))
    if method == "pair" and name in ("centered", "ridge"):
        raise ValueError(f"objective={name!r} needs method='minibatch': it is no mean over pairs")
    return objectives[name]
