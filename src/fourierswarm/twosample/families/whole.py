"""Families that watch all the columns at once."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist, pdist
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from fourierswarm.core.backends import fused
from fourierswarm.twosample.families.base import Family, Part, projection, waves

FEW_COLUMNS = 4
_PROBE_ROWS = 300


def joint(
    sample: np.ndarray,
    similarity: float,
    weights: tuple[float, float],
    n_particles: int,
    rng: np.random.Generator,
) -> Family:
    """A change anywhere, at the scale where the Gaussian kernel's mean is `similarity`.

    The last feature, with the second weight, is ``z(x)·mean(z)``: the pooled density at x. It
    sees modes grow wider or narrower, which spreads too thinly over single frequencies.
    """
    width = sample.shape[1]
    normal = (
        ndtri(_even(n_particles, width, rng))
        if width <= FEW_COLUMNS
        else rng.standard_normal((n_particles, width))
    )
    frequencies = normal * _frequency_at(sample, similarity)
    embedding = fused.embed(sample, frequencies).astype(np.float32)

    def features(x: np.ndarray) -> np.ndarray:
        z = fused.features(x, frequencies)
        return np.hstack([z, z @ embedding[:, None]])

    return Family(
        features,
        [Part("some", weights[0], slice(-1)), Part("all", weights[1], slice(-1, None))],
    )


def band(
    sample: np.ndarray, similarity: float, weight: float, n_particles: int, rng: np.random.Generator
) -> Family:
    """Fine detail in a few columns. A shell of frequencies wastes nothing on coarser scales.

    In many columns a Gaussian cloud is such a shell already.
    """
    width = sample.shape[1]
    points = _even(n_particles, width + 1, rng)
    directions = ndtri(points[:, :-1])
    radii = (0.7**width + (1.6**width - 0.7**width) * points[:, -1:]) ** (1 / width)
    frequencies = directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii
    frequencies *= _frequency_at(sample, similarity) * math.sqrt(width / 2)
    return Family(lambda x: fused.features(x, frequencies), [Part("some", weight)])


def radius() -> Family:
    """A change of spread in all columns at once: the density feature's low-frequency limit."""
    return Family(lambda x: np.sqrt(np.mean(x**2, axis=1, keepdims=True)), [Part("all", 0.5)])


def components(sample: np.ndarray, directions: np.ndarray, weight: float) -> Family:
    """A shift that is spread over many columns: the sines of particles on the principal axes."""
    whiten, count = projection(sample, directions), directions.shape[1]
    return Family(lambda x: waves(whiten(x), (0.5,))[:, count:], [Part("all", weight)])


def clusters(sample: np.ndarray, directions: np.ndarray, part: Part) -> Family:
    """A cluster of rows that comes or goes: bumps around rows, each over about 2% of the data."""
    leading = directions[:, :12]
    centres = sample[:192] @ leading
    nearby = cdist(sample[:1000] @ leading, centres, "sqeuclidean")
    reach = np.quantile(nearby, 0.02, axis=0).astype(np.float32) + 1e-3

    def bumps(x: np.ndarray) -> np.ndarray:
        distances = cdist(x @ leading, centres, "sqeuclidean").astype(np.float32) / reach
        return np.exp(-np.minimum(distances**2, 30))

    return Family(bumps, [part])


def principal(sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Up to 40 principal directions, as columns."""
    centred, count, seed = sample - sample.mean(axis=0), min(40, *sample.shape), rng.integers(2**32)
    _, sizes, directions = randomized_svd(centred, count, n_iter=2, random_state=seed)
    return directions[sizes > 1e-2 * sizes[0]].T


def _frequency_at(sample: np.ndarray, similarity: float) -> float:
    """1/σ for the Gaussian kernel whose mean over distinct rows is `similarity`."""
    squares = pdist(sample[:_PROBE_ROWS], "sqeuclidean")
    squares = squares[squares > 1e-12] if (squares > 1e-12).any() else np.ones(1)
    squares = squares[:: len(squares) // 5000 + 1]

    def excess(log_rate: float) -> float:
        return np.mean(np.exp(-np.minimum(squares * math.exp(log_rate), 50))) - similarity

    return math.sqrt(2 * math.exp(brentq(excess, -30, 35, xtol=0.01)))


def _even(n: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly spread points in half of the unit cube: ξ and −ξ are the same particle.

    Steps of irrational size fill the cube evenly, as the golden ratio does a line.
    """
    ratio = brentq(lambda r: r ** (width + 1) - r - 1, 1, 2)
    points = (rng.random(width) + np.outer(np.arange(n), ratio ** -np.arange(1.0, width + 1))) % 1
    points[:, 0] = (1 + points[:, 0]) / 2
    return points
