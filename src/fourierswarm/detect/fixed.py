"""The test's third step: from sums by block to a p-value, for the fixed particles.

Summing ``exp(c t²)`` over features gives each a weight that grows with its own evidence: that is
learning the kernel's weights on all the data. Every permutation gets the same chance, so the
test stays exact with no split.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourierswarm.detect.families.base import Family
from fourierswarm.detect.feature_map import BlockSums
from fourierswarm.detect.null import Null, counts_at_least, pvalue


class Statistics(NamedTuple):
    """A family's t statistics, of shape (B, M), and the cells that each one is about."""

    t: np.ndarray
    cells: np.ndarray
    family: Family


class FixedTest(NamedTuple):
    """The p-value, and the statistics of the families that read one column or two.

    `joined` is the statistic behind the p-value, observed and then resampled. Its null distribution
    is about the same for any rows.
    """

    pvalue: float = 1.0
    by_column: Sequence[Statistics] = ()
    joined: np.ndarray | None = None


def evidence(t: np.ndarray, sharpness: float) -> np.ndarray:
    """``log mean exp(c t²)`` along the last axis."""
    exponents = sharpness * np.square(t)
    top = exponents.max(axis=-1, keepdims=True)
    exponents -= top
    np.exp(np.maximum(exponents, -50, out=exponents), out=exponents)
    return np.log(exponents.mean(axis=-1)) + top[..., 0]


def fixed_test(families: Sequence[Family], sums: BlockSums, null: Null) -> FixedTest:
    """Join the families by the weighted sum of their inverse ranks among the permutations."""
    by_column, inverse_ranks = [], []
    for family, totals in zip(families, sums.features, strict=True):
        seen = totals.any(axis=0) if family.cells is not None else np.ones(totals.shape[1], bool)
        if not seen.any():
            continue
        t = null.statistics(totals, family.features)[:, seen]
        if family.cells is not None:
            by_column.append(Statistics(t, family.cells[seen], family))
        for sharpness, weight, start, stop in family.parts:
            inverse_ranks.append(weight * _inverse_ranks(evidence(t[:, start:stop], sharpness)))
    if not by_column:
        return FixedTest()
    # Without the logarithm, one huge sum would make all the others ties within rounding error.
    joined = np.log(np.sum(inverse_ranks, axis=0))
    return FixedTest(max(pvalue(joined), null.min_pvalue), by_column, joined)


def _inverse_ranks(values: np.ndarray) -> np.ndarray:
    """One over each value's rank from the top; more for the first, by its lead on the second.

    Otherwise a light family could never outweigh a chance high rank in a heavy one, however strong
    its evidence. The rule treats all the resamples alike, so the test stays exact.
    """
    ranks = counts_at_least(values)
    tail_share = 0.05  # of the resamples, to which an exponential tail is fitted
    top = np.sort(values)[::-1][: int(tail_share * len(values)) + 3]
    scale = np.mean(top[1:] - top[-1])
    max_lead = 20  # in units of that tail; no other family could outweigh this
    lead = min((top[0] - top[1]) / scale, max_lead) if scale > 0 else 0
    return np.where(ranks == 1, np.exp(lead), 1 / ranks)
