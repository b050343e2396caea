"""Families that read one column, or two."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from fourierswarm.data.encoder import Encoded, Encoder
from fourierswarm.detect.families.base import FEW, Family, FeatureGroup, Features, Projection, waves
from fourierswarm.records import record

_PAIR_FREQUENCY = 0.7  # low enough that a sine rises over most of a standardised column
_RESIDUAL_FREQUENCIES = (0.4, 1.3)  # for location and spread


@record("axis_waves")
@dataclass(frozen=True)
class AxisWaves(Features):
    columns: np.ndarray
    frequencies: tuple[float, ...]

    def __call__(self, rows: Encoded) -> np.ndarray:
        return waves(rows.matrix[:, self.columns], self.frequencies)

    def particles(self, width: int) -> np.ndarray | None:
        if width > 40:  # the particles are mostly zeros, which the fused loop cannot skip
            return None
        return np.kron(np.c_[list(self.frequencies)], np.eye(width)[self.columns])


def axes(
    sample: Encoded, columns: np.ndarray, frequencies: tuple[float, ...], weight: float
) -> Family:
    """A change in one column: low frequencies see its location and spread, high its shape."""
    cells = np.tile(sample.encoder.sources[columns], 2 * len(frequencies))
    return Family(AxisWaves(columns, frequencies), [FeatureGroup(FEW, weight)], cells[:, None])


@record("atoms")
@dataclass(frozen=True)
class Atoms(Features):
    columns: np.ndarray
    values: np.ndarray

    def __call__(self, rows: Encoded) -> np.ndarray:
        return rows.matrix[:, self.columns] == self.values


def atoms(sample: Encoded, numbers: np.ndarray, indicators: np.ndarray) -> Family:
    """A change in how often one value comes: a category, a missing cell, a repeated number."""
    columns, values = list(indicators), list(sample.matrix[:, indicators].max(axis=0))
    atoms_per_column = 4
    min_atom_rows = 8  # a rarer value could not reach significance
    for column in numbers:
        distinct, counts = np.unique(sample.matrix[:, column], return_counts=True)
        common = np.argsort(-counts, kind="stable")[:atoms_per_column]
        common = common[counts[common] >= min_atom_rows]
        columns += [column] * len(common)
        values += list(distinct[common])
    features = Atoms(np.array(columns, int), np.array(values, np.float32))
    return Family(
        features, [FeatureGroup(FEW, 2.0)], sample.encoder.sources[features.columns, None]
    )


@record("novelties")
@dataclass(frozen=True)
class Novelties(Features):
    gapless: np.ndarray

    def __call__(self, rows: Encoded) -> np.ndarray:
        low, high = rows.encoder.bounds
        outside = (rows.cells < low) | (rows.cells > high)
        return np.hstack([np.isnan(rows.cells[:, self.gapless]), outside])

    @property
    def out_of_range(self) -> slice:
        return slice(len(self.gapless), None)


def novelties(encoder: Encoder, has_gaps: np.ndarray) -> Family:
    """What the fitted rows never had: a gap, a new label, or a number out of their range."""
    gapless = np.flatnonzero(~has_gaps)
    cells = np.append(gapless, np.arange(len(encoder.scales)))
    return Family(Novelties(gapless), [FeatureGroup(FEW, 1.0)], cells[:, None])


@record("pair_products")
@dataclass(frozen=True)
class PairProducts(Features):
    """Products of centred factors: each column's sine, and with few columns its cosine too."""

    centre: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def __call__(self, rows: Encoded) -> np.ndarray:
        factors = waves(rows.matrix, (_PAIR_FREQUENCY,))[:, -len(self.centre) :] - self.centre
        return (factors.T[self.first] * factors.T[self.second]).T


def pairs(sample: Encoded) -> Family:
    """A change in how two columns go together.

    ``sin(ξx) sin(ξy)`` is a difference of two particles on the pair's plane. With the factors
    centred, it ignores a change in one of two independent columns. Where there are too many
    pairs, the most dependent ones are kept.
    """
    max_pairs = 1500  # about as many features as the joint families have
    cells = np.tile(sample.encoder.sources, 2 if 4 * sample.width**2 <= max_pairs else 1)
    factors = waves(sample.matrix, (_PAIR_FREQUENCY,))[:, -len(cells) :]
    centre = factors.mean(axis=0)
    first, second = np.nonzero(cells[:, None] < cells)
    if len(first) > max_pairs:
        centred = factors[:1000] - centre
        dependence = _correlations(centred) ** 2 + _correlations(centred**2) ** 2
        kept = np.argpartition(-dependence[first, second], max_pairs)[:max_pairs]
        first, second = first[kept], second[kept]
    both = np.stack([cells[first], cells[second]], axis=1)
    return Family(PairProducts(centre, first, second), [FeatureGroup(FEW, 1.0)], both)


@record("residual_waves")
@dataclass(frozen=True)
class ResidualWaves(Features):
    projection: Projection

    def __call__(self, rows: Encoded) -> np.ndarray:
        return waves(self.projection(rows.matrix), _RESIDUAL_FREQUENCIES)

    @property
    def is_conditional(self) -> bool:
        return True


def residuals(sample: Encoded, columns: np.ndarray, weight: float) -> Family:
    """A change in one column given the others, which correlated columns can hide."""
    centred = sample.matrix - sample.matrix.mean(axis=0)
    covariance = (centred.T @ centred).astype(np.float64) / len(sample)
    ridge = 0.002 + (sample.width / len(sample)) ** 2  # more where the covariance is noisy
    identity = np.eye(len(covariance))
    precision = solve(covariance + ridge * identity, identity[:, columns], assume_a="pos")
    features = ResidualWaves(Projection.fit(sample.matrix, precision))
    cells = np.tile(sample.encoder.sources[columns], 2 * len(_RESIDUAL_FREQUENCIES))
    return Family(features, [FeatureGroup(FEW, weight)], cells[:, None])


def _correlations(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0)
    unit = centred / (np.linalg.norm(centred, axis=0) + 1e-6)
    return unit.T @ unit
