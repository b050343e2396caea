"""The test's first two steps: fit a feature map to a sample, then sum any rows' features by block.

The map is made of arrays and plain values, so it can be saved or sent to a worker.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from operator import add

import numpy as np
from scipy import sparse

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.backends import fused
from fourierswarm.core.bases import sample_rows
from fourierswarm.core.scaling import two_valued
from fourierswarm.core.threads import ordered_map
from fourierswarm.data.encoder import Encoded, Encoder
from fourierswarm.detect.blocks import LEFT_OUT
from fourierswarm.detect.families import joint, marginal
from fourierswarm.detect.families.base import ALL, FEW, SOME, Family, FeatureGroup, Projection
from fourierswarm.records import record

# Frequencies on single axes, their weight, and the most columns for which they repay their cost.
_AXES = (
    ((0.3, 0.9), 2.5, math.inf),  # location and spread
    ((1.6, 2.4, 3.3, 4.3), 1.0, 512),  # shape
    ((5.5, 7, 8.5, 10, 13, 17), 1.0, 128),  # fine detail
)


@dataclass(frozen=True)
class BlockSums:
    """For each of K blocks: its rows' weights, squared weights and weighted features."""

    weights: np.ndarray
    squares: np.ndarray
    features: tuple[np.ndarray, ...]

    def __add__(self, other: "BlockSums") -> "BlockSums":
        features = tuple(map(add, self.features, other.features))
        return BlockSums(self.weights + other.weights, self.squares + other.squares, features)

    def followed_by(self, other: "BlockSums") -> "BlockSums":
        """These blocks, and then the `other` ones."""
        features = map(np.vstack, zip(self.features, other.features, strict=True))
        squares = np.append(self.squares, other.squares)
        return BlockSums(np.append(self.weights, other.weights), squares, tuple(features))


