"""The second pass over a table: sum the features of the rows that its sample left.

Those rows fall into random blocks, which form a stratum of their own. The features were chosen
without them, and without the sample's sides, so every row serves the test.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.data.encoder import Encoded
from fourierswarm.data.sampling import Sample, with_keys
from fourierswarm.data.weights import WeightColumn
from fourierswarm.detect.blocks import LEFT_OUT, BlockLayout, block_size
from fourierswarm.detect.feature_map import BlockSums, FeatureMap
from fourierswarm.io.chunks import ChunkedTable


class Side(NamedTuple):
    """A table, its sample, what its columns are called in the comparison, and its weights."""

    table: ChunkedTable
    sample: Sample
    names: pd.Index
    weights: WeightColumn | None


def add_remainder(
    sums: BlockSums,
    layout: BlockLayout,
    feature_map: FeatureMap,
    sides: Sequence[Side],
) -> tuple[BlockSums, BlockLayout]:
    """Add blocks for the rows outside the samples."""
    fewest = min((side.sample.n_remaining for side in sides), default=0)
    min_rows = 2000  # on each side; fewer add little, and could leave a block empty
    if fewest < min_rows:
        return sums, layout
    max_imbalance = 10  # more rows on the larger side would add little, at a great cost
    used = [min(side.sample.n_remaining, max_imbalance * fewest) for side in sides]
    size = block_size(*used)
    counts = [n_used // size for n_used in used]
    for (table, sample, names, weights), count in zip(sides, counts, strict=True):
        low = sample.keys.max()
        step = (1 - low) * size / sample.n_remaining
        work = _PartSums(
            feature_map, names, weights, sample.seed, sample.part_lengths, low, step, count
        )
        sums = sums.followed_by(table.fold(work, add))
    return sums, layout.with_stratum(np.repeat([True, False], counts), size)


@dataclass(frozen=True)
class _PartSums:
    """The work on one part. Block k has the rows whose keys lie just above ``low + k·step``."""

    feature_map: FeatureMap
    names: pd.Index
    weights: WeightColumn | None
    seed: int
    part_lengths: tuple[int, ...]
    low: float
    step: float
    n_blocks: int

    def __call__(self, part: int, frames: Iterable[pd.DataFrame]) -> BlockSums:
        encoder, done = self.feature_map.encoder, sum(self.part_lengths[:part])
        nothing = Encoded(encoder, np.empty((0, len(encoder.scales)), np.float32))
        total = self.feature_map.sums(nothing, np.empty(0, int), self.n_blocks)
        for frame, keys in with_keys(frames, self.seed, part):
            blocks = np.ceil((keys - self.low) / self.step).astype(int) - 1
            blocks[(blocks < 0) | (blocks >= self.n_blocks)] = LEFT_OUT
            if (blocks != LEFT_OUT).any():
                named = frame.set_axis(self.names, axis=1)
                weights = self.weights.read(named, done) if self.weights else None
                rows = encoder.transform(named, done)
                total += self.feature_map.sums(rows, blocks, self.n_blocks, weights)
            done += len(frame)
        if done != sum(self.part_lengths[: part + 1]):
            raise ValueError("the table changed while it was being read")
        return total
