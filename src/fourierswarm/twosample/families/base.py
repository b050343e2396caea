"""What a family is, and the two maps that several are made of."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fourierswarm.core.backends import fused


class Part(NamedTuple):
    """Features whose evidence is summed: a change should touch a "few", "some" or "all" of them."""

    breadth: str
    weight: float
    features: slice = slice(None)


class Family(NamedTuple):
    """`features` maps (n, d) rows to (n, M); `columns`, (M, 1 or 2), has their sources."""

    features: Callable[[np.ndarray], np.ndarray]
    parts: list[Part]
    columns: np.ndarray | None = None


def waves(x: np.ndarray, frequencies: tuple[float, ...]) -> np.ndarray:
    """Particles on single axes, ordered by frequency, then cosine or sine, then column.

    ``cos(ξx)`` is symmetric in ξ and x, so the cells can take the particles' place in the fused
    loop, which then runs along its long side.
    """
    z = fused.features(np.array(frequencies, np.float32)[:, None], x.reshape(-1, 1))
    z *= math.sqrt(x.size)
    return z.reshape(2 * len(frequencies), *x.shape).transpose(1, 0, 2).reshape(len(x), -1)


def projection(sample: np.ndarray, directions: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Standardised coordinates along `directions`."""
    centre = sample.mean(axis=0)
    scaled = (directions / (((sample - centre) @ directions).std(axis=0) + 1e-6)).astype(np.float32)
    return lambda x: (x - centre) @ scaled
