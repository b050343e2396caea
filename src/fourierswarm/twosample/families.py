"""The pool: families of fixed particles, each of which sees one kind of difference.

A family is built from a sample of the pooled rows, with no knowledge of their sides. It maps
rows to features, and says how to sum their evidence.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.optimize import brentq
from scipy.spatial.distance import cdist, pdist
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from fourierswarm.core import fused
from fourierswarm.core.bases import sample_rows
from fourierswarm.data.encode import Encoded

_MAX_PAIRS = 1500
_MAX_RESIDUALS = 512
_SAMPLE_ROWS, _PROBE_ROWS = 4096, 300
_FEW_COLUMNS = 4
# Frequencies on single axes, their weight, and the most columns for which they repay their cost.
_AXES = (
    ((0.3, 0.9), 2.5, math.inf),  # place and spread
    ((1.6, 2.4, 3.3, 4.3), 1.0, 512),  # shape
    ((5.5, 7, 8.5, 10, 13, 17), 1.0, 128),  # fine detail
)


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


def axes(columns: np.ndarray, frequencies: tuple[float, ...], weight: float) -> Family:
    """A change in one column: low frequencies see its place and spread, high its shape."""
    sources = np.tile(columns, 2 * len(frequencies))[:, None]
    return Family(lambda x: waves(x[:, columns], frequencies), [Part("few", weight)], sources)


def atoms(sample: np.ndarray, columns: np.ndarray, indicators: np.ndarray) -> Family:
    """A change in how often one value comes: a category, a missing cell, a repeated number."""
    sources, values = list(indicators), list(sample[:, indicators].max(axis=0))
    for column in columns:
        distinct, counts = np.unique(sample[:, column], return_counts=True)
        common = np.argsort(-counts, kind="stable")[:4]
        common = common[counts[common] >= 8]
        sources += [column] * len(common)
        values += list(distinct[common])
    where, what = np.array(sources, int), np.array(values, np.float32)
    return Family(lambda x: x[:, where] == what, [Part("few", 2.0)], where[:, None])


def pairs(sample: np.ndarray, owners: np.ndarray) -> Family:
    """A change in how two columns go together.

    ``sin(ξx) sin(ξy)`` is a difference of two particles on the pair's plane. With the factors
    centred, it ignores a change in one of two independent columns. Where there are too many
    pairs, the most dependent ones are kept.
    """
    width = sample.shape[1]
    n_bases = 2 if 2 * width**2 <= _MAX_PAIRS / 2 else 1

    def factors(x: np.ndarray) -> np.ndarray:  # the sines; with few columns, the cosines too
        return waves(x, (0.7,))[:, -n_bases * width :]

    centre, column = factors(sample).mean(axis=0), np.tile(np.arange(width), n_bases)
    first, second = np.nonzero(owners[column][:, None] < owners[column])
    if len(first) > _MAX_PAIRS:
        centred = factors(sample[:1000]) - centre
        dependence = sum((unit.T @ unit) ** 2 for unit in map(_unit_columns, (centred, centred**2)))
        kept = np.argpartition(-dependence[first, second], _MAX_PAIRS)[:_MAX_PAIRS]  # type: ignore[index]
        first, second = first[kept], second[kept]

    def products(x: np.ndarray) -> np.ndarray:
        centred = factors(x) - centre
        return centred.take(first, axis=1) * centred.take(second, axis=1)

    return Family(products, [Part("few", 1.0)], np.stack([column[first], column[second]], axis=1))


def residuals(sample: np.ndarray, columns: np.ndarray, weight: float) -> Family:
    """A change in one column given the others, which correlated columns can hide."""
    centred = sample - sample.mean(axis=0)
    covariance = (centred.T @ centred).astype(np.float64) / len(sample)
    ridge = 0.002 + (sample.shape[1] / len(sample)) ** 2
    identity = np.eye(len(covariance))
    project = _projection(
        sample, solve(covariance + ridge * identity, identity[:, columns], assume_a="pos")
    )
    return Family(lambda x: waves(project(x), (0.4, 1.3)), [Part("few", weight)])


def components(sample: np.ndarray, directions: np.ndarray, weight: float) -> Family:
    """A shift that is spread over many columns: the sines of particles on the principal axes."""
    whiten, count = _projection(sample, directions), directions.shape[1]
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
        if width <= _FEW_COLUMNS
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


def build(x: Encoded, n_particles: int, rng: np.random.Generator) -> list[Family]:
    """The families that suit `x`. A weight is roughly a family's share of the level.

    Any weights give a valid test; these were tuned for power in ``benchmarks/problems.py``.
    """
    sample = x[sample_rows(len(x), _SAMPLE_ROWS, rng)]
    two_valued = ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)
    numbers, indicators = np.flatnonzero(~two_valued), np.flatnonzero(two_valued)
    width, each = sample.shape[1], n_particles // 3
    families = [atoms(sample, numbers, indicators), joint(sample, 0.5, (0.5, 0.25), each, rng)]
    for frequencies, weight, most_columns in _AXES:
        if 0 < len(numbers) <= most_columns:
            families.append(axes(numbers, frequencies, weight))
    if 1 < width <= _FEW_COLUMNS:
        families += [
            joint(sample, 0.15, (1, 3), each, rng),
            band(sample, 0.025, 48 / width**2, each, rng),
        ]
    else:
        families += [
            joint(sample, 0.15, (1, 1), each, rng),
            joint(sample, 0.025, (0.5, 0.25), each, rng),
        ]
    if width > 1 and np.ptp(sample, axis=0).any():
        weight = min(width / _FEW_COLUMNS, 2)  # in a few columns, the families above see as much
        directions = _principal(sample, rng)
        families += [pairs(sample, x.owners), components(sample, directions, weight)]
        families += [clusters(sample, directions, Part("some", weight)), radius()]
        if x.spreads is not None:  # pixels that hardly vary should hardly count
            natural = x.spreads[:, None] * _principal(sample * x.spreads, rng)
            families.append(clusters(sample, natural, Part("few", 8)))
        if len(numbers) and width <= _MAX_RESIDUALS:
            families.append(residuals(sample, numbers, weight))
    return families


def _principal(sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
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


def _unit_columns(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-6)


def _projection(sample: np.ndarray, directions: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Standardised coordinates along `directions`."""
    centre = sample.mean(axis=0)
    scaled = (directions / (((sample - centre) @ directions).std(axis=0) + 1e-6)).astype(np.float32)
    return lambda x: (x - centre) @ scaled
