"""The formulas that touch sines and cosines, as plainly as they can be written.

They serve any array library, and they are the oracle for their twins in `fused`.
Shapes: `x` is (n, d), `frequencies` is (N, d), and the features `z` are (n, 2N).
"""

import math

from array_api_compat import array_namespace

from fourierswarm.core.arrays import Array, like
from fourierswarm.core.ball import Ball

_CHUNK_ROWS = 1024


def features(x: Array, frequencies: Array, origin: Array = 0.0) -> Array:
    """``Z = [cos, sin]((X − origin) ξ) / √N``."""
    xp = array_namespace(x)
    angles = (x - origin) @ like(frequencies, x).T
    z = xp.concat([xp.cos(angles), xp.sin(angles)], axis=1)
    z *= 1 / math.sqrt(len(frequencies))
    return z


def embed(x: Array, frequencies: Array, origin: Array = 0.0) -> Array:
    """The mean of the features, a chunk of rows at a time."""
    xp = array_namespace(x)
    chunks = (x[start : start + _CHUNK_ROWS] for start in range(0, len(x), _CHUNK_ROWS))
    return sum(xp.sum(features(chunk, frequencies, origin), axis=0) for chunk in chunks) / len(x)


def by_angle(z: Array, gradient: Array) -> Array:
    """The chain rule: carry a gradient in the features back to the angles, of shape (n, N)."""
    n = z.shape[-1] // 2
    return gradient[..., n:] * z[..., :n] - gradient[..., :n] * z[..., n:]


def pull_back(x: Array, z: Array, gradient: Array) -> Array:
    """Carry a gradient in the features back to the frequencies."""
    return by_angle(z, gradient).T @ x


def pair_steps(
    frequencies: Array,
    differences: Array,
    agreements: Array,
    step_size: float,
    alpha: float,
    ball: Ball | None = None,
) -> tuple[Array, Array]:
    """The paper's SGD, one step for each pair, given ``Δ = x − x'`` and ``y y'``.

    ``ξ_k ← ξ_k − (η/N) (y y' − K(x, x')/α) sin(ξ_k·Δ) Δ``

    Returns the new frequencies, and each pair's ``K(x, x')`` before its step.
    """
    xp = array_namespace(frequencies)
    similarities = []
    for difference, agreement in zip(differences, agreements, strict=True):
        angles = frequencies @ difference
        similarities.append(xp.mean(xp.cos(angles)))
        pull = step_size / len(frequencies) * (agreement - similarities[-1] / alpha)
        frequencies = frequencies - pull * xp.sin(angles)[:, None] * difference
        if ball is not None:
            frequencies = ball.project(frequencies)
    return frequencies, xp.stack(similarities)
