"""The `Backend` for NumPy input, on compiled loops and threads."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from fourierswarm._limits import check_memory
from fourierswarm.core.arrays import Array, chunk_slices, to_numpy
from fourierswarm.core.backends import loops
from fourierswarm.core.ball import Ball
from fourierswarm.core.threads import ordered_map, serial_blas

_CHUNK_ROWS = 2048  # the rows that are converted and centred at one time
_MAX_SINGLE_TURNS = 64.0  # float32 resolves angles of this size to 5e-5 radians


def features(x: np.ndarray, frequencies: Array, origin: Array = 0.0) -> np.ndarray:
    """The result is float32 if `x` is, and otherwise float64."""
    single = x.dtype == np.float32
    needed = len(x) * len(frequencies) * (8 if single else 16)
    check_memory(needed, "the features", "use fewer rows at a time, or fewer particles")
    angles = _Angles(frequencies, origin)
    out = np.empty((len(x), 2 * len(frequencies)), np.float32 if single else np.float64)

    def fill(rows: slice) -> None:
        loops.fill_features(*angles.arguments(x[rows], single), out[rows])

    list(ordered_map(fill, chunk_slices(len(x), _CHUNK_ROWS)))
    return out


def embed(x: np.ndarray, frequencies: Array, origin: Array = 0.0) -> np.ndarray:
    """Sines are float32 where the angles allow it; sums are float64."""
    angles = _Angles(frequencies, origin)
    total = _sum_over_chunks(lambda rows: loops.sum_features(*angles.arguments(x[rows])), len(x))
    return total.ravel() / (len(x) * math.sqrt(len(frequencies)))


def block_sums(
    x: np.ndarray, clouds: Sequence[np.ndarray], blocks: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """For each cloud of frequencies, the weighted sums of its cosines and sines by block.

    Blocks count from 0 up, and it is fastest if they are sorted. The sines are right to 0.015,
    which is all that a test needs: any fixed function is a feature.
    """
    if not clouds:
        return []
    ends = np.cumsum(list(map(len, clouds)))
    out = np.zeros((blocks.max() + 1, 2, ends[-1]))
    rows, waves, phase, _ = _Angles(np.vstack(clouds), 0.0).arguments(x)
    with serial_blas():
        loops.add_to_blocks(
            rows, waves, phase, loops.ROUGH, blocks, _dense(weights, rows.dtype), out
        )
    return [own.reshape(len(out), -1) for own in np.split(out, ends[:-1], axis=2)]


def pull_back(x: np.ndarray, z: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    def pull(rows: slice) -> np.ndarray:
        return loops.pull_back(*(_dense(array[rows], z.dtype) for array in (x, z, gradient)))

    return _sum_over_chunks(pull, len(x)).T


def pair_steps(
    frequencies: np.ndarray,
    differences: np.ndarray,
    agreements: np.ndarray,
    step_size: float,
    alpha: float,
    ball: Ball | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """It runs on one thread: each step needs the one before, and ends before another could wake."""
    anchor, radius, scale = ball or Ball(frequencies, math.inf)
    longest = np.linalg.norm(differences * np.abs(frequencies).max(axis=0), axis=1).max() / math.tau
    min_single_step = 1e-5  # a smaller η/N could round away when added to a displacement
    single = longest <= _MAX_SINGLE_TURNS and step_size / len(frequencies) >= min_single_step
    dtype, series = (np.float32, loops.SINGLE) if single else (np.float64, loops.DOUBLE)
    waves = _dense(np.hstack([anchor, frequencies - anchor]).T, dtype)
    width = frequencies.shape[1]
    pairs = _dense(differences), _dense(agreements)
    with serial_blas():
        similarities = loops.pair_steps(
            waves, *pairs, float(step_size), alpha, np.ones(width) * scale, float(radius), series
        )
    moved = anchor + waves[width:].T
    return moved if ball is None else ball.project(moved), similarities  # undoes float32's slack


class _Angles:
    """Writes ``(x − origin) ξ / 2π`` as ``rows @ waves + phase``, in numbers of modest size.

    Each chunk is centred in float64 and its offset goes into the phase, so data far from zero
    loses nothing in float32. Each column's unit is divided out, so that nothing overflows.
    """

    def __init__(self, frequencies: Array, origin: Array) -> None:
        self.turns = _dense(to_numpy(frequencies).T) / math.tau
        self.origin = origin
        self.spans = np.abs(self.turns).max(axis=1)
        self.waves = self.turns / np.where(self.spans > 0, self.spans, 1)[:, None]
        self.single_waves = self.waves.astype(np.float32)

    def arguments(
        self, x: np.ndarray, single: bool = True
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, loops.Series]:
        """The rows, waves, phase and series for a chunk; float32 if asked and accurate."""
        x = _dense(x, np.float32 if x.dtype == np.float32 else np.float64)
        rows = np.empty(x.shape, np.float32 if single else np.float64)
        mean, longest = loops.centre_rows(x, self.spans, rows)
        if single and longest > _MAX_SINGLE_TURNS:
            return self.arguments(x, single=False)
        phase = (mean - self.origin) @ self.turns
        phase = (phase - np.rint(phase)).astype(rows.dtype)
        if single:
            return rows, self.single_waves, phase, loops.SINGLE
        return rows, self.waves, phase, loops.DOUBLE


def _dense(array: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
    return np.ascontiguousarray(array, dtype)


def _sum_over_chunks(work: Callable[[slice], Array], n_rows: int) -> Array:
    """Sum ``work(rows)`` over chunks of rows, in an order that depends on `n_rows` alone."""
    chunks = chunk_slices(n_rows, _CHUNK_ROWS)
    max_tasks = 64  # bounds the results that wait to be summed, whatever the number of rows
    tasks = chunk_slices(len(chunks), math.ceil(len(chunks) / max_tasks))
    return sum(ordered_map(lambda task: sum(map(work, chunks[task])), tasks))
