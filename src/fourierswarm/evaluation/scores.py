"""Distances between two clouds of feature vectors, each of shape (n, d)."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_softmax, logsumexp
from sklearn.metrics.pairwise import euclidean_distances, polynomial_kernel
from sklearn.neighbors import NearestNeighbors

from fourierswarm.core.targets import class_coupling

NEIGHBOURS = 3  # the k of precision and recall, as published


def frechet(x: np.ndarray, y: np.ndarray) -> float:
    """``‖μ_x − μ_y‖² + tr(Σ_x + Σ_y − 2 (Σ_x Σ_y)^½)``. Its bias falls as 1/n."""

    def root(side: np.ndarray) -> np.ndarray:  # R with RᵀR = Σ, even where Σ is singular
        centred = (side - side.mean(axis=0)) / np.sqrt(len(side) - 1)
        return np.asarray(np.linalg.qr(centred, mode="r"))

    root_x, root_y = root(x), root(y)
    shift = np.sum((x.mean(axis=0) - y.mean(axis=0)) ** 2)
    overlap = np.linalg.norm(root_x @ root_y.T, "nuc")
    return max(float(shift + np.sum(root_x**2) + np.sum(root_y**2) - 2 * overlap), 0.0)


def extrapolated_frechet(x: np.ndarray, y: np.ndarray, at_n: float) -> float:
    """The Fréchet distance at endless n, from `at_n`, its value on all of `x` and `y`.

    The bias is linear in 1/n (Chong and Forsyth 2020), so halves of the rows have twice as much.
    Alternate rows make the halves, since the pictures may be sorted by class.
    """
    at_half = np.mean([frechet(x[start::2], y[start::2]) for start in (0, 1)])
    return max(float(2 * at_n - at_half), 0.0)


def kid(x: np.ndarray, y: np.ndarray) -> float:
    """The unbiased squared MMD under ``(x·y/d + 1)³`` (Bińkowski et al. 2018)."""

    def total(a: np.ndarray, b: np.ndarray) -> float:
        return sum(polynomial_kernel(chunk, b).sum() for chunk in _chunks(a))

    def within(a: np.ndarray) -> float:
        return total(a, a) - np.sum((np.mean(a**2, axis=1) + 1) ** 3)

    across = total(x, y)
    sums = np.array([[within(x), across], [across, within(y)]])
    return float(4 * np.sum(class_coupling([len(x), len(y)]) * sums))


def coverage(x: np.ndarray, by: np.ndarray) -> float:
    """The share of `x` that lies nearer to some row of `by` than that row's third neighbour does.

    Generated rows covered by real ones are the precision, and the reverse is the recall
    (Kynkäänniemi et al. 2019).
    """
    radii = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(by).kneighbors()[0][:, -1]
    inside = [(euclidean_distances(chunk, by) <= radii).any(axis=1) for chunk in _chunks(x)]
    return float(np.concatenate(inside).mean())


def inception_score(logits: np.ndarray) -> float:
    """``exp E_x KL(p(class | x) ‖ p(class))``, over all the rows at once."""
    logs = log_softmax(logits, axis=1)
    marginal = logsumexp(logs, axis=0) - np.log(len(logs))
    return float(np.exp(np.mean(np.sum(np.exp(logs) * (logs - marginal), axis=1))))


def _chunks(x: np.ndarray) -> Iterator[np.ndarray]:
    chunk_rows = 1024  # bounds the memory of a matrix of distances
    return (x[start : start + chunk_rows] for start in range(0, len(x), chunk_rows))
