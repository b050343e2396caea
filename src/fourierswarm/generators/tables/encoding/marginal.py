"""A column's marginal CDF: piecewise linear, with a knot only where the rows demand one.

The empirical CDF would copy the training rows' sampling noise, which gives generated rows away.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import pdtrc

from fourierswarm.records import record


@record("marginal CDF")
@dataclass(frozen=True)
class MarginalCDF:
    """The `shares` of the rows that lie below each of the `knots`.

    A position stands for a cell that reaches `half` its width to each side.
    """

    knots: list[float]
    shares: list[float]
    half: float

    def __post_init__(self) -> None:
        points = np.array([self.knots, self.shares], float)
        is_sorted = (points[:, :-1] <= points[:, 1:]).all()
        if not (is_sorted and np.isfinite(points).all() and points[1, [0, -1]].tolist() == [0, 1]):
            raise ValueError("a column's distribution function does not rise from 0 to 1")

    @classmethod
    def fit(cls, positions: np.ndarray, holes: np.ndarray, on_grid: bool) -> "MarginalCDF":
        """From finite `positions`. The cells of the `holes` get no share."""
        max_rows = 20_000  # order statistics; more would only add knots to the model file
        places = np.linspace(0, len(positions) - 1, min(len(positions), max_rows)).astype(int)
        positions, half = np.sort(positions)[places], 0.5 * on_grid
        holes = holes[(positions[0] < holes) & (holes < positions[-1])]
        values = np.union1d(positions, holes)
        edges = np.column_stack([values - half, values + half]).ravel()
        counts = np.column_stack(
            [positions.searchsorted(values), positions.searchsorted(values, "right")]
        ).ravel()
        kept = {0, len(edges) - 1, *np.flatnonzero(np.isin(values, holes).repeat(2)).tolist()}
        stretches = list(pairwise(sorted(kept)))
        while stretches:
            first, last = stretches.pop()
            cuts = (first + _cuts(edges[first : last + 1], counts[first : last + 1])).tolist()
            kept.update(cuts)
            stretches += pairwise([first, *cuts, last]) if cuts else []
        return cls(
            edges[sorted(kept)].tolist(), (counts[sorted(kept)] / len(positions)).tolist(), half
        )

    def spans(self, positions: np.ndarray) -> np.ndarray:
        """The shares below the two edges of each position's cell: shape (2, n)."""
        edges = [np.nextafter(positions + side * self.half, side * np.inf) for side in (-1, 1)]
        return np.interp(edges, self.knots, self.shares)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """The positions below which these `shares` of the rows lie."""
        positions = np.interp(shares, self.shares, self.knots)
        positions = np.rint(positions) if self.half else positions
        return positions.clip(self.knots[0] + self.half, self.knots[-1] - self.half)


def _cuts(edges: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The inner edges at which a stretch bends from an even spread, or has a heap or a gap."""
    n_rows, width = counts[-1] - counts[0], edges[-1] - edges[0]
    if len(edges) < 3 or not n_rows or not width:
        return np.empty(0, int)
    even = counts[0] + n_rows * ((edges - edges[0]) / width)
    bends = np.abs(counts - even)
    bend = 1.0  # the Kolmogorov–Smirnov distance from uniform, times √rows, that splits a stretch
    if bends.max() > bend * n_rows**0.5:
        return np.array([bends.argmax()])
    held, expected = np.diff(counts), np.diff(even)
    chances = np.where(held > 1, pdtrc(np.maximum(held - 2, 0), expected), np.exp(-expected))
    chance = 0.05  # of finding a false heap or gap in a stretch
    stands_out = (held != 1) & (chances * n_rows < chance)
    return 1 + np.flatnonzero(stands_out[1:] | stands_out[:-1])