@record("feature_map")
@dataclass(frozen=True)
class FeatureMap:
    """An encoder, and the families of features that suit the rows it was fitted to."""

    encoder: Encoder
    families: tuple[Family, ...]

    @classmethod
    def fit(cls, rows: Encoded, n_particles: int, rng: np.random.Generator) -> "FeatureMap":
        """Fit to the pooled `rows`, with no knowledge of their sides."""
        families = [marginal.novelties(rows.encoder, np.isnan(rows.cells).any(axis=0))]
        fitting_rows = 4096
        if rows.width:
            sample = rows[sample_rows(len(rows), fitting_rows, rng)]
            families += _families(sample, n_particles // 3, rng)
        return cls(rows.encoder, tuple(families))

    def sums(
        self, rows: Encoded, blocks: np.ndarray, n_blocks: int, weights: np.ndarray | None = None
    ) -> BlockSums:
        """Sum the features of `rows` by their `blocks`, in memory that does not grow with n."""
        row_weights = np.ones(len(rows)) if weights is None else weights
        (kept,) = np.nonzero(blocks != LEFT_OUT)
        kept = kept[np.argsort(blocks[kept], kind="stable")]  # a chunk then touches few blocks
        chunk_rows = 8192  # enough to hide the cost of the calls
        chunk_cells = 2**18  # a wide table's chunks are shorter
        chunks = chunk_slices(len(kept), min(chunk_cells // (rows.width + 1) + 1, chunk_rows))
        particles = self._fused_particles()

        def work(own: slice) -> tuple[np.ndarray, list[np.ndarray]]:
            chunk = kept[own]
            touched, places = np.unique(blocks[chunk], return_inverse=True)
            own_weights = row_weights[chunk].astype(np.float32)
            return touched, self._chunk_sums(rows[chunk], places, own_weights, particles)

        totals = [np.zeros((n_blocks, length)) for length in self._lengths()]
        chunks_at_once = 64  # bounds the sums that wait to be added
        for start in range(0, len(chunks), chunks_at_once):
            for touched, parts in ordered_map(work, chunks[start : start + chunks_at_once]):
                for total, part in zip(totals, parts, strict=True):
                    total[touched] += part
        blocks, weights = blocks[kept], row_weights[kept]
        squares = np.bincount(blocks, weights**2, n_blocks)
        return BlockSums(np.bincount(blocks, weights, n_blocks), squares, tuple(totals))

    def _lengths(self) -> list[int]:
        """The number of features in each family."""
        probe = Encoded(self.encoder, np.zeros((1, len(self.encoder.scales)), np.float32))
        return [family.features(probe).shape[1] for family in self.families]

    def _fused_particles(self) -> dict[int, np.ndarray]:
        """By family, the frequencies that share one fused loop, which writes out no features."""
        each = (family.features.particles(len(self.encoder.sources)) for family in self.families)
        return {k: particles for k, particles in enumerate(each) if particles is not None}

    def _chunk_sums(
        self,
        rows: Encoded,
        blocks: np.ndarray,
        weights: np.ndarray,
        particles: dict[int, np.ndarray],
    ) -> list[np.ndarray]:
        """Each family's sums, for rows whose `blocks` are sorted and count from 0 up."""
        by_cloud = fused.block_sums(rows.matrix, list(particles.values()), blocks, weights)
        waves = dict(zip(particles, by_cloud, strict=True))
        edges = np.searchsorted(blocks, np.arange(blocks[-1] + 2))
        return [
            features.from_wave_sums(waves[k])
            if k in waves
            else _run_sums(features(rows), edges, weights)
            for k, (features, _, _) in enumerate(self.families)
        ]


def _run_sums(z: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sums of the rows of `z` between each edge and the next."""
    few_blocks = 32  # if a chunk touches no more, a product for each beats one sparse product
    if len(edges) > few_blocks:
        return sparse.csr_array((weights, np.arange(len(z)), edges)) @ z
    return np.array([weights[start:stop] @ z[start:stop] for start, stop in pairwise(edges)])


def _families(sample: Encoded, each: int, rng: np.random.Generator) -> list[Family]:
    """Any weights give a valid test; these were tuned for power in ``benchmarks/problems.py``."""
    x, width = sample.matrix, sample.width
    is_indicator = two_valued(x)
    numbers, indicators = np.flatnonzero(~is_indicator), np.flatnonzero(is_indicator)
    families = [marginal.atoms(sample, numbers, indicators)]
    for frequencies, weight, most_columns in _AXES:
        if 0 < len(numbers) <= most_columns:
            families.append(marginal.axes(sample, numbers, frequencies, weight))

    families.append(joint.gaussian(x, 0.5, (0.5, 0.25), each, rng))
    if 1 < width <= joint.FEW_COLUMNS:
        families.append(joint.gaussian(x, 0.15, (1, 3), each, rng))
        families.append(joint.shell(x, 0.025, 48 / width**2, each, rng))
    else:
        families.append(joint.gaussian(x, 0.15, (1, 1), each, rng))
        families.append(joint.gaussian(x, 0.025, (0.5, 0.25), each, rng))
    if width == 1 or not np.ptp(x, axis=0).any():
        return families

    weight = min(width / joint.FEW_COLUMNS, 2)  # in a few columns, the families above see as much
    directions = joint.principal_directions(x, rng)
    families += [
        marginal.pairs(sample),
        Family(joint.ComponentSines(Projection.fit(x, directions)), [FeatureGroup(ALL, weight)]),
        Family(joint.Bumps.fit(x, directions), [FeatureGroup(SOME, weight)]),
        Family(joint.Radius(), [FeatureGroup(ALL, 0.5)]),
    ]
    if (spreads := sample.encoder.spreads) is not None:  # pixels that hardly vary hardly count
        in_own_unit = spreads[:, None] * joint.principal_directions(x * spreads, rng)
        families.append(Family(joint.Bumps.fit(x, in_own_unit), [FeatureGroup(FEW, 8)]))
    max_residual_columns = 512  # their fit takes the cube of this
    if len(numbers) and width <= max_residual_columns:
        families.append(marginal.residuals(sample, numbers, weight))
    return families
