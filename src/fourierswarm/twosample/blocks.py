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
_MIN_BLOCKS = 48  # on the smaller side
_MAX_IMBALANCE = 100  # more rows on the larger side would add under 1% of information


@dataclass(frozen=True)
class Design:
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

    def with_stratum(self, first: np.ndarray, size: float) -> "Design":
        """With more blocks, in a stratum of their own."""
        stratum = np.append(self.stratum, np.full(len(first), self.stratum.max() + 1))
        sizes = np.append(self.size, np.full(len(first), size))
        return Design(np.append(self.first, first), stratum, sizes)

    def n_arrangements(self) -> float:
        """The number of ways to assign the sides, up to about a trillion."""
        sizes, firsts = np.bincount(self.stratum), np.bincount(self.stratum, self.first)
        logs = gammaln(sizes + 1) - gammaln(firsts + 1) - gammaln(sizes - firsts + 1)
        return round(math.exp(min(logs.sum(), 28)))


def block_size(n_first: int, n_second: int) -> int:
    """How many rows or groups go into each block."""
    return max(min((n_first + n_second) // _BLOCKS, min(n_first, n_second) // _MIN_BLOCKS), 1)


def assign_blocks(
    first: np.ndarray, group: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, Design]:
    """Each row's block, given its side and its group (from 0 up); a row may be its own group.

    A group on both sides is a pair of blocks, which may only trade places. Groups on one side may
    trade with each other. Where there are many, equally many go into each block.
    """
    n_groups = group.max() + 1
    on_first, on_second = (np.bincount(group[s], minlength=n_groups) > 0 for s in (first, ~first))
    kinds = (on_first & ~on_second, on_second & ~on_first, on_first & on_second)
    only_first, only_second, paired = (rng.permutation(np.flatnonzero(kind)) for kind in kinds)
    most = _MAX_IMBALANCE * min(len(only_first), len(only_second))
    only_first, only_second = only_first[:most], only_second[:most]
    size = block_size(len(only_first), len(only_second))
    pair_size = max(2 * len(paired) // _BLOCKS, 1)

    block = np.full((2, n_groups), LEFT_OUT)  # by side (1 for the first) and group
    sides: list[bool] = []
    strata: list[int] = []
    sizes: list[int] = []
    for side, groups in [(1, only_first), (0, only_second), (1, paired), (0, paired)]:
        each = pair_size if groups is paired else size
        count = len(groups) // each
        block[side, groups[: count * each]] = len(sides) + np.arange(count * each) // each
        sides += [bool(side)] * count
        strata += range(1, count + 1) if groups is paired else [0] * count
        sizes += [each] * count
    stratum = np.unique(np.array(strata, int), return_inverse=True)[1]
    return block[first.astype(int), group], Design(np.array(sides, bool), stratum, np.array(sizes))
