"""Units: the bundles of rows that a permutation moves as one.

Features are averaged over each unit once, so a permutation costs the same at any number of rows.
A unit can be a row, a random bin of rows, a patient, or a block of time.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

_UNITS = 400  # with this many, binning costs no measurable power
_FEWEST_BINS = 48  # on the smaller side
_MAX_IMBALANCE = 100  # more rows on the larger side would add under 1% of information
_SPARSE_SHARE = 0.05
LEFT_OUT = -1


@dataclass(frozen=True)
class Units:
    """Under the null hypothesis, the units of one stratum are exchangeable.

    Attributes
    ----------
    of_row : array of shape (n,)
        Each row's unit, or `LEFT_OUT`.
    first, stratum : arrays of shape (U,)
        Whether each unit is on the first side, and its stratum, from 0 up.
    """

    of_row: np.ndarray
    first: np.ndarray
    stratum: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def averaging(self) -> sparse.csc_array:
        """The (U, n) matrix that takes the mean over each unit's rows."""
        (rows,) = np.nonzero(self.of_row != LEFT_OUT)
        units = self.of_row[rows]
        weights = (1 / np.bincount(units))[units].astype(np.float32)
        return sparse.csc_array((weights, (units, rows)), shape=(len(self), len(self.of_row)))

    def keeping(self, kept: np.ndarray) -> "Units":
        """Only the units that the mask `kept` marks."""
        numbers = np.append(np.where(kept, np.cumsum(kept) - 1, LEFT_OUT), LEFT_OUT)
        stratum = np.unique(self.stratum[kept], return_inverse=True)[1]
        return Units(numbers[self.of_row], self.first[kept], stratum)

    def and_stratum(self, first: np.ndarray) -> "Units":
        """With more units, whose rows are elsewhere, in a stratum of their own."""
        stratum = np.append(self.stratum, np.full(len(first), self.stratum.max() + 1))
        return Units(self.of_row, np.append(self.first, first), stratum)

    def n_arrangements(self) -> float:
        """The number of ways to deal the sides, up to about a trillion."""
        sizes, firsts = np.bincount(self.stratum), np.bincount(self.stratum, self.first).astype(int)
        logs = (
            math.lgamma(size + 1) - math.lgamma(count + 1) - math.lgamma(size - count + 1)
            for size, count in zip(sizes, firsts, strict=True)
        )
        return round(math.exp(min(sum(logs), 28)))


def bin_size(n_first: int, n_second: int) -> int:
    """How many rows or groups go into each unit."""
    return max(min((n_first + n_second) // _UNITS, min(n_first, n_second) // _FEWEST_BINS), 1)


def bundle(first: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> Units:
    """Make units of rows that belong to groups, numbered from 0; a row may be its own group.

    A group on both sides is a pair of units, which may only trade places. Groups on one side may
    trade with each other. Where there are many, equally many are binned into each unit.
    """
    n_groups = group.max() + 1
    on_first, on_second = (
        np.bincount(group[side], minlength=n_groups) > 0 for side in (first, ~first)
    )
    kinds = (on_first & ~on_second, on_second & ~on_first, on_first & on_second)
    only_first, only_second, paired = (rng.permutation(np.flatnonzero(kind)) for kind in kinds)
    fewest = min(len(only_first), len(only_second))
    only_first, only_second = (
        only[: _MAX_IMBALANCE * fewest] for only in (only_first, only_second)
    )
    size = bin_size(len(only_first), len(only_second))
    pair_size = max(2 * len(paired) // _UNITS, 1)

    unit = np.full((2, n_groups), LEFT_OUT)  # by side (1 for the first) and group
    sides: list[bool] = []
    strata: list[int] = []
    for side, groups, each in [
        (1, only_first, size),
        (0, only_second, size),
        (1, paired, pair_size),
        (0, paired, pair_size),
    ]:
        count = len(groups) // each
        unit[side, groups[: count * each]] = len(sides) + np.arange(count * each) // each
        sides += [bool(side)] * count
        strata += range(1, count + 1) if groups is paired else [0] * count
    stratum = np.unique(strata, return_inverse=True)[1]
    return Units(unit[first.astype(int), group], np.array(sides, bool), stratum)


class Permutations:
    """The true sides of the units, then `count` random dealings of them."""

    def __init__(self, units: Units, count: int, rng: np.random.Generator) -> None:
        order = np.argsort(units.stratum, kind="stable")
        shuffled = np.argsort(units.stratum + rng.random((count, len(units))), axis=1)
        sides = np.empty((count + 1, len(units)), bool)
        sides[0], sides[1:, order] = units.first, units.first[shuffled]
        share = units.first.mean()
        self.sign = 1 if share <= 0.5 else -1  # sums over the smaller side say the same, for less
        sides = sides if self.sign > 0 else ~sides
        rare = min(share, 1 - share) < _SPARSE_SHARE
        self.sides = sparse.csr_array(sides, dtype=np.float32) if rare else sides.astype(np.float32)

        sizes, firsts = np.bincount(units.stratum), np.bincount(units.stratum, units.first)
        self.stratum = units.stratum
        self.stratum_means = sparse.csr_array(
            (1 / sizes[units.stratum], (units.stratum, np.arange(len(units)))), dtype=np.float32
        )
        leverage = firsts * (sizes - firsts) / np.maximum(sizes * (sizes - 1), 1)
        self.leverage = leverage[units.stratum].astype(np.float32)

    def scores(self, means: np.ndarray) -> np.ndarray:
        """Each feature's excess on the first side, in standard errors: shape (count + 1, M).

        `means`, of shape (U, M), has each unit's mean of each feature. The error has a floor, like
        a continuity correction, so that a feature of a few rows cannot drown the others.
        """
        centred = means - (self.stratum_means @ means)[self.stratum]
        squares = centred**2
        error = np.sqrt(self.leverage @ squares + squares.max(axis=0) / 4)
        return self.sides @ (centred * (self.sign / np.maximum(error, 1e-5)))


def pvalue(values: np.ndarray) -> float:
    """The share of permutations, the true one included, whose value is at least the first."""
    return float(np.mean(values >= values[0] - _slack(values)))


def counts_at_least(values: np.ndarray) -> np.ndarray:
    """For each permutation, how many have a value at least as large."""
    return len(values) - np.searchsorted(np.sort(values), values - _slack(values))


def _slack(values: np.ndarray) -> float:
    """Values that differ only by rounding are ties."""
    return 1e-5 * float(np.abs(np.median(values)) + np.std(values)) + 1e-9
