"""The test on fixed particles, re-weighted afresh inside every permutation.

Summing ``exp(c t²)`` over features gives each a weight that grows with its own evidence: that is
learning the kernel's weights on all the data. Every permutation gets the same chance, so the
test stays exact with no split.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fourierswarm._limits import check_memory
from fourierswarm.core.threads import ordered_map
from fourierswarm.data.encode import Encoded
from fourierswarm.twosample.families import build
from fourierswarm.twosample.families.base import Family
from fourierswarm.twosample.units import Permutations, Units, counts_at_least, pvalue

# The c of exp(c t²), by how many of a family's features a change is expected to touch.
SHARPNESS = {"few": 0.4, "some": 0.2, "all": 0.02}
_CHUNK_CELLS = 2**19
_MAX_PIECES = 8

Scored = list[tuple[Family, np.ndarray]]


@dataclass(frozen=True)
class PoolResult:
    """The p-value; and the scores, of shape (B, M), of the families that name columns."""

    pvalue: float
    scores: Scored


class Bins(NamedTuple):
    """Units of about `size` rows: whether each is on the first side, and its means by family."""

    first: np.ndarray
    size: int
    means: list[np.ndarray]


def usual_particles(n_rows: int, most: int) -> int:
    return min(max(768, round(8 * math.sqrt(n_rows))), most)


def evidence(scores: np.ndarray, sharpness: float) -> np.ndarray:
    """``log mean exp(c t²)`` along the last axis."""
    exponents = sharpness * np.square(scores)
    top = exponents.max(axis=-1, keepdims=True)
    exponents -= top
    np.exp(np.maximum(exponents, -50, out=exponents), out=exponents)
    return np.log(exponents.mean(axis=-1)) + top[..., 0]


def run(
    x: Encoded,
    units: Units,
    n_permutations: int,
    n_particles: int,
    rng: np.random.Generator,
    rest: Callable[[list[Family]], Bins | None] | None = None,
) -> PoolResult:
    """Join the families by the weighted sum of their inverse ranks among the permutations.

    If `x` is only a sample, `rest` gives the other rows' features.
    """
    cells = (n_permutations + len(units)) * (12 * x.shape[1] + 2 * n_particles + 3 * len(units))
    cells += 4 * x.shape[1] ** 2  # choosing the pairs
    check_memory(8 * cells, "the test", "lower n_permutations or max_particles, or drop columns")
    families = build(x, n_particles, rng)
    bins = rest and rest(families)
    permutations = Permutations(
        units.and_stratum(bins.first) if bins else units, n_permutations, rng
    )
    averaging = units.averaging()
    named, total = [], np.zeros(n_permutations + 1)
    for place, family in enumerate(families):
        means = unit_means(x, averaging, family)
        if bins:  # a unit counts as much as its rows
            means = np.vstack([means * (averaging.nnz / len(units) / bins.size), bins.means[place]])
        if means.shape[1] == 0:
            continue
        scores = permutations.scores(means)
        if family.columns is not None:
            named.append((family, scores))
        for breadth, weight, features in family.parts:
            rank = counts_at_least(evidence(scores[:, features], SHARPNESS[breadth]))
            total += weight / rank
    return PoolResult(pvalue(total), named)


def unit_means(x: Encoded, averaging: sparse.csc_array, family: Family) -> np.ndarray:
    """Each unit's mean features, a chunk of rows at a time, so that memory does not grow with n."""
    size = max(_CHUNK_CELLS // max(family.features(x[:1]).shape[1], x.shape[1]), 64)
    starts = np.arange(0, len(x), size)

    def over(starts: np.ndarray) -> np.ndarray:
        return sum(averaging[:, s : s + size] @ family.features(x[s : s + size]) for s in starts)  # type: ignore[return-value]

    pieces = np.array_split(starts, min(_MAX_PIECES, math.ceil(len(starts) / 4)))
    return sum(ordered_map(over, pieces))  # type: ignore[return-value]
