"""Base measures: where the particles start.

With bandwidth σ and Δ = x − x', the kernels that they converge to are

==========  ======================  =====================================
gaussian    normal                  exp(−‖Δ‖² / 2σ²)
laplacian   independent Cauchy      exp(−‖Δ‖₁ / σ)
matern      Student-t, 2ν degrees   Matérn of smoothness ν and length σ
uniform     uniform on ±1/σ         Π_j sin(Δ_j/σ) / (Δ_j/σ)
multiscale  normal, a ladder of σ   a mixture of Gaussian kernels
sparse      a wider ladder          the same, half of it on a few columns
==========  ======================  =====================================
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from fourierswarm._limits import check_memory
from fourierswarm.core.arrays import check_choice, check_count, check_positive

BASES = ("multiscale", "gaussian", "laplacian", "matern", "uniform", "sparse")


class BaseMeasure(NamedTuple):
    """A base measure whose scale is settled, so that it can be drawn from again.

    `finest` is the smallest bandwidth of ``"multiscale"``, as a share of `bandwidth`.
    """

    name: str
    bandwidth: float
    finest: float
    smoothness: float = 1.5

    def draw(self, places: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
        """One frequency for each of the `places` among the cloud's `strata`."""
        shape = (len(places), width)
        if self.name == "sparse":
            # Lengths over a Gaussian's. Finer particles make the loss too rough to descend.
            shortest, longest = 0.4, 14.0
            lengths = shortest * (longest / shortest) ** places[:, None]
            unit = math.sqrt(width) * lengths * _sparse_directions(shape, rng)
        elif self.name == "laplacian":
            unit = rng.standard_cauchy(shape)
        elif self.name == "uniform":
            unit = rng.uniform(-1, 1, shape)
        else:
            unit = rng.standard_normal(shape)
        if self.name == "matern":
            unit /= np.sqrt(rng.gamma(self.smoothness, 1 / self.smoothness, (len(places), 1)))
        elif self.name == "multiscale":
            # Most are coarse, since a particle far out feels no gradient from smooth differences.
            unit /= self.finest ** (places[:, None] ** 2)
        return unit / self.bandwidth

    def start(self, n_particles: int, width: int, rng: np.random.Generator) -> np.ndarray:
        """A whole cloud, of shape (N, d)."""
        check_count(n_particles, "n_particles")
        needed = int(n_particles) * (64 * width + 16)  # the flow keeps several such arrays
        check_memory(needed, f"{n_particles:,} particles", "lower n_particles")
        return self.draw(strata(n_particles), width, rng)


def _sparse_directions(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Unit vectors, half of them on a few columns: dense ones hardly see a column's own shape."""
    n, width = shape
    sparse_columns = 3  # the most that a sparse particle starts on
    n_columns = np.where(rng.random(n) < 0.5, rng.integers(1, sparse_columns + 1, n), width)
    is_used = rng.permuted(np.arange(width) < n_columns[:, None], axis=1)
    directions = is_used * rng.standard_normal(shape)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def strata(n_particles: int) -> np.ndarray:
    """Evenly spaced points of (0, 1), by which a ladder of bandwidths is stratified."""
    return (np.arange(n_particles) + 0.5) / n_particles


def fit(
    base: str,
    x: np.ndarray,
    rng: np.random.Generator,
    bandwidth: float | None = None,
    smoothness: float = 1.5,
) -> BaseMeasure:
    """The base measure called `base`. With no `bandwidth`, the rows `x` set the scale."""
    check_choice(base, "base", BASES)
    check_positive(smoothness, "smoothness")
    if bandwidth is not None:
        check_positive(bandwidth, "bandwidth")
    probe = x[sample_rows(len(x), 256, rng)]  # enough rows to see the typical distances
    distances = nonzero_distances(probe, "cityblock" if base == "laplacian" else "euclidean")
    median = float(np.median(distances))
    # In many dimensions all distances are alike, so the bandwidths always reach a quarter.
    finest = float(np.clip(np.quantile(distances, 0.01) / median, 1e-3, 1 / 4))
    if base == "uniform":
        median /= math.sqrt(3)  # the spread of the other bases
    return BaseMeasure(base, bandwidth or median, finest, smoothness)


def nonzero_distances(x: np.ndarray, metric: str = "euclidean") -> np.ndarray:
    """Between every two distinct rows; a single 1 if all the rows are equal."""
    distances = pdist(x, metric)
    return distances[distances > 0] if distances.any() else np.ones(1)


def sample_rows(n_rows: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most `size` distinct row numbers."""
    return rng.choice(n_rows, min(size, n_rows), replace=False)
