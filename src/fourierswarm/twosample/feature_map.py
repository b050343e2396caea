"""The test's first two steps: fit a feature map to a sample, then sum any rows' features by block.

The map is made of arrays and plain values, so it can be saved or sent to a worker.
"""

import math
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
from scipy import sparse

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.bases import sample_rows
from fourierswarm.core.scaling import two_valued
from fourierswarm.core.threads import ordered_map
from fourierswarm.twosample.blocks import LEFT_OUT
from fourierswarm.twosample.encoder import Encoded, Encoder
from fourierswarm.twosample.families import joint, marginal
from fourierswarm.twosample.families.base import ALL, FEW, SOME, Family, Part, Projection

_FITTING_ROWS = 4096
_MAX_RESIDUAL_COLUMNS = 512  # their fit takes the cube of this
_CHUNK_ROWS = 4096  # enough to hide the cost of the calls
_CHUNK_CELLS = 2**18  # a wide table's chunks are shorter
_FUSED_AXES = 40  # up to this many columns, particles on single axes take the fused loop too
_DENSE_BLOCKS = 32  # if a chunk touches no more, a dense product sums it faster
_MAX_TASKS = 8  # bounds the sums that threads hold at one time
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


@dataclass(frozen=True)
class FeatureMap:
    """An encoder, and the families of features that suit the rows it was fitted to."""

    encoder: Encoder
    families: tuple[Family, ...]

    @classmethod
    def fit(cls, rows: Encoded, n_particles: int, rng: np.random.Generator) -> "FeatureMap":
        """Fit to the pooled `rows`, with no knowledge of their sides."""
        families = [marginal.novelties(rows.encoder, np.isnan(rows.cells).any(axis=0))]
        if rows.width:
            sample = rows[sample_rows(len(rows), _FITTING_ROWS, rng)]
            families += _families(sample, n_particles // 3, rng)
        return cls(rows.encoder, tuple(families))

    def sums(
        self, rows: Encoded, blocks: np.ndarray, n_blocks: int, weights: np.ndarray | None = None
    ) -> BlockSums:
        """Sum the features of `rows` by their `blocks`, in memory that does not grow with n."""
        weights = np.ones(len(rows)) if weights is None else weights
        (kept,) = np.nonzero(blocks != LEFT_OUT)
        kept = kept[np.argsort(blocks[kept], kind="stable")]  # a chunk then touches few blocks
        tasks = np.array_split(kept, min(len(kept) // _CHUNK_ROWS + 1, _MAX_TASKS))
        work = partial(self._sum_sorted, rows, blocks, n_blocks, weights)
        return reduce(add, ordered_map(work, tasks))

    def _sum_sorted(
        self,
        rows: Encoded,
        blocks: np.ndarray,
        n_blocks: int,
        weights: np.ndarray,
        order: np.ndarray,
    ) -> BlockSums:
        probe = Encoded(self.encoder, np.zeros((1, len(self.encoder.scales)), np.float32))
        totals = [np.zeros((n_blocks, f.features(probe).shape[1])) for f in self.families]
        fusible = joint.Cloud | marginal.AxisWaves if rows.width <= _FUSED_AXES else joint.Cloud
        for own in chunk_slices(len(order), min(_CHUNK_CELLS // (rows.width + 1) + 1, _CHUNK_ROWS)):
            chunk, row_weights = rows[order[own]], weights[order[own]].astype(np.float32)
            touched, places = np.unique(blocks[order[own]], return_inverse=True)
            summing = sparse.csr_array((row_weights, (places, np.arange(len(places)))))
            summing = summing.toarray() if len(touched) <= _DENSE_BLOCKS else summing
            for total, (features, _, _) in zip(totals, self.families, strict=True):
                if isinstance(features, fusible):
                    total[touched] += features.block_sums(chunk, places, row_weights)
                else:
                    total[touched] += summing @ features(chunk)
        blocks, weights = blocks[order], weights[order]
        squares = np.bincount(blocks, weights**2, n_blocks)
        return BlockSums(np.bincount(blocks, weights, n_blocks), squares, tuple(totals))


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
        Family(joint.ComponentSines(Projection.fit(x, directions)), [Part(ALL, weight)]),
        Family(joint.Bumps.fit(x, directions), [Part(SOME, weight)]),
        Family(joint.Radius(), [Part(ALL, 0.5)]),
    ]
    if (spreads := sample.encoder.spreads) is not None:  # pixels that hardly vary hardly count
        in_own_unit = spreads[:, None] * joint.principal_directions(x * spreads, rng)
        families.append(Family(joint.Bumps.fit(x, in_own_unit), [Part(FEW, 8)]))
    if len(numbers) and width <= _MAX_RESIDUAL_COLUMNS:
        families.append(marginal.residuals(sample, numbers, weight))
    return families
