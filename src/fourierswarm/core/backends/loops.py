"""The compiled inner loops.

Angles are counted in turns (radians / 2π). Range reduction is then ``t − round(t)``, which is
exact for arguments of any size, and one pair of polynomials covers the whole period with no
branch, so the loops vectorise. `fused` prepares their arguments.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from fourierswarm._compiled import compiled

BLOCK_ROWS = 64  # a block of angles stays in the L2 cache between BLAS and the sines
_TILE = 256  # rows and particles: where no row is written out, a square block suits BLAS best

Series = tuple[tuple[float, ...], tuple[float, ...]]


def _series(dtype: type[np.floating], terms: int) -> Series:
    """Polynomials in r², highest power first, for sin(2πr)/r and cos(2πr) on |r| ≤ ½."""

    def economise(parity: int, length: int) -> tuple[float, ...]:
        powers = range(parity, 40, 2)
        taylor = [(-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in powers]
        chebyshev = Polynomial(taylor).convert(kind=Chebyshev, domain=[0, 0.25])
        return tuple(chebyshev.truncate(length).convert(kind=Polynomial).coef[::-1].astype(dtype))

    return economise(1, terms), economise(0, terms + 1)


SINGLE = _series(np.float32, 6)  # enough terms to reach the precision of each type
DOUBLE = _series(np.float64, 10)
ROUGH = _series(np.float32, 3)  # to 0.015, in two thirds of the time


@compiled()
def _horner(coefficients: tuple[float, ...], square: float) -> float:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * square + coefficient
    return value


@compiled()
def _sincos(turns: float, series: Series) -> tuple[float, float]:
    rest = turns - np.rint(turns)
    square = rest * rest
    return rest * _horner(series[0], square), _horner(series[1], square)


@compiled("reassoc")
def centre_rows(x: np.ndarray, spans: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, float]:
    """Write ``(x − mean) · spans`` to `out`; return the mean and the longest row's length."""
    mean = np.zeros(x.shape[1])
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            mean[j] += x[i, j]
    mean /= x.shape[0]
    longest = 0.0
    for i in range(x.shape[0]):
        length = 0.0
        for j in range(x.shape[1]):
            value = (x[i, j] - mean[j]) * spans[j]
            out[i, j] = value
            length += value * value
        longest = max(longest, length)
    return mean, math.sqrt(longest)


@compiled()
def _sum_waves(turns: np.ndarray, phase: np.ndarray, series: Series) -> np.ndarray:
    sums = np.zeros((2, len(phase)), turns.dtype)
    cosines, sines = sums[0], sums[1]
    # Two rows at a time give the processor independent work while each polynomial waits.
    for i in range(1, len(turns), 2):
        for k in range(len(phase)):
            sine, cosine = _sincos(turns[i - 1, k] + phase[k], series)
            next_sine, next_cosine = _sincos(turns[i, k] + phase[k], series)
            cosines[k] += cosine + next_cosine
            sines[k] += sine + next_sine
    for k in range(len(phase) * (len(turns) % 2)):
        sine, cosine = _sincos(turns[-1, k] + phase[k], series)
        cosines[k] += cosine
        sines[k] += sine
    return sums


@compiled()
def sum_features(x: np.ndarray, waves: np.ndarray, phase: np.ndarray, series: Series) -> np.ndarray:
    """Sum the cosines and the sines of ``x @ waves + phase`` over the rows: shape (2, N)."""
    total = np.zeros((2, waves.shape[1]))
    for first in range(0, waves.shape[1], _TILE):
        own = slice(first, first + _TILE)
        tile = np.ascontiguousarray(waves[:, own])
        buffer = np.empty((_TILE, tile.shape[1]), x.dtype)
        for start in range(0, len(x), _TILE):
            rows = x[start : start + _TILE]
            # Short sums in the working precision, long ones in float64.
            total[:, own] += _sum_waves(np.dot(rows, tile, buffer[: len(rows)]), phase[own], series)
    return total


