"""Families that watch one column, or two."""

import numpy as np
from scipy.linalg import solve

from fourierswarm.twosample.families.base import Family, Part, projection, waves

_MAX_PAIRS = 1500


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
    project = projection(
        sample, solve(covariance + ridge * identity, identity[:, columns], assume_a="pos")
    )
    return Family(lambda x: waves(project(x), (0.4, 1.3)), [Part("few", weight)])


def _unit_columns(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-6)
