"""The `Backend` for any array library, written plainly. It is the test oracle for `fused`."""

import math

from array_api_compat import array_namespace

from fourierswarm.core.arrays import Array, chunk_slices, like
from fourierswarm.core.ball import Ball


def features(x: Array, frequencies: Array, origin: Array = 0.0) -> Array:
    xp = array_namespace(x)
    angles = (x - origin) @ like(frequencies, x).T
    z = xp.concat([xp.cos(angles), xp.sin(angles)], axis=1)
    z *= 1 / math.sqrt(len(frequencies))
    return z


def embed(x: Array, frequencies: Array, origin: Array = 0.0) -> Array:
    xp = array_namespace(x)
    chunk_rows = 1024  # bounds the features that `embed` holds at once
    chunks = (x[rows] for rows in chunk_slices(len(x), chunk_rows))
    return sum(xp.sum(features(chunk, frequencies, origin), axis=0) for chunk in chunks) / len(x)


def by_angle(z: Array, gradient: Array) -> Array:
    """The chain rule: carry a gradient in the features back to the angles, of shape (n, N)."""
    n = z.shape[-1] // 2
    return gradient[..., n:] * z[..., :n] - gradient[..., :n] * z[..., n:]


def pull_back(x: Array, z: Array, gradient: Array) -> Array:
    return by_angle(z, gradient).T @ x


def pair_steps(
    frequencies: Array,
    differences: Array,
    agreements: Array,
    step_size: float,
    alpha: float,
    ball: Ball | None = None,
) -> tuple[Array, Array]:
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
