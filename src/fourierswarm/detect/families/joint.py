"""Families that read all the columns at once."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist, pdist
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from fourierswarm.core.backends import fused
from fourierswarm.data.encoder import Encoded
from fourierswarm.detect.families.base import ALL, SOME, Family, FeatureGroup, Features, Projection
from fourierswarm.records import record

FEW_COLUMNS = 4  # up to here, particles can cover the space of frequencies evenly


@record("cloud")
@dataclass(frozen=True)
class FourierFeatures(Features):
    """Fourier features z; then, given the pooled `embedding`, the density ``z·embedding``."""

    frequencies: np.ndarray
    embedding: np.ndarray | None = None

    def __call__(self, rows: Encoded) -> np.ndarray:
        return self._with_density(fused.features(rows.matrix, self.frequencies))

    @property
    def reach(self) -> float:
        return len(self.frequencies) ** -0.5

    def particles(self, width: int) -> np.ndarray:
        return self.frequencies

    def from_wave_sums(self, sums: np.ndarray) -> np.ndarray:
        return self._with_density(sums / math.sqrt(len(self.frequencies)))

    def _with_density(self, z: np.ndarray) -> np.ndarray:
        """The density is linear in the features, so `z` may hold their sums."""
        return z if self.embedding is None else np.hstack([z, z @ self.embedding[:, None]])


def gaussian(
    sample: np.ndarray,
    similarity: float,
    weights: tuple[float, float],
    n_particles: int,
    rng: np.random.Generator,
) -> Family:
    """A change anywhere, at the scale where the Gaussian kernel's mean is `similarity`.

    The density has the second weight. It sees modes grow wider or narrower, which spreads too
    thinly over single frequencies.
    """
    width = sample.shape[1]
    if width <= FEW_COLUMNS:
        normal = ndtri(_low_discrepancy(n_particles, width, rng))
    else:
        normal = rng.standard_normal((n_particles, width))
    frequencies = normal * _frequency_at(sample, similarity)
    cloud = FourierFeatures(frequencies, fused.embed(sample, frequencies).astype(np.float32))
    return Family(
        cloud, [FeatureGroup(SOME, weights[0], stop=-1), FeatureGroup(ALL, weights[1], start=-1)]
    )


def shell(
    sample: np.ndarray, similarity: float, weight: float, n_particles: int, rng: np.random.Generator
) -> Family:
    """Fine detail in a few columns. A shell of frequencies wastes nothing on coarser scales.

    In many columns a Gaussian cloud is such a shell already.
    """
    width = sample.shape[1]
    points = _low_discrepancy(n_particles, width + 1, rng)
    directions = ndtri(points[:, :-1])
    radii = (0.7**width + (1.6**width - 0.7**width) * points[:, -1:]) ** (1 / width)
    frequencies = directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii
    frequencies *= _frequency_at(sample, similarity) * math.sqrt(width / 2)
    return Family(FourierFeatures(frequencies), [FeatureGroup(SOME, weight)])


@record("radius")
@dataclass(frozen=True)
class Radius(Features):
    """Sees a change of spread in all columns at once: the density's low-frequency limit."""

    def __call__(self, rows: Encoded) -> np.ndarray:
        return np.sqrt(np.mean(rows.matrix**2, axis=1, keepdims=True))


@record("component_sines")
@dataclass(frozen=True)
class ComponentSines(Features):
    """Sees a shift that is spread over many columns, along the principal components."""

    projection: Projection

    def __call__(self, rows: Encoded) -> np.ndarray:
        return np.sin(0.5 * self.projection(rows.matrix))


@record("bumps")
@dataclass(frozen=True)
class Bumps(Features):
    """Sees a cluster of rows that comes or goes: smooth bumps, each centred on a sampled row."""

    directions: np.ndarray
    centres: np.ndarray
    squared_radii: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, directions: np.ndarray) -> "Bumps":
        bump_dimensions = 12  # in more, all distances are alike
        leading = directions[:, :bump_dimensions]
        bumps = 192  # with each over 2% of the rows, nearly every row is under one
        centres = sample[:bumps] @ leading
        distances = cdist(sample[:1000] @ leading, centres, "sqeuclidean")
        bump_share = 0.02
        squared_radii = np.quantile(distances, bump_share, axis=0).astype(np.float32) + 1e-3
        return cls(leading, centres, squared_radii)

    def __call__(self, rows: Encoded) -> np.ndarray:
        x, centres = rows.matrix @ self.directions, self.centres
        # ‖x − c‖² / r², as one matrix product.
        left = np.column_stack([x, np.sum(x**2, axis=1), np.ones(len(x), np.float32)])
        right = np.vstack([-2 * centres.T, np.ones(len(centres)), np.sum(centres**2, axis=1)])
        z = left @ (right / self.squared_radii).astype(np.float32)
        bump_reach = 5.5  # in squared radii; further out, a bump would underflow, which is slow
        np.square(np.clip(z, 0, bump_reach, out=z), out=z)
        return np.exp(np.negative(z, out=z), out=z)


def principal_directions(sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The leading principal directions, as columns."""
    components = 40
    centred, count = sample - sample.mean(axis=0), min(components, *sample.shape)
    _, sizes, rows = randomized_svd(centred, count, n_iter=2, random_state=rng.integers(2**32))
    return rows[sizes > 1e-2 * sizes[0]].T


def _frequency_at(sample: np.ndarray, similarity: float) -> float:
    """1/σ for the Gaussian kernel whose mean over distinct rows is `similarity`."""
    probe_rows = 300  # enough to see the typical distances
    squares = pdist(sample[:probe_rows], "sqeuclidean")
    squares = squares[squares > 1e-12] if (squares > 1e-12).any() else np.ones(1)
    squares = squares[:: len(squares) // 5000 + 1]

    def excess(log_rate: float) -> float:
        return np.mean(np.exp(-np.minimum(squares * math.exp(log_rate), 50))) - similarity

    return math.sqrt(2 * math.exp(brentq(excess, -30, 35, xtol=0.01)))


def _low_discrepancy(n: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """A Kronecker sequence in half of the unit cube, since ξ and −ξ are the same particle."""
    ratio = brentq(lambda r: r ** (width + 1) - r - 1, 1, 2)  # the generalised golden ratio
    points = (rng.random(width) + np.outer(np.arange(n), ratio ** -np.arange(1.0, width + 1))) % 1
    points[:, 0] = (1 + points[:, 0]) / 2
    return points