@compiled()
def add_to_blocks(
    x: np.ndarray,
    waves: np.ndarray,
    phase: np.ndarray,
    series: Series,
    blocks: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each row's weighted cosines and sines to its block of `out`, of shape (K, 2, N)."""
    for first in range(0, waves.shape[1], _TILE):
        own = slice(first, first + _TILE)
        tile, shift = np.ascontiguousarray(waves[:, own]), phase[own]
        buffer = np.empty((BLOCK_ROWS, len(shift)), x.dtype)
        cosines, sines = np.zeros(len(shift), x.dtype), np.zeros(len(shift), x.dtype)
        for start in range(0, len(x), BLOCK_ROWS):
            rows = x[start : start + BLOCK_ROWS]
            turns = np.dot(rows, tile, buffer[: len(rows)])
            for i in range(len(rows)):
                weight, block = weights[start + i], blocks[start + i]
                for k in range(len(shift)):
                    sine, cosine = _sincos(turns[i, k] + shift[k], series)
                    cosines[k] += weight * cosine
                    sines[k] += weight * sine
                # Short sums in the working precision, long ones in float64.
                if i + 1 == len(rows) or blocks[start + i + 1] != block:
                    for k in range(len(shift)):
                        out[block, 0, first + k] += cosines[k]
                        out[block, 1, first + k] += sines[k]
                        cosines[k] = sines[k] = 0


@compiled()
def fill_features(
    x: np.ndarray, waves: np.ndarray, phase: np.ndarray, series: Series, out: np.ndarray
) -> None:
    """Write the cosines and the sines of ``x @ waves + phase``, over √N, to `out`."""
    n = waves.shape[1]
    norm = x.dtype.type(1 / math.sqrt(n))
    buffer = np.empty((BLOCK_ROWS, n), x.dtype)
    for start in range(0, len(x), BLOCK_ROWS):
        rows = x[start : start + BLOCK_ROWS]
        turns = np.dot(rows, waves, buffer[: len(rows)])
        for i in range(len(rows)):
            cosines, sines = out[start + i, :n], out[start + i, n:]
            for k in range(n):
                sine, cosine = _sincos(turns[i, k] + phase[k], series)
                cosines[k] = cosine * norm
                sines[k] = sine * norm


@compiled()
def pull_back(x: np.ndarray, z: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The chain rule of `Backend.pull_back`, transposed: shape (d, N)."""
    n = z.shape[1] // 2
    total = np.zeros((x.shape[1], n))
    by_angle = np.empty((BLOCK_ROWS, n), x.dtype)
    for start in range(0, len(x), BLOCK_ROWS):
        rows = x[start : start + BLOCK_ROWS]
        for i in range(len(rows)):
            cosines, sines = z[start + i, :n], z[start + i, n:]
            by_cosine, by_sine = gradient[start + i, :n], gradient[start + i, n:]
            for k in range(n):
                by_angle[i, k] = by_sine[k] * cosines[k] - by_cosine[k] * sines[k]
        total += np.dot(rows.T, by_angle[: len(rows)])
    return total


@compiled("reassoc")
def _sum(values: np.ndarray) -> float:
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    return total


@compiled()
def _project(moved: np.ndarray, scale: np.ndarray, radius: float) -> None:
    total = 0.0
    for j in range(len(moved)):
        total += np.dot(moved[j], moved[j]) / scale[j] ** 2
    distance = math.sqrt(total / moved.shape[1])
    if distance > radius:
        moved *= moved.dtype.type(radius / distance)


@compiled()
def pair_steps(
    waves: np.ndarray,
    differences: np.ndarray,
    agreements: np.ndarray,
    step_size: float,
    alpha: float,
    scale: np.ndarray,
    radius: float,
    series: Series,
) -> np.ndarray:
    """Run `Backend.pair_steps` in place.

    `waves`, of shape (2d, N), holds the particles' anchors above their displacements. Kept
    apart, small steps survive in float32, and the projection only scales the lower half.
    """
    d, n = differences.shape[1], waves.shape[1]
    moved = waves[d:]
    similarities = np.empty(len(differences))
    twice = np.empty(2 * d, waves.dtype)
    turns = np.empty(n, waves.dtype)
    sines, cosines = np.empty_like(turns), np.empty_like(turns)
    for step in range(len(differences)):
        for j in range(d):
            twice[j] = twice[d + j] = differences[step, j] / math.tau
        np.dot(twice, waves, turns)
        for k in range(n):
            sines[k], cosines[k] = _sincos(turns[k], series)
        similarities[step] = _sum(cosines) / n
        pull = step_size / n * (agreements[step] - similarities[step] / alpha)
        for j in range(d):
            push = waves.dtype.type(pull * differences[step, j])
            for k in range(n):
                moved[j, k] -= push * sines[k]
        if radius < math.inf:
            _project(moved, scale, radius)
    return similarities
