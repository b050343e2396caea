"""Base measures: where the particles start.

With bandwidth σ and Δ = x − x', the kernels that they converge to are

==========  ======================  =====================================
gaussian    normal                  exp(−‖Δ‖² / 2σ²)
laplacian   independent Cauchy      exp(−‖Δ‖₁ / σ)
matern      Student-t, 2ν degrees   Matérn of smoothness ν and length σ
uniform     uniform on ±1/σ         Π_j sin(Δ_j/σ) / (Δ_j/σ)
multiscale  normal, a ladder of σ   a mixture of Gaussian kernels
==========  ======================  =====================================
"""

import math

import numpy as np
from scipy.spatial.distance import pdist

from fourierswarm._limits import check_memory
from fourierswarm.core.arrays import check_choice, check_count, check_positive

BASES = ("multiscale", "gaussian", "laplacian", "matern", "uniform")
_PROBE_ROWS = 256  # enough rows to see the typical distances


def draw(
    base: str,
    x: np.ndarray,
    n_particles: int,
    rng: np.random.Generator,
    bandwidth: float | None = None,
    smoothness: float = 1.5,
) -> np.ndarray:
    """Draw frequencies of shape (N, d). With no `bandwidth`, the rows `x` set the scale."""
    check_choice(base, "base", BASES)
    check_count(n_particles, "n_particles")
    check_positive(smoothness, "smoothness")
    if bandwidth is not None:
        check_positive(bandwidth, "bandwidth")
    shape = (n_particles, x.shape[1])
    # The flow keeps several arrays of this shape.
    needed = int(n_particles) * (64 * x.shape[1] + 16)
    check_memory(needed, f"{n_particles:,} particles", "lower n_particles")
    distances = _distances(x, rng, "cityblock" if base == "laplacian" else "euclidean")
    median = float(np.median(distances))
    if base == "laplacian":
        unit = rng.standard_cauchy(shape)
    elif base == "uniform":
        unit = rng.uniform(-1, 1, shape)
        median /= math.sqrt(3)  # the spread of the other bases
    else:
        unit = rng.standard_normal(shape)
    if base == "matern":
        unit /= np.sqrt(rng.gamma(smoothness, 1 / smoothness, (n_particles, 1)))
    elif base == "multiscale":
        unit /= _ladder(n_particles, float(np.quantile(distances, 0.01)) / median)
    return unit / (bandwidth or median)


def _ladder(n_particles: int, near: float) -> np.ndarray:
    """Bandwidths in median distances, from 1 down to `near`, the gap between close rows.

    Most rungs are coarse, since a particle far out feels no gradient from smooth differences.
    In many dimensions all distances are alike, so the ladder always reaches a quarter.
    """
    rungs = (np.arange(n_particles)[:, None] + 0.5) / n_particles
    return np.clip(near, 1e-3, 1 / 4) ** (rungs**2)


def _distances(x: np.ndarray, rng: np.random.Generator, metric: str) -> np.ndarray:
    distances = pdist(x[sample_rows(len(x), _PROBE_ROWS, rng)], metric)
    return distances[distances > 0] if distances.any() else np.ones(1)


def sample_rows(n_rows: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most `size` distinct row numbers."""
    return rng.choice(n_rows, min(size, n_rows), replace=False)
