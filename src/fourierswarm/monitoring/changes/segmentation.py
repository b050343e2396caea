"""Changes of distribution: binary segmentation, with a permutation test for each segment."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.stats import rankdata

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.data.encoder import Encoded
from fourierswarm.explain.culprits import Attribution
from fourierswarm.monitoring.changes.scan import MIN_BLOCKS, Scan, best_split, scan
from fourierswarm.monitoring.evidence.pool import NO_COLUMN, Pool
from fourierswarm.stats.serial import autocorrelation_time

NEAR_ROWS = 2000  # on each side of a change, to place it and to describe it
_BLOCKS = 192  # of a segment


@dataclass(frozen=True)
class Series:
    """The encoded rows, and their features' `means` over fine blocks of `size` rows."""

    pool: Pool
    rows: Encoded
    size: int
    means: np.ndarray
    is_single: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, pool: Pool, rows: Encoded, shortest: int, rng: np.random.Generator) -> Self:
        fine_blocks = 2048  # whose sums are held; a segment's blocks are made of them
        size = max(math.ceil(len(rows) / fine_blocks), shortest)
        edges = np.arange(0, len(rows) + 1, size)
        pieces = chunk_slices(len(edges) - 1, _BLOCKS)
        means = [_means(pool, rows, edges[own.start : own.stop + 1]) for own in pieces]
        priority = (
            pool.weights
            * np.where(pool.owners == NO_COLUMN, 0.5, 1)
            * rng.uniform(1, 1.01, len(pool))
        )
        stacked = np.vstack(means)
        is_single = np.zeros(len(pool), bool)  # the features that are scanned one by one
        is_single[np.argsort(-priority * (np.ptp(stacked, axis=0) > 0))[:512]] = True
        return cls(pool, rows, size, stacked, is_single, rng)

    def blocks(self, start: int, stop: int) -> tuple[np.ndarray, int, int]:
        """The means of equal blocks that lie between two rows, their first row and their length."""
        first = math.ceil(start / self.size)
        fine = self.means[first : stop // self.size]
        each = max(math.ceil(len(fine) / _BLOCKS), 1)
        count = len(fine) // each
        means = fine[: count * each].reshape(count, each, fine.shape[1]).mean(axis=1)
        return means, first * self.size, each * self.size

    def test(self, start: int, stop: int, level: float) -> Scan:
        """A segment gets a share of the level as large as its share of the rows."""
        means, first, length = self.blocks(start, stop)
        if len(means) < MIN_BLOCKS:
            return Scan(1.0, start)
        share = (stop - start) / len(self.rows)
        found = scan(means, self.pool.weights, self.is_single, level * share, self.rng)
        return Scan(min(found.pvalue / share, 1.0), first + found.split * length)

    def placed(self, start: int, position: int, stop: int) -> int:
        """The exact row of a change that lies near `position`."""
        near_blocks = 100  # on each side; they grow from single rows outwards
        steps = np.arange(near_blocks + 1)
        for _ in range(3):  # each move is finer than the last
            left, right = min(position - start, NEAR_ROWS), min(stop - position, NEAR_ROWS)
            sides = [
                position
                + sign
                * np.minimum(
                    steps + max(reach - near_blocks, 0) * (steps / near_blocks) ** 3, reach
                )
                for sign, reach in ((-1, left), (1, right))
            ]
            edges = np.unique(np.concatenate(sides).round().astype(int))
            split = int(np.searchsorted(edges, position))
            means = _means(self.pool, self.rows, edges)
            best = best_split(means, np.diff(edges), self.pool.weights, split)
            position = int(edges[best])
            if edges[best + 1] - edges[best - 1] == 2:
                break
        return position

    def changes(self, known: list[int], level: float) -> dict[int, float]:
        """The positions and p-values of the changes between the `known` ones."""
        pvalues: dict[int, float] = {}
        for first, last in pairwise([0, *sorted(known), len(self.rows)]):
            # Each is tested and placed again between its neighbours, where no other disturbs it.
            start = first
            for position, stop in pairwise([*self._segmented(first, last, level), last]):
                if (pvalue := self.test(start, stop, level).pvalue) <= level:
                    start = self.placed(start, position, stop)
                    pvalues[start] = pvalue
        return pvalues

    def attribute(self, start: int, position: int, stop: int) -> Attribution | None:
        """The columns that differ between two segments; None if one is too short to tell."""
        before, after = self.blocks(start, position), self.blocks(position, stop)
        if min(len(before[0]), len(after[0])) < 2:
            return None
        fewest = min(len(means) * length for means, _, length in (before, after))
        difference = after[0].mean(axis=0) - before[0].mean(axis=0)
        variance = sum(means.var(axis=0, ddof=1) / len(means) for means, _, _ in (before, after))
        z = difference / np.sqrt(variance + (2 * self.pool.reach / fewest) ** 2)
        return self.pool.attribute(z, self.rng)

    def _segmented(self, first: int, last: int, level: float) -> list[int]:
        """Split each segment at its clearest change, until none has one."""
        positions, segments = [], [(first, last)]
        while segments:
            start, stop = segments.pop()
            pvalue, position = self.test(start, stop, level)
            if pvalue <= level:
                positions.append(position := self.placed(start, position, stop))
                segments += [(start, position), (position, stop)]
        return sorted(positions)


def block_length(columns: list[np.ndarray]) -> int:
    """The rows that a block of these columns needs, to be nearly independent of the next."""
    if not columns:
        return 1
    # The median over stretches keeps a change from passing for dependence.
    n = len(columns[0])
    count = min(max(n // 200, 1), 5)
    length = min(n // count, max(2**18 // len(columns), 200))
    starts = np.arange(count) * (n // count)
    stretches = (np.nan_to_num([x[start : start + length] for x in columns]) for start in starts)
    memory = np.median([autocorrelation_time([rankdata(x, axis=1).T]) for x in stretches])
    return max(int(8 * (memory - 1)), 1)


def _means(pool: Pool, rows: Encoded, edges: np.ndarray) -> np.ndarray:
    """The features' means between consecutive `edges`."""
    lengths = np.diff(edges)
    blocks = np.repeat(np.arange(len(lengths)), lengths)
    sums = pool.sums(rows[edges[0] : edges[-1]], blocks, len(lengths))
    return (sums / lengths[:, None]).astype(np.float32)
