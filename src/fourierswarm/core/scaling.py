"""Standardises columns, so that their units do not decide what is learned."""

from typing import NamedTuple

import numpy as np

from fourierswarm.core.arrays import Array, to_numpy


class Scaling(NamedTuple):
    """Each column's centre and scale, of shape (d,)."""

    centre: np.ndarray
    scale: np.ndarray


def two_valued(x: np.ndarray) -> np.ndarray:
    """Whether each column holds at most two values, as an indicator does."""
    return ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)


def column_scaling(x: Array, sample: np.ndarray) -> Scaling:
    """Means and standard deviations of `sample`, a part of `x`, with its tails clipped.

    Clipping keeps one wild value from flattening its column. A column that it leaves constant is
    scaled by its range in `x`, and one that is constant there too, by 1.
    """
    # The share clipped at each end: enough for stray values, too little for a real tail.
    tail = 0.005
    low, high = np.quantile(sample, [tail, 1 - tail], axis=0, method="nearest")
    flat = low == high
    widths = np.where(flat, 1, high - low)
    clipped = (np.clip(sample, low, high) - low) / widths  # squares of raw values can overflow
    scale = clipped.std(axis=0) * widths
    for column in np.flatnonzero(flat):
        scale[column] = np.ptp(to_numpy(x[:, int(column)]).astype(np.float64)) or 1.0
    return Scaling(low + clipped.mean(axis=0) * widths, scale)
