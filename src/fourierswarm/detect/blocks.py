"""Permutation blocks: the sets of rows that change sides as one.

Features are summed over each block once, so a permutation costs the same at any number of rows.
A block can be a row, a random bin of rows, a patient, or a stretch of time.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

LEFT_OUT = -1  # the block of a row that is in none
_BLOCKS = 400  # with this many, binning costs no measurable power


@dataclass(frozen=True)
class BlockLayout:
    """K blocks. Under the null hypothesis, those of one stratum are exchangeable.

    Attributes
    ----------
    first, stratum : arrays of shape (K,)
        Whether each block is on the first side, and its stratum, from 0 up.
    size : array of shape (K,)
        How much its mean counts. It is the same throughout a stratum.
    """

    first: np.ndarray
    stratum: np.ndarray
    size: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def with_stratum(self, first: np.ndarray, size: float) -> "BlockLayout":
        """With more blocks, in a stratum of their own."""
        stratum = np.append(self.stratum, np.full(len(first), self.stratum.max() + 1))
        sizes = np.append(self.size, np.full(len(first), size))
        return BlockLayout(np.append(self.first, first), stratum, sizes)

    def n_arrangements(self) -> float:
        """The number of ways to assign the sides, up to about a trillion."""
        sizes, firsts = np.bincount(self.stratum), np.bincount(self.stratum, self.first)
        logs = gammaln(sizes + 1) - gammaln(firsts + 1) - gammaln(sizes - firsts + 1)
        return round(math.exp(min(logs.sum(), 28)))

    def clusters(self) -> np.ndarray:
        """Number the independent blocks from 0 up, with one number for both blocks of a pair."""
        is_pair = np.bincount(self.stratum)[self.stratum] == 2
        labels = np.where(is_pair, self.stratum, len(self) + np.arange(len(self)))
        return np.unique(labels, return_inverse=True)[1]


def block_size(n_first: int, n_second: int) -> int:
    """How many rows or groups go into each block."""
    min_blocks = 48  # on the smaller side
    return max(min((n_first + n_second) // _BLOCKS, min(n_first, n_second) // min_blocks), 1)


def assign_blocks(
    first: np.ndarray, group: np.ndarray, rng: np.random.Generator, exchangeable: bool = True
) -> tuple[np.ndarray, BlockLayout]:
    """Each row's block, given its side and its group (from 0 up); a row may be its own group.

    A group on both sides is a pair of blocks, which may only trade places. Groups on one side may
    trade with each other. Where there are many, they are dealt at random into fewer blocks, which
    are of one size on both sides if they must be `exchangeable`.
    """
    counts = group_sizes(first, group)
    only_first, only_second, paired = (rng.permutation(kind) for kind in group_kinds(counts))
    sizes = [max(2 * len(kind) // _BLOCKS, 1) for kind in (only_first, only_second, paired, paired)]
    max_imbalance = 100  # more rows on the larger side would add under 1% of information
    if exchangeable:
        most = max_imbalance * min(len(only_first), len(only_second))
        only_first, only_second = only_first[:most], only_second[:most]
        sizes[0] = sizes[1] = block_size(len(only_first), len(only_second))

    block = np.full(counts.shape, LEFT_OUT)
    sides: list[bool] = []
    strata: list[int] = []
    block_sizes: list[int] = []
    kinds = only_first, only_second, paired, paired
    for side, groups, size in zip((0, 1, 0, 1), kinds, sizes, strict=True):
        count = len(groups) // size
        block[side, groups] = len(sides) + np.arange(len(groups)) % max(count, 1)
        sides += [side == 0] * count
        strata += range(1, count + 1) if groups is paired else [0] * count
        block_sizes += [size] * count
    stratum = np.unique(np.array(strata, int), return_inverse=True)[1]
    layout = BlockLayout(np.array(sides, bool), stratum, np.array(block_sizes))
    return block[(~first).astype(int), group], layout


def group_sizes(first: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Each group's rows on the first side and on the second: shape (2, groups)."""
    return np.array([np.bincount(group[s], minlength=group.max() + 1) for s in (first, ~first)])


def group_kinds(sizes: np.ndarray) -> list[np.ndarray]:
    """The groups that are on the first side alone, on the second alone, and on both."""
    first, second = sizes > 0
    return [np.flatnonzero(kind) for kind in (first & ~second, second & ~first, first & second)]
